/* The target's side of a copy. */
#include "agent/replica/state.h"

struct inflow {
    uint16_t source;
    uint64_t applied;
    struct digest digest;
};

static struct inflow *inflow_of(struct duty *duty, uint16_t source)
{
    if (!duty->inflows)
        duty->inflows = g_array_new(FALSE, FALSE, sizeof(struct inflow));
    for (size_t i = 0; i < duty->inflows->len; i++)
        if (g_array_index(duty->inflows, struct inflow, i).source == source)
            return &g_array_index(duty->inflows, struct inflow, i);
    g_array_append_vals(duty->inflows, &(struct inflow){source}, 1);
    return &g_array_index(duty->inflows, struct inflow, duty->inflows->len - 1);
}

static void on_digest(struct duty *duty, struct leg leg, struct digest digest, const struct error *error)
{
    if (error)
        duty_break(duty, error, false);
    else
        inflow_of(duty, leg.source)->digest = digest;
}

/* A source may write only the keys that it is handing to us, and so can never harm our own. */
static bool records_admit(struct duty *duty, struct leg leg, struct slice records, struct error *error)
{
    const struct table *table = map_table_by_id(duty->replica->map, duty->table->id);
    struct wire in = {records};
    struct slice prefix = {0}, stored;
    for (struct record record; record_next(&in, &record);) {
        uint8_t room[PARTDIR_KEY_MAX];
        struct leg found;
        if (record.op != RECORD_DELETE_RANGE && prefix.len && record.key.len > prefix.len &&
            memcmp(record.key.data, prefix.data, prefix.len) == 0)
            continue;
        if (record.op == RECORD_DELETE_RANGE || !layout_split(table, record.key, &prefix, room, &stored) ||
            !transfer_moves(table, duty->transfer, stored, &found) || !leg_matches(leg, found))
            return error_set(error, ERR_BAD_REQUEST, "the copy holds a key that is not part of the transfer");
        holding_note(duty, &duty->incoming, SIDE_IN, stored, record.key);
    }
    return !in.failed || error_set(error, ERR_BAD_REQUEST, "the copy is malformed");
}

static bool message_apply(struct duty *duty, const struct message_header *header, struct slice records,
                          struct error *error)
{
    struct replica *replica = duty->replica;
    struct leg leg = {header->source, replica->slot};
    struct inflow *inflow = inflow_of(duty, header->source);
    if (header->number <= inflow->applied)
        return true;
    if (header->number != inflow->applied + 1)
        return error_set(error, ERR_CONFLICT, "a message of the copy is missing");
    if (records.len && !storage_has_room(replica->storage))
        return error_set(error, ERR_DISK_FULL, "its disk is full");
    if (!records_admit(duty, leg, records, error)) {
        batch_reset(&replica->batch);
        return false;
    }
    /* The first message also makes the clearing durable. */
    if (records.len || header->number == 1) {
        buf_add(&replica->batch.records, records.data, records.len);
        replica->identity.clock = MAX(replica->identity.clock, header->clock);
        replica->identity.proven = MAX(replica->identity.proven, header->attempt);
        if (!replica_flush(replica, true, error))
            return false;
    }
    inflow->applied++;
    if (header->verify_wall_ms)
        digest_start(duty, leg, &duty->incoming.extent, header->verify_wall_ms, on_digest);
    return true;
}

/* Fails with ERR_BEHIND while the message has to wait. */
static struct duty *duty_ready(struct replica *replica, const struct message_header *header,
                               struct error *error)
{
    struct duty *duty = duty_find(replica, header->table, header->transfer);
    bool ok = true;
    if (!replica->sound) {
        error_format(error, ERR_BEHIND, "%s", replica->problem.message);
    } else if (replica->map->mark.version < header->map_version || (duty && !duty->planned)) {
        error_format(error, ERR_BEHIND, "it has not got the newest map");
    } else if (!duty || duty->transfer->attempt != header->attempt || !duty->receives) {
        error_format(error, ERR_CONFLICT, "the attempt is over");
    } else if (duty->spoiled) {
        /* What it has stays as it is: the source may have said that it is ready. */
        error_format(error, ERR_CONFLICT, "%s", duty->trouble.message);
    } else {
        if (!duty->incoming.marked)
            holding_mark(duty, &duty->incoming, SIDE_IN);
        if (duty->cleared || (duty->cleared = clear_step(duty, &ok, error)))
            return duty;
        if (ok) {
            error_format(error, ERR_BEHIND, "it is clearing an earlier copy");
            replica_wake_by(replica, replica->now_ms);
        }
    }
    return NULL;
}

bool inflow_receive(struct replica *replica, struct parcel *parcel)
{
    struct error error;
    struct message_header header;
    struct wire in = {parcel->body};
    struct duty *duty =
        message_header_read(&in, &header, &error) ? duty_ready(replica, &header, &error) : NULL;
    if (!duty && error.code == ERR_BEHIND && replica->now_ms < parcel->deadline_ms)
        return false;
    AUTO_BUF reply = {0};
    bool ok = duty && message_apply(duty, &header, in.rest, &error);
    if (ok)
        digest_put(&reply, inflow_of(duty, header.source)->digest);
    parcel->done(parcel, &reply, ok ? NULL : &error);
    return true;
}
