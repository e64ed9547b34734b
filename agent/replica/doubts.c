/* Records that some copies may have and others not. A leader gathers the doubts of all its followers before
 * it serves a partition, and writes those records afresh as it has them. Any in-sync copy has all that was
 * acknowledged, so it does not matter which of them leads. */
#include "agent/replica/duty.h"

/* More than can be under way to one copy, and well within a message. */
#define REWRITE_MAX (40 * 1024 * 1024)

void doubt_add(struct replica *replica, const struct place *place, struct slice key)
{
    g_autoptr(GBytes) name = g_bytes_new(key.data, key.len);
    if (g_hash_table_contains(replica->journal.doubts, name))
        return;
    g_hash_table_insert(replica->journal.doubts, g_steal_pointer(&name), GUINT_TO_POINTER(dirty_slot(place)));
    replica->journal.dirty[dirty_slot(place)] += DIRTY_STEP;
    journal_note(replica, RECORD_PUT, META_DOUBT, key, (struct slice){0});
}

void doubt_drop(struct replica *replica, struct slice key)
{
    g_autoptr(GBytes) name = g_bytes_new_static(key.data, key.len);
    void *slot;
    if (!g_hash_table_lookup_extended(replica->journal.doubts, name, NULL, &slot))
        return;
    replica->journal.dirty[GPOINTER_TO_UINT(slot)]--;
    journal_note(replica, RECORD_DELETE, META_DOUBT, key, (struct slice){0});
    g_hash_table_remove(replica->journal.doubts, name);
}

/* A few bytes that a follower alone has, such as a batch of deletes, can take any amount to undo. */
static bool are_too_large(struct replica *replica, const struct link *link, struct slice keys)
{
    struct record_place found = {0};
    struct slice key;
    struct error error;
    size_t bytes = 0;
    for (struct wire in = {keys}; bytes <= REWRITE_MAX && key_next(&in, &key);)
        if (record_locate(&found, replica->map, key) && place_is_led_by(&found.place, replica->slot) &&
            partition_in_sync(found.place.partition, link->slot) &&
            storage_get(replica->storage, key, true, &replica->batch.value, &error) == STORAGE_FOUND)
            bytes += key.len + replica->batch.value.len;
    return bytes > REWRITE_MAX;
}

bool doubts_adopt(struct link *link, struct slice keys)
{
    struct replica *replica = link->replica;
    if (are_too_large(replica, link, keys))
        return false;

    struct record_place found = {0};
    struct slice key;
    for (struct wire in = {keys}; key_next(&in, &key);) {
        if (!record_locate(&found, replica->map, key) || !place_is_led_by(&found.place, replica->slot))
            continue;
        if (partition_in_sync(found.place.partition, link->slot))
            doubt_add(replica, &found.place, key);
        else if (partition_standing(found.place.partition, link->slot) == COPY_BEHIND)
            arrears_note(link, key);
    }
    return true;
}

void doubts_list(struct replica *replica, uint16_t leader, struct buf *keys)
{
    GHashTableIter iterator;
    void *name;
    for (g_hash_table_iter_init(&iterator, replica->journal.doubts);
         g_hash_table_iter_next(&iterator, &name, NULL);) {
        struct record_place found = {0};
        if (record_locate(&found, replica->map, bytes_slice(name)) && place_is_led_by(&found.place, leader))
            wire_put_bytes(keys, bytes_slice(name));
    }
}

void record_fetch(struct replica *replica, struct slice key, struct buf *records)
{
    struct error error;
    enum storage_result result = storage_get(replica->storage, key, true, &replica->batch.value, &error);
    record_put(records, result == STORAGE_FOUND ? RECORD_PUT : RECORD_DELETE, key,
               buf_slice(&replica->batch.value));
    if (result == STORAGE_FAILED || (records->failed && !error_no_memory(&error)))
        replica_fail(replica, &error);
}

static bool is_levelled(struct replica *replica, const struct partition *partition)
{
    for (unsigned i = 1; i < partition_synced(partition); i++)
        if (link_of(replica, partition_copy(partition, i))->bond.levelled < partition->term)
            return false;
    return true;
}

/* An earlier run may have asked for a copy to be counted. Until the map says whether it is, writing the
 * records afresh could leave that one out. */
static bool may_have_unseen_copy(const struct replica *replica, const struct place *place)
{
    const struct duty *duty = duty_of(replica, place);
    return (place->partition->behind_count && place->partition->term <= replica->asked_before) ||
           (duty && duty->broken && duty->stage == DUTY_PROMISED);
}

/* All of a key's records go together, so that no copy is left with part of a batch that it alone had. */
void doubts_resolve(struct replica *replica)
{
    g_autolist(GBytes) names = g_list_sort(g_hash_table_get_keys(replica->journal.doubts), g_bytes_compare);
    for (GList *node = names; node; node = node->next)
        g_bytes_ref(node->data);
    replica->journal.leads_doubts = false;
    for (GList *node = names, *end; node; node = end) {
        struct record_place found = {0};
        bool kept = record_locate(&found, replica->map, bytes_slice(node->data)) &&
                    place_is_kept_by(&found.place, replica->slot);
        bool led = kept && place_is_led_by(&found.place, replica->slot);
        bool due = led && !may_have_unseen_copy(replica, &found.place) &&
                   is_levelled(replica, found.place.partition);
        replica->journal.leads_doubts |= led && !due;
        for (end = node->next; end && slice_starts(bytes_slice(end->data), found.prefix) && kept;)
            end = end->next;
        AUTO_BUF records = {0};
        for (GList *each = node; due && each != end; each = each->next)
            record_fetch(replica, bytes_slice(each->data), &records);
        if (due)
            journal_lead(replica, &found.place, buf_slice(&records));
        for (GList *each = node; (due || !kept) && each != end; each = each->next)
            doubt_drop(replica, bytes_slice(each->data));
    }
    journal_seal(replica);
}
