#include "tests/bench/peers/tables.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "tests/bench/harness/sample.h"

struct slot {
    char key[SAMPLE_KEY_LEN]; /* starts with 0 if the slot is free */
    uint32_t partition;
};

struct bare_table {
    size_t capacity;
    struct slot slots[];
};

GHashTable *glib_table_new(size_t count)
{
    GHashTable *table = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (size_t i = 0; i < count; i++)
        g_hash_table_insert(table, g_strdup(sample_key(i).text), GUINT_TO_POINTER(sample_partition(i)));
    return table;
}

uint64_t pass_glib_table(const void *subject, const struct partdir_key *keys, size_t count)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += GPOINTER_TO_UINT(g_hash_table_lookup((GHashTable *)subject, keys[i].data));
    return sum;
}

/* Four fifths full. */
static size_t capacity_for(size_t count)
{
    return count + count / 4 + 1;
}

size_t bare_table_bytes(size_t count)
{
    return sizeof(struct bare_table) + capacity_for(count) * sizeof(struct slot);
}

static inline size_t slot_home(const struct bare_table *table, const void *key)
{
    return (XXH3_64bits(key, SAMPLE_KEY_LEN) >> 32) * table->capacity >> 32;
}

/* The key's slot, or the free one where it would go. */
static inline size_t slot_find(const struct bare_table *table, size_t place, const void *key)
{
    while (memcmp(table->slots[place].key, key, SAMPLE_KEY_LEN) != 0 && table->slots[place].key[0])
        place = place + 1 == table->capacity ? 0 : place + 1;
    return place;
}

struct bare_table *bare_table_new(size_t count)
{
    struct bare_table *table = g_malloc0(bare_table_bytes(count));
    table->capacity = capacity_for(count);
    for (size_t i = 0; i < count; i++) {
        struct sample_key key = sample_key(i);
        struct slot *slot = &table->slots[slot_find(table, slot_home(table, key.text), key.text)];
        memcpy(slot->key, key.text, SAMPLE_KEY_LEN);
        slot->partition = sample_partition(i);
    }
    return table;
}

uint64_t pass_bare_table(const void *subject, const struct partdir_key *keys, size_t count)
{
    const struct bare_table *table = subject;
    uint64_t sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += table->slots[slot_find(table, slot_home(table, keys[i].data), keys[i].data)].partition;
    return sum;
}

uint64_t pass_bare_table_batch(const void *subject, const struct partdir_key *keys, size_t count)
{
    const struct bare_table *table = subject;
    uint64_t sum = 0;
    for (size_t first = 0; first < count; first += RACE_BATCH) {
        size_t homes[RACE_BATCH];
        size_t len = MIN(RACE_BATCH, count - first);
        for (size_t i = 0; i < len; i++) {
            homes[i] = slot_home(table, keys[first + i].data);
            /* A probe often runs into the next cache line. */
            __builtin_prefetch(&table->slots[homes[i]]);
            __builtin_prefetch((const char *)&table->slots[homes[i]] + 64);
        }
        for (size_t i = 0; i < len; i++)
            sum += table->slots[slot_find(table, homes[i], keys[first + i].data)].partition;
    }
    return sum;
}
