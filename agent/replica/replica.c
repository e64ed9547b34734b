/* The round: serve what has come, sync once, answer, and move the transfers on. */
#include "agent/replica/state.h"

#define IDLE_MS 100

struct replica *replica_new(struct replica_host *host, struct storage *storage,
                            const struct identity *identity)
{
    struct replica *replica = g_new(struct replica, 1);
    *replica = (struct replica){host, storage, *identity, identity->floor.version, identity->proven};
    replica->written = g_ptr_array_new();
    replica->duties = g_ptr_array_new();
    error_format(&replica->problem, ERR_BEHIND, "agent %s has no map yet", identity->agent);
    purge_add(replica, NULL);
    return replica;
}

void replica_free(struct replica *replica)
{
    while (replica->duties->len)
        duty_unref(g_ptr_array_steal_index(replica->duties, 0));
    g_ptr_array_unref(replica->duties);
    g_ptr_array_unref(replica->written);
    g_queue_clear(&replica->jobs);
    g_queue_clear(&replica->parcels);
    g_queue_clear_full(&replica->purges, purge_free);
    batch_clear(&replica->batch);
    buf_free(&replica->reclaim_from);
    buf_free(&replica->reclaim_to);
    shared_unref(replica->map);
    g_free(replica);
}

void replica_set_time(struct replica *replica, int64_t now_ms, int64_t wall_ms)
{
    replica->now_ms = now_ms;
    replica->wall_ms = wall_ms;
}

bool replica_flush(struct replica *replica, bool sync, struct error *error)
{
    struct buf *records = &replica->batch.records;
    replica->identity.floor = replica->map->mark;
    identity_put(records, &replica->identity);
    bool whole = !records->failed || error_no_memory(error);
    bool ok = whole && storage_write(replica->storage, buf_slice(records), sync, error);
    (whole ? batch_reset : batch_clear)(&replica->batch);
    if (ok && sync)
        replica->proven_on_disk = replica->identity.proven;
    /* What a failed write left on disk is unknown, so no copy can be said to match it. */
    for (size_t i = 0; !ok && i < replica->duties->len; i++)
        duty_break(replica->duties->pdata[i], error, false);
    return ok;
}

void replica_take_map(struct replica *replica, const struct map *map)
{
    if (map == replica->map)
        return;
    if (!identity_admits(&replica->identity, map, &replica->problem)) {
        replica->sound = false;
        replica->host->publish(replica->host, NULL, &replica->problem);
        return;
    }
    AUTO_MAP before = replica->map;
    replica->map = shared_ref(map);
    replica->drops_due |= !before || before->names != map->names;
    if (!replica->sound || !before || before->agents != map->agents) {
        replica->slot = map_agent_slot(map, slice_text(replica->identity.agent));
        replica->sound = identity_is_sound(&replica->identity, map, &replica->problem);
    }
    struct error ignored;
    if (!replica->identity.floor.cluster)
        replica_flush(replica, true, &ignored);
    replica->host->publish(replica->host, replica->sound ? map : NULL, &replica->problem);
    duties_follow_map(replica);
}

void replica_take_job(struct replica *replica, struct row_job *job)
{
    job->deadline_ms = replica->now_ms + HOLD_MS;
    job->unconfirmed = 0;
    g_queue_push_tail(&replica->jobs, job);
}

void replica_take_parcel(struct replica *replica, struct parcel *parcel)
{
    parcel->deadline_ms = replica->now_ms + HOLD_MS;
    g_queue_push_tail(&replica->parcels, parcel);
}

/* False if the group has to wait, and then says for what. */
static bool group_serve(struct replica *replica, struct row_job *job, struct row_group *group, bool has_room,
                        struct error *why)
{
    const struct row_request *request = job->request;
    struct owned_key key;
    enum ownership ownership =
        replica->map ? ownership_check(replica->map, replica->identity.agent, request, group, &key)
                     : OWNERSHIP_AWAITED;
    if (ownership == OWNERSHIP_ANSWERED)
        return true;
    if (!replica->sound) {
        *why = replica->problem;
        why->code = ERR_UNAVAILABLE;
        return false;
    }
    if (ownership == OWNERSHIP_AWAITED)
        return error_set(why, ERR_BEHIND, "agent %s has not got the newest map", replica->identity.agent);
    struct outflow *outflow =
        key.transfer ? outflow_of(duty_find(replica, key.table->id, key.transfer->id), key.target) : NULL;
    if (outflow && outflow_holds(outflow, request->writing))
        return error_set(why, ERR_UNAVAILABLE, "the key is being moved, and the move is held up");

    size_t start = replica->batch.records.len;
    if (request->writing) {
        struct write_context context = {replica->storage, &replica->batch, &replica->identity.clock,
                                        replica->wall_ms, has_room};
        rows_write(&context, key.table, key.stored, request->id, group);
        if (group->verdict == ROW_DONE || group->code == ERR_PRECONDITION)
            g_ptr_array_add(replica->written, group);
        if (!has_room && group->found)
            reclaim_note(replica, key.table, key.stored);
    } else {
        rows_read(replica->storage, key.table, key.stored, group, true);
    }
    if (outflow)
        outflow_take(outflow, job, group, key.stored, start);
    return true;
}

/* Reads see only the storage, and so nothing that is not yet synced. */
static void jobs_serve(struct replica *replica)
{
    bool has_room = storage_has_room(replica->storage);
    struct error error;
    for (GList *link = replica->jobs.head; link; link = link->next) {
        struct row_job *job = link->data;
        for (struct row_group *group = job->request->groups;
             group < job->request->groups + job->request->count; group++)
            if (group->verdict == ROW_PENDING && !group_serve(replica, job, group, has_room, &error) &&
                replica->now_ms >= job->deadline_ms)
                row_group_fail(group, &error);
    }
    if ((replica->batch.records.len || replica->batch.records.failed) &&
        !replica_flush(replica, true, &error)) {
        error_format(&error, ERR_OUTCOME_UNKNOWN, "the write may or may not be on disk: %s", error.message);
        for (size_t i = 0; i < replica->written->len; i++)
            row_group_fail(replica->written->pdata[i], &error);
    }
    g_ptr_array_set_size(replica->written, 0);
}

static void jobs_answer(struct replica *replica)
{
    for (unsigned left = replica->jobs.length; left; left--) {
        GList *link = g_queue_pop_head_link(&replica->jobs);
        struct row_job *job = link->data;
        bool open = job->unconfirmed;
        for (uint32_t i = 0; i < job->request->count && !open; i++)
            open = job->request->groups[i].verdict == ROW_PENDING;
        if (open) {
            g_queue_push_tail_link(&replica->jobs, link);
        } else {
            g_list_free_1(link);
            job->done(job);
        }
    }
}

int64_t replica_round(struct replica *replica)
{
    replica->wake_ms = replica->now_ms + IDLE_MS;
    for (unsigned left = replica->parcels.length; left; left--) {
        struct parcel *parcel = g_queue_pop_head(&replica->parcels);
        if (!inflow_receive(replica, parcel))
            g_queue_push_tail(&replica->parcels, parcel);
    }
    jobs_serve(replica);
    for (size_t i = 0; i < replica->duties->len; i++)
        duty_tend(replica->duties->pdata[i]);
    jobs_answer(replica);
    if (replica->sound)
        purge_tend(replica);
    return replica->wake_ms;
}
