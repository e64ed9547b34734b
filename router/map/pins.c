/* Reading pins. pins_update.c changes them. */
#include "router/map/pins.h"

static inline const uint8_t *number_read(const uint8_t *at, uint32_t *out)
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

static inline const uint8_t *entry_read(const uint8_t *at, struct pin *out)
{
    uint32_t len, value;
    at = number_read(at, &len);
    out->key = slice_of(at, len);
    at = number_read(at + len, &value);
    out->partition = value - 1;
    out->stamp = (uint16_t)(at[0] | at[1] << 8);
    return at + 2;
}

static inline uint64_t word_at(const uint8_t *at)
{
    uint64_t word;
    memcpy(&word, at, sizeof word);
    return word;
}

/* Keys of 8 to 16 bytes, which include every int and uuid, compare in two words without a call. */
static inline bool same_key(const uint8_t *a, const uint8_t *b, size_t len)
{
    if (len - 8 > 8)
        return memcmp(a, b, len) == 0;
    return !((word_at(a) ^ word_at(b)) | (word_at(a + len - 8) ^ word_at(b + len - 8)));
}

bool pins_search(struct slice bucket, struct slice key, struct pin *out)
{
    for (size_t at = 0; at < bucket.len;) {
        struct pin pin;
        at = (size_t)(entry_read(bucket.data + at, &pin) - bucket.data);
        if (pin.key.len == key.len && same_key(pin.key.data, key.data, key.len)) {
            *out = pin;
            return true;
        }
    }
    return false;
}

bool pin_next(struct slice *entries, struct pin *out)
{
    if (!entries->len)
        return false;
    const uint8_t *next = entry_read(entries->data, out);
    *entries = slice_of(next, entries->len - (size_t)(next - entries->data));
    return true;
}

bool pins_next(struct pin_cursor *cursor, struct pin *out)
{
    while (!pin_next(&cursor->rest, out)) {
        const struct shard *shard = paged_next(cursor->pins->shards, &cursor->shard);
        if (!shard)
            return false;
        cursor->shard++;
        cursor->rest = shard_entries(shard);
    }
    return true;
}

struct comparison {
    const struct pins *before;
    const struct pins *after;
    pins_visit *visit;
    void *context;
};

static bool visit_removed(const struct comparison *diff, struct slice entries)
{
    struct pin old, new;
    while (pin_next(&entries, &old))
        if (!pins_find(diff->after, old.key, &new) && !diff->visit(diff->context, &old, NULL))
            return false;
    return true;
}

static bool visit_set(const struct comparison *diff, struct slice entries)
{
    struct pin old, new;
    while (pin_next(&entries, &new)) {
        bool had = pins_find(diff->before, new.key, &old);
        if ((!had || old.partition != new.partition) && !diff->visit(diff->context, had ? &old : NULL, &new))
            return false;
    }
    return true;
}

bool pins_diff(const struct pins *before, const struct pins *after, pins_visit *visit, void *context)
{
    /* An entry that stands in the same bucket on both sides has not changed. The others are looked up,
     * which also holds when the two have different numbers of shards. */
    struct comparison diff = {before, after, visit, context};
    for (uint32_t index = 0; paged_next_difference(before->shards, after->shards, &index); index++) {
        const struct shard *old = paged_get(before->shards, index), *new = paged_get(after->shards, index);
        for (uint32_t bucket = 0; bucket < SHARD_BUCKETS; bucket++) {
            struct slice a = pins_bucket((struct pin_probe){old, bucket});
            struct slice b = pins_bucket((struct pin_probe){new, bucket});
            if (!slice_equal(a, b) && !(visit_removed(&diff, a) && visit_set(&diff, b)))
                return false;
        }
    }
    return true;
}
