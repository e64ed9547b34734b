#include "router/map/table.h"

const char *const scheme_names[SCHEME_COUNT] = {"hash", "modulo", "range", "list", "directory"};
const char *const assign_names[ASSIGN_COUNT] = {"least_loaded", "round_robin", "random"};

static uint32_t modulo_slot(const struct table *table, struct slice stored)
{
    struct key_room room;
    int64_t count = table->spans->count;
    if (table->def.hash != HASH_IDENTITY)
        return hash_text(table->def.hash, key_text(table->def.key_type, stored, &room)) % (uint64_t)count;
    int64_t slot = key_int(stored) % count;
    return (uint32_t)(slot < 0 ? slot + count : slot);
}

static uint64_t hashed(const struct table *table, struct slice stored)
{
    struct key_room room;
    return hash_position(table->def.hash, key_text(table->def.key_type, stored, &room));
}

struct slice table_position(const struct table *table, struct slice stored, uint8_t room[static 8])
{
    if (table->def.scheme == SCHEME_HASH)
        return bound_of_number(hashed(table, stored), room);
    return table->def.scheme == SCHEME_MODULO ? bound_of_number(modulo_slot(table, stored), room) : stored;
}

uint32_t table_scheme_partition(const struct table *table, struct slice stored)
{
    const struct spans *spans = table->spans;
    if (table_is_plain_hash(table))
        return table_plain_partition(table, stored);
    if (!spans)
        return PARTDIR_NO_PARTITION;
    if (table->def.scheme == SCHEME_HASH)
        return spans_hash_partition(spans, hashed(table, stored));
    bool modulo = table->def.scheme == SCHEME_MODULO;
    return spans->at[modulo ? modulo_slot(table, stored) : spans_find(spans, stored)].partition;
}

__attribute__((flatten)) void table_place_batch(const struct table *table, const struct partdir_key *keys,
                                                size_t count, struct placement *out)
{
    struct key_room rooms[PLACE_BATCH];
    struct slice stored[PLACE_BATCH], buckets[PLACE_BATCH];
    struct pin_probe probes[PLACE_BATCH];
    bool valid[PLACE_BATCH];

    for (size_t i = 0; i < count; i++)
        __builtin_prefetch(keys[i].data);
    for (size_t i = 0; i < count; i++) {
        valid[i] = key_parse(table->def.key_type, slice_of(keys[i].data, keys[i].len), &rooms[i], &stored[i]);
        probes[i] = valid[i] ? table_probe(table, stored[i]) : (struct pin_probe){0};
        if (probes[i].shard)
            __builtin_prefetch(&probes[i].shard->offsets[probes[i].bucket]);
    }
    for (size_t i = 0; i < count; i++) {
        buckets[i] = pins_bucket(probes[i]);
        if (buckets[i].len) {
            __builtin_prefetch(buckets[i].data);
            __builtin_prefetch(buckets[i].data + buckets[i].len - 1);
        }
    }
    for (size_t i = 0; i < count; i++)
        out[i] = valid[i] ? table_place_in(table, stored[i], buckets[i]) : PLACEMENT_BAD_KEY;
}
