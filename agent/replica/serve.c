/* Clients' requests: serving them, and answering when the other copies have confirmed. */
#include "agent/replica/duty.h"

/* Past this, writers wait for the copy. That bounds memory, and lets a copy catch up under any load. */
#define BACKLOG_MAX (16 * 1024 * 1024)

static bool puts_rows(const struct row_group *group)
{
    for (uint32_t i = 0; i < group->count; i++)
        if (group->ops[i].kind == ROW_PUT)
            return true;
    return false;
}

static bool copies_suffice(const struct place *place, struct error *why)
{
    const struct definition *def = &place->table->def;
    unsigned synced = partition_synced(place->partition);
    return synced >= def->copies.min_in_sync ||
           error_set(why, ERR_TOO_FEW_COPIES,
                     "partition %u of table \"%s\" has %u %s in sync, and a write needs %u",
                     place->partition->id, def->name, synced, synced == 1 ? "copy" : "copies",
                     def->copies.min_in_sync);
}

/* An error that may pass has ERR_UNAVAILABLE. */
static bool write_check(struct replica *replica, const struct row_request *request,
                        const struct row_group *group, const struct place *place, struct error *why)
{
    const struct partition *partition = place->partition;
    uint16_t audience[AUDIENCE_MAX];
    unsigned count = audience_of(replica, place, false, audience);
    if (!copies_suffice(place, why)) {
        if (count > partition->follower_count || replica->map->mark.version < request->min_version)
            why->code = ERR_UNAVAILABLE;
        return false;
    }
    if (replica->departure == DEPARTURE_HANDS_OVER && partition->follower_count)
        return error_set(why, ERR_UNAVAILABLE, "agent %s is stopping", replica->identity.agent);
    for (unsigned i = 0; i < count; i++) {
        const struct link *link = link_of(replica, audience[i]);
        if (link->seen.stamp.full && i < partition->follower_count && puts_rows(group))
            return error_set(why, ERR_DISK_FULL, "the disk of follower %s is full; nothing was written",
                             map_agent(replica->map, link->slot)->owner.id);
        if (link->bytes > BACKLOG_MAX)
            return error_set(why, ERR_UNAVAILABLE, "another copy of partition %u is not keeping up",
                             partition->id);
    }
    return true;
}

static bool lease_check(struct replica *replica, const struct place *place, bool writing, struct error *why)
{
    const struct duty *duty = duty_of(replica, place);
    bool leased = !duty || !duty_holds(duty, writing);
    if (!leased)
        return error_set(why, ERR_UNAVAILABLE, "the key is being moved, and the move is held up");
    uint16_t audience[AUDIENCE_MAX];
    for (unsigned i = 0, count = duty ? audience_of(replica, place, true, audience) : 0; i < count; i++)
        leased &= link_of(replica, audience[i])->seen.leased;
    return (leased && pulse_permits(replica->pulse, place->partition, replica->now_ms)) ||
           error_set(why, ERR_UNAVAILABLE, "agent %s is waiting for the other copies of partition %u",
                     replica->identity.agent, place->partition->id);
}

static void group_write(struct replica *replica, const struct row_request *request, struct row_group *group,
                        const struct place *place)
{
    struct buf *batch = &replica->batch.records;
    size_t start = batch->len;
    struct write_context context = {replica->storage, &replica->batch, &replica->identity.clock,
                                    replica->wall_ms, replica->has_room};
    rows_write(&context, place->table, place->stored, request->id, group);
    if (batch->failed || batch->len == start)
        return;
    struct slice records = slice_of(batch->data + start, batch->len - start);
    journal_lead(replica, place, records);
    if (!replica->has_room)
        reclaim_note(replica, records);
}

/* False if the group has to wait, and then says for what. */
static bool group_serve(struct replica *replica, struct row_job *job, struct row_group *group,
                        struct error *why)
{
    const struct row_request *request = job->request;
    struct key_room room;
    struct place place;
    enum ownership ownership =
        replica->map ? ownership_check(replica->map, replica->slot, request, group, false, &room, &place)
                     : OWNERSHIP_AWAITED;
    if (ownership == OWNERSHIP_ANSWERED)
        return true;
    /* A sole copy can still be read from a disk that takes no writes. */
    bool alone = replica->sound && ownership == OWNERSHIP_OURS && partition_copies(place.partition) == 1;
    if ((!replica->running || replica->failed) && (!alone || request->writing)) {
        *why = replica->problem;
        if (why->code != ERR_DISK_FULL || !alone)
            why->code = ERR_UNAVAILABLE;
        return false;
    }
    if (ownership == OWNERSHIP_AWAITED)
        return error_set(why, ERR_BEHIND, "agent %s has not got the newest map", replica->identity.agent);
    if (!lease_check(replica, &place, request->writing, why) ||
        (request->writing && !write_check(replica, request, group, &place, why)))
        return false;

