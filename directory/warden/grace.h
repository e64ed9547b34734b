/* Which agents have been down for longer than the grace period. No I/O: the time is passed in. */
#pragma once

#include <glib.h>

#include "router/map/map.h"

struct grace {
    int64_t period_ms;
    GHashTable *down_since; /* agent id to a time */
};

void grace_init(struct grace *grace, int64_t period_ms);
void grace_clear(struct grace *grace);

/* Returns the ids that are overdue, ending with NULL; free the array with g_free(). Time counts only while
 * the map is fresh and some agent is live: otherwise the fault is probably not the agent's. */
const char **grace_observe(struct grace *grace, const struct map *map, bool stale, int64_t now_ms);
