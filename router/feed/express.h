/* A router's shortcut for tables of the default kind: each partition's owner and epoch in one flat array.
 * Following the map's own pages takes three more loads in a row, which is half the cost of a route. */
#pragma once

#include "router/map/map.h"

struct express {
    struct shared shared;
    const struct spans *spans; /* borrowed from the table */
    struct express_route {
        const struct partdir_owner *owner;
        uint64_t epoch;
    } routes[]; /* by partition id */
};

/* Fills in map->express before the map is published, sharing what it can with `before`, which may be NULL.
 * A table is left out if it has pins or marks, is too large to redo on every change, or memory is short.
 * Also fills in map->unmarked: finding a table there saves every route a test for marks. */
void express_build(struct map *map, const struct map *before);
