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
    uint64_t bytes = sender->sent_bytes + sender->store_bytes;
    g_autofree char *problem = g_utf8_make_valid(sender->problem.message, -1);
    return json_pack("{s:s,s:i,s:i,s:I,s:I,s:s,s:s,s:I,s:I,s:O*,s:O*}", "agent", sender->mover->options.agent,
                     "table", sender->table->id, "transfer", sender->transfer->id, "attempt",
                     (json_int_t)sender->transfer->attempt, "version", (json_int_t)version, "state",
                     report_states[state], "problem", problem, "rows", (json_int_t)sender->rows, "bytes",
                     (json_int_t)bytes, "targets", sender->targets, "obstacles", sender->obstacles);
}

/* This agent or one of its targets, if the map says that it is not live; or NULL. Hold the lock. */
static const char *absentee(const struct sender *sender)
{
    const struct map *map = sender->mover->map;
    for (size_t i = 0; i <= json_array_size(sender->targets); i++) {
        const char *id =
            i ? json_string_value(json_array_get(sender->targets, i - 1)) : sender->mover->options.agent;
        const struct agent *agent = map_agent(map, map_agent_slot(map, slice_text(id)));
        if (!agent || !agent->owner.live)
            return id;
    }
    return NULL;
}

/* A frozen agent or server fails no call, and the reports would keep its move alive for ever. */
static void absence_note(const struct sender *sender, int64_t *present_ms, json_t *report)
{
    const char *id = absentee(sender);
    if (!id)
        *present_ms = clock_ms();
    else if (clock_ms() - *present_ms > ABSENCE_MS && sender->state < REPORT_BROKEN)
        json_object_update_new(report, json_pack("{s:s,s:o}", "state", report_states[REPORT_BROKEN],
                                                 "problem", json_sprintf("agent %s is not live", id)));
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
    int64_t repeat_ms = clock_ms() + REPEAT_MS / 4, retry_ms = 0, present_ms = clock_ms();
    g_mutex_lock(&mover->lock);
    while (sender_transfer(sender)) {
        int64_t due_ms = sender->told ? repeat_ms : retry_ms;
        if (clock_ms() < due_ms) {
            mover_wait(mover, due_ms);
            continue;
        }
        enum report_state state = sender->state;
        g_autoptr(json_t) report = report_new(sender);
        absence_note(sender, &present_ms, report);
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
