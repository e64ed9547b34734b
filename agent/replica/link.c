/* The stream to one other agent. It carries the writes of every partition that the two share, in order, with
 * one message on its way at a time. A message is made afresh for each try, under the map of that moment. */
#include "agent/replica/duty.h"
#include "router/http/client.h"

#define MESSAGE_BYTES (2 * 1024 * 1024)
#define MESSAGE_MS (HOLD_MS + 1000)
#define RESEND_MS 20
/* A follower is told that writes are settled with the next writes, or after this. */
#define NEWS_MS 20
#define STALLED_MS 10000

struct link *link_of(struct replica *replica, uint16_t slot)
{
    GPtrArray *by_slot = replica->link_by_slot;
    if (slot >= by_slot->len)
        g_ptr_array_set_size(by_slot, slot + 1);
    if (!by_slot->pdata[slot]) {
        struct link *link = by_slot->pdata[slot] = g_new0(struct link, 1);
        link->replica = replica;
        link->slot = slot;
        link->poll_ms = INT64_MAX;
        g_ptr_array_add(replica->links, link);
    }
    return by_slot->pdata[slot];
}

static void piece_drop(struct link *link, GList *node)
{
    struct piece *piece = node->data;
    if (piece->entry)
        piece->entry->pieces--;
    link->bytes -= piece->records.len;
    if (piece->head.kind == PIECE_CHUNK)
        link->chunk_bytes -= piece->records.len;
    buf_free(&piece->records);
    g_free(piece);
    g_queue_delete_link(&link->pieces, node);
}

static void pieces_drop(struct link *link, uint64_t last)
{
    while (!link_has(link, last))
        piece_drop(link, link->pieces.head);
}

void link_free(void *pointer)
{
    struct link *link = pointer;
    pieces_drop(link, UINT64_MAX);
    letter_clear(&link->letter);
    buf_free(&link->catchup.resume);

    g_free(link);
}

void link_set_bond(struct link *link, struct bond bond)
{
    link->bond = bond;
    pulse_bond(link->replica->pulse, link->slot, bond, link->replica->now_ms);
}

/* What it has asked for stands, and is made void like that of an earlier process. */
void link_reset(struct link *link)
{
    pieces_drop(link, UINT64_MAX);
    link_set_bond(link, (struct bond){link->bond.watched, link->bond.bound});
    link->catchup.stage = CATCHUP_NONE;
    link->catchup.term = link->in_run = link->failing_since_ms = 0;
}

unsigned audience_of(struct replica *replica, const struct place *place, bool counted,
                     uint16_t out[static AUDIENCE_MAX])
{
    const struct partition *partition = place->partition;
    unsigned count = 0;
    for (unsigned i = 1; i < partition_copies(partition); i++) {
        const struct link *link = link_of(replica, partition_copy(partition, i));
        if (i < partition_synced(partition) ||
            partition->term <= (counted ? link->bond.asked : link->catchup.term))
            out[count++] = link->slot;
    }
    const struct duty *duty = duty_of(replica, place);
    uint16_t receivers[FOLLOWERS_MAX + 1];
    if (duty && (!counted || duty->stage >= DUTY_COUNTING))
        for (unsigned i = 0, total = leg_receivers(place->leg, receivers); i < total; i++)
            if (outflow_feeding(duty, receivers[i]))
                out[count++] = receivers[i];
    return count;
}

struct piece *link_piece(struct link *link, struct piece_head head, struct entry *entry)
{
    struct piece *piece = g_queue_peek_tail(&link->pieces);
    if (entry && piece && piece->entry == entry)
        return piece;
    if (entry)
        entry->pieces++;
    else
        journal_seal(link->replica);
    head.id = entry ? entry->id : ++link->replica->serial;
    piece = g_memdup2(&(struct piece){head, link->replica->map->mark.version, entry}, sizeof *piece);
    g_queue_push_tail(&link->pieces, piece);
    return piece;
}

