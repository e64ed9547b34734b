/* One commit: decides on the waiting proposals, writes their change if the head has not moved, and answers.
 */
#include "common/registration/registration.h"
#include "directory/maplog/blob.h"
#include "directory/maplog/log.h"
#include "directory/ops/commands.h"
#include "router/base/clock.h"

#define DOUBT_MS 10000
#define DOUBT_RETRY_MS 100

struct batch {
    struct draft draft;
    GQueue proposals;
    GQueue postponed;
    struct entry entry;
    GBytes *change;
    bool own_blob;
    bool empty;
    bool signs;
};

enum fate { FATE_COMMITTED, FATE_OUTRUN, FATE_FAILED };

static void proposal_decide(struct batch *batch, struct proposal *proposal)
{
    struct draft *draft = &batch->draft;
    json_decref(proposal->outcome.preview);
    proposal->outcome = (struct outcome){0};
    draft->prepared = proposal->change ? bytes_slice(proposal->change) : (struct slice){0};
    proposal->accepted =
        proposal->command.decide(draft, &proposal->command, &proposal->outcome, &proposal->refusal);
    g_queue_push_tail(proposal->outcome.postponed ? &batch->postponed : &batch->proposals, proposal);
    if (draft->prepared_applied) {
        batch->change = g_bytes_ref(proposal->change);
        batch->entry.blob = proposal->blob;
    }
    draft_settle(draft);
}

static void batch_decide(struct maplog *log, struct batch *batch)
{
    struct draft *draft = &batch->draft;
    draft_open(draft, log_map(log), log->ledger);
    draft->registered = log->registered;
    draft->wall_ms = g_get_real_time() / 1000;
    draft->random = log->random;
    draft->moves_max = log->settings.moves_max;
    if (log->membership_due) {
        decide_membership(draft, &(struct command){.actor = ACTOR_AUTOMATIC}, &(struct outcome){0},
                          &draft->breakage);
        draft_settle(draft);
        return;
    }
    /* One that was postponed may have cancelled operations, which the ledger does not show yet. */
    for (struct proposal *proposal;
         (proposal = queue_take(log, batch->proposals.length || batch->postponed.length));) {
        proposal_decide(batch, proposal);
        if (!proposal->command.shares_commit || draft->broken ||
            draft->change.len + draft->notes.len > INLINE_MAX)
            return;
    }
}

static bool batch_seal(struct maplog *log, struct batch *batch, struct error *error)
{
    struct draft *draft = &batch->draft;
    struct entry *entry = &batch->entry;
    if (!log->has_signed && !batch->change && (draft->change.len || draft->notes.len)) {
        change_signature(&draft->change, (struct signature){draft->map->mark.version, random_id()});
        draft_settle(draft);
        batch->signs = true;
    }
    if (draft->broken) {
        *error = draft->breakage;
        return error_prefix(error, "nothing was changed");
    }
    batch->change = batch->change ? batch->change : buf_to_bytes(&draft->change);
    if (!batch->change || draft->notes.failed)
        return error_no_memory(error);
    entry->notes = buf_slice(&draft->notes);
    entry->frame =
        (struct change_frame){log_map(log)->mark, .nonce = random_id(), bytes_slice(batch->change)};
    draft->map->mark = entry->frame.mark =
        change_mark(entry->frame.previous, entry->frame.nonce, entry->frame.change);
    batch->empty = !entry->frame.change.len && !entry->notes.len;
    batch->own_blob = !*entry->blob.name && entry->frame.change.len > INLINE_MAX;
    return !batch->own_blob || blob_write(log->zk, log->name, entry->frame.change, &entry->blob, error);
}

/* A batch that changes nothing still checks the head, so that no answer rests on an old map. */
static int batch_send(struct maplog *log, const struct batch *batch, bool *outrun)
{
    const struct entry *entry = &batch->entry;
    AUTO_BUF head = {0};
    AUTO_BUF node = {0};
    AUTO_BUF seal = {0};
    mark_put(&head, entry->frame.mark);
    entry_put(&node, entry);
    struct zk_op ops[5] = {zk_op(batch->empty ? ZK_CHECK : ZK_SET, HEAD_PATH)};
    ops[0].version = log->head_version;
    ops[0].data = buf_slice(&head);
    size_t count = 1;
    /* Our own node shows that this is the ZooKeeper we read the map from, and not a wiped one. */
    ops[count++] = zk_op(ZK_CHECK, DIRECTORIES_PATH "/%s", log->name);
    if (!batch->empty) {
        ops[count] = zk_op(ZK_CREATE, ENTRY_PATH, entry->frame.mark.version);
        ops[count++].data = buf_slice(&node);
    }
    if (*entry->blob.name)
        ops[count++] = blob_seal(&entry->blob, entry->frame.mark.version, &seal);
    if (*log->turns.mine)
        ops[count++] = zk_op(ZK_DELETE, TURNS_PATH "/%s", log->turns.mine);
    bool turn_last = *log->turns.mine;
    int rc = head.failed || node.failed || seal.failed ? ZMARSHALLINGERROR : zk_commit(log->zk, ops, count);
    /* A ticket goes with the session that took it; the next look at the list shows that. */
    *outrun = ops[0].rc == ZBADVERSION || ops[1].rc == ZNONODE || (turn_last && ops[count - 1].rc == ZNONODE);
    return rc;
}

