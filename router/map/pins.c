/* Reading pins. pins_update.c changes them. */
#include "router/map/pins.h"

bool pin_next(struct slice *entries, struct pin *out)
{
    if (!entries->len)
        return false;
    const uint8_t *next = pin_entry_read(entries->data, out);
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
