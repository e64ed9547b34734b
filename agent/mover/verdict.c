#include "agent/mover/verdict.h"

static const struct table *passage_table(const struct map *map, json_t *passage)
{
    return map_table_by_id(map, (uint32_t)passage_number(passage_layout(passage), "id"));
}

const struct transfer *attempt_running(const struct map *map, json_t *passage)
{
    const struct table *table = passage_table(map, passage);
    const struct transfer *transfer =
        table ? table_transfer(table, (uint32_t)passage_number(passage, "transfer")) : NULL;
    return transfer && transfer->attempt &&
                   (json_int_t)transfer->attempt == passage_number(passage, "attempt")
               ? transfer
               : NULL;
}

enum owner { OWNER_SELF = 1, OWNER_OTHER = 2, OWNER_NONE = 4, OWNER_UNKNOWN = 8 };

struct poll {
    const struct table *table;
    uint16_t self;
    unsigned owners;
};

static void partition_poll(struct poll *poll, uint32_t id)
{
    const struct partition *partition = table_partition(poll->table, id);
    poll->owners |= !partition ? OWNER_NONE : partition->leader == poll->self ? OWNER_SELF : OWNER_OTHER;
}

static void key_poll(struct slice stored, void *context)
{
    struct poll *poll = context;
    partition_poll(poll, table_place_stored(poll->table, stored).partition);
}

/* A set of enum owner. A range switches whole, so its start speaks for it. */
static unsigned owners_poll(const struct map *map, json_t *passage, const char *agent)
{
    struct poll poll = {passage_table(map, passage),
                        agent ? map_agent_slot(map, slice_text(agent)) : NO_AGENT};
    if (!poll.table || poll.self == NO_AGENT || !passage_keys(passage, "keys", key_poll, &poll))
        return OWNER_UNKNOWN;
    size_t index;
    json_t *start;
    json_array_foreach (json_object_get(passage, "starts"), index, start) {
        const struct spans *spans = poll.table->spans;
        if (!spans || !json_is_string(start))
            return OWNER_UNKNOWN;
        size_t len;
        g_autofree uint8_t *position = g_base64_decode(json_string_value(start), &len);
        partition_poll(&poll, spans->at[spans_find(spans, slice_of(position, len))].partition);
    }
    return poll.owners;
}

enum verdict verdict_reach(const struct map *map, json_t *passage, enum side side)
{
    if (map->mark.cluster != word_at(passage, "cluster") ||
        (json_int_t)map->mark.version < passage_number(passage, "attempt") || attempt_running(map, passage))
        return VERDICT_WAIT;
    if (!passage_table(map, passage))
        return VERDICT_KEEP;
    unsigned owners = owners_poll(map, passage, passage_agent(passage, side_names[side]));
    if (!passage_agent(passage, "target"))
        return owners & (OWNER_OTHER | OWNER_UNKNOWN) ? VERDICT_KEEP : VERDICT_FORGET;
    if (owners == OWNER_SELF)
        return side == SIDE_SOURCE ? VERDICT_ABORT : VERDICT_ACTIVATE;
    if (owners == OWNER_OTHER)
        return side == SIDE_SOURCE ? VERDICT_DROP : VERDICT_ABORT;
    return VERDICT_WAIT;
}

bool verdict_is_urgent(enum verdict verdict, enum side side)
{
    return verdict == VERDICT_ACTIVATE || verdict == VERDICT_FORGET ||
           (verdict == VERDICT_ABORT && side == SIDE_SOURCE);
}

bool passage_is_foreign(const struct map *map, json_t *passage, const char *agent)
{
    return owners_poll(map, passage, agent) == OWNER_OTHER;
}

struct meeting {
    GHashTable *keys;
    bool met;
};

static void key_meet(struct slice stored, void *context)
{
    struct meeting *meeting = context;
    meeting->met |= !g_hash_table_add(meeting->keys, g_bytes_new(stored.data, stored.len));
}

bool passages_overlap(json_t *a, json_t *b)
{
    if (passage_number(passage_layout(a), "id") != passage_number(passage_layout(b), "id"))
        return false;
    if (json_array_size(json_object_get(a, "ranges")) || json_array_size(json_object_get(b, "ranges")))
        return true;
    g_autoptr(GHashTable) keys =
        g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
    struct meeting meeting = {keys};
    return !passage_keys(a, "keys", key_meet, &meeting) || !passage_keys(b, "keys", key_meet, &meeting) ||
           meeting.met;
}
