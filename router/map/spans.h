/* A table's spans: sorted bounds, each the start of a span that runs to the next. Only starts are kept,
 * and the first is empty, so there can be no gap and no overlap. */
#pragma once

#include "router/base/error.h"
#include "router/map/shared.h"

#define SPANS_MAX 4000000
#define SPANS_MIXED UINT32_C(0x80000000)

/* `from` is a stored key, or a hash or slot as 8 big-endian bytes. */
struct span {
    struct slice from;
    uint32_t partition;
};

struct spans {
    struct shared shared;
    uint32_t count;
    uint32_t shift;  /* from a hash to its cell */
    uint32_t prefix; /* bytes that all bounds but the first share */
    struct span *at;
    uint64_t *heads; /* the 8 bytes of each bound after the prefix, as a number */
    /* For hashes: a cell's partition, or SPANS_MIXED plus its first span if it holds several. */
    uint32_t cells[];
};

/* Copies the list, which must not be empty, after checking its order. */
struct spans *spans_new(const struct span *list, uint32_t count, bool hashed, struct error *error);

/* Gives partition `to` whatever `from` has in [at, end), and joins equal neighbours. An empty `end` is no
 * end, and PARTDIR_NO_PARTITION as `from` is every partition. */
struct spans *spans_relabel(const struct spans *spans, uint32_t from, uint32_t to, struct slice at,
                            struct slice end, bool hashed, struct error *error);

/* Whether span `index` reaches into [from, to). */
bool span_overlaps(const struct spans *spans, uint32_t index, struct slice from, struct slice to);

/* The index of the span that holds a position given as a bound. */
uint32_t spans_find(const struct spans *spans, struct slice position);

static inline uint32_t spans_hash_partition(const struct spans *spans, uint64_t hash)
{
    uint32_t cell = spans->cells[hash >> spans->shift];
    if (__builtin_expect(!(cell & SPANS_MIXED), 1))
        return cell;
    uint32_t index = cell & ~SPANS_MIXED;
    while (index + 1 < spans->count && spans->heads[index + 1] <= hash)
        index++;
    return spans->at[index].partition;
}

/* Where span `index` ends; empty for the last. */
static inline struct slice spans_end(const struct spans *spans, uint32_t index)
{
    return index + 1 < spans->count ? spans->at[index + 1].from : (struct slice){0};
}

/* The first 8 bytes as a big-endian number, padded with zeros. */
uint64_t bound_number(struct slice bound);
/* The bound for a hash or slot; borrows from room. */
struct slice bound_of_number(uint64_t number, uint8_t room[static 8]);

/* Where span `index` of `count` equal spans of the 64-bit hashes starts. */
static inline uint64_t hash_start(uint32_t index, uint32_t count)
{
    return (uint64_t)((((unsigned __int128)index << 64) + count - 1) / count);
}
