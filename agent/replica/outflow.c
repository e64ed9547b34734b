/* The source's side of a copy. Each message holds the writes since the last one, and then a chunk of records
 * as they were at that moment; so the target, applying them in order, ends up with the same records. */
#include <inttypes.h>

#include "agent/replica/state.h"
#include "router/http/client.h"

#define CHUNK_BYTES (512 * 1024)
#define CHUNKS_PER_SECOND 10 /* at least, under a bandwidth limit */
/* Past this, writers wait for the target. That bounds memory, and lets a copy end under any load. */
#define TAIL_MAX (4 * 1024 * 1024)
#define PATIENCE_MS 5000
#define RESEND_MS 50
#define POLL_MAX_MS 20

struct message {
    struct task task;
    struct letter letter;
    struct outflow *outflow;
    uint64_t number;
    struct chunk chunk;
    size_t chunk_start;
    bool reading;
    bool sending;
};

/* A group that has been served, and is answered when message `number` is confirmed. */
struct unconfirmed {
    struct row_job *job;
    struct row_group *group;
    uint64_t number;
};

struct outflow *outflow_of(struct duty *duty, uint16_t target)
{
    for (size_t i = 0; i < duty->outflows->len; i++)
        if (((struct outflow *)duty->outflows->pdata[i])->target == target)
            return duty->outflows->pdata[i];
    struct outflow *outflow = g_new(struct outflow, 1);
    *outflow = (struct outflow){duty, target, *duty->trouble.message ? OUT_BROKEN : OUT_COPYING};
    g_ptr_array_add(duty->outflows, outflow);
    return outflow;
}

static void message_free(struct message *message)
{
    buf_free(&message->letter.body);
    buf_free(&message->letter.reply);
    g_free(message);
}

void outflow_free(void *pointer)
{
    struct outflow *outflow = pointer;
    g_clear_pointer(&outflow->next, message_free);
    g_clear_pointer(&outflow->flying, message_free);
    g_queue_clear_full(&outflow->unconfirmed, g_free);
    extent_clear(&outflow->holding.extent);
    buf_free(&outflow->holding.sample);
    buf_free(&outflow->tail);
    buf_free(&outflow->resume);
    g_free(outflow);
}

bool outflow_holds(const struct outflow *outflow, bool writing)
{
    if (outflow->stage == OUT_BROKEN)
        return outflow->duty->promised;
    return outflow->target == NO_AGENT || (writing && outflow->tail.len > TAIL_MAX);
}

void outflow_take(struct outflow *outflow, struct row_job *job, struct row_group *group, struct slice stored,
                  size_t start)
{
    struct duty *duty = outflow->duty;
    struct buf *batch = &duty->replica->batch.records;
    if (outflow->stage == OUT_BROKEN)
        return;
    if (batch->len > start) {
        size_t end = outflow->tail.len;
        buf_add(&outflow->tail, batch->data + start, batch->len - start);
        struct record first;
        if (outflow->tail.failed)
            batch->failed = true;
        else if (record_next(&(struct wire){slice_of(outflow->tail.data + end, outflow->tail.len - end)},
                             &first))
            holding_note(duty, &outflow->holding, SIDE_OUT, stored, first.key);
    }
    /* Reads too: only the target can say that it has not taken over. */
    if (outflow->stage >= OUT_JOINING) {
        struct unconfirmed waiting = {job, group, outflow->built + 1};
        g_queue_push_tail(&outflow->unconfirmed, g_memdup2(&waiting, sizeof waiting));
        job->unconfirmed++;
    }
}

static void answer_first(struct outflow *outflow)
{
    g_autofree struct unconfirmed *waiting = g_queue_pop_head(&outflow->unconfirmed);
    waiting->job->unconfirmed--;
    replica_wake_by(outflow->duty->replica, outflow->duty->replica->now_ms);
}

