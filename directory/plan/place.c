/* Which agents are open, and placing keys on partitions. */
#include "common/labels/labels.h"
#include "directory/plan/plan.h"

/* In a table with more partitions, a new key goes to the best of this many from the cursor. */
#define ASSIGN_WINDOW 256

bool plan_is_candidate(const struct agent *agent, enum store store)
{
    return agent && agent->owner.live && agent->store == store;
}

uint32_t plan_count_candidates(const struct map *map, enum store store)
{
    uint32_t count = 0;
    for (uint16_t slot = 0; slot < map->agents->count; slot++)
        count += plan_is_candidate(map_agent(map, slot), store);
    return count;
}

bool demand_is_met(struct demand demand, const struct agent *agent)
{
    return agent && agent->store == demand.store && labels_match(demand.labels[0], agent) &&
           labels_match(demand.labels[1], agent);
}

bool plan_is_open(const struct map *map, uint16_t slot, struct demand demand)
{
    const struct agent *agent = map_agent(map, slot);
    return agent && agent->owner.live && !map->agents->at[slot].cordoned && demand_is_met(demand, agent);
}

uint32_t plan_count_open(const struct map *map, struct demand demand)
{
    uint32_t count = 0;
    for (uint16_t slot = 0; slot < map->agents->count; slot++)
        count += plan_is_open(map, slot, demand);
    return count;
}

/* A partition that is kept for certain keys takes no others by chance. */
static bool is_common(const struct partition *partition)
{
    return !partition->rules.solo && !partition->rules.labels;
}

static uint32_t assign_among(const struct map *map, const struct table *table, uint32_t random, bool choosy)
{
    const struct partition *live[ASSIGN_WINDOW];
    uint32_t count = 0, wanted = table->def.assign == ASSIGN_ROUND_ROBIN ? 1 : ASSIGN_WINDOW;
    uint32_t id = table->def.assign == ASSIGN_RANDOM && table->partition_count > ASSIGN_WINDOW
                      ? random / ASSIGN_WINDOW % table->next_partition
                      : table->assign_cursor;
    for (uint32_t seen = 0; seen < table->partition_count && count < wanted; seen++, id++) {
        const struct partition *partition = paged_next(table->partitions, &id);
        if (!partition) {
            id = 0;
            partition = paged_next(table->partitions, &id);
        }
        if (map_leader(map, partition)->owner.live &&
            (!choosy || (is_common(partition) && !map->agents->at[partition->leader].cordoned)))
            live[count++] = partition;
    }
    if (!count)
        return PARTDIR_NO_PARTITION;
    if (table->def.assign == ASSIGN_RANDOM)
        return live[random % count]->id;
    const struct partition *best = live[0];
    for (uint32_t i = 1; i < count; i++)
        best = live[i]->pin_count < best->pin_count ? live[i] : best;
    return best->id;
}

uint32_t plan_assign(const struct map *map, const struct table *table, uint32_t random)
{
    uint32_t id = assign_among(map, table, random, true);
    return id == PARTDIR_NO_PARTITION ? assign_among(map, table, random, false) : id;
}

uint32_t plan_on_agent(const struct table *table, uint16_t slot)
{
    const struct partition *partition, *best = NULL;
    PAGED_EACH (partition, table->partitions)
        if (partition->leader == slot &&
            (!best || (is_common(partition) == is_common(best) ? partition->pin_count < best->pin_count
                                                               : is_common(partition))))
            best = partition;
    return best ? best->id : PARTDIR_NO_PARTITION;
}
