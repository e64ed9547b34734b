/* The receiving end of the streams from leaders. */
#include "agent/replica/duty.h"

/* A message is taken whole or not at all, so that what a leader counts as confirmed is plain. */
static bool pieces_acceptable(struct replica *replica, const struct header *header, struct wire in)
{
    struct piece_head head;
    struct record_place found = {0};
    for (struct slice records; piece_next(&in, &head, &records);) {
        if (head.kind != PIECE_WRITES && !duty_find(replica, head.of))
            return false;
        struct wire list = {records};
        for (struct record record; record_next(&list, &record);)
            if (record.op == RECORD_DELETE_RANGE || !record_locate(&found, replica->map, record.key) ||
                (found.fresh &&
                 !place_accepts(&found.place, replica->slot, header->stamp.slot, header->stamp.version)))
                return false;
        if (list.failed)
            return false;
    }
    return !in.failed;
}

static void message_apply(struct link *link, const struct header *header, struct wire in)
{
    struct replica *replica = link->replica;
    if (link->in_run != header->stamp.run) {
        journal_retire_received(replica, link, NULL);
        link->in_run = header->stamp.run;
        link->in_id = 0;
    }
    link->in_number = header->number;
    replica->identity.clock = MAX(replica->identity.clock, header->clock);
    struct piece_head head;
    for (struct slice records; piece_next(&in, &head, &records);) {
        if (head.id <= link->in_id)
            continue;
        link->in_id = head.id;
        buf_add(&replica->batch.records, records.data, records.len);
        if (head.kind != PIECE_WRITES) {
            inflow_take(duty_find(replica, head.of), link->slot, &head);
            continue;
        }
        journal_receive(replica, link, head.id, header->stamp.version, records);
        if (!replica->has_room)
            reclaim_note(replica, records);
    }
    journal_retire_received(replica, link, &header->open);
    /* Having named its doubts, it must not go back to a map on which it would take an old leader's writes. */
    replica->must_sync |= header->level && replica->durable.floor.version < replica->newest_term;
}

/* Fails with ERR_BEHIND while the message has to wait. */
static bool parcel_apply(struct replica *replica, struct parcel *parcel, struct error *error)
{
    struct header header;
    struct wire in = {parcel->body};
    if (!header_read(&in, &header, error))
        return false;
    if (!replica->running || replica->failed)
        return error_set(error, replica->map ? ERR_UNAVAILABLE : ERR_BEHIND, "%s", replica->problem.message);
    /* Even while it waits, the pulse learns who has the map that it lacks. */
    bool admitted = pulse_admit(replica->pulse, &header.stamp, error);
    if (replica->map->mark.version < header.stamp.version)
        return error_set(error, ERR_BEHIND, "it has not got the newest map");
    if (!admitted)
        return error_set(error, ERR_UNAVAILABLE, "%s", error->message);
    struct link *link = link_of(replica, header.stamp.slot);
    bool applied = header.to_run == replica->identity.run &&
                   (link->in_run != header.stamp.run || header.number > link->in_number) &&
                   pieces_acceptable(replica, &header, in);
    if (applied)
        message_apply(link, &header, in);
    g_array_append_vals(replica->replies, &(struct reply){parcel, link, applied, header.level}, 1);
    return true;
}

void parcels_apply(struct replica *replica)
{
    struct error error;
    for (unsigned left = replica->parcels.length; left; left--) {
        struct parcel *parcel = g_queue_pop_head(&replica->parcels);
        if (parcel_apply(replica, parcel, &error))
            continue;
        if (error.code == ERR_BEHIND && replica->now_ms < parcel->deadline_ms)
            g_queue_push_tail(&replica->parcels, parcel);
        else
            parcel->done(parcel, NULL, &error);
    }
}

static void reply_send(struct replica *replica, const struct reply *reply)
{
    /* A link forgets the sender's run when a write fails. */
    if (replica->failed || (reply->applied && !reply->link->in_run)) {
        reply->parcel->done(reply->parcel, NULL,
                            &(struct error){ERR_UNAVAILABLE, "it could not write to its disk"});
        return;
    }
    AUTO_BUF body = {0};
    AUTO_BUF doubts = {0};
    struct stamp stamp = replica_stamp(replica);
    if (reply->applied && reply->level)
        doubts_list(replica, reply->link->slot, &doubts);
    stamp_put(&body, &stamp);
    wire_put_number(&body, reply->applied);
    wire_put_bytes(&body, buf_slice(&doubts));
    inflows_describe(replica, reply->link->slot, &body);
    reply->parcel->done(reply->parcel, &body,
                        body.failed || doubts.failed ? &(struct error){ERR_NO_MEMORY, "out of memory"}
                                                     : NULL);
}

void parcels_answer(struct replica *replica)
{
    for (size_t i = 0; i < replica->replies->len; i++)
        reply_send(replica, &g_array_index(replica->replies, struct reply, i));
    g_array_set_size(replica->replies, 0);
}
