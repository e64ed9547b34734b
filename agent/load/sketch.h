/* The heaviest keys of a stream, in fixed room: Space-Saving (Metwally, Agrawal and El Abbadi, 2005). A key
 * with more than 1/SKETCH_SLOTS of the weight is always kept. */
#pragma once

#include "router/base/buf.h"

#define SKETCH_SLOTS 256

/* `weight` and `hits` are since the key took the slot, so they fall short by at most that share. */
struct heavy {
    uint64_t scope;
    uint32_t hits;
    double weight;
    struct buf key;
};

/* Starts as {0}. */
struct sketch {
    size_t count;
    uint64_t hashes[SKETCH_SLOTS];
    double bounds[SKETCH_SLOTS]; /* the most that each key can have weighed */
    struct heavy slots[SKETCH_SLOTS];
};

/* Equal keys of different scopes are counted apart. */
void sketch_add(struct sketch *sketch, uint64_t scope, struct slice key, double weight);
/* Lists the slots, heaviest first, and empties the sketch. They last until the next sketch_add(). */
size_t sketch_take(struct sketch *sketch, const struct heavy *out[static SKETCH_SLOTS]);
void sketch_clear(struct sketch *sketch);
