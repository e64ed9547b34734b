#include "router/feed/express.h"

#define EXPRESS_PARTITIONS_MAX 16384

static struct express *express_new(const struct map *map, const struct table *table)
{
    if (!table || !table_is_plain_hash(table) || table->pins.count ||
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

void express_build(struct map *map, const struct map *before)
{
    if (before && !same_owners(before->agents, map->agents))
        before = NULL;
    map->express = before ? shared_ref(before->express) : NULL;
    for (uint32_t id = 0; paged_next_difference(before ? before->tables : NULL, map->tables, &id); id++) {
        struct express *express = express_new(map, map_table_by_id(map, id));
        if ((express || paged_get(map->express, id)) && !paged_set(&map->express, id, express)) {
            shared_unref(map->express);
            map->express = NULL;
        }
    }
}
