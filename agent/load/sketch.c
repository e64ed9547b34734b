#include "agent/load/sketch.h"

#include <stdlib.h>

#include "router/map/hash.h"

/* Keys are told apart by a 64-bit hash; a collision would only blur an estimate. */
static size_t slot_for(const struct sketch *sketch, uint64_t hash)
{
    size_t lightest = 0;
    for (size_t i = 0; i < sketch->count; i++) {
        if (sketch->hashes[i] == hash)
            return i;
        if (sketch->bounds[i] < sketch->bounds[lightest])
            lightest = i;
    }
    return sketch->count < SKETCH_SLOTS ? sketch->count : lightest;
}

void sketch_add(struct sketch *sketch, uint64_t scope, struct slice key, double weight)
{
    uint64_t hash = XXH3_64bits_withSeed(key.data, key.len, scope);
    size_t index = slot_for(sketch, hash);
    struct heavy *slot = &sketch->slots[index];
    bool unused = sketch->count < SKETCH_SLOTS && index == sketch->count;
    if (unused)
        sketch->bounds[sketch->count++] = 0;
    if (unused || sketch->hashes[index] != hash) {
        sketch->hashes[index] = hash;
        *slot = (struct heavy){scope, .key = slot->key};
        buf_set(&slot->key, key);
    }
    sketch->bounds[index] += weight;
    slot->weight += weight;
    slot->hits++;
}

static int heavy_compare(const void *left, const void *right)
{
    const struct heavy *const *a = left, *const *b = right;
    return ((*a)->weight < (*b)->weight) - ((*a)->weight > (*b)->weight);
}

size_t sketch_take(struct sketch *sketch, const struct heavy *out[static SKETCH_SLOTS])
{
    size_t count = sketch->count;
    for (size_t i = 0; i < count; i++)
        out[i] = &sketch->slots[i];
    qsort(out, count, sizeof *out, heavy_compare);
    sketch->count = 0;
    return count;
}

void sketch_clear(struct sketch *sketch)
{
    for (size_t i = 0; i < SKETCH_SLOTS; i++)
        buf_free(&sketch->slots[i].key);
    sketch->count = 0;
}
