#include "directory/plan/upkeep.h"

static bool has_spare_agent(const struct map *map, const struct table *table,
                            const struct partition *partition)
{
    for (uint16_t slot = 0; slot < map->agents->count; slot++)
        if (!partition_standing(partition, slot) &&
            plan_is_open(map, slot, demand_of(&table->def, partition)))
            return true;
    return false;
}

bool plan_prune(const struct map *map, const struct table *table, const bool *overdue, struct board **board,
                struct partition *partition)
{
    const struct partition before = *partition;
    const struct redundancy *copies = &table->def.copies;
    if (!map_leader(map, partition)->owner.live)
        return false;
    if (partition_synced(partition) > copies->replicas) {
        *board = *board ? *board : board_new(&(struct brief){map}, STORE_BUILTIN);
        struct piece piece = board_piece(*board, board_deck(*board, table, &table->def), &before);
        board_trim(*board, &piece);
        *partition = piece.now;
        plan_drop_behind(partition);
        return true;
    }
    /* An old copy is better than none, where nothing would take its place. */
    for (unsigned i = partition_synced(&before); i < partition_copies(&before); i++)
        if (overdue[partition_copy(&before, i)] &&
            (partition_synced(&before) >= copies->min_in_sync || has_spare_agent(map, table, &before)))
            partition_set_standing(partition, partition_copy(&before, i), COPY_NONE);
    return partition->behind_count != before.behind_count;
}

bool plan_wants_copy(const struct map *map, const struct table *table, const bool *overdue,
                     const struct partition *partition)
{
    if (partition_copies(partition) >= table->def.copies.replicas || !map_leader(map, partition)->owner.live)
        return false;
    /* Adding a copy drops those that are behind, and this one is about to catch up. */
    for (unsigned i = partition_synced(partition); i < partition_copies(partition); i++)
        if (map_agent(map, partition_copy(partition, i))->owner.live &&
            !overdue[partition_copy(partition, i)])
            return false;
    return has_spare_agent(map, table, partition);
}
