/* Where the parts of a JSON text begin and end. jansson keeps no positions, and would respell numbers.
 * Only jsontext_parse() checks the text; on a malformed one the others stay within its bounds. */
#pragma once

#include "common/json/json.h"

/* Whether a file starts as JSON does. */
bool jsontext_detect(struct slice text);
bool jsontext_opens_array(struct slice text);

/* The value at the very start of the text. */
struct slice jsontext_first(struct slice text);

/* What stands between a value's brackets, braces or quotes. */
struct slice jsontext_inside(struct slice container);

/* Takes an array's next element; of an object, names and values in turn. False at the end. */
bool jsontext_next(struct slice *inside, struct slice *item);

/* The value of a field whose name has no escapes, or the text "null". */
struct slice jsontext_field(struct slice object, const char *name);

/* A string's bytes, borrowed from it or from scratch. */
struct slice jsontext_string(struct slice string, struct buf *scratch);

/* Every number becomes a real, so that no integer is too large. `problem` may be NULL. */
json_t *jsontext_parse(struct slice text, json_error_t *problem);
