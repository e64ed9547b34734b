#include "directory/cli/load/census.h"

#include <xxhash.h>

struct entry {
    XXH128_hash_t row;
    uint64_t value;
    size_t line;
};

static unsigned entry_hash(const void *entry)
{
    return (unsigned)((const struct entry *)entry)->row.low64;
}

static gboolean entry_equal(const void *a, const void *b)
{
    return XXH128_isEqual(((const struct entry *)a)->row, ((const struct entry *)b)->row);
}

struct census *census_new(enum key_type key_type)
{
    struct census census = {key_type, g_hash_table_new_full(entry_hash, entry_equal, g_free, NULL)};
    return g_memdup2(&census, sizeof census);
}

void census_free(struct census *census)
{
    g_hash_table_unref(census->rows);
    g_free(census);
}

/* By the stored key, since 7 and 007 are one key in an int table. */
static bool entry_make(const struct census *census, const struct rowfile_record *record, struct entry *entry,
                       struct error *error)
{
    struct key_room room;
    struct slice stored;
    if (!key_check(census->key_type, record->key, &room, &stored, error))
        return false;
    XXH128_hash_t parts[] = {XXH3_128bits(stored.data, stored.len),
                             XXH3_128bits(record->row.data, record->row.len)};
    *entry = (struct entry){XXH3_128bits(parts, sizeof parts),
                            XXH3_64bits(record->value.data, record->value.len), record->line};
    return true;
}

bool census_add(const struct rowfile_record *record, void *context, struct error *error)
{
    struct census *census = context;
    struct entry entry;
    if (!entry_make(census, record, &entry, error))
        return false;
    const struct entry *earlier = g_hash_table_lookup(census->rows, &entry);
    if (!earlier)
        return g_hash_table_add(census->rows, g_memdup2(&entry, sizeof entry));
    if (earlier->value == entry.value) {
        census->repeats++;
        return true;
    }
    if (record->row.len)
        return error_set(
            error, ERR_BAD_FILE,
            "this would overwrite the record on line %zu, which also has key %s and row %s; choose a "
            "field for --row that tells them apart",
            earlier->line, quote(record->key).text, quote(record->row).text);
    return error_set(
        error, ERR_BAD_FILE,
        "this would overwrite the record on line %zu, which also has key %s; to keep both as rows "
        "of that key, name a field that tells them apart with --row",
        earlier->line, quote(record->key).text);
}

bool census_claim(struct census *census, const struct rowfile_record *record)
{
    struct entry entry;
    struct error checked_before;
    return !census->repeats ||
           (entry_make(census, record, &entry, &checked_before) && g_hash_table_remove(census->rows, &entry));
}
