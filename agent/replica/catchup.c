/* Bringing a copy that is behind back in sync. From the start it is sent the new writes; then each record in
 * its arrears, as it is now. Its confirmations count before the directory is asked to count it. */
#include "agent/replica/duty.h"

#define SLICE_KEYS 1024
#define SLICE_BYTES (256 * 1024)
#define PATIENCE_MS 1000
#define DIRECTORY_FRESH_MS 200

void arrears_note(struct link *link, struct slice record)
{
    struct replica *replica = link->replica;
    struct buf *key = &replica->batch.key;
    key->len = 0;
    layout_arrears(key, link->slot);
    buf_add(key, record.data, record.len);
    record_put(&replica->notes, RECORD_PUT, buf_slice(key), (struct slice){0});
    replica->notes.failed |= key->failed;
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

bool catchup_covers(const struct link *link, const struct place *place)
{
    return place_is_led_by(place, link->replica->slot) &&
           partition_standing(place->partition, link->slot) == COPY_BEHIND &&
           place->partition->term <= link->catchup.term;
}

/* Writes that are under way did not go to it, and are not yet in its arrears. */
static void catchup_begin(struct link *link, uint64_t term)
{
    struct catchup *catchup = &link->catchup;
    catchup->stage = CATCHUP_LEVELLING;
    catchup->term = term;
    catchup->resume.len = 0;
    layout_arrears(&catchup->resume, link->slot);
    struct slice key;
    for (const GList *node = link->replica->journal.led.head; node; node = node->next)
        for (struct wire in = {buf_slice(&((const struct entry *)node->data)->keys)}; key_next(&in, &key);)
            arrears_note(link, key);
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
    AUTO_BUF end = {0};
    layout_arrears(&end, link->slot + 1);
    struct cursor *cursor = cursor_open(replica->storage, buf_slice(&end));
    struct record record;
    size_t bytes_max = link->bytes + 2 * SLICE_BYTES;
    bool more = cursor_seek(cursor, buf_slice(&catchup->resume), &record);
    for (size_t count = 0; more && count < SLICE_KEYS && settled.len + link->bytes < bytes_max; count++) {
        struct slice key = slice_of(record.key.data + end.len, record.key.len - end.len);
        struct record_place found = {0};
        if (record_locate(&found, replica->map, key) && catchup_covers(link, &found.place))
            record_send(link, &found.place, key, &settled);
        more = cursor_next(cursor, &record);
    }
    if (more)
        buf_set(&catchup->resume, record.key);
    struct error error;
    if (!cursor_close(cursor, &error) || ((catchup->resume.failed || end.failed) && !error_no_memory(&error)))
        replica_fail(replica, &error);
    journal_seal(replica);
    if (settled.len)
        link_add(link, link_piece(link, (struct piece_head){0}, NULL), buf_slice(&settled));
    catchup->barrier = replica->serial;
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
        return !link->level_wanted && !link->overrun && !(link->sending && link->sent.level) &&
               !replica->journal.leads_doubts && replica_flush(replica, false);
    case CATCHUP_SENDING:
        /* Writers may never let the stream run low, so it is enough that the last slice is through. */
        if (link->bytes >= SLICE_BYTES && !link_has(link, link->catchup.barrier))
            return false;
        replica_wake_by(replica, replica->now_ms);
        return arrears_send(link);
    case CATCHUP_SENT:
        return link_has(link, link->catchup.barrier);
    case CATCHUP_LEVEL:
        /* With no directory to ask, counting it would only make the partition depend on one more agent. */
        if (!link->seen.leased || replica->now_ms - replica->directory_ms > DIRECTORY_FRESH_MS)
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
