/* Which builtin agents have been away for so long that their copies are to be replaced. No I/O: the time is
 * passed in. */
#pragma once

#include <glib.h>

#include "router/map/map.h"

struct absence {
    int64_t period_ms;
    const struct map *seen;
    GHashTable *away; /* agent id to struct spell */
    guint overdue;
};

void absence_init(struct absence *absence, int64_t period_ms);
void absence_clear(struct absence *absence);

/* True if the copies, the agents or who is overdue have changed since the last call. An agent is away while
 * it is not live or is behind. Time counts only while the map is fresh. */
bool absence_observe(struct absence *absence, const struct map *map, bool stale, int64_t now_ms);

/* The ids that are overdue, ending with NULL; free the array with g_free(). */
const char **absence_overdue(const struct absence *absence, int64_t now_ms);

/* Whether an agent is away that may yet come back to its share. */
bool absence_awaits(const struct absence *absence, int64_t now_ms);