static bool is_still_ours(const struct outflow *outflow)
{
    const struct replica *replica = outflow->duty->replica;
    const struct unconfirmed *waiting = outflow->unconfirmed.head->data;
    const struct table *table = map_table_by_id(replica->map, outflow->duty->table->id);
    struct key_room room;
    struct slice stored;
    return table && key_parse(table->def.key_type, waiting->group->key, &room, &stored) &&
           ownership_holds(replica->map, replica->identity.agent, table, stored);
}

void outflow_settle(struct outflow *outflow)
{
    const struct duty *duty = outflow->duty;
    for (const struct unconfirmed *waiting; (waiting = g_queue_peek_head(&outflow->unconfirmed));
         answer_first(outflow)) {
        bool in_flight =
            outflow->flying && outflow->flying->sending && outflow->flying->number == waiting->number;
        bool writing = waiting->job->request->writing;
        /* The keys stay here, where the write is on disk. */
        if (duty->ended ? outflow->stayed : outflow->stage == OUT_BROKEN && !duty->promised)
            continue;
        if (duty->ended ? in_flight : duty->replica->now_ms < waiting->job->deadline_ms)
            return;
        /* The keys have gone without it, so it is as if it never ran. */
        if (duty->ended && !(writing && waiting->number == outflow->doubtful))
            waiting->group->verdict = ROW_PENDING;
        else
            row_group_fail(waiting->group,
                           &(struct error){writing ? ERR_OUTCOME_UNKNOWN : ERR_UNAVAILABLE,
                                           "the key is being moved, and its new agent did not answer"});
    }
}

/* Decided now: by the time a message in flight is answered, the keys may have left and come back. */
void outflow_end(struct outflow *outflow)
{
    outflow->stayed = outflow->unconfirmed.length && is_still_ours(outflow);
    outflow_settle(outflow);
}

static void compare(struct outflow *outflow)
{
    struct digest ours = outflow->ours, theirs = outflow->theirs;
    if (outflow->stage != OUT_VERIFYING || !ours.known || !theirs.known)
        return;
    if (ours.rows == theirs.rows && ours.hash == theirs.hash) {
        outflow->stage = OUT_JOINING;
        outflow->joined_at = outflow->built + 1;
        return;
    }
    struct error error;
    error_format(&error, ERR_CORRUPT, "the copy differs from the original: %" PRIu64 " rows against %" PRIu64,
                 theirs.rows, ours.rows);
    duty_break(outflow->duty, &error, false);
}

static void on_digest(struct duty *duty, struct leg leg, struct digest digest, const struct error *error)
{
    struct outflow *outflow = outflow_of(duty, leg.target);
    outflow->ours = digest;
    struct error refusal;
    if (error) {
        duty_break(duty, error, false);
    } else if (leg.target != NO_AGENT) {
        compare(outflow);
    } else if (digest.rows) {
        error_format(&refusal, ERR_CONFLICT,
                     "the key holds %" PRIu64 " rows, which would be left unmapped; delete them first",
                     digest.rows);
        duty_break(duty, &refusal, true);
    } else if (outflow->stage != OUT_BROKEN) {
        outflow->stage = OUT_READY;
    }
}

static void confirmed(struct outflow *outflow, const struct message *message)
{
    for (const struct unconfirmed *waiting;
         (waiting = g_queue_peek_head(&outflow->unconfirmed)) && waiting->number <= message->number;)
        answer_first(outflow);
    outflow->failing_since_ms = 0;
    if (outflow->stage == OUT_JOINING && message->number >= outflow->joined_at)
        outflow->stage = OUT_READY;
    outflow->theirs = digest_read(buf_slice(&message->letter.reply));
    compare(outflow);
}

