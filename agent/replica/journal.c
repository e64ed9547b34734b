/* Which records the copies of a key may differ in. A write is noted in an entry, in the same batch, on every
 * copy that gets it. The entry is retired when all have confirmed it; if its leader changes or restarts
 * first, its records become doubts. */
#include "agent/replica/duty.h"

/* A new entry is begun past this, so that messages stay small. */
#define ENTRY_BYTES (2 * 1024 * 1024)

void journal_note(struct replica *replica, enum record_op op, enum meta kind, struct slice name,
                  struct slice value)
{
    AUTO_BUF key = {0};
    layout_meta(&key, kind);
    buf_add(&key, name.data, name.len);
    record_put(&replica->notes, op, buf_slice(&key), value);
    replica->notes.failed |= key.failed;
}

static void entry_note(struct replica *replica, const struct entry *entry, enum record_op op)
{
    uint64_t id = htobe64(entry->id);
    journal_note(replica, op, META_ENTRY, slice_of(&id, sizeof id),
                 op == RECORD_PUT ? buf_slice(&entry->keys) : (struct slice){0});
    replica->notes.failed |= entry->keys.failed;
}

static struct entry *entry_new(struct replica *replica, GQueue *queue)
{
    struct entry *entry = g_new(struct entry, 1);
    *entry = (struct entry){++replica->serial, .slots = g_array_new(FALSE, FALSE, sizeof(uint16_t))};
    g_queue_push_tail(queue, entry);
    replica->identity.sequence++;
    return entry;
}

/* The entry takes over from a doubt about the same record. */
static void entry_add(struct replica *replica, struct entry *entry, uint16_t slot, struct slice key)
{
    wire_put_bytes(&entry->keys, key);
    g_array_append_val(entry->slots, slot);
    replica->journal.dirty[slot] += DIRTY_STEP;
    if (g_hash_table_size(replica->journal.doubts))
        doubt_drop(replica, key);
}

static void entry_free(struct replica *replica, struct entry *entry)
{
    for (size_t i = 0; i < entry->slots->len; i++)
        replica->journal.dirty[g_array_index(entry->slots, uint16_t, i)]--;
    g_array_unref(entry->slots);
    buf_free(&entry->keys);
    g_free(entry);
}

void journal_seal(struct replica *replica)
{
    if (replica->journal.open)
        entry_note(replica, g_steal_pointer(&replica->journal.open), RECORD_PUT);
}

void journal_lead(struct replica *replica, const struct place *place, struct slice records)
{
    struct journal *journal = &replica->journal;
    uint16_t audience[AUDIENCE_MAX];
    unsigned count = audience_of(replica, place, false, audience);
    if (!count && !place->partition->behind_count)
        return;
    if (journal->open && journal->open->bytes > ENTRY_BYTES)
        journal_seal(replica);
    struct entry *entry = journal->open = journal->open ? journal->open : entry_new(replica, &journal->led);
    struct record record;
    uint16_t slot = dirty_slot(place);
    for (struct wire in = {records}; record_next(&in, &record);)
        entry_add(replica, entry, slot, record.key);
    entry->bytes += records.len;
    const struct duty *duty = duty_of(replica, place);
    for (unsigned i = 0; i < count; i++) {
        struct link *link = link_of(replica, audience[i]);
        link_add(link, link_piece(link, (struct piece_head){0}, entry), records);
        if (duty && leg_feeds(place->leg, link->slot))
            outflow_note_writes(outflow_feeding(duty, link->slot), records);
    }
}

void journal_receive(struct replica *replica, struct link *source, uint64_t number, uint64_t version,
                     struct slice records)
{
    struct entry *entry = entry_new(replica, &replica->journal.received);
    entry->source = source;
    entry->number = number;
    entry->version = version;
    struct record_place found = {0};
    struct record record;
    for (struct wire in = {records}; record_next(&in, &record);)
        if (record_locate(&found, replica->map, record.key))
            entry_add(replica, entry, dirty_slot(&found.place), record.key);
    entry_note(replica, entry, RECORD_PUT);
}

/* Each copy keeps its own list of what another has missed, so that any of them can lead its catching up. */
static void entry_retire(struct replica *replica, GQueue *queue, GList *node)
{
    struct entry *entry = node->data;
    for (size_t i = 0; i < replica->links->len; i++) {
        struct link *link = replica->links->pdata[i];
        struct record_place found = {0};
        struct slice key;
        for (struct wire in = {buf_slice(&entry->keys)}; link->kin.lags && key_next(&in, &key);)
            if (record_locate(&found, replica->map, key) && !catchup_covers(link, &found.place) &&
                partition_standing(found.place.partition, link->slot) == COPY_BEHIND)
                arrears_note(link, key);
    }
    entry_note(replica, entry, RECORD_DELETE);
    entry_free(replica, entry);
    g_queue_delete_link(queue, node);
}

