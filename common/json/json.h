/* JSON at the edges: strict reading through jansson, and appending to a buffer where replies must be fast. */
#pragma once

#include <glib.h>
#include <jansson.h>

#include "common/json/words.h"
#include "router/map/key.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

/* Parses a JSON object. A byte order mark is skipped; a repeated field is an error. */
json_t *json_read_object(struct slice text, struct error *error);

/* Fails on a field that is not in `known`, a list such as "agent, partition". */
bool json_only_fields(json_t *object, const char *known, struct error *error);

/* These leave `out` alone if the field is absent or null. */
bool json_field_text(json_t *object, const char *name, const char **out, struct error *error);
bool json_field_int(json_t *object, const char *name, int64_t min, int64_t max, int64_t *out,
                    struct error *error);

/* A key is a string, or {"base64": "..."} for bytes that are not UTF-8; an int key may be a number.
 * `text` borrows from value or scratch. */
bool json_read_key(json_t *value, enum key_type type, struct buf *scratch, struct slice *text,
                   struct error *error);
/* json_read_key(), then key_check(). */
bool json_read_stored_key(json_t *value, enum key_type type, struct buf *scratch, struct key_room *room,
                          struct slice *text, struct slice *stored, struct error *error);
json_t *json_key(struct slice text);

/* Appends the bytes. The text must have a terminator. */
bool base64_read(struct slice encoded, struct buf *out, struct error *error);

void json_add(struct buf *out, const json_t *value);
/* Appends a key as json_key() would. */
void json_add_key(struct buf *out, struct slice text);
/* Appends a string, or null. Bytes that are not UTF-8 become U+FFFD. */
void json_add_text(struct buf *out, const char *text);
