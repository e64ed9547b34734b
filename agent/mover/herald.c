/* Reporting a source's state to the directory, and stopping its work when the attempt is over. */
#include "agent/mover/sender.h"

#define REPEAT_MS 1000
#define RETRY_MS 50

void herald_announce(struct sender *sender, enum report_state state, const struct error *problem)
{
    LOCKED(&sender->mover->lock);
    sender->state = state;
    sender->told = false;
    if (problem)
        sender->problem = *problem;
    g_cond_broadcast(&sender->mover->changed);
}

/* Hold the lock. */
static json_t *report_new(const struct sender *sender)
{
    enum report_state state = sender->state;
    /* A "ready" that rests on a newer map than the hold would count for a round that has not begun here. */
    uint64_t version = sender->holding ? sender->held_version : sender->mover->map->mark.version;
    g_autofree char *problem = g_utf8_make_valid(sender->problem.message, -1);
    return json_pack("{s:s,s:i,s:i,s:I,s:I,s:s,s:s,s:I,s:I,s:O*,s:O*}", "agent", sender->mover->options.agent,
                     "table", sender->table->id, "transfer", sender->transfer->id, "attempt",
                     (json_int_t)sender->transfer->attempt, "version", (json_int_t)version, "state",
                     report_states[state], "problem", problem, "rows", (json_int_t)sender->rows, "bytes",
                     (json_int_t)(sender->sent_bytes + sender->store_bytes), "targets", sender->targets,
                     "obstacles", sender->obstacles);
}

static void parts_cancel(struct sender *sender)
{
    LOCKED(&sender->parts_lock);
    for (size_t i = 0; i < sender->parts->len; i++) {
        struct part *part = sender->parts->pdata[i];
        part->cancelled = true;
        part->session->driver->cancel(part->session);
    }
}

void *herald_run(void *argument)
{
    struct sender *sender = argument;
    struct mover *mover = sender->mover;
    g_autoptr(CURL) curl = outbound_handle(mover->outbound);
    unsigned failures = 0;
    int64_t repeat_ms = clock_ms() + REPEAT_MS / 4, retry_ms = 0;
    g_mutex_lock(&mover->lock);
    while (sender_transfer(sender)) {
        int64_t due_ms = sender->told ? repeat_ms : retry_ms;
        if (clock_ms() < due_ms) {
            mover_wait(mover, due_ms);
            continue;
        }
        enum report_state state = sender->state;
        g_autoptr(json_t) report = report_new(sender);
        g_mutex_unlock(&mover->lock);
        bool taken = mover_tell(mover, curl, &failures, REPORT_PATH, report, &(struct error){0});
        g_mutex_lock(&mover->lock);
        sender->told = taken && state == sender->state;
        repeat_ms = clock_ms() + REPEAT_MS;
        retry_ms = taken ? 0 : clock_ms() + RETRY_MS;
        g_cond_broadcast(&mover->changed);
    }
    bool working = !sender->holding;
    g_mutex_unlock(&mover->lock);
    if (working)
        parts_cancel(sender);
    return NULL;
}
