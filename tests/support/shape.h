/* Reading and matching JSON replies. */
#pragma once

#include "common/json/json.h"
#include "tests/support/check.h"

/* Follows a path such as "agents.0.id"; NULL if it leads nowhere. */
json_t *value_at(json_t *json, const char *path);
/* These fail unless the value is there and of that type. The text lasts as long as the program. */
const char *text_at(json_t *json, const char *path);
int64_t int_at(json_t *json, const char *path);
size_t length_at(json_t *json, const char *path);

/* A shape is JSON with ' for ". An object in it names only the fields that matter; an array lists every item.
 */
G_GNUC_PRINTF(2, 3) bool shape_matches(json_t *json, const char *format, ...);
void shape_require(const char *where, json_t *json, const char *shape);
#define REQUIRE_SHAPE(json, ...) shape_require(G_STRLOC, json, textf(__VA_ARGS__))

/* How many items of an array have the shape, and the first that has it (or NULL). */
G_GNUC_PRINTF(2, 3) size_t shape_count(json_t *array, const char *format, ...);
G_GNUC_PRINTF(2, 3) json_t *shape_find(json_t *array, const char *format, ...);
