/* A table's pins. The top bits of a key's hash pick a shard and the next eight a bucket. A shard is one
 * block that holds its entries packed in bucket order, so a lookup reads two places and a change rewrites
 * a few kilobytes. An entry has the same bytes in memory, in the log and on the wire:
 *
 *     key length, key, partition + 1 (0 in a change unpins), 16-bit stamp
 */
#pragma once

#include "router/base/error.h"
#include "router/base/wire.h"
#include "router/map/hash.h"
#include "router/map/key.h"
#include "router/map/paged.h"

#define PINS_MAX 100000000
#define SHARD_BUCKETS 256

struct pin {
    struct slice key; /* in stored form */
    uint32_t partition;
    uint16_t stamp; /* the low bits of the version that set it, for ETags */
};

struct shard {
    struct shared shared;
    uint32_t offsets[SHARD_BUCKETS + 1];
    uint8_t entries[];
};

struct pins {
    uint64_t count;
    uint64_t seed; /* differs between clusters, so that outsiders cannot choose keys that collide */
    struct paged *shards;
    unsigned shard_bits;
};

static inline uint64_t pins_hash(const struct pins *pins, struct slice key)
{
    return XXH3_64bits_withSeed(key.data, key.len, pins->seed);
}

/* A lookup in three stages, so that a batch can prefetch between them. */
struct pin_probe {
    const struct shard *shard;
    uint32_t bucket;
};

static inline struct pin_probe pins_probe(const struct pins *pins, uint64_t hash)
{
    uint32_t cell = (uint32_t)(hash >> (56 - pins->shard_bits));
    return (struct pin_probe){paged_get(pins->shards, cell / SHARD_BUCKETS), cell % SHARD_BUCKETS};
}

/* Asks for the place where the bucket would be in an average shard, so that the page walk for its entries
 * overlaps the cache miss for its offset. */
static inline void pins_prefetch_guess(const struct pins *pins, struct pin_probe probe, size_t key_len)
{
    uintptr_t guess = (uintptr_t)probe.shard + sizeof *probe.shard +
                      (pins->count >> pins->shard_bits) * (key_len + 4) * probe.bucket / SHARD_BUCKETS;
    if (probe.shard)
        __builtin_prefetch((const void *)guess);
}

static inline struct slice pins_bucket(struct pin_probe probe)
{
    if (!probe.shard)
        return (struct slice){0};
    const uint32_t *offset = &probe.shard->offsets[probe.bucket];
    return slice_of(probe.shard->entries + offset[0], offset[1] - offset[0]);
}

static inline const uint8_t *pin_number_read(const uint8_t *at, uint32_t *out)
{
    uint32_t number = *at++;
    if (__builtin_expect(number >= 0x80, 0)) {
        number &= 0x7f;
        unsigned shift = 0;
        do
            number |= (uint32_t)(*at & 0x7f) << (shift += 7);
        while (*at++ >= 0x80);
    }
    *out = number;
    return at;
}

static inline const uint8_t *pin_entry_read(const uint8_t *at, struct pin *out)
{
    uint32_t len, value;
    at = pin_number_read(at, &len);
    out->key = slice_of(at, len);
    at = pin_number_read(at + len, &value);
    out->partition = value - 1;
    out->stamp = (uint16_t)(at[0] | at[1] << 8);
    return at + 2;
}

static inline uint64_t pin_word(const uint8_t *at)
{
    uint64_t word;
    memcpy(&word, at, sizeof word);
    return word;
}

/* Keys of 8 to 16 bytes, which include every int and uuid, compare in two words without a call. */
static inline bool pin_key_equal(const uint8_t *a, const uint8_t *b, size_t len)
{
    if (len - 8 > 8)
        return memcmp(a, b, len) == 0;
    return !((pin_word(a) ^ pin_word(b)) | (pin_word(a + len - 8) ^ pin_word(b + len - 8)));
}

static inline bool pins_search(struct slice bucket, struct slice key, struct pin *out)
{
    for (const uint8_t *at = bucket.data, *end = bucket.len ? at + bucket.len : at; at != end;) {
        struct pin pin;
        at = pin_entry_read(at, &pin);
        if (pin.key.len == key.len && pin_key_equal(pin.key.data, key.data, key.len)) {
            *out = pin;
            return true;
        }
    }
    return false;
}

static inline bool pins_find(const struct pins *pins, struct slice key, struct pin *out)
{
    return pins->count && pins_search(pins_bucket(pins_probe(pins, pins_hash(pins, key))), key, out);
}

static inline struct slice shard_entries(const struct shard *shard)
{
    return slice_of(shard->entries, shard->offsets[SHARD_BUCKETS]);
}

/* Takes the first of some entries that are known to be well formed. */
bool pin_next(struct slice *entries, struct pin *out);
size_t pin_size(const struct pin *pin);
void pin_put(struct buf *out, const struct pin *pin);

/* Start from {pins}. */
struct pin_cursor {
    const struct pins *pins;
    uint32_t shard;
    struct slice rest;
};
bool pins_next(struct pin_cursor *cursor, struct pin *out);

struct pins_update {
    enum key_type key_type;
    bool keep_stamps;
    uint16_t stamp;
    /* Told of each key whose pin changes; `was` or pin->partition may be PARTDIR_NO_PARTITION. */
    bool (*changed)(void *context, const struct pin *pin, uint32_t was, struct error *error);
    void *context;
};

/* Spreads the pins over enough shards for this many. Saves work before a large update. */
bool pins_reserve(struct pins *pins, uint64_t count, struct error *error);

/* Checks and applies entries in order; fastest if they are sorted by pins_hash(). After a failure the
 * pins can only be released. */
bool pins_apply(struct pins *pins, struct slice entries, const struct pins_update *update,
                struct error *error);

/* Calls visit for each key whose pin differs, until it returns false; an absent side is NULL. */
typedef bool pins_visit(void *context, const struct pin *before, const struct pin *after);
bool pins_diff(const struct pins *before, const struct pins *after, pins_visit *visit, void *context);
