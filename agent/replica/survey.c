/* What follows from a new map. Partitions are gone through only when a term has begun, so that neither an
 * idle round nor an assigned key costs anything for each of them. */
#include "agent/replica/duty.h"

static void partition_survey(struct replica *replica, const struct table *table,
                             const struct partition *partition)
{
    enum standing own = partition_standing(partition, replica->slot);
    if (own == COPY_NONE)
        return;
    replica->newest_term = MAX(replica->newest_term, partition->term);
    if (own == COPY_LEADER)
        replica->gained = MAX(replica->gained, partition->term);
    for (unsigned i = 0; i < partition_copies(partition); i++) {
        if (partition_copy(partition, i) == replica->slot)
            continue;
        struct kinship *kin = &link_of(replica, partition_copy(partition, i))->kin;
        bool behind = i >= partition_synced(partition);
        kin->related = true;
        kin->bound |= own == COPY_LEADER ? !behind : own == COPY_FOLLOWER && !i;
        kin->lags |= behind;
        kin->awaited |=
            behind && own != COPY_BEHIND && partition_synced(partition) <= table->def.copies.min_in_sync;
        if (own == COPY_LEADER && !behind)
            kin->term = MAX(kin->term, partition->term);
        if (own == COPY_LEADER && behind && (!kin->behind_term || partition->term < kin->behind_term))
            kin->behind_term = partition->term;
    }
}

static void partitions_survey(struct replica *replica)
{
    for (size_t i = 0; i < replica->links->len; i++)
        ((struct link *)replica->links->pdata[i])->kin = (struct kinship){0};
    const struct table *table;
    const struct partition *partition;
    PAGED_EACH (table, replica->map->tables)
        PAGED_EACH (partition, table->def.store == STORE_BUILTIN ? table->partitions : NULL)
            partition_survey(replica, table, partition);
    bool asking = false;
    for (size_t i = 0; i < replica->links->len; i++) {
        const struct link *link = replica->links->pdata[i];
        asking |= catchup_is_asked(link) ||
                  (link->kin.behind_term && link->kin.behind_term <= replica->asked_before);
    }
    if (!asking)
        replica->identity.asked = 0;
}

static bool has_lost_copy(const struct replica *replica, const struct table *old, const struct table *table)
{
    for (uint32_t id = 0; paged_next_difference(old->partitions, table->partitions, &id); id++)
        if (partition_standing(table_partition(old, id), replica->slot) != COPY_NONE &&
            partition_standing(table_partition(table, id), replica->slot) == COPY_NONE)
            return true;
    return false;
}

/* True if keys may have changed their copies. */
static bool table_compare(struct replica *replica, const struct table *old, const struct table *table)
{
    if (!old || !table) {
        if (table && table->def.store == STORE_BUILTIN)
            purge_table(replica, table->id);
        return true;
    }
    if (table->def.store != STORE_BUILTIN)
        return false;
    /* A transfer may have come and gone unseen. */
    bool moved = old->transfers != table->transfers || old->next_transfer != table->next_transfer;
    if (moved || (old->term != table->term && has_lost_copy(replica, old, table)))
        purge_table(replica, table->id);
    return moved || old->term != table->term || old->partition_count != table->partition_count ||
           old->def.copies.min_in_sync != table->def.copies.min_in_sync;
}

void survey(struct replica *replica, const struct map *before)
{
    const struct map *map = replica->map;
    bool changed = !before;
    for (uint32_t id = 0; paged_next_difference(before ? before->tables : NULL, map->tables, &id); id++)
        changed |=
            table_compare(replica, before ? map_table_by_id(before, id) : NULL, map_table_by_id(map, id));
    if (!changed)
        return;
    partitions_survey(replica);
    journal_follow_map(replica);
    for (size_t i = 0; i < replica->links->len; i++)
        link_prune(replica->links->pdata[i]);
    doubts_resolve(replica);
}
