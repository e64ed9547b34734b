#include "directory/warden/grace.h"

#include "directory/plan/plan.h"

static GHashTable *times_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
}

void grace_init(struct grace *grace, int64_t period_ms)
{
    *grace = (struct grace){period_ms, times_new()};
}

void grace_clear(struct grace *grace)
{
    g_hash_table_unref(grace->down_since);
}

const char **grace_observe(struct grace *grace, const struct map *map, bool stale, int64_t now_ms)
{
    g_autoptr(GHashTable) before = grace->down_since;
    grace->down_since = times_new();
    const char **overdue = g_new0(const char *, map->agents->count + 1), **next = overdue;
    if (stale || !plan_count_candidates(map, STORE_NONE))
        return overdue;
    for (uint16_t slot = 0; slot < map->agents->count; slot++) {
        const struct agent *agent = map_agent(map, slot);
        if (!agent || agent->owner.live)
            continue;
        const int64_t *since = g_hash_table_lookup(before, agent->owner.id);
        since = since ? since : &now_ms;
        g_hash_table_insert(grace->down_since, (void *)agent->owner.id, g_memdup2(since, sizeof *since));
        if (now_ms - *since >= grace->period_ms)
            *next++ = agent->owner.id;
    }
    return overdue;
}
