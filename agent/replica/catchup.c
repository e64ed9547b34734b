/* Bringing a copy that is behind back in sync. From the start it is sent the new writes; then each record in
 * its arrears, as it is now. Its confirmations count before the directory is asked to count it. */
#include "agent/replica/duty.h"

#define SLICE_KEYS 1024
#define SLICE_BYTES (256 * 1024)
#define PATIENCE_MS 1000

static void arrears_key(struct buf *out, const struct link *link, uint64_t id)
{
    const uint64_t place[] = {htobe64(link->replica->identity.run), htobe64(id)};
    out->len = 0;
    layout_arrears(out, link->slot);
    buf_add(out, place, sizeof place);
}

void arrears_note(struct link *link, uint64_t id, struct slice keys)
{
    AUTO_BUF key = {0};
    arrears_key(&key, link, id);
    record_put(&link->replica->notes, RECORD_PUT, buf_slice(&key), keys);
    link->replica->notes.failed |= key.failed;
    link->has_arrears = true;
}

static void arrears_drop(struct link *link)
{
    AUTO_BUF from = {0};
    AUTO_BUF to = {0};
    layout_arrears(&from, link->slot);
    layout_arrears(&to, link->slot + 1);
    record_put(&link->replica->notes, RECORD_DELETE_RANGE, buf_slice(&from), buf_slice(&to));
    link->replica->notes.failed |= from.failed || to.failed;
    link->has_arrears = false;
}

static bool is_covered(const struct link *link, struct record_place *found, struct slice key)
{
    const struct replica *replica = link->replica;
    return record_locate(found, replica->map, key) && place_is_led_by(&found->place, replica->slot) &&
           partition_standing(found->place.partition, link->slot) == COPY_BEHIND &&
           found->place.partition->term <= link->catchup.term;
}

/* Writes that are under way did not go to it, and are not yet in its arrears. */
static void catchup_begin(struct link *link, uint64_t term)
{
    struct replica *replica = link->replica;
    struct catchup *catchup = &link->catchup;
    catchup->stage = CATCHUP_LEVELLING;
    catchup->term = term;
    catchup->offset = catchup->resume.len = 0;
    layout_arrears(&catchup->resume, link->slot);
    journal_seal(replica);
    for (const GList *node = replica->journal.led.head; node; node = node->next)
        arrears_note(link, ++replica->serial, buf_slice(&((const struct entry *)node->data)->keys));
    arrears_key(&catchup->end, link, ++replica->serial);
    replica->notes.failed |= catchup->resume.failed || catchup->end.failed;
    replica_flush(replica, false);
    link->level_wanted = true;
}

/* A record that may yet be undone goes to every copy, so that all have it in an entry until it is settled. */
static void record_send(struct link *link, const struct place *place, struct slice key, struct buf *settled)
{
    struct replica *replica = link->replica;
    AUTO_BUF records = {0};
    bool dirty = dirty_is_set(replica->journal.dirty[dirty_slot(place)]);
    record_fetch(replica, key, dirty ? &records : settled);
    if (dirty)
        journal_lead(replica, place, buf_slice(&records));
}

/* True when it has reached the end. */
static bool arrears_send(struct link *link)
{
    struct replica *replica = link->replica;
    struct catchup *catchup = &link->catchup;
    AUTO_BUF settled = {0};
    struct record record;
    size_t budget = SLICE_KEYS;
    struct cursor *cursor = cursor_open(replica->storage, buf_slice(&catchup->end));
    bool more = cursor_seek(cursor, buf_slice(&catchup->resume), &record);
    while (more && catchup->offset <= record.value.len) {
        struct wire in = {slice_of(record.value.data + catchup->offset, record.value.len - catchup->offset)};
        struct record_place found = {0};
        for (; in.rest.len && budget && settled.len + link->bytes < 2 * SLICE_BYTES; budget--) {
            struct slice key = wire_bytes(&in, SIZE_MAX);
            if (is_covered(link, &found, key))
                record_send(link, &found.place, key, &settled);
        }
        buf_set(&catchup->resume, record.key);
        catchup->offset = in.rest.len ? record.value.len - in.rest.len : 0;
        if (in.rest.len)
            break;
        more = cursor_next(cursor, &record);
    }
    struct error error;
    if (!cursor_close(cursor, &error) || (catchup->resume.failed && !error_no_memory(&error)))
        replica_fail(replica, &error);
    journal_seal(replica);
    if (settled.len)
        link_add(link, link_piece(link, (struct piece_head){0}, NULL), buf_slice(&settled));
    return !more;
}

/* From here on the copy counts, even after a crash, until the map gives those partitions new terms. */
static void catchup_count(struct link *link)
{
    struct replica *replica = link->replica;
    struct bond bond = link->bond;
    bond.asked = link->catchup.term;
    replica->identity.asked = MAX(replica->identity.asked, bond.asked);
    link_set_bond(link, bond);
    replica_flush(replica, true);
}

/* True if it has come a stage further. */
static bool catchup_step(struct link *link)
{
    struct replica *replica = link->replica;
    switch (link->catchup.stage) {
    case CATCHUP_LEVELLING:
        return !link->level_wanted && !(link->sending && link->sent.level) && !replica->journal.leads_doubts;
    case CATCHUP_SENDING:
        if (link->bytes >= SLICE_BYTES)
            return false;
        replica_wake_by(replica, replica->now_ms);
        return arrears_send(link);
    case CATCHUP_SENT:
        if (!link_has(link, link->catchup.barrier) || !link->seen.leased)
            return false;
        catchup_count(link);
        return true;
    case CATCHUP_COUNTED:
        return link_has(link, link->catchup.barrier);
    default:
        return false;
    }
}

void catchup_tend(struct link *link)
{
    struct replica *replica = link->replica;
    struct catchup *catchup = &link->catchup;
    uint64_t term = link->kin.behind_term;
    if (link->has_arrears && !link->kin.lags)
        arrears_drop(link);
    bool fit = link->seen.heard && !link->seen.stamp.leaving && !link->seen.stamp.full &&
               !(link->failing_since_ms && replica->now_ms - link->failing_since_ms > PATIENCE_MS);
    if (catchup->stage != CATCHUP_NONE && !catchup_is_asked(link) &&
        (!term || term > catchup->term || !fit)) {
        catchup->stage = CATCHUP_NONE;
        catchup->term = 0;
        link_prune(link);
    }
    if (catchup->stage == CATCHUP_NONE && term > replica->asked_before && fit &&
        replica->departure <= DEPARTURE_AWAITS_COPIES) {
        /* It may lead next, and cannot know of the leases that this agent is waiting out. */
        uint64_t cleared = pulse_cleared(replica->pulse, replica->now_ms);
        if (cleared >= term)
            catchup_begin(link, cleared);
        else
            replica_wake_by(replica, replica->now_ms + POLL_MS);
    }
    for (; !replica->failed && catchup_step(link); catchup->stage++)
        catchup->barrier = replica->serial;
}
