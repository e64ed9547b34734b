#include "agent/replica/ownership.h"

#include "agent/store/builtin/layout.h"
#include "router/map/marks.h"

void place_find(struct place *out, const struct table *table, struct slice stored)
{
    *out = (struct place){table, stored, table_partition(table, table_place_stored(table, stored).partition)};
    for (uint32_t i = 0; i < table_transfer_count(table) && out->partition && !out->transfer; i++) {
        const struct transfer *transfer = table->transfers->at[i];
        /* Dozens of whole partitions may be moving, and each test would place the key again. */
        bool elsewhere = transfer->kind >= TRANSFER_MERGE && transfer->partition != out->partition->id;
        if (transfer->attempt && !elsewhere && transfer_moves(table, transfer, stored, &out->leg))
            out->transfer = transfer;
    }
}

bool record_locate(struct record_place *found, const struct map *map, struct slice record)
{
    found->fresh = !found->prefix.len || !slice_starts(record, found->prefix);
    if (!found->fresh)
        return true;
    const struct table *table = map_table_by_id(map, layout_table_of(record));
    struct slice stored;
    if (!table || !layout_split(table, record, &found->prefix, found->room, &stored)) {
        found->prefix.len = 0;
        return false;
    }
    place_find(&found->place, table, stored);
    return true;
}

bool place_is_kept_by(const struct place *place, uint16_t slot)
{
    return partition_standing(place->partition, slot) != COPY_NONE ||
           (place->transfer && leg_feeds(place->leg, slot));
}

bool place_accepts(const struct place *place, uint16_t self, uint16_t sender, uint64_t version)
{
    bool current = place_is_led_by(place, sender) && place->partition->term <= version;
    return current && (partition_standing(place->partition, self) != COPY_NONE ||
                       (place_is_kept_by(place, self) && place->transfer->attempt <= version));
}

enum ownership ownership_check(const struct map *map, uint16_t self, const struct row_request *request,
                               struct row_group *group, bool may_follow, struct key_room *room,
                               struct place *out)
{
    const struct table *table = map_table(map, request->table);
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
    struct slice stored;
    if (!key_check(table->def.key_type, group->key, room, &stored, &error)) {
        row_group_fail(group, &error);
        return OWNERSHIP_ANSWERED;
    }
    /* An old map that names us is enough: whoever could lead in our place has a say in what we serve. */
    place_find(out, table, stored);
    bool leads = place_is_led_by(out, self);
    bool serves = leads || (may_follow && partition_in_sync(out->partition, self));
    if (serves && key_mark_permits(table, stored, request->writing, &error))
        return leads ? OWNERSHIP_OURS : OWNERSHIP_FOLLOWED;
    /* The sender's map may give us the key, or lift its mark. */
    if (behind)
        return OWNERSHIP_AWAITED;
    if (serves)
        row_group_fail(group, &error);
    else
        row_group_moved(group, map->mark.version,
                        out->partition ? map_leader(map, out->partition)->owner.address : NULL);
    return OWNERSHIP_ANSWERED;
}
