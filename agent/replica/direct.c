/* Reads on other threads than the replica's. */
#include "agent/replica/state.h"

static const struct map *view_acquire(struct replica *replica, uint16_t *slot)
{
    g_autoptr(GRWLockReaderLocker) held = g_rw_lock_reader_locker_new(&replica->view_lock);
    *slot = replica->view_slot;
    return shared_ref(replica->view);
}

const struct map *replica_map(struct replica *replica)
{
    uint16_t slot;
    return view_acquire(replica, &slot);
}

/* The key may have begun to move, or have left, while it was read. */
static bool is_unmoved(struct replica *replica, const struct map *map, const struct place *place)
{
    AUTO_MAP after = replica_map(replica);
    if (after == map)
        return true;
    const struct table *table =
        after && after->agents == map->agents ? map_table_by_id(after, place->table->id) : NULL;
    struct place now = {0};
    if (table)
        place_find(&now, table, place->stored);
    return now.partition && now.partition->id == place->partition->id &&
           now.partition->term == place->partition->term && !now.transfer;
}

bool replica_read(struct replica *replica, struct row_request *request, bool may_block, int64_t now_ms)
{
    struct row_group *group = request->groups;
    uint16_t slot;
    AUTO_MAP map = view_acquire(replica, &slot);
    struct key_room room;
    struct place place;
    enum ownership ownership =
        map ? ownership_check(map, slot, request, group, request->allow_stale, &room, &place)
            : OWNERSHIP_AWAITED;
    if (ownership == OWNERSHIP_ANSWERED || ownership == OWNERSHIP_AWAITED)
        return ownership == OWNERSHIP_ANSWERED;
    bool leads = ownership == OWNERSHIP_OURS && !place.transfer &&
                 pulse_permits(replica->pulse, place.partition, now_ms);
    if (!leads && !request->allow_stale)
        return false;
    /* Without the journal, nothing says which records another copy may lack. */
    uint64_t generation = replica->journal.generation;
    if ((partition_copies(place.partition) > 1 || place.transfer) && generation % 2 == 0)
        return false;
    const _Atomic uint64_t *dirty = &replica->journal.dirty[dirty_slot(&place)];
    uint64_t state = *dirty;
    if (dirty_is_set(state) || !rows_read(replica->storage, place.table, place.stored, group, may_block))
        return false;
    if (*dirty != state || replica->journal.generation != generation || !is_unmoved(replica, map, &place)) {
        group->verdict = ROW_PENDING;
        return false;
    }
    group->stale = !leads;
    return true;
}