void journal_retire_led(struct replica *replica)
{
    journal_seal(replica);
    for (GList *node = replica->journal.led.head, *next; node; node = next) {
        next = node->next;
        if (!((struct entry *)node->data)->pieces) {
            entry_retire(replica, &replica->journal.led, node);
            replica->journal.retired++;
        }
    }
}

/* Moves to the doubts each record that its leader can no longer settle, or with `all` every one. */
static void entry_sift(struct replica *replica, struct entry *entry, bool all)
{
    AUTO_BUF keys = entry->keys;
    g_autoptr(GArray) slots = entry->slots;
    entry->keys = (struct buf){0};
    entry->slots = g_array_new(FALSE, FALSE, sizeof(uint16_t));
    struct record_place found = {0};
    const struct place *place = &found.place;
    struct slice key;
    size_t index = 0;
    for (struct wire in = {buf_slice(&keys)}; key_next(&in, &key); index++) {
        uint16_t slot = g_array_index(slots, uint16_t, index);
        bool kept = record_locate(&found, replica->map, key) && place_is_kept_by(place, replica->slot);
        if (kept && !all &&
            (entry->source ? place_accepts(place, replica->slot, entry->source->slot, entry->version)
                           : place_is_led_by(place, replica->slot))) {
            wire_put_bytes(&entry->keys, key);
            g_array_append_val(entry->slots, slot);
            continue;
        }
        if (kept)
            doubt_add(replica, place, key);
        replica->journal.dirty[slot]--;
    }
    replica->notes.failed |= entry->keys.failed;
}

void journal_retire_received(struct replica *replica, const struct link *source, const struct slice *open)
{
    struct wire in = {open ? *open : (struct slice){0}};
    uint64_t unsettled = 0;
    for (GList *node = replica->journal.received.head, *next; node; node = next) {
        struct entry *entry = node->data;
        next = node->next;
        if (entry->source != source)
            continue;
        while (unsettled < entry->number && in.rest.len)
            unsettled = wire_number(&in, INT64_MAX);
        if (!open)
            entry_sift(replica, entry, true);
        if (unsettled != entry->number)
            entry_retire(replica, &replica->journal.received, node);
    }
}

void journal_follow_map(struct replica *replica)
{
    journal_seal(replica);
    for (GList *node = replica->journal.led.head; node; node = node->next)
        entry_sift(replica, node->data, false);
    for (GList *node = replica->journal.received.head, *next; node; node = next) {
        next = node->next;
        entry_sift(replica, node->data, false);
        if (!((struct entry *)node->data)->slots->len)
            entry_retire(replica, &replica->journal.received, node);
    }
}

static void doubt_load(struct replica *replica, struct slice key)
{
    struct record_place found = {0};
    if (record_locate(&found, replica->map, key) && place_is_kept_by(&found.place, replica->slot))
        doubt_add(replica, &found.place, key);
}

static void record_load(struct replica *replica, const struct record *record)
{
    record_put(&replica->notes, RECORD_DELETE, record->key, (struct slice){0});
    if (layout_meta_kind(record->key) == META_DOUBT)
        doubt_load(replica, layout_meta_name(record->key));
    struct slice key;
    for (struct wire in = {record->value}; key_next(&in, &key);)
        doubt_load(replica, key);
}

bool journal_load(struct replica *replica)
{
    struct error error;
    struct record record;
    AUTO_BUF next = {0};
    struct cursor *cursor = cursor_open(replica->storage, META_KEY(META_WITNESS + 1));
    for (bool more = cursor_seek(cursor, META_KEY(META_DOUBT), &record); more;) {
        enum meta kind = layout_meta_kind(record.key);
        if (kind == META_ARREARS) {
            uint16_t slot = (uint16_t)(bound_number(layout_meta_name(record.key)) >> 48);
            link_of(replica, slot)->has_arrears = true;
            next.len = 0;
            layout_arrears(&next, slot + 1);
            more = cursor_seek(cursor, buf_slice(&next), &record);
            continue;
        }
        if (kind == META_WITNESS)
            pulse_witness_read(replica->pulse, record.value);
        else
            record_load(replica, &record);
        more = cursor_next(cursor, &record);
    }
    replica->journal.generation++;
    if (!cursor_close(cursor, &error))
        replica_fail(replica, &error);
    return !replica->failed;
}

void journal_forget(struct replica *replica)
{
    struct journal *journal = &replica->journal;
    journal->generation += journal->generation % 2;
    journal->open = NULL;
    while (journal->led.length || journal->received.length)
        entry_free(replica, g_queue_pop_head(journal->led.length ? &journal->led : &journal->received));
    GHashTableIter iterator;
    void *slot;
    for (g_hash_table_iter_init(&iterator, journal->doubts); g_hash_table_iter_next(&iterator, NULL, &slot);)
        journal->dirty[GPOINTER_TO_UINT(slot)]--;
    g_hash_table_remove_all(journal->doubts);
}
