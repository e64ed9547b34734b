/* The size of one partition on the storage: counted if it is small, and otherwise estimated from evenly
 * spaced stretches, so that the work is bounded however large it is. It blocks. */
#pragma once

#include "agent/store/builtin/extent.h"

/* On disk. */
#define MEASURE_EXACT_BYTES (32 << 20)

struct size {
    uint64_t bytes;
    uint64_t rows;
    GBytes *middle;   /* or NULL */
    GBytes *highest;  /* its last key that is not pinned; or NULL */
    uint64_t scanned; /* bytes that were read to find out */
};

/* Clear the size whatever the result. */
bool size_measure(struct size *out, struct storage *storage, const struct table *table, uint32_t partition,
                  const struct extent *extent, struct error *error);
void size_clear(struct size *size);
