/* Holding writes for the switch. A source lifts a hold by itself only before it has said "drained". After
 * that it waits for a map: one that ends the attempt, or reopens it. */
#include "agent/mover/sender.h"

#define FOLLOW_MS 10
#define REST_MIN_MS 100
#define REST_MAX_MS 4000

static struct session *session_at(const struct sender *sender, size_t index)
{
    return g_array_index(sender->channels, struct channel, index).part->session;
}

/* Waits until the map has the transfer closing or not, the deadline has passed, or the attempt is over. Hold
 * the lock. */
static bool phase_await(struct sender *sender, bool closing, int64_t deadline_ms)
{
    const struct transfer *transfer;
    while ((transfer = sender_transfer(sender)) && transfer->closing != closing &&
           mover_wait(sender->mover, deadline_ms))
        ;
    transfer = sender_transfer(sender);
    return transfer && transfer->closing == closing;
}

/* Keeps the targets level until the map has the transfer closing or not, and at least until `not_before_ms`.
 */
static bool follow_until(struct sender *sender, bool closing, int64_t not_before_ms, struct error *error)
{
    for (bool reached = false; !reached;) {
        if (!sender_sleep(sender, MIN(not_before_ms, clock_ms() + FOLLOW_MS), error))
            return false;
        g_mutex_lock(&sender->mover->lock);
        reached = phase_await(sender, closing, clock_ms() + FOLLOW_MS) && clock_ms() >= not_before_ms;
        if (reached) {
            sender->holding = closing;
            sender->held_version = sender->mover->map->mark.version;
            sender->state = closing ? sender->state : REPORT_COPYING;
        }
        g_mutex_unlock(&sender->mover->lock);
        if (!channels_pump(sender, PACE_LEVEL, 0, error))
            return false;
    }
    return true;
}

static bool writes_hold(struct sender *sender, int64_t deadline_ms, struct error *error)
{
    for (size_t i = 0; i < sender->channels->len; i++)
        if (!session_at(sender, i)->driver->fence(session_at(sender, i), deadline_ms, error))
            return false;
    return channels_pump(sender, PACE_SEALED, deadline_ms, error);
}

static bool writes_release(struct sender *sender, struct error *error)
{
    for (size_t i = 0; i < sender->channels->len; i++)
        if (!session_at(sender, i)->driver->unfence(session_at(sender, i), error))
            return false;
    return true;
}

/* True if the attempt was reopened, rather than ended. */
static bool switch_await(struct sender *sender, int64_t deadline_ms)
{
    herald_announce(sender, REPORT_DRAINED, NULL);
    LOCKED(&sender->mover->lock);
    while (sender_transfer(sender)) {
        if (phase_await(sender, false, clock_ms() < deadline_ms ? deadline_ms : clock_ms() + FOLLOW_MS))
            return true;
        /* A directory has the report and has not switched, so it waits for another source. */
        if (sender->state == REPORT_DRAINED && sender->told && sender->channels->len) {
            sender->state = REPORT_BLOCKED;
            sender->told = false;
            g_cond_broadcast(&sender->mover->changed);
        }
    }
    return false;
}

static int64_t max_pause_ms(struct sender *sender)
{
    LOCKED(&sender->mover->lock);
    const struct table *table =
        sender_transfer(sender) ? map_table_by_id(sender->mover->map, sender->table->id) : sender->table;
    g_autoptr(json_t) layout = layout_json(table);
    return passage_number(layout, "max_pause");
}

bool sender_close(struct sender *sender, struct error *error)
{
    for (int64_t rest_ms = REST_MIN_MS;; rest_ms = MIN(2 * rest_ms, REST_MAX_MS)) {
        herald_announce(sender, REPORT_READY, NULL);
        if (!follow_until(sender, true, 0, error))
            return false;
        int64_t deadline_ms = clock_ms() + max_pause_ms(sender);
        struct error failure;
        bool held = writes_hold(sender, deadline_ms, &failure);
        if (held && !switch_await(sender, deadline_ms))
            return true;
        bool released = writes_release(sender, error);
        if (!held && failure.code != ERR_OVERLOADED)
            return error_set(error, failure.code, "%s", failure.message);
        if (!released)
            return false;
        if (!held) {
            error_prefix(&failure, "agent %s", sender->mover->options.agent);
            herald_announce(sender, REPORT_BLOCKED, &failure);
        }
        if (!follow_until(sender, false, clock_ms() + rest_ms, error))
            return false;
    }
}
