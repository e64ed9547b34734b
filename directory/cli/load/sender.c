#include "directory/cli/load/sender.h"

bool sender_open(struct sender *sender, const struct failover *directories, struct error *error)
{
    for (size_t i = 0; i < SENDER_LANES; i++)
        if (!failover_copy(&sender->lanes[i].directories, directories, error))
            return false;
    return true;
}

static void *lane_run(void *context)
{
    struct sender_lane *lane = context;
    parcel_send(lane->parcel, &lane->directories);
    return NULL;
}

static void lane_collect(struct sender *sender, struct sender_lane *lane)
{
    if (!lane->thread)
        return;
    g_thread_join(g_steal_pointer(&lane->thread));
    const GArray *lines = lane->parcel->lines;
    for (size_t i = 0; i < lines->len; i++) {
        struct error failure;
        bool written = parcel_result(lane->parcel, i, &failure);
        sender->stopped |= !written && failure.code != ERR_UNMAPPED;
        sender->on_result(g_array_index(lines, size_t, i), written ? NULL : &failure, sender->context);
    }
    g_clear_pointer(&lane->parcel, parcel_free);
}

static void dispatch(struct sender *sender)
{
    struct sender_lane *lane = &sender->lanes[sender->turn++ % SENDER_LANES];
    lane_collect(sender, lane);
    if (sender->stopped || !sender->filling)
        return;
    lane->parcel = g_steal_pointer(&sender->filling);
    lane->thread = g_thread_new("batch", lane_run, lane);
}

void sender_add(struct sender *sender, const struct rowfile_record *record)
{
    if (!sender->filling)
        sender->filling = parcel_new(sender->table);
    parcel_add(sender->filling, record);
    if (parcel_is_full(sender->filling))
        dispatch(sender);
}

void sender_finish(struct sender *sender)
{
    /* The first turn sends the last batch, and the others only collect. */
    for (size_t i = 0; i <= SENDER_LANES; i++)
        dispatch(sender);
    g_clear_pointer(&sender->filling, parcel_free);
    for (size_t i = 0; i < SENDER_LANES; i++)
        failover_close(&sender->lanes[i].directories);
}
