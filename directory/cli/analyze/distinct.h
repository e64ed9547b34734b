/* How many different values there were, to within about 1%: HyperLogLog. */
#pragma once

#include <stdint.h>

enum { DISTINCT_BITS = 14 };

/* Starts as {0}. */
struct distinct {
    uint8_t ranks[1 << DISTINCT_BITS];
};

static inline void distinct_add(struct distinct *distinct, uint64_t hash)
{
    uint8_t *rank = &distinct->ranks[hash >> (64 - DISTINCT_BITS)];
    uint8_t seen = (uint8_t)(__builtin_clzll(hash << DISTINCT_BITS | 1) + 1);
    if (seen > *rank)
        *rank = seen;
}

double distinct_estimate(const struct distinct *distinct);
