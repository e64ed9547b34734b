/* What differs between two versions, as events. It skips all that they share, so after one change it
 * costs as much as that change. Library callbacks and the JSON stream both come from here. */
#pragma once

#include "router/map/map.h"

/* The event's table and partition are the new ones, or the old for a drop or removal. */
struct difference {
    struct partdir_event event;
    const struct table *table;
    const struct partition *partition;
    bool spans_changed;
};

/* Returning false stops the walk. */
typedef bool diff_visit(const struct difference *difference, void *context);

/* `before` may be NULL. Reports only the kinds in the mask; false if it was stopped. */
bool map_diff(const struct map *before, const struct map *after, unsigned kinds, diff_visit *visit,
              void *context);
