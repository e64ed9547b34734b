/* Bar charts of rows, in ASCII so that any terminal or file takes them. */
#pragma once

#include "common/json/json.h"

/* Appends a bar for each object of "rows" and "bytes", named by its field `label`, with its share of
 * `total_rows`. Of a long list it draws the fullest few, the median and the emptiest. */
void chart_render(GString *out, const char *heading, const char *label, const json_t *items,
                  double total_rows);

/* A value for a table's cell, cut short if it is long. */
json_t *chart_label(const json_t *value);

/* Such as "1.5 MiB". */
json_t *chart_size(double bytes);
