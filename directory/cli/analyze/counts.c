#include "directory/cli/analyze/counts.h"

#include "router/map/hash.h"

/* A slot is 0, or a value's number from 1 under some bits of its hash, which spare most misses a compare. */
#define NUMBER_MASK (2 * (uint32_t)COUNTS_VALUES - 1)

struct counts *counts_new(void)
{
    struct counts *counts = g_new0(struct counts, 1);
    counts->step = 1;
    return counts;
}

static uint32_t tag_of(uint64_t hash)
{
    return (uint32_t)(hash >> 32) & ~NUMBER_MASK;
}

/* The key's slot, or the empty one where it would go. */
static uint32_t *slot_find(struct counts *counts, struct slice key, uint64_t hash)
{
    for (uint64_t at = hash;; at++) {
        uint32_t *slot = &counts->slots[at % G_N_ELEMENTS(counts->slots)];
        if (!*slot || ((*slot & ~NUMBER_MASK) == tag_of(hash) &&
                       slice_equal(counts_text(counts, &counts->values[(*slot & NUMBER_MASK) - 1]), key)))
            return slot;
    }
}

static void value_hold(struct counts *counts, struct slice key, uint64_t hash, struct counted value)
{
    *slot_find(counts, key, hash) = tag_of(hash) | (counts->count + 1);
    value.at = counts->text_len;
    value.len = (uint32_t)key.len;
    memmove(counts->text + value.at, key.data, key.len);
    counts->text_len += value.len;
    counts->values[counts->count++] = value;
}

/* Doubles the step. A value lighter than that stays with a chance in proportion, and grows to match. */
static void counts_thin(struct counts *counts)
{
    uint32_t before = counts->count;
    counts->step *= 2;
    counts->count = counts->text_len = 0;
    memset(counts->slots, 0, sizeof counts->slots);
    double step = (double)counts->step;
    for (uint32_t i = 0; i < before; i++) {
        struct counted value = counts->values[i];
        struct slice key = counts_text(counts, &value);
        if (value.amount.rows < step) {
            if ((double)(XXH3_64bits_withSeed(key.data, key.len, counts->step) % counts->step) >=
                value.amount.rows)
                continue;
            value.amount = (struct amount){step, value.amount.bytes * step / value.amount.rows};
        }
        value_hold(counts, key, XXH3_64bits(key.data, key.len), value);
    }
}

static void row_count(struct counts *counts, struct slice key, uint64_t hash, size_t bytes, uint64_t luck)
{
    uint32_t slot = *slot_find(counts, key, hash);
    if (slot) {
        struct counted *value = &counts->values[(slot & NUMBER_MASK) - 1];
        amount_add(&value->amount, (struct amount){1, (double)bytes});
        value->seen++;
        return;
    }
    while (!(luck & (counts->step - 1))) {
        if (counts->count < COUNTS_VALUES && counts->text_len + key.len <= COUNTS_TEXT_BYTES) {
            double step = (double)counts->step;
            value_hold(counts, key, hash, (struct counted){{step, step * (double)bytes}, 1});
            return;
        }
        counts_thin(counts);
    }
}

/* The value that a hash most likely finds, or else any. */
static const struct counted *value_guess(const struct counts *counts, uint64_t hash)
{
    uint32_t slot = counts->slots[hash % G_N_ELEMENTS(counts->slots)];
    return &counts->values[slot && (slot & ~NUMBER_MASK) == tag_of(hash) ? (slot & NUMBER_MASK) - 1 : 0];
}

/* A lookup is three cache misses in a row; in a batch they overlap. */
void counts_flush(struct counts *counts)
{
    const struct sighting *end = counts->batch + counts->waiting;
    for (const struct sighting *row = counts->batch; row < end; row++)
        __builtin_prefetch(value_guess(counts, row->hash));
    for (const struct sighting *row = counts->batch; row < end; row++)
        __builtin_prefetch(counts->text + value_guess(counts, row->hash)->at);
    for (const struct sighting *row = counts->batch; row < end; row++)
        row_count(counts, row->key, row->hash, row->bytes, row->luck);
    counts->waiting = counts->waiting_len = 0;
}

void counts_add(struct counts *counts, struct sighting row)
{
    __builtin_prefetch(&counts->slots[row.hash % G_N_ELEMENTS(counts->slots)]);
    row.key.data = memcpy(counts->batch_text + counts->waiting_len, row.key.data, row.key.len);
    counts->waiting_len += row.key.len;
    counts->batch[counts->waiting++] = row;
    if (counts->waiting == COUNTS_BATCH)
        counts_flush(counts);
}

size_t counts_heaviest(const struct counts *counts, const struct counted **out, size_t limit)
{
    size_t found = 0;
    for (const struct counted *value = counts->values; value < counts->values + counts->count; value++) {
        size_t place = found;
        found = MIN(found + 1, limit);
        for (; place && out[place - 1]->seen < value->seen; place--)
            if (place < limit)
                out[place] = out[place - 1];
        if (place < limit)
            out[place] = value;
    }
    return found;
}