void link_add(struct link *link, struct piece *piece, struct slice records)
{
    link->bytes -= piece->records.len;
    buf_add(&piece->records, records.data, records.len);
    link->bytes += piece->records.len;
    if (piece->records.failed)
        replica_fail(link->replica, &(struct error){ERR_NO_MEMORY, "out of memory"});
}

bool link_has(const struct link *link, uint64_t id)
{
    return !link->pieces.head || ((const struct piece *)link->pieces.head->data)->head.id > id;
}

static bool is_addressed(struct link *link, const struct piece *piece, const struct place *place)
{
    uint16_t audience[AUDIENCE_MAX];
    if (!place_is_led_by(place, link->replica->slot) ||
        (place->transfer && leg_feeds(place->leg, link->slot) && place->transfer->attempt > piece->version))
        return false;
    for (unsigned i = 0, count = audience_of(link->replica, place, false, audience); i < count; i++)
        if (audience[i] == link->slot)
            return true;
    return false;
}

/* False if nothing is left of it. */
static bool piece_prune(struct link *link, struct piece *piece)
{
    if (piece->head.kind != PIECE_WRITES) {
        const struct duty *duty = duty_find(link->replica, piece->head.of);
        return duty && !duty->broken;
    }
    AUTO_BUF records = piece->records;
    piece->records = (struct buf){0};
    link->bytes -= records.len;
    struct record_place found = {0};
    struct record record;
    const uint8_t *start = records.data;
    bool addressed = false;
    for (struct wire in = {buf_slice(&records)}; record_next(&in, &record); start = in.rest.data) {
        bool known = record_locate(&found, link->replica->map, record.key);
        if (found.fresh)
            addressed = known && is_addressed(link, piece, &found.place);
        if (addressed)
            link_add(link, piece, slice_of(start, (size_t)(in.rest.data - start)));
    }
    return piece->records.len;
}

void link_prune(struct link *link)
{
    for (GList *node = link->pieces.head, *next; node; node = next) {
        next = node->next;
        if (!piece_prune(link, node->data))
            piece_drop(link, node);
    }
}

static bool wants_level(const struct link *link)
{
    return !link->overrun && (link->level_wanted || link->bond.levelled < link->kin.term);
}

void link_look(struct link *link)
{
    struct replica *replica = link->replica;
    struct bond bond = link->bond;
    bond.watched = link->kin.related || link->transfers;
    bond.bound = link->kin.bound;
    /* With nothing to send, nothing could show that it has recovered. */
    if (!link->pieces.length && !wants_level(link))
        link->failing_since_ms = 0;
    if (link->overrun != link->kin.term)
        link->overrun = 0;
    bond.stalled =
        link->overrun || (link->failing_since_ms && replica->now_ms - link->failing_since_ms > STALLED_MS);
    if (bond.watched != link->bond.watched || bond.bound != link->bond.bound ||
        bond.stalled != link->bond.stalled)
        link_set_bond(link, bond);
    uint64_t run = link->seen.stamp.run;
    link->seen = pulse_sighting(replica->pulse, link->slot);
    /* A restart turns its entries into doubts. */
    link->level_wanted =
        (link->level_wanted || link->seen.stamp.run != run) && (link->kin.term || link->catchup.term);
}

static void message_confirmed(struct link *link, struct wire *in)
{
    struct replica *replica = link->replica;
    struct slice doubts = wire_bytes(in, SIZE_MAX);
    pieces_drop(link, link->sent_id);
    if (link->sent.level && !doubts_adopt(link, doubts)) {
        link->overrun = link->kin.term;
        link->level_wanted = true;
    } else if (link->sent.level) {
        struct bond bond = link->bond;
        bond.levelled = link->sent.stamp.version;
        link_set_bond(link, bond);
        doubts_resolve(replica);
    }
    outflows_hear(link, link->sent_id, in->rest);
}