    if (request->writing)
        group_write(replica, request, group, &place);
    else
        rows_read(replica->storage, place.table, place.stored, group, true);
    /* Reads see only the storage, and so nothing that is not yet synced here. */
    if (request->writing ? group->verdict == ROW_DONE || group->code == ERR_PRECONDITION
                         : dirty_is_set(replica->journal.dirty[dirty_slot(&place)])) {
        g_array_append_vals(
            replica->waits,
            &(struct wait){job, group, place.table->id, replica->serial, replica->now_ms + HOLD_MS}, 1);
        job->unconfirmed++;
    }
    return true;
}

void jobs_serve(struct replica *replica)
{
    struct error error;
    for (GList *link = replica->jobs.head; link; link = link->next) {
        struct row_job *job = link->data;
        for (struct row_group *group = job->request->groups;
             group < job->request->groups + job->request->count; group++) {
            if (group->verdict != ROW_PENDING || group_serve(replica, job, group, &error))
                continue;
            if (replica->now_ms >= job->deadline_ms ||
                (error.code != ERR_UNAVAILABLE && error.code != ERR_BEHIND))
                row_group_fail(group, &error);
            replica_wake_by(replica, replica->now_ms + POLL_MS);
        }
    }
}

/* A read can simply be made again. */
static void wait_fail(struct replica *replica, const struct wait *wait, const char *why)
{
    struct error error;
    error_format(&error, ERR_OUTCOME_UNKNOWN, "the write may or may not last: %s", why);
    if (wait->job->request->writing)
        row_group_fail(wait->group, &error);
    else if (replica->now_ms >= wait->deadline_ms)
        row_group_fail(wait->group,
                       &(struct error){ERR_UNAVAILABLE, "another copy did not confirm the row in time"});
    else
        wait->group->verdict = ROW_PENDING;
}

/* False if it has to wait on. */
static bool wait_settle(struct replica *replica, const struct wait *wait)
{
    const struct table *table = map_table_by_id(replica->map, wait->table);
    bool writing = wait->job->request->writing;
    struct key_room room;
    struct slice stored;
    struct place place = {0};
    if (table && key_parse(table->def.key_type, wait->group->key, &room, &stored))
        place_find(&place, table, stored);
    if (!place_is_led_by(&place, replica->slot)) {
        wait_fail(replica, wait, "its leader changed");
        return true;
    }
    uint16_t audience[AUDIENCE_MAX];
    bool confirmed = true;
    for (unsigned i = 0, count = audience_of(replica, &place, true, audience); i < count; i++)
        confirmed &= link_has(link_of(replica, audience[i]), wait->serial);
    struct error error;
    if (confirmed && writing && !copies_suffice(&place, &error))
        wait_fail(replica, wait, error.message);
    if (!confirmed && replica->now_ms >= wait->deadline_ms)
        wait_fail(replica, wait, "another copy did not confirm it in time");
    if (confirmed || replica->now_ms >= wait->deadline_ms)
        return true;
    struct duty *duty = duty_of(replica, &place);
    replica->writes_wait |= writing;
    if (duty)
        duty->writes_wait |= writing;
    return false;
}

void waits_settle(struct replica *replica)
{
    struct wait *waits = (struct wait *)replica->waits->data;
    unsigned kept = 0;
    replica->writes_wait = false;
    for (size_t i = 0; i < replica->duties->len; i++)
        ((struct duty *)replica->duties->pdata[i])->writes_wait = false;
    for (size_t i = 0; i < replica->waits->len; i++) {
        if (wait_settle(replica, &waits[i]))
            waits[i].job->unconfirmed--;
        else
            waits[kept++] = waits[i];
    }
    g_array_set_size(replica->waits, kept);
}

void waits_abandon(struct replica *replica, const struct error *why)
{
    for (size_t i = 0; i < replica->waits->len; i++) {
        const struct wait *wait = &g_array_index(replica->waits, struct wait, i);
        wait_fail(replica, wait, why->message);
        wait->job->unconfirmed--;
    }
    g_array_set_size(replica->waits, 0);
}

void jobs_answer(struct replica *replica)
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
