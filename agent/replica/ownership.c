#include "agent/replica/ownership.h"

static const struct partdir_owner *owner_of(const struct map *map, const struct table *table,
                                            struct slice stored)
{
    const struct partition *partition = table_partition(table, table_place_stored(table, stored).partition);
    return partition ? &map_leader(map, partition)->owner : NULL;
}

bool ownership_holds(const struct map *map, const char *self, const struct table *table, struct slice stored)
{
    const struct partdir_owner *owner = table ? owner_of(map, table, stored) : NULL;
    return owner && strcmp(owner->id, self) == 0;
}

enum ownership ownership_check(const struct map *map, const char *self, const struct row_request *request,
                               struct row_group *group, struct owned_key *out)
{
    const struct table *table = out->table = map_table(map, request->table);
    bool same_table = table && table->id == request->table_id;
    bool behind = map->mark.version < request->min_version;
    /* Only an id can show that the sender's newer map still means this table. */
    if (behind && !same_table)
        return OWNERSHIP_AWAITED;
    if (!table || table->def.store != STORE_BUILTIN || (!same_table && request->table_id != ANY_TABLE)) {
        row_group_moved(group, map->mark.version, NULL);
        return OWNERSHIP_ANSWERED;
    }
    struct error error;
    if (!key_check(table->def.key_type, group->key, &out->room, &out->stored, &error)) {
        row_group_fail(group, &error);
        return OWNERSHIP_ANSWERED;
    }
    /* An old map that names us is enough: a key leaves only through a transfer that we took part in. */
    const struct partdir_owner *owner = owner_of(map, table, out->stored);
    if (!owner || strcmp(owner->id, self) != 0) {
        if (behind)
            return OWNERSHIP_AWAITED;
        row_group_moved(group, map->mark.version, owner ? owner->address : NULL);
        return OWNERSHIP_ANSWERED;
    }
    out->transfer = NULL;
    for (uint32_t i = 0; i < table_transfer_count(table) && !out->transfer; i++) {
        struct leg leg;
        if (table->transfers->at[i]->attempt &&
            transfer_moves(table, table->transfers->at[i], out->stored, &leg)) {
            out->transfer = table->transfers->at[i];
            out->target = leg.target;
        }
    }
    return OWNERSHIP_OURS;
}
