#include "common/mover/passage.h"

#include <inttypes.h>

json_t *bound_json(const struct table *table, struct slice bound)
{
    struct key_room room;
    if (!bound.len)
        return json_null();
    if (table->def.scheme == SCHEME_HASH)
        return json_sprintf("%016" PRIx64, bound_number(bound));
    if (table->def.scheme == SCHEME_MODULO)
        return json_integer((json_int_t)bound_number(bound));
    return json_key(key_text(table->def.key_type, bound, &room));
}

json_t *layout_json(const struct table *table)
{
    const struct definition *def = &table->def;
    bool hashed = def->scheme == SCHEME_HASH || def->scheme == SCHEME_MODULO;
    json_t *layout = json_pack("{s:s,s:i,s:s,s:s,s:s*,s:o*}", "name", def->name, "id", table->id, "key_type",
                               key_type_names[def->key_type], "scheme", scheme_names[def->scheme], "hash",
                               hashed ? hash_names[def->hash] : NULL, "partitions",
                               def->scheme == SCHEME_MODULO ? json_integer(table->partition_count) : NULL);
    json_object_update_new(layout, json_loads(def->policy.settings ? def->policy.settings : "{}", 0, NULL));
    return layout;
}

struct gathering {
    const struct map *map;
    const struct table *table;
    json_t *passages;
    GHashTable *by_ends;
};

static json_t *end_json(const struct map *map, uint16_t slot)
{
    const struct agent *agent = map_agent(map, slot);
    return agent ? json_pack("{s:s,s:s?}", "id", agent->owner.id, "endpoint", agent->owner.endpoint)
                 : json_null();
}

/* Takes the value, and drops it if the keys stay on their server. */
static void item_add(const struct gathering *job, uint16_t source, uint16_t target, const char *list,
                     json_t *value)
{
    if (source == target) {
        json_decref(value);
        return;
    }
    void *ends = GUINT_TO_POINTER((unsigned)source << 16 | target);
    json_t *passage = g_hash_table_lookup(job->by_ends, ends);
    if (!passage) {
        passage = json_pack("{s:o,s:o,s:o,s:[],s:[],s:[],s:[]}", "table", layout_json(job->table), "source",
                            end_json(job->map, source), "target", end_json(job->map, target), "keys",
                            "ranges", "except", "starts");
        json_array_append_new(job->passages, passage);
        g_hash_table_insert(job->by_ends, ends, passage);
    }
    json_array_append_new(json_object_get(passage, list), value);
}

static void key_add(const struct gathering *job, uint16_t source, uint16_t target, const char *list,
                    struct slice stored)
{
    struct key_room room;
    item_add(job, source, target, list, json_key(key_text(job->table->def.key_type, stored, &room)));
}

static void keys_gather(const struct gathering *job, const struct transfer *transfer)
{
    struct pin_cursor cursor = {&transfer->keys};
    struct leg leg;
    for (struct pin pin; pins_next(&cursor, &pin);)
        if (transfer_moves(job->table, transfer, pin.key, &leg))
            key_add(job, leg.from->leader, leg.to ? leg.to->leader : NO_AGENT, "keys", pin.key);
}

static bool span_moves(const struct table *table, const struct transfer *transfer, uint32_t index)
{
    return transfer->kind == TRANSFER_RANGE ? span_overlaps(table->spans, index, transfer->from, transfer->to)
                                            : table->spans->at[index].partition == transfer->partition;
}

static void spans_gather(const struct gathering *job, const struct transfer *transfer, uint16_t target)
{
    const struct table *table = job->table;
    for (uint32_t i = 0; table->spans && i < table->spans->count; i++) {
        if (!span_moves(table, transfer, i))
            continue;
        struct slice from = table->spans->at[i].from, to = spans_end(table->spans, i);
        if (slice_compare(transfer->from, from) > 0)
            from = transfer->from;
        if (transfer->to.len && (!to.len || slice_compare(transfer->to, to) < 0))
            to = transfer->to;
        uint16_t source = table_partition(table, table->spans->at[i].partition)->leader;
        g_autofree char *start = g_base64_encode(from.data, from.len);
        item_add(job, source, target, "starts", json_string(start));
        item_add(job, source, target, "ranges",
                 json_pack("{s:o,s:o}", "from", bound_json(table, from), "to", bound_json(table, to)));
    }
}

/* The partition whose span would carry a key along, were it not pinned; or NULL. */
static const struct partition *span_carrier(const struct table *table, const struct transfer *transfer,
                                            struct slice stored)
{
    const struct partition *home = table_partition(table, table_scheme_partition(table, stored));
    if (!home || transfer->kind != TRANSFER_RANGE)
        return home && home->id == transfer->partition ? home : NULL;
    uint8_t room[8];
    struct slice position = table_position(table, stored, room);
    return slice_compare(position, transfer->from) >= 0 &&
                   (!transfer->to.len || slice_compare(position, transfer->to) < 0)
               ? home
               : NULL;
}

static void pins_gather(const struct gathering *job, const struct transfer *transfer, uint16_t target)
{
    const struct table *table = job->table;
    struct pin_cursor cursor = {&table->pins};
    for (struct pin pin; pins_next(&cursor, &pin);) {
        const struct partition *carrier = span_carrier(table, transfer, pin.key);
        bool moves = transfer->kind != TRANSFER_RANGE && pin.partition == transfer->partition;
        if (moves && !carrier)
            key_add(job, table_partition(table, pin.partition)->leader, target, "keys", pin.key);
        else if (!moves && carrier)
            key_add(job, carrier->leader, target, "except", pin.key);
    }
}

json_t *passages_json(const struct map *map, const struct table *table, const struct transfer *transfer)
{
    g_autoptr(GHashTable) by_ends = g_hash_table_new(NULL, NULL);
    const struct gathering job = {map, table, json_array(), by_ends};
    if (transfer->kind == TRANSFER_KEYS) {
        keys_gather(&job, transfer);
        return job.passages;
    }
    uint32_t heir = transfer->kind == TRANSFER_MERGE ? transfer->into : transfer->partition;
    uint16_t target =
        transfer->kind >= TRANSFER_PARTITION ? transfer->agent : table_partition(table, heir)->leader;
    spans_gather(&job, transfer, target);
    pins_gather(&job, transfer, target);
    return job.passages;
}
