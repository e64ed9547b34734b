/* The part of a table's definition that is for a user's own store. The map keeps it as JSON with sorted
 * fields, so that equal settings have equal text. */
#pragma once

#include "common/json/json.h"
#include "router/map/table.h"

#define SETTINGS_FIELDS "postgres, exec, max_pause"

/* Changes the definition's settings by the fields that the body gives. New ones are in *text, to g_free(). */
bool settings_parse(json_t *body, struct definition *def, char **text, struct error *error);

/* Whether rows would be copied the same way under both. */
bool settings_copy_alike(const char *a, const char *b);
