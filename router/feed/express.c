#include "router/feed/express.h"

#define EXPRESS_PARTITIONS_MAX 16384

static struct express *express_new(const struct map *map, const struct table *table)
{
    if (!table || !table_is_plain_hash(table) || table->pins.count || table->marks.count ||
        table->next_partition > EXPRESS_PARTITIONS_MAX)
        return NULL;
    struct express *express =
        shared_new(sizeof *express + table->next_partition * sizeof express->routes[0], NULL);
    if (!express)
        return NULL;
    express->spans = table->spans;
    const struct partition *partition;
    PAGED_EACH (partition, table->partitions)
        express->routes[partition->id] =
            (struct express_route){&map_leader(map, partition)->owner, partition->epoch};
    return express;
}

static bool same_owners(const struct agent_slots *a, const struct agent_slots *b)
{
    for (uint16_t slot = 0; a != b && slot < a->count; slot++)
        if (slot >= b->count || a->at[slot].agent != b->at[slot].agent)
            return false;
    return true;
}

/* Takes the block. Routes do without a shortcut for which there is no memory. */
static void shortcut_set(struct paged **array, uint32_t id, void *block)
{
    if ((block || paged_get(*array, id)) && !paged_set(array, id, block)) {
        shared_unref(*array);
        *array = NULL;
    }
}

void express_build(struct map *map, const struct map *before)
{
    if (before && !same_owners(before->agents, map->agents))
        before = NULL;
    map->express = before ? shared_ref(before->express) : NULL;
    map->unmarked = before ? shared_ref(before->unmarked) : NULL;
    for (uint32_t id = 0; paged_next_difference(before ? before->tables : NULL, map->tables, &id); id++) {
        const struct table *table = map_table_by_id(map, id);
        shortcut_set(&map->express, id, express_new(map, table));
        shortcut_set(&map->unmarked, id, table && !table->marks.count ? shared_ref(table) : NULL);
    }
}