/* True if the message is to be sent again. */
static bool refused(struct outflow *outflow, const struct message *message)
{
    const struct letter *letter = &message->letter;
    int64_t now_ms = outflow->duty->replica->now_ms;
    struct error error;
    if (letter->status)
        http_refusal(letter->status, buf_slice(&letter->reply), &error);
    else
        error_format(&error, ERR_UNAVAILABLE, "%s", letter->problem);
    /* These two are said before anything is applied. */
    if (error.code != ERR_CONFLICT && error.code != ERR_BEHIND)
        outflow->doubtful = message->number;
    if (!outflow->failing_since_ms)
        outflow->failing_since_ms = now_ms;
    outflow->send_ms = now_ms + RESEND_MS;
    bool passing = error_status(error.code) == 503;
    /* Before the promise, trying again is worth it only while no client waits for it. */
    if (passing && outflow->stage < OUT_JOINING && outflow->tail.len <= TAIL_MAX &&
        now_ms - outflow->failing_since_ms < PATIENCE_MS)
        return true;
    error_prefix(&error, "copying to %s", map_agent(outflow->duty->map, outflow->target)->owner.id);
    /* After it, ask for a new attempt; but the target may be back before any directory is. */
    if (passing && outflow->duty->promised) {
        if (!*outflow->duty->trouble.message)
            outflow->duty->trouble = error;
        return true;
    }
    duty_break(outflow->duty, &error,
               error.code == ERR_DISK_FULL || error_status(error.code) == 400 ||
                   error.code == ERR_UNAUTHORIZED || error.code == ERR_FORBIDDEN);
    return false;
}

static void message_answered(struct letter *letter)
{
    struct message *message = (struct message *)((char *)letter - offsetof(struct message, letter));
    struct outflow *outflow = message->outflow;
    message->sending = false;
    if (letter->status == 200)
        confirmed(outflow, message);
    if (letter->status == 200 || !refused(outflow, message))
        g_clear_pointer(&outflow->flying, message_free);
    outflow_settle(outflow);
    duty_unref(outflow->duty);
}

static void chunk_run(struct task *task)
{
    chunk_read(&((struct message *)task)->chunk);
}

static void chunk_done(struct task *task)
{
    struct message *message = (struct message *)task;
    struct outflow *outflow = message->outflow;
    struct duty *duty = outflow->duty;
    struct chunk *chunk = &message->chunk;
    uint64_t bytes = message->letter.body.len - message->chunk_start, rate = duty->transfer->rate;
    message->reading = false;
    outflow->copied = chunk->last;
    duty->rows += chunk->rows;
    duty->bytes += bytes;
    if (rate)
        duty->next_chunk_ms = MAX(duty->next_chunk_ms, duty->replica->now_ms - 1000 / CHUNKS_PER_SECOND) +
                              (int64_t)((bytes * 1000 + rate / 2) / rate);
    if (!outflow->holding.sample.len)
        buf_add(&outflow->holding.sample, chunk->sample.data, chunk->sample.len);
    if (!chunk->ok)
        duty_break(duty, &chunk->error, chunk->error.code == ERR_CORRUPT);
    buf_free(&chunk->sample);
    shared_unref(chunk->map);
    duty_unref(duty);
}

static void chunk_start(struct outflow *outflow, struct message *message)
{
    struct duty *duty = outflow->duty;
    struct replica *replica = duty->replica;
    uint64_t rate = duty->transfer->rate;
    message->chunk = (struct chunk){duty,
                                    shared_ref(replica->map),
                                    {replica->slot, outflow->target},
                                    &outflow->holding.extent,
                                    scan_open(duty, &outflow->holding.extent),
                                    rate ? MIN(rate / CHUNKS_PER_SECOND, CHUNK_BYTES) : CHUNK_BYTES,
                                    &outflow->resume,
                                    &message->letter.body};
    message->chunk_start = message->letter.body.len;
    message->reading = true;
    message->task = (struct task){chunk_run, chunk_done};
    duty_ref(duty);
    replica->host->work(replica->host, &message->task);
}

