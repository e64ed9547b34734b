/* The reply to GET /v1/load: totals, skew and rankings, from a map and its loads. No I/O. */
#pragma once

#include "directory/load/statement.h"
#include "directory/plan/loads.h"

enum figure { FIGURE_TRAFFIC, FIGURE_READS, FIGURE_WRITES, FIGURE_BYTES, FIGURE_ROWS, FIGURE_COUNT };
/* Ends with NULL. */
extern const char *const figure_names[FIGURE_COUNT + 1];

struct summary_query {
    const struct map *map;
    const struct table *table; /* NULL for all */
    enum figure sort;
    size_t limit; /* of partitions, and of keys */
};

/* Sorts `keys`, which holds struct key_figures. */
void summary_render(struct buf *out, const struct summary_query *query, const struct loads *loads,
                    GArray *keys);
