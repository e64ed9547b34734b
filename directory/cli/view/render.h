/* The API's values as text that is safe on a terminal. */
#pragma once

#include "common/json/json.h"

/* Appends bytes, with control characters and bad UTF-8 as \xNN. */
void render_bytes(GString *out, struct slice bytes);

/* Appends a value for people: a key, "yes", "[b, d)", a copy's progress, a table's health, a list with
 * commas, or "-" if there is none. */
void render_value(GString *out, const json_t *value);

/* Appends one line of JSON in which no control character is raw. */
void render_json(GString *out, const json_t *value);
/* The same for valid JSON text, whose numbers stay as they are spelled. */
void render_json_text(GString *out, struct slice json);

/* Appends `pattern` with each {path} replaced by that field of the object. */
void render_sentence(GString *out, const char *pattern, const json_t *object);

/* The field at a path such as "owner.id", or NULL. */
const json_t *render_field(const json_t *object, const char *path);

/* How many columns rendered text takes. */
size_t render_width(const char *text);
