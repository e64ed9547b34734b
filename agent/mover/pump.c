/* Reading chunks from the store and sending them on, at the transfer's rate. */
#include "agent/mover/sender.h"

/* How often a wait for the target looks whether the attempt is over. */
#define GLANCE_MS 100

bool sender_sleep(struct sender *sender, int64_t until_ms, struct error *error)
{
    LOCKED(&sender->mover->lock);
    while (sender_transfer(sender) && clock_ms() < until_ms)
        mover_wait(sender->mover, until_ms);
    return sender_transfer(sender) || error_set(error, ERR_UNAVAILABLE, "the attempt is over");
}

static bool target_await(struct sender *sender, const struct channel *channel, int64_t deadline_ms,
                         struct error *error)
{
    while (!courier_await(channel->courier, deadline_ms ? deadline_ms : clock_ms() + GLANCE_MS, error)) {
        bool late = error->code == ERR_BEHIND;
        if (!late || deadline_ms)
            return error_set(error, late ? ERR_OVERLOADED : error->code, "agent %s: %s",
                             passage_agent(channel->part->passage, "target"), error->message);
        if (!sender_sleep(sender, 0, error))
            return false;
    }
    return true;
}

static bool chunk_send(struct sender *sender, struct channel *channel, int64_t deadline_ms,
                       struct error *error)
{
    if (!channel->chunk.len)
        return true;
    /* Only the copy is slowed: changes must be able to outrun the writers. */
    uint64_t rate = channel->headway.pace == PACE_COPYING ? sender->transfer->rate : 0;
    int64_t due_ms =
        rate ? sender->rate_from_ms + (int64_t)((sender->sent_bytes + channel->chunk.len) * 1000 / rate) : 0;
    if (!sender_sleep(sender, due_ms, error) || !target_await(sender, channel, deadline_ms, error))
        return false;
    sender->sent_bytes += channel->chunk.len;
    courier_send(channel->courier, &channel->chunk);
    return true;
}

static bool chunk_read(struct sender *sender, struct channel *channel, struct error *error)
{
    struct session *session = channel->part->session;
    struct headway before = channel->headway;
    if (!sender_sleep(sender, 0, error) ||
        !session->driver->read(session, &channel->chunk, &channel->headway, error))
        return false;
    LOCKED(&sender->mover->lock);
    sender->rows += channel->headway.rows - before.rows;
    sender->store_bytes += channel->headway.bytes - before.bytes;
    return !channel->chunk.failed || error_no_memory(error);
}

/* In turn, and those that have arrived too: a stream that is not read for long is dropped. */
static bool channels_turn(struct sender *sender, enum pace pace, int64_t deadline_ms, struct error *error)
{
    if (deadline_ms && clock_ms() >= deadline_ms)
        return error_set(error, ERR_OVERLOADED,
                         "the source had not given up its last changes yet, as after a large commit");
    for (size_t i = 0; i < sender->channels->len; i++) {
        struct channel *channel = sender_channel(sender, i);
        if (channel->arrived && pace == PACE_SEALED)
            continue;
        if (!chunk_send(sender, channel, deadline_ms, error) || !chunk_read(sender, channel, error) ||
            !chunk_send(sender, channel, deadline_ms, error))
            return false;
        channel->arrived |= channel->headway.pace >= pace;
    }
    return true;
}

bool channels_pump(struct sender *sender, enum pace pace, int64_t deadline_ms, struct error *error)
{
    for (size_t i = 0; i < sender->channels->len; i++)
        sender_channel(sender, i)->arrived = false;
    for (size_t i = 0; i < sender->channels->len; i++)
        while (!sender_channel(sender, i)->arrived)
            if (!channels_turn(sender, pace, deadline_ms, error))
                return false;
    for (size_t i = 0; i < sender->channels->len; i++)
        if (!target_await(sender, sender_channel(sender, i), deadline_ms, error))
            return false;
    return true;
}