static bool reply_read(struct link *link, struct wire *in, struct stamp *stamp, struct error *error)
{
    const struct letter *letter = &link->letter;
    if (letter->status != 200)
        return letter->status ? http_refusal(letter->status, in->rest, error)
                              : error_set(error, ERR_UNAVAILABLE, "%s", letter->problem);
    return stamp_read(in, stamp, error) && pulse_admit(link->replica->pulse, stamp, error) &&
           (stamp->slot == link->slot || error_set(error, ERR_UNAVAILABLE, "another agent has its address"));
}

static void message_answered(struct letter *letter)
{
    struct link *link = OWNER_OF(letter, struct link, letter);
    struct replica *replica = link->replica;
    struct wire in = {buf_slice(&letter->reply)};
    struct stamp stamp = {0};
    link->sending = false;
    if (!replica->running || link->sent.stamp.run != replica->identity.run)
        return;
    bool answered = reply_read(link, &in, &stamp, &link->problem);
    if (answered && wire_number(&in, true)) {
        link->failing_since_ms = 0;
        message_confirmed(link, &in);
    } else {
        link->level_wanted |= link->sent.level;
        link->owes_news = true;
        link->told_retired = UINT64_MAX;
        link->failing_since_ms = link->failing_since_ms ? link->failing_since_ms : replica->now_ms;
        /* It has seen a change that this agent has to hear of first. */
        if (answered && stamp.version > link->sent.stamp.version)
            link->needs_version = stamp.version;
        else
            link->retry_ms = replica->now_ms + RESEND_MS;
        if (answered)
            error_format(&link->problem, ERR_BEHIND, "it has another map, or has restarted");
    }
    if (letter->body.cap > MESSAGE_BYTES)
        letter_clear(letter);
}

static void message_build(struct link *link, struct buf *body)
{
    struct replica *replica = link->replica;
    AUTO_BUF open = {0};
    for (const GList *node = replica->journal.led.head; node; node = node->next)
        wire_put_number(&open, ((const struct entry *)node->data)->id);
    link->sent = (struct header){replica_stamp(replica),  link->seen.stamp.run, link->sent.number + 1,
                                 replica->identity.clock, wants_level(link),    buf_slice(&open)};
    header_put(body, &link->sent);
    body->failed |= open.failed;
    link->sent.open = (struct slice){0};
    link->sent_id = replica->serial;
    for (const GList *node = link->pieces.head; node; node = node->next) {
        const struct piece *piece = node->data;
        if (body->len > MESSAGE_BYTES && node->prev) {
            link->sent_id = piece->head.id - 1;
            break;
        }
        piece_put(body, &piece->head, buf_slice(&piece->records));
    }
    link->owes_news = open.len && (link->owes_news || link->pieces.length);
    link->told_retired = replica->journal.retired;
    link->level_wanted = false;
    link->poll_ms = INT64_MAX;
}

void link_send(struct link *link)
{
    struct replica *replica = link->replica;
    const struct agent *agent = map_agent(replica->map, link->slot);
    if (link->sending || !agent || !link->bond.watched || !link->seen.stamp.run ||
        replica->map->mark.version < link->needs_version)
        return;
    if (link->owes_news && link->told_retired != replica->journal.retired && !link->seen.cut)
        link->poll_ms = MIN(link->poll_ms, replica->now_ms + NEWS_MS);
    int64_t due_ms = MAX(link->retry_ms, link->pieces.length || wants_level(link) ? 0 : link->poll_ms);
    if (replica->now_ms < due_ms) {
        replica_wake_by(replica, due_ms);
        return;
    }
    struct letter *letter = &link->letter;
    letter->body.len = letter->reply.len = 0;
    message_build(link, &letter->body);
    if (letter->body.failed) {
        letter_clear(letter);
        replica_fail(replica, &(struct error){ERR_NO_MEMORY, "out of memory"});
        return;
    }
    letter->address = agent->owner.address;
    letter->path = STREAM_PATH;
    letter->timeout_ms = MESSAGE_MS;
    letter->done = message_answered;
    link->sending = true;
    replica->host->send(replica->host, letter);
}
