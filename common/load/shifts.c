#include "common/load/shifts.h"

struct comparison {
    const struct table *before;
    const struct table *after;
    GHashTable *reshaped;
};

guint partition_key_hash(const void *key)
{
    return (guint)XXH3_64bits(&key, sizeof key);
}

/* A key that was unmapped brings no rows with it. */
static void move_note(const struct comparison *comparison, uint32_t from, uint32_t to)
{
    if (from == to || from == PARTDIR_NO_PARTITION)
        return;
    g_hash_table_add(comparison->reshaped, GUINT_TO_POINTER(from));
    g_hash_table_add(comparison->reshaped, GUINT_TO_POINTER(to));
}

static bool pin_compare(void *context, const struct pin *before, const struct pin *after)
{
    const struct comparison *comparison = context;
    move_note(comparison, before ? before->partition : table_scheme_partition(comparison->before, after->key),
              after ? after->partition : table_scheme_partition(comparison->after, before->key));
    return true;
}

static void spans_compare(const struct comparison *comparison)
{
    const struct spans *a = comparison->before->spans, *b = comparison->after->spans;
    for (uint32_t i = 0, j = 0; a && b && a != b && i < a->count;) {
        move_note(comparison, a->at[i].partition, b->at[j].partition);
        struct slice a_end = spans_end(a, i), b_end = spans_end(b, j);
        int order = a_end.len && b_end.len ? slice_compare(a_end, b_end) : !a_end.len - !b_end.len;
        i += order <= 0;
        j += order >= 0;
    }
}

static void table_compare(GArray *shifts, uint32_t table, const struct table *before,
                          const struct table *after)
{
    g_autoptr(GHashTable) reshaped = g_hash_table_new(NULL, NULL);
    if (before && after) {
        struct comparison comparison = {before, after, reshaped};
        spans_compare(&comparison);
        pins_diff(&before->pins, &after->pins, pin_compare, &comparison);
    }
    const struct paged *old = before ? before->partitions : NULL, *new = after ? after->partitions : NULL;
    for (uint32_t id = 0; paged_next_difference(old, new, &id); id++) {
        struct shift shift = {table, id, paged_get(old, id), paged_get(new, id),
                              g_hash_table_contains(reshaped, GUINT_TO_POINTER(id))};
        g_array_append_val(shifts, shift);
    }
}

GArray *shifts_between(const struct map *before, const struct map *after)
{
    GArray *shifts = g_array_new(FALSE, FALSE, sizeof(struct shift));
    for (uint32_t id = 0; paged_next_difference(before ? before->tables : NULL, after->tables, &id); id++)
        table_compare(shifts, id, before ? map_table_by_id(before, id) : NULL, map_table_by_id(after, id));
    return shifts;
}
