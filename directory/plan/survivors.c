/* Choosing the copies that stay in sync when some do not hear each other. */
#include "directory/plan/copies.h"

/* A copy that the reporter cannot hear may be part of a larger group. This gives that group time to act. */
#define WRITE_OFF_MS 2000

void hearing_init(struct hearing *hearing, const struct map *map, uint16_t reporter)
{
    *hearing = (struct hearing){reporter, g_new0(bool, map->agents->count + 1), g_hash_table_new(NULL, NULL)};
}

void hearing_clear(struct hearing *hearing)
{
    g_free(hearing->known);
    g_hash_table_unref(hearing->silences);
}

static void *pair_key(uint16_t listener, uint16_t peer)
{
    return GUINT_TO_POINTER((unsigned)listener * AGENTS_MAX + peer);
}

void hearing_add(struct hearing *hearing, uint16_t listener, uint16_t peer, int64_t silent_ms)
{
    g_hash_table_insert(hearing->silences, pair_key(listener, peer),
                        GINT_TO_POINTER(CLAMP(silent_ms, 0, INT32_MAX)));
}

bool hearing_lists(const struct hearing *hearing, uint16_t listener, uint16_t peer)
{
    return g_hash_table_contains(hearing->silences, pair_key(listener, peer));
}

static bool is_written_off(const struct map *map, const struct hearing *hearing, uint16_t slot)
{
    int silent_ms =
        GPOINTER_TO_INT(g_hash_table_lookup(hearing->silences, pair_key(hearing->reporter, slot)));
    return !hearing->known[slot] && (!map_agent(map, slot)->owner.live || silent_ms >= WRITE_OFF_MS);
}

static copy_set cuts_of(const struct hearing *hearing, const struct partition *partition, unsigned index)
{
    copy_set cuts = 0;
    for (unsigned i = 0; i < partition_synced(partition); i++) {
        uint16_t a = partition_copy(partition, index), b = partition_copy(partition, i);
        if (a != b && (hearing_lists(hearing, a, b) || hearing_lists(hearing, b, a)))
            cuts |= COPY_BIT(i);
    }
    return cuts;
}

/* Empty if the best group has a member whose view is unknown. */
static copy_set best_group(const struct map *map, const struct hearing *hearing,
                           const struct partition *partition)
{
    unsigned count = partition_synced(partition), best_rank = 0;
    copy_set excludes[FOLLOWERS_MAX + 1], reporter = 0, best = 0;
    copy_set unknown = ~plan_flagged(partition, hearing->known);
    for (unsigned i = 0; i < count; i++) {
        uint16_t slot = partition_copy(partition, i);
        excludes[i] = is_written_off(map, hearing, slot) ? COPY_BIT(i) : cuts_of(hearing, partition, i);
        reporter |= slot == hearing->reporter ? COPY_BIT(i) : 0;
    }
    for (copy_set group = 1; group < COPY_BIT(count); group++) {
        bool whole = true;
        for (unsigned i = 0; i < count; i++)
            whole = whole && !(group & COPY_BIT(i) && group & excludes[i]);
        unsigned rank = (unsigned)__builtin_popcount(group) << 3 | (group & COPY_BIT(0)) << 2 |
                        !(group & unknown) << 1 | !!(group & reporter);
        if (whole && rank > best_rank) {
            best = group;
            best_rank = rank;
        }
    }
    return best & unknown ? 0 : best;
}

bool plan_survivors(const struct map *map, const struct hearing *hearing, struct partition *partition,
                    uint32_t *leads)
{
    copy_set group = cuts_of(hearing, partition, 0) ? best_group(map, hearing, partition) : 0;
    if (!group)
        return false;
    const struct partition before = *partition;
    if (!(group & COPY_BIT(0)))
        plan_succeed(map, partition, group, leads);
    for (unsigned i = 0; i < partition_synced(&before); i++)
        if (!(group & COPY_BIT(i)))
            partition_set_standing(partition, partition_copy(&before, i), COPY_BEHIND);
    return true;
}
