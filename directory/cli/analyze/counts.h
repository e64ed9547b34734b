/* The rows and bytes of each value of a key, in bounded memory. Counts are exact until the table is full.
 * Then it is a sample-and-hold: a value that is held goes on being counted, and any other gets in with a
 * chance of 1 in `step`, standing for `step` rows. So heavy values stay, and sums are unbiased. */
#pragma once

#include <glib.h>

#include "partdir.h"
#include "router/base/buf.h"

enum { COUNTS_VALUES = 65536, COUNTS_TEXT_BYTES = 4 * 1024 * 1024, COUNTS_BATCH = 32 };

struct amount {
    double rows, bytes;
};

static inline void amount_add(struct amount *sum, struct amount more)
{
    sum->rows += more.rows;
    sum->bytes += more.bytes;
}

struct counted {
    struct amount amount; /* what it stands for */
    uint64_t seen;        /* its own rows since it got in: never too many, and about `step` too few */
    uint32_t at, len;     /* of its text */
};

struct sighting {
    struct slice key;
    uint64_t hash; /* the key's XXH3 */
    uint64_t luck; /* random */
    size_t bytes;
};

struct counts {
    uint64_t step; /* a power of two; 1 while counts are exact */
    uint32_t count, text_len;
    struct counted values[COUNTS_VALUES]; /* in order of arrival */
    uint32_t slots[4 * COUNTS_VALUES];
    uint8_t text[COUNTS_TEXT_BYTES];

    size_t waiting, waiting_len;
    struct sighting batch[COUNTS_BATCH];
    uint8_t batch_text[COUNTS_BATCH * PARTDIR_KEY_MAX];
};

/* Release it with g_free(). */
struct counts *counts_new(void);

/* Copies the key. Rows are counted a batch at a time, so flush after the last. */
void counts_add(struct counts *counts, struct sighting row);
void counts_flush(struct counts *counts);

static inline struct slice counts_text(const struct counts *counts, const struct counted *value)
{
    return slice_of(counts->text + value->at, value->len);
}

/* Up to `limit` values, the most seen first; equals stay in order of arrival. Returns how many. */
size_t counts_heaviest(const struct counts *counts, const struct counted **out, size_t limit);