static void message_build(struct outflow *outflow)
{
    struct duty *duty = outflow->duty;
    struct replica *replica = duty->replica;
    bool paced = replica->now_ms < duty->next_chunk_ms;
    bool chunk = !outflow->copied && !paced,
         verify = outflow->copied && outflow->stage == OUT_COPYING && !paced;
    bool polling = outflow->stage == OUT_VERIFYING && !outflow->theirs.known;
    const struct unconfirmed *last = g_queue_peek_tail(&outflow->unconfirmed);
    if (paced || (polling && replica->now_ms < outflow->send_ms))
        replica_wake_by(replica, paced ? duty->next_chunk_ms : outflow->send_ms);
    /* Only a chunk is worth preparing while another message is on its way. */
    if (!chunk &&
        (outflow->flying ||
         !(verify || outflow->tail.len || (last && last->number > outflow->built) ||
           outflow->built < outflow->joined_at || (polling && replica->now_ms >= outflow->send_ms))))
        return;

    struct message *message = outflow->next = g_new0(struct message, 1);
    message->outflow = outflow;
    message->number = ++outflow->built;
    struct buf *body = &message->letter.body;
    message_header_put(body,
                       &(struct message_header){duty->table->id, duty->transfer->id, duty->transfer->attempt,
                                                replica->slot, replica->map->mark.version, message->number,
                                                replica->identity.clock, verify ? replica->wall_ms : 0});
    buf_add(body, outflow->tail.data, outflow->tail.len);
    outflow->tail.len = 0;
    if (chunk)
        chunk_start(outflow, message);
    if (verify) {
        outflow->stage = OUT_VERIFYING;
        digest_start(duty, (struct leg){replica->slot, outflow->target}, &outflow->holding.extent,
                     replica->wall_ms, on_digest);
    }
}

static void message_send(struct outflow *outflow)
{
    struct replica *replica = outflow->duty->replica;
    if (!outflow->flying && outflow->next && !outflow->next->reading)
        outflow->flying = g_steal_pointer(&outflow->next);
    struct message *message = outflow->flying;
    if (!message || message->sending)
        return;
    if (outflow->failing_since_ms && replica->now_ms < outflow->send_ms) {
        replica_wake_by(replica, outflow->send_ms);
        return;
    }
    const struct agent *target = map_agent(replica->map, outflow->target);
    struct error error;
    if (message->letter.body.failed || !target) {
        error_format(&error, ERR_UNAVAILABLE, "%s",
                     target ? "out of memory" : "the target has been forgotten");
        duty_break(outflow->duty, &error, false);
        return;
    }
    message->letter.address = target->owner.address;
    message->letter.path = COPY_PATH;
    message->letter.done = message_answered;
    message->letter.reply.len = 0;
    message->sending = true;
    outflow->send_ms = replica->now_ms + MIN(outflow->poll_ms / 2, POLL_MAX_MS);
    outflow->poll_ms += outflow->stage == OUT_VERIFYING;
    duty_ref(outflow->duty);
    replica->host->send(replica->host, &message->letter);
}

void outflow_tend(struct outflow *outflow)
{
    struct duty *duty = outflow->duty;
    /* An unmapped key can be given to any agent with no copy, so first none may have an old one left to
     * purge. */
    struct error error;
    if (outflow->target == NO_AGENT && outflow->stage == OUT_COPYING && !duty->replica->purges.length &&
        replica_flush(duty->replica, true, &error)) {
        outflow->stage = OUT_VERIFYING;
        digest_start(duty, (struct leg){duty->replica->slot, NO_AGENT}, &outflow->holding.extent, INT64_MAX,
                     on_digest);
    }
    /* Twice: sending the one that is ready makes room to prepare the next. */
    for (int turn = 0; turn < 2 && outflow->target != NO_AGENT && outflow->stage != OUT_BROKEN; turn++) {
        if (!outflow->next)
            message_build(outflow);
        message_send(outflow);
    }
}
