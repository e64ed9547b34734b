/* The round: serve what has come, send it on, sync once, answer, and move the slower work on. */
#include "agent/replica/duty.h"

#define IDLE_MS 100
#define NOTES_MS 50

struct replica *replica_new(struct replica_host *host, struct storage *storage,
                            const struct identity *identity, int64_t now_ms)
{
    struct replica *replica = g_new0(struct replica, 1);
    replica->host = host;
    replica->storage = storage;
    replica->pulse = pulse_new(host, now_ms);
    replica->identity = replica->durable = *identity;
    replica->floor_at_start = identity->floor.version;
    replica->slot = NO_AGENT;
    g_rw_lock_init(&replica->view_lock);
    replica->journal.doubts =
        g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
    replica->waits = g_array_new(FALSE, FALSE, sizeof(struct wait));
    replica->replies = g_array_new(FALSE, FALSE, sizeof(struct reply));
    replica->links = g_ptr_array_new_with_free_func(link_free);
    replica->link_by_slot = g_ptr_array_new();
    replica->duties = g_ptr_array_new();
    replica->audits_due = g_hash_table_new(NULL, NULL);
    error_format(&replica->problem, ERR_BEHIND, "agent %s has no map yet", identity->agent);
    return replica;
}

void replica_free(struct replica *replica)
{
    g_queue_clear_full(&replica->purges, purge_free);
    while (replica->duties->len)
        duty_unref(g_ptr_array_steal_index(replica->duties, 0));
    g_ptr_array_unref(replica->duties);
    g_ptr_array_unref(replica->links);
    g_ptr_array_unref(replica->link_by_slot);
    journal_forget(replica);
    g_hash_table_unref(replica->journal.doubts);
    g_hash_table_unref(replica->audits_due);
    g_array_unref(replica->waits);
    g_array_unref(replica->replies);
    g_queue_clear(&replica->jobs);
    g_queue_clear(&replica->parcels);
    batch_clear(&replica->batch);
    letter_clear(&replica->report);
    buf_free(&replica->notes);
    buf_free(&replica->reclaim_from);
    buf_free(&replica->reclaim_to);
    pulse_free(replica->pulse);
    g_rw_lock_clear(&replica->view_lock);
    shared_unref(replica->view);
    shared_unref(replica->map);
    g_free(replica);
}

struct pulse *replica_pulse(const struct replica *replica)
{
    return replica->pulse;
}

void replica_set_time(struct replica *replica, int64_t now_ms, int64_t wall_ms)
{
    replica->now_ms = now_ms;
    replica->wall_ms = wall_ms;
}

struct stamp replica_stamp(const struct replica *replica)
{
    const struct identity *identity = &replica->identity;
    struct mark mark = replica->map ? replica->map->mark : identity->floor;
    return (struct stamp){replica->slot,
                          mark.cluster,
                          identity->disk,
                          identity->run,
                          replica->base,
                          replica->durable.sequence,
                          mark.version,
                          replica->gained,
                          replica->newest_term,
                          !replica->has_room,
                          replica->departure > DEPARTURE_AWAITS_COPIES};
}

static void pulse_refresh(struct replica *replica)
{
    struct stamp stamp = replica_stamp(replica);
    pulse_follow(replica->pulse, replica->running ? replica->map : NULL, &stamp, replica->now_ms);
}

void replica_fail(struct replica *replica, const struct error *error)
{
    if (!replica->failed && replica->sound)
        replica->problem = *error;
    replica->failed = true;
    replica_wake_by(replica, replica->now_ms);
}

bool replica_flush(struct replica *replica, bool sync)
{
    struct buf *records = &replica->batch.records;
    struct error error;
    journal_seal(replica);
    replica->identity.floor = replica->map->mark;
    pulse_witness_put(replica->pulse, &replica->notes);
    buf_add(records, replica->notes.data, replica->notes.len);
    identity_put(records, &replica->identity);
    bool whole = (!records->failed && !replica->notes.failed) || error_no_memory(&error);
    if (!replica->failed && !(whole && storage_write(replica->storage, buf_slice(records), sync, &error)))
        replica_fail(replica, &error);
    (whole ? batch_reset : batch_clear)(&replica->batch);
    if (!whole)
        buf_free(&replica->notes);
    replica->notes.len = 0;
    replica->notes_ms = 0;
    if (sync && !replica->failed) {
        replica->durable = replica->identity;
        replica->must_sync = false;
    }
    return !replica->failed;
}

/* Forgets all that a crash would, and so takes the same way back. */
static void run_end(struct replica *replica)
{
    replica->running = false;
    pulse_set_asked(replica->pulse, replica->identity.asked);
    pulse_refresh(replica);
    waits_abandon(replica, &replica->problem);
    for (size_t i = 0; i < replica->duties->len; i++) {
        struct duty *duty = replica->duties->pdata[i];
        duty_break(duty, &replica->problem, false);
        duty->broken = true;
        g_array_set_size(duty->inflows, 0);
    }
    purges_abandon(replica);
    for (size_t i = 0; i < replica->links->len; i++)
        link_reset(replica->links->pdata[i]);
    journal_forget(replica);
    batch_clear(&replica->batch);
    buf_free(&replica->notes);
    replica->identity.sequence = replica->durable.sequence;
    replica->failed = false;
}

