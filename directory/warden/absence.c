#include "directory/warden/absence.h"

struct spell {
    int64_t since_ms;
    bool was_down;
    bool has_returned;
};

static GHashTable *spells_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
}

void absence_init(struct absence *absence, int64_t period_ms)
{
    *absence = (struct absence){period_ms, .away = spells_new()};
}

void absence_clear(struct absence *absence)
{
    shared_unref(absence->seen);
    g_hash_table_unref(absence->away);
}

/* Most versions only assign keys. */
static bool copies_may_differ(const struct map *before, const struct map *now)
{
    if (!before || before->agents != now->agents || before->paused != now->paused)
        return true;
    for (uint32_t id = 0; paged_next_difference(before->tables, now->tables, &id); id++) {
        const struct table *a = map_table_by_id(before, id), *b = map_table_by_id(now, id);
        if (!a || !b || a->term != b->term || a->def.policy.labels != b->def.policy.labels ||
            memcmp(&a->def.copies, &b->def.copies, sizeof a->def.copies) != 0)
            return true;
    }
    return false;
}

static bool *behind_agents(const struct map *map)
{
    bool *behind = g_new0(bool, map->agents->count + 1);
    const struct table *table;
    const struct partition *partition;
    PAGED_EACH (table, map->tables)
        PAGED_EACH (partition, table->def.store == STORE_BUILTIN ? table->partitions : NULL)
            for (unsigned i = partition_synced(partition); i < partition_copies(partition); i++)
                behind[partition_copy(partition, i)] = true;
    return behind;
}

static void spells_update(struct absence *absence, const struct map *map, int64_t now_ms)
{
    g_autoptr(GHashTable) before = absence->away;
    g_autofree bool *behind = behind_agents(map);
    absence->away = spells_new();
    for (uint16_t slot = 0; slot < map->agents->count; slot++) {
        const struct agent *agent = map_agent(map, slot);
        if (!agent || agent->store != STORE_BUILTIN || (agent->owner.live && !behind[slot]))
            continue;
        const struct spell *known = g_hash_table_lookup(before, agent->owner.id);
        struct spell spell = known ? *known : (struct spell){now_ms};
        /* One that returns gets the time to catch up, but only once, or it could crash for ever. */
        if (agent->owner.live && spell.was_down && !spell.has_returned)
            spell = (struct spell){now_ms, .has_returned = true};
        spell.was_down = !agent->owner.live;
        g_hash_table_insert(absence->away, (void *)agent->owner.id, g_memdup2(&spell, sizeof spell));
    }
}

bool absence_observe(struct absence *absence, const struct map *map, bool stale, int64_t now_ms)
{
    bool changed = !stale && copies_may_differ(absence->seen, map);
    if (stale)
        g_hash_table_remove_all(absence->away);
    if (changed)
        spells_update(absence, map, now_ms);
    const struct map *seen = stale ? NULL : shared_ref(map);
    shared_unref(absence->seen);
    absence->seen = seen;
    g_autofree const char **overdue = absence_overdue(absence, now_ms);
    changed |= g_strv_length((char **)overdue) > absence->overdue;
    absence->overdue = g_strv_length((char **)overdue);
    return changed;
}

const char **absence_overdue(const struct absence *absence, int64_t now_ms)
{
    const char **overdue = g_new0(const char *, g_hash_table_size(absence->away) + 1), **next = overdue;
    GHashTableIter iterator;
    void *id, *spell;
    for (g_hash_table_iter_init(&iterator, absence->away); g_hash_table_iter_next(&iterator, &id, &spell);)
        if (now_ms - ((const struct spell *)spell)->since_ms >= absence->period_ms)
            *next++ = id;
    return overdue;
}

bool absence_awaits(const struct absence *absence, int64_t now_ms)
{
    GHashTableIter iterator;
    void *id, *spell;
    for (g_hash_table_iter_init(&iterator, absence->away); g_hash_table_iter_next(&iterator, &id, &spell);)
        if (now_ms - ((const struct spell *)spell)->since_ms < absence->period_ms &&
            !absence->seen->agents->at[map_agent_slot(absence->seen, slice_text(id))].cordoned)
            return true;
    return false;
}