static bool batch_publish(struct maplog *log, struct batch *batch, int64_t asked_ms, struct error *error)
{
    *log->turns.mine = 0;
    log->head_read_ms = asked_ms;
    log_confirm(log, asked_ms);
    if (batch->empty)
        return true;
    log->head_version = (int32_t)((uint32_t)log->head_version + 1);
    return log_advance(log, g_steal_pointer(&batch->draft.map), &batch->entry, batch->change, error);
}

static bool reconnect(struct maplog *log, int64_t deadline_ms)
{
    struct error error;
    log->connection = 0;
    while (!log_refresh(log, true, &error)) {
        log->fresh_until_ms = 0;
        trouble_set(log, &error);
        if (log->stopping || clock_ms() >= deadline_ms || error.code != ERR_UNAVAILABLE)
            return false;
        log_pause(log, clock_ms() + DOUBT_RETRY_MS);
    }
    trouble_set(log, NULL);
    return true;
}

/* After a lost reply the write may have landed, or may yet. So the same bytes are sent again until some
 * commit takes that version, and its hash tells whose it was. */
static enum fate batch_write(struct maplog *log, struct batch *batch, struct error *error)
{
    int64_t deadline_ms = 0;
    log->awaited = batch->entry.frame.mark;
    log->awaited_fate = AWAITED_UNSEEN;
    for (;;) {
        bool outrun;
        int64_t asked_ms = clock_ms();
        int rc = batch_send(log, batch, &outrun);
        if (rc == ZOK)
            return batch_publish(log, batch, asked_ms, error) ? FATE_COMMITTED : FATE_FAILED;
        bool in_doubt = deadline_ms || (zk_is_lost(rc) && rc != ZK_NOT_SENT && !batch->empty);
        if (!in_doubt && (outrun || zk_is_lost(rc)))
            return FATE_OUTRUN;
        if (!in_doubt) {
            error_format(error, ERR_UNAVAILABLE, "nothing was changed: ZooKeeper refused the commit: %s",
                         zerror(rc));
            return FATE_FAILED;
        }

        deadline_ms = deadline_ms ? deadline_ms : clock_ms() + DOUBT_MS;
        bool connected = reconnect(log, deadline_ms);
        if (log->awaited_fate != AWAITED_UNSEEN)
            return log->awaited_fate == AWAITED_OURS ? FATE_COMMITTED : FATE_OUTRUN;
        if (!connected || log_map(log)->mark.version >= log->awaited.version || clock_ms() >= deadline_ms ||
            !(outrun || zk_is_lost(rc))) {
            error_format(error, ERR_OUTCOME_UNKNOWN,
                         "ZooKeeper was lost during the commit, which may have taken effect");
            return FATE_FAILED;
        }
    }
}

bool log_commit(struct maplog *log, struct error *error)
{
    struct batch batch = {0};
    int64_t started_ms = clock_ms();
    queue_expire(log);
    batch_decide(log, &batch);
    enum fate fate = batch_seal(log, &batch, error) ? batch_write(log, &batch, error) : FATE_FAILED;
    log->has_signed |= fate == FATE_COMMITTED && batch.signs;
    if (fate != FATE_COMMITTED && batch.own_blob)
        blob_discard(log->zk, &batch.entry.blob);

    /* Answers are made from the map that was committed, even if the log has been read further since. */
    AUTO_MAP result = shared_ref(batch.draft.map && !batch.empty ? batch.draft.map : log_map(log));
    queue_return(log, &batch.postponed);
    if (fate == FATE_OUTRUN)
        queue_return(log, &batch.proposals);
    for (struct proposal *proposal; (proposal = g_queue_pop_head(&batch.proposals));) {
        if (fate == FATE_COMMITTED && proposal->accepted)
            proposal->done(proposal, result, NULL);
        else
            proposal->done(proposal, NULL, fate == FATE_COMMITTED ? &proposal->refusal : error);
    }
    draft_close(&batch.draft);
    g_clear_pointer(&batch.change, g_bytes_unref);

    if (fate == FATE_OUTRUN) {
        log->unread |= NEWS_HEAD | NEWS_TURNS | NEWS_DIRECTORIES;
        return turn_lost(log, clock_ms() - started_ms, error);
    }
    /* The proposals have their answer. A failed membership change would be tried again at once, so that one
     * pauses. */
    if (fate == FATE_FAILED)
        log->unread = NEWS_ALL;
    return fate == FATE_COMMITTED || !log->membership_due ||
           error_set(error, ERR_UNAVAILABLE, "%s", error->message);
}
