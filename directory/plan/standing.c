/* What becomes of a partition's copies when one is added or leaves. */
#include "directory/plan/copies.h"

const char *const health_names[HEALTH_COUNT] = {"healthy", "degraded", "read_only", "unavailable"};

enum health plan_health(const struct map *map, const struct table *table, const struct partition *partition)
{
    unsigned live = 0;
    for (unsigned i = 0; i < partition_synced(partition); i++)
        live += map_agent(map, partition_copy(partition, i))->owner.live;
    return !live                                  ? HEALTH_UNAVAILABLE
           : live < table->def.copies.min_in_sync ? HEALTH_READ_ONLY
           : live < table->def.copies.replicas    ? HEALTH_DEGRADED
                                                  : HEALTH_HEALTHY;
}

bool plan_all_synced(const struct table *table, unsigned count)
{
    const struct partition *partition;
    PAGED_EACH (partition, table->partitions)
        if (partition_synced(partition) < count)
            return false;
    return true;
}

void plan_drop_behind(struct partition *partition)
{
    partition->behind_count = 0;
}

static bool share_zone(const struct map *map, uint16_t a, uint16_t b)
{
    const char *zone = map_agent(map, a)->owner.zone;
    return zone && g_strcmp0(zone, map_agent(map, b)->owner.zone) == 0;
}

/* The copy that a new leader replaces, if none was named. */
static uint16_t displaced_by(const struct map *map, const struct partition *partition, uint16_t agent)
{
    for (unsigned i = 0; i < partition_synced(partition); i++)
        if (share_zone(map, agent, partition_copy(partition, i)))
            return partition_copy(partition, i);
    return partition->leader;
}

struct partition plan_switch(const struct map *map, const struct table *table,
                             const struct transfer *transfer)
{
    struct partition next = *table_partition(table, transfer->partition);
    uint16_t agent = transfer->agent, leaving = (uint16_t)(transfer->leaving - 1);
    bool is_new = !partition_in_sync(&next, agent), leads = transfer->kind == TRANSFER_PARTITION;
    if (leads && leaving == NO_AGENT)
        leaving = displaced_by(map, &next, agent);
    /* A new copy has no record of what they missed, so it could never catch them up. */
    if (is_new)
        plan_drop_behind(&next);
    if (leads || is_new)
        partition_set_standing(&next, agent, leads ? COPY_LEADER : COPY_FOLLOWER);
    /* If a copy has been lost meanwhile, or the one to go has come to lead, it stays. */
    if (is_new && partition_synced(&next) > table->def.copies.replicas &&
        partition_standing(&next, leaving) == COPY_FOLLOWER)
        partition_set_standing(&next, leaving, COPY_NONE);
    return next;
}

uint32_t *plan_count_leads(const struct map *map)
{
    uint32_t *leads = g_new0(uint32_t, map->agents->count + 1);
    const struct table *table;
    const struct partition *partition;
    PAGED_EACH (table, map->tables)
        PAGED_EACH (partition, table->partitions)
            leads[partition->leader]++;
    return leads;
}

copy_set plan_flagged(const struct partition *partition, const bool *flags)
{
    copy_set set = 0;
    for (unsigned i = 0; i < partition_synced(partition); i++)
        set |= flags[partition_copy(partition, i)] ? COPY_BIT(i) : 0;
    return set;
}

void plan_succeed(const struct map *map, struct partition *partition, copy_set heirs, uint32_t *leads)
{
    uint16_t best = partition->leader;
    uint64_t least = UINT64_MAX;
    for (unsigned i = 0; i < partition_synced(partition); i++) {
        uint16_t slot = partition_copy(partition, i);
        uint64_t cost = (uint64_t)!map_agent(map, slot)->owner.live << 33 |
                        (uint64_t)map->agents->at[slot].cordoned << 32 | leads[slot];
        if (heirs & COPY_BIT(i) && cost < least) {
            best = slot;
            least = cost;
        }
    }
    leads[partition->leader]--;
    leads[best]++;
    partition_set_standing(partition, best, COPY_LEADER);
}

bool plan_withdraw(const struct map *map, struct partition *partition, uint16_t slot, enum standing standing,
                   copy_set heirs, uint32_t *leads)
{
    heirs &= COPY_BIT(partition_synced(partition)) - 1;
    for (unsigned i = 0; i < partition_synced(partition); i++)
        if (partition_copy(partition, i) == slot && !(heirs &= ~COPY_BIT(i)))
            return false;
    if (partition->leader == slot)
        plan_succeed(map, partition, heirs, leads);
    return partition_set_standing(partition, slot, standing);
}
