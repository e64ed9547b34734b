/* Changing pins: the entries for one shard are gathered, then merged with it into a new block. */
#include <stdlib.h>

#include "router/map/pins.h"

#define SHARD_PINS 512 /* the mean at which the shards double */
#define RUN_MAX 1024

struct pending {
    struct pin pin;
    uint16_t next; /* in the same bucket, from 1; 0 ends the chain */
};

struct run {
    uint32_t shard;
    uint16_t count;
    int64_t growth; /* in bytes */
    uint16_t first[SHARD_BUCKETS];
    struct pending edits[RUN_MAX + 1];
};

size_t pin_size(const struct pin *pin)
{
    return wire_number_size(pin->key.len) + pin->key.len + wire_number_size(pin->partition + 1) + 2;
}

static uint8_t *entry_write(uint8_t *out, const struct pin *pin)
{
    out = mempcpy(wire_number_at(out, pin->key.len), pin->key.data, pin->key.len);
    out = wire_number_at(out, pin->partition + 1);
    *out++ = (uint8_t)pin->stamp;
    *out++ = (uint8_t)(pin->stamp >> 8);
    return out;
}

void pin_put(struct buf *out, const struct pin *pin)
{
    if (buf_reserve(out, pin_size(pin)))
        out->len = (size_t)(entry_write(out->data + out->len, pin) - out->data);
}

static bool run_holds(const struct run *run, uint32_t bucket, struct slice key)
{
    for (uint16_t i = run->first[bucket]; i; i = run->edits[i].next)
        if (slice_equal(run->edits[i].pin.key, key))
            return true;
    return false;
}

static uint8_t *bucket_merge(const struct run *run, struct pin_probe old, uint8_t *out)
{
    struct slice entries = pins_bucket(old);
    struct pin pin;
    while (pin_next(&entries, &pin))
        if (!run_holds(run, old.bucket, pin.key))
            out = entry_write(out, &pin);
    for (uint16_t i = run->first[old.bucket]; i; i = run->edits[i].next)
        if (run->edits[i].pin.partition != PARTDIR_NO_PARTITION)
            out = entry_write(out, &run->edits[i].pin);
    return out;
}

static struct shard *shard_merge(const struct shard *old, const struct run *run, size_t size)
{
    struct shard *shard = malloc(sizeof *shard + size);
    if (!shard)
        return NULL;
    shard->shared = (struct shared){.refs = 1};
    uint8_t *out = shard->entries;
    for (uint32_t bucket = 0; bucket < SHARD_BUCKETS;) {
        uint32_t first = bucket, start = (uint32_t)(out - shard->entries);
        if (!old || run->first[bucket]) {
            shard->offsets[bucket] = start;
            out = bucket_merge(run, (struct pin_probe){old, bucket++}, out);
            continue;
        }
        for (; bucket < SHARD_BUCKETS && !run->first[bucket]; bucket++)
            shard->offsets[bucket] = start + old->offsets[bucket] - old->offsets[first];
        out = mempcpy(out, old->entries + old->offsets[first], old->offsets[bucket] - old->offsets[first]);
    }
    shard->offsets[SHARD_BUCKETS] = (uint32_t)size;
    return shard;
}

static void run_reset(struct run *run)
{
    run->count = 0;
    run->growth = 0;
    memset(run->first, 0, sizeof run->first);
}

static bool run_flush(struct pins *pins, struct run *run, struct error *error)
{
    if (!run->count)
        return true;
    const struct shard *old = paged_get(pins->shards, run->shard);
    int64_t size = (old ? old->offsets[SHARD_BUCKETS] : 0) + run->growth;
    if (size > INT32_MAX)
        return error_set(error, ERR_TOO_LARGE, "too many pins share one hash");
    struct shard *shard = size ? shard_merge(old, run, (size_t)size) : NULL;
    run_reset(run);
    return ((shard || !size) && paged_set(&pins->shards, run->shard, shard)) || error_no_memory(error);
}

static bool run_add(struct pins *pins, struct run *run, const struct pin *pin,
                    const struct pins_update *update, struct error *error)
{
    uint32_t cell = (uint32_t)(pins_hash(pins, pin->key) >> (56 - pins->shard_bits));
    uint32_t shard = cell / SHARD_BUCKETS, bucket = cell % SHARD_BUCKETS;
    if ((shard != run->shard || run->count == RUN_MAX || run_holds(run, bucket, pin->key)) &&
        !run_flush(pins, run, error))
        return false;
    run->shard = shard;

    struct pin old = {.partition = PARTDIR_NO_PARTITION};
    struct pin_probe probe = {paged_get(pins->shards, shard), bucket};
    bool had = probe.shard && pins_search(pins_bucket(probe), pin->key, &old);
    bool has = pin->partition != PARTDIR_NO_PARTITION;
    if (old.partition == pin->partition)
        return true;
    run->growth += (int64_t)(has ? pin_size(pin) : 0) - (int64_t)(had ? pin_size(&old) : 0);
    pins->count += has - had;
    run->edits[++run->count] = (struct pending){*pin, run->first[bucket]};
    run->first[bucket] = run->count;
    return !update->changed || update->changed(update->context, pin, old.partition, error);
}

static bool run_add_all(struct pins *pins, struct run *run, struct slice entries,
                        const struct pins_update *update, struct error *error)
{
    struct wire in = {entries};
    while (in.rest.len) {
        struct pin pin = {.key = wire_bytes(&in, PARTDIR_KEY_MAX)};
        pin.partition = (uint32_t)wire_number(&in, INT32_MAX) - 1;
        struct slice stamp = wire_take(&in, 2);
        if (in.failed || !key_stored_valid(update->key_type, pin.key))
            return error_set(error, ERR_CORRUPT, "a pin is malformed");
        pin.stamp = update->keep_stamps ? (uint16_t)(stamp.data[0] | stamp.data[1] << 8) : update->stamp;
        if (!run_add(pins, run, &pin, update, error))
            return false;
    }
    return run_flush(pins, run, error);
}

static bool entries_apply(struct pins *pins, struct slice entries, const struct pins_update *update,
                          struct error *error)
{
    struct run run;
    run.shard = 0;
    run_reset(&run);
    return run_add_all(pins, &run, entries, update, error);
}

bool pins_reserve(struct pins *pins, uint64_t count, struct error *error)
{
    if (count > PINS_MAX)
        return error_set(error, ERR_TOO_LARGE, "a table holds at most %d pins", PINS_MAX);
    struct pins grown = {.seed = pins->seed, .shard_bits = pins->shard_bits};
    while (count > (uint64_t)SHARD_PINS << grown.shard_bits)
        grown.shard_bits++;
    if (grown.shard_bits == pins->shard_bits)
        return true;

    const struct pins_update copy = {.keep_stamps = true};
    const struct shard *shard;
    PAGED_EACH (shard, pins->shards) {
        if (!entries_apply(&grown, shard_entries(shard), &copy, error)) {
            shared_unref(grown.shards);
            return false;
        }
    }
    shared_unref(pins->shards);
    *pins = grown;
    return true;
}

bool pins_apply(struct pins *pins, struct slice entries, const struct pins_update *update,
                struct error *error)
{
    return entries_apply(pins, entries, update, error) && pins_reserve(pins, pins->count, error);
}