static void run_begin(struct replica *replica)
{
    replica->restart_ms = replica->now_ms + IDLE_MS;
    replica->has_room = storage_has_room(replica->storage);
    replica->base = replica->identity.sequence;
    replica->asked_before = replica->identity.asked;
    pulse_set_asked(replica->pulse, replica->asked_before);
    replica->identity.run = MAX(replica->identity.run + 1, (uint64_t)replica->wall_ms);
    replica->running = journal_load(replica) && replica_flush(replica, true);
    if (!replica->running) {
        run_end(replica);
        return;
    }
    /* Deletes that were not synced may have been lost. */
    survey(replica, NULL);
}

static void view_publish(struct replica *replica)
{
    g_rw_lock_writer_lock(&replica->view_lock);
    AUTO_MAP replaced = replica->view;
    replica->view = replica->sound ? shared_ref(replica->map) : NULL;
    replica->view_slot = replica->slot;
    g_rw_lock_writer_unlock(&replica->view_lock);
}

/* An older folder takes a new name, so that the directory treats it as it would an empty one. */
static void soundness_judge(struct replica *replica)
{
    struct error problem;
    const struct map *map = replica->map;
    replica->slot = map_agent_slot(map, slice_text(replica->identity.agent));
    bool outdated = pulse_is_outdated(replica->pulse) || identity_is_outdated(&replica->identity, map);
    if (outdated)
        identity_renew(&replica->identity, replica->wall_ms);
    if (!(replica->sound = identity_is_sound(&replica->identity, map, &problem)))
        replica->problem = problem;
    if (outdated || !replica->durable.floor.cluster)
        replica_flush(replica, true);
    replica->host->judge(replica->host, &replica->identity, replica->sound ? NULL : &replica->problem);
}

static void run_tend(struct replica *replica)
{
    if (replica->failed || (replica->running && !replica->sound))
        run_end(replica);
    if (replica->sound && !replica->running && replica->now_ms >= replica->restart_ms)
        run_begin(replica);
}

void replica_take_map(struct replica *replica, const struct map *map)
{
    if (map == replica->map)
        return;
    if (!identity_admits(&replica->identity, map, &replica->problem)) {
        replica->sound = false;
        replica->host->judge(replica->host, &replica->identity, &replica->problem);
        view_publish(replica);
        run_tend(replica);
        return;
    }
    /* What was confirmed under the old map is judged by it. */
    if (replica->running && !replica->failed)
        waits_settle(replica);
    AUTO_MAP before = replica->map;
    replica->map = shared_ref(map);
    replica->drops_due |= !before || before->names != map->names;
    if (!replica->sound || !before || before->agents != map->agents)
        soundness_judge(replica);
    /* Readers have the map before any peer is told so, and before any key stops being dirty by it. */
    view_publish(replica);
    duties_follow_map(replica);
    if (replica->running && replica->sound && !replica->failed) {
        waits_settle(replica);
        survey(replica, before);
    }
    run_tend(replica);
    pulse_refresh(replica);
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

static void links_send(struct replica *replica)
{
    journal_seal(replica);
    for (size_t i = 0; i < replica->links->len && replica->running && !replica->failed; i++)
        link_send(replica->links->pdata[i]);
}

static void notes_tend(struct replica *replica)
{
    if (!replica->notes.len)
        pulse_witness_put(replica->pulse, &replica->notes);
    if (!replica->notes.len)
        return;
    if (!replica->notes_ms)
        replica->notes_ms = replica->now_ms + NOTES_MS;
    if (replica->now_ms >= replica->notes_ms)
        replica_flush(replica, false);
    else
        replica_wake_by(replica, replica->notes_ms);
}

static void background_tend(struct replica *replica)
{
    for (size_t i = 0; i < replica->links->len; i++)
        catchup_tend(replica->links->pdata[i]);
    purge_tend(replica);
    space_tend(replica);
    notes_tend(replica);
    report_tend(replica);
}

int64_t replica_round(struct replica *replica)
{
    replica->wake_ms = replica->now_ms + IDLE_MS;
    if (replica->sound && pulse_is_outdated(replica->pulse)) {
        soundness_judge(replica);
        view_publish(replica);
    }
    run_tend(replica);
    replica->has_room = storage_has_room(replica->storage);
    pulse_refresh(replica);
    for (size_t i = 0; i < replica->links->len; i++)
        link_look(replica->links->pdata[i]);
    /* These are answered before the sync, which they do not need. */
    waits_settle(replica);
    journal_retire_led(replica);
    jobs_answer(replica);

    /* The other copies sync while this one does. */
    jobs_serve(replica);
    links_send(replica);
    parcels_apply(replica);
    if (replica->batch.records.len || replica->batch.records.failed || replica->must_sync)
        replica_flush(replica, true);
    run_tend(replica);
    waits_settle(replica);
    journal_retire_led(replica);
    jobs_answer(replica);

    if (replica->running)
        background_tend(replica);
    for (size_t i = 0; i < replica->duties->len; i++)
        duty_tend(replica->duties->pdata[i]);
    parcels_answer(replica);
    links_send(replica);
    departure_tend(replica);
    return replica->wake_ms;
}
