/* JSON objects as the rows of an aligned table. */
#pragma once

#include "common/json/json.h"

typedef struct grid Grid; /* g_autoptr() needs a one-word name */

/* `columns` lists fields, such as "key agent=owner.id zone?". A heading of its own comes before "=",
 * and "?" leaves out a column that is empty in every row. */
struct grid *grid_new(const char *columns);
void grid_free(struct grid *grid);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Grid, grid_free)

void grid_add(struct grid *grid, const json_t *row);

/* Appends the headings and the rows; nothing if there is no row. */
void grid_render(const struct grid *grid, GString *out);

/* Appends an object as lines of name and value, but for its nulls and lists. */
void grid_render_record(const json_t *object, GString *out);
