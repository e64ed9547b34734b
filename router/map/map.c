#include "router/map/map.h"

#include <inttypes.h>
#include <stdlib.h>

static void map_release(void *block)
{
    struct map *map = block;
    shared_unref(map->tables);
    shared_unref(map->express);
    shared_unref(map->unmarked);
    shared_unref(map->agents);
    shared_unref(map->names);
    shared_unref(map->lineage);
}

struct map *map_new(struct roster *roster, struct mark mark)
{
    struct map *map = shared_new(sizeof *map, map_release);
    if (!map)
        return NULL;
    map->mark = mark;
    map->roster = roster;
    map->agents = shared_new(sizeof *map->agents, NULL);
    map->names = shared_new(sizeof *map->names, NULL);
    if (map->agents && map->names)
        return map;
    shared_unref(map);
    return NULL;
}

struct map *map_draft(const struct map *map)
{
    struct map *draft = shared_new(sizeof *draft, map_release);
    if (!draft)
        return NULL;
    draft->mark = map->mark;
    draft->tables = shared_ref(map->tables);
    draft->agents = shared_ref(map->agents);
    draft->names = shared_ref(map->names);
    draft->lineage = shared_ref(map->lineage);
    draft->next_table = map->next_table;
    draft->paused = map->paused;
    draft->roster = map->roster;
    return draft;
}

uint32_t map_name_rank(const struct map *map, struct slice name)
{
    uint32_t low = 0, high = map->names->count;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        const struct table *table = paged_at(map->tables, map->names->ids[middle]);
        if (slice_compare(slice_text(table->def.name), name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const struct table *map_table(const struct map *map, struct slice name)
{
    uint32_t rank = map_name_rank(map, name);
    const struct table *table = rank < map->names->count ? map_table_by_id(map, map->names->ids[rank]) : NULL;
    return table && slice_equal(slice_text(table->def.name), name) ? table : NULL;
}

uint16_t map_agent_slot(const struct map *map, struct slice id)
{
    for (uint16_t slot = 0; slot < map->agents->count; slot++)
        if (map_agent(map, slot) && slice_equal(slice_text(map_agent(map, slot)->owner.id), id))
            return slot;
    return NO_AGENT;
}

void table_count_copies(const struct table *table, uint32_t *counts)
{
    const struct partition *partition;
    PAGED_EACH (partition, table->partitions)
        for (unsigned i = 0; i < partition_copies(partition); i++)
            counts[partition_copy(partition, i)]++;
    for (uint32_t i = 0; i < table_transfer_count(table); i++)
        if (table->transfers->at[i]->kind >= TRANSFER_PARTITION)
            counts[table->transfers->at[i]->agent]++;
}

uint32_t *map_count_copies(const struct map *map)
{
    uint32_t *counts = calloc(map->agents->count + 1, sizeof *counts);
    const struct table *table;
    if (counts)
        PAGED_EACH (table, map->tables)
            table_count_copies(table, counts);
    return counts;
}

bool mark_follows(struct mark held, struct mark offered, struct error *error)
{
    if (offered.cluster != held.cluster)
        return error_set(error, ERR_FOREIGN_MAP, "its map belongs to cluster %016" PRIx64 ", not %016" PRIx64,
                         offered.cluster, held.cluster);
    if (offered.version < held.version)
        return error_set(error, ERR_BEHIND, "its map is at version %" PRIu64 ", older than %" PRIu64,
                         offered.version, held.version);
    if (offered.version == held.version && offered.hash != held.hash)
        return error_set(error, ERR_FOREIGN_MAP, "its map has forked: version %" PRIu64 " differs",
                         held.version);
    return true;
}

bool map_follows(const struct map *held, const struct map *offered, struct error *error)
{
    return !held || (mark_follows(held->mark, offered->mark, error) &&
                     lineage_follows(held->lineage, held->mark.version, offered->lineage, error));
}
