#include "agent/store/builtin/extent.h"

/* A seek costs about as much as this many steps. */
#define STEPS_PER_SEEK 8

struct builder {
    const struct table *table;
    GArray *ranges;
    GStringChunk *bytes;
    struct buf scratch;
};

static struct slice scratch_keep(struct builder *builder)
{
    g_assert(!builder->scratch.failed);
    return slice_of(g_string_chunk_insert_len(builder->bytes, (const char *)builder->scratch.data,
                                              (gssize)builder->scratch.len),
                    builder->scratch.len);
}

static void key_add(struct builder *builder, struct slice stored)
{
    builder->scratch.len = 0;
    layout_key(&builder->scratch, builder->table, stored);
    struct range range = {scratch_keep(builder)};
    layout_key_end(&builder->scratch);
    range.to = scratch_keep(builder);
    g_array_append_val(builder->ranges, range);
}

static struct slice bound_keep(struct builder *builder, struct slice bound, bool is_end)
{
    builder->scratch.len = 0;
    layout_bound(&builder->scratch, builder->table, bound, is_end);
    return scratch_keep(builder);
}

static void range_add(struct builder *builder, struct slice from, struct slice to)
{
    struct range range = {bound_keep(builder, from, false), bound_keep(builder, to, true)};
    g_array_append_val(builder->ranges, range);
}

static void spans_add(struct builder *builder, const struct transfer *transfer, struct path path)
{
    const struct table *table = builder->table;
    const struct partition *subject = table_partition(table, transfer->partition);
    for (uint32_t i = 0; subject && table->spans && i < table->spans->count; i++) {
        struct slice from = table->spans->at[i].from, to = spans_end(table->spans, i);
        const struct partition *holder = paged_at(table->partitions, table->spans->at[i].partition);
        if (transfer->kind >= TRANSFER_MERGE
                ? holder != subject
                : holder == subject || !span_overlaps(table->spans, i, transfer->from, transfer->to) ||
                      !path_matches(path, (struct leg){holder, subject, NO_AGENT}))
            continue;
        if (slice_compare(from, transfer->from) < 0)
            from = transfer->from;
        if (transfer->to.len && (!to.len || slice_compare(transfer->to, to) < 0))
            to = transfer->to;
        range_add(builder, from, to);
    }
}

static int range_compare(const void *a, const void *b)
{
    return slice_compare(((const struct range *)a)->from, ((const struct range *)b)->from);
}

static struct builder builder_new(const struct table *table)
{
    return (struct builder){table, g_array_new(FALSE, FALSE, sizeof(struct range)), g_string_chunk_new(4096)};
}

static void builder_finish(struct builder *builder, struct extent *extent)
{
    buf_free(&builder->scratch);

    g_array_sort(builder->ranges, range_compare);
    size_t count = builder->ranges->len;
    *extent = (struct extent){(struct range *)g_array_free(builder->ranges, FALSE), 0, builder->bytes};
    for (size_t i = 0; i < count; i++) {
        struct range *last = extent->count ? &extent->ranges[extent->count - 1] : NULL;
        if (!last || slice_compare(last->to, extent->ranges[i].from) < 0)
            extent->ranges[extent->count++] = extent->ranges[i];
        else if (slice_compare(last->to, extent->ranges[i].to) < 0)
            last->to = extent->ranges[i].to;
    }
}

void extent_build(struct extent *extent, const struct table *table, const struct transfer *transfer,
                  struct path path)
{
    struct builder builder = builder_new(table);
    if (transfer->kind != TRANSFER_KEYS)
        spans_add(&builder, transfer, path);
    const struct partition *subject =
        transfer->kind >= TRANSFER_MERGE ? table_partition(table, transfer->partition) : NULL;
    struct pin_cursor cursor = {subject && subject->pin_count ? &table->pins : &transfer->keys};
    struct leg leg;
    for (struct pin pin; pins_next(&cursor, &pin);)
        if (subject ? pin.partition == subject->id
                    : transfer_moves(table, transfer, pin.key, &leg) && path_matches(path, leg))
            key_add(&builder, pin.key);
    builder_finish(&builder, extent);
}

static bool is_held(const struct table *table, uint32_t partition, uint16_t slot)
{
    return partition_standing(table_partition(table, partition), slot) != COPY_NONE;
}

void extent_of_others(struct extent *extent, const struct table *table, uint16_t slot)
{
    struct builder builder = builder_new(table);
    if (!table->spans)
        range_add(&builder, (struct slice){0}, (struct slice){0});
    for (uint32_t i = 0; table->spans && i < table->spans->count; i++)
        if (!is_held(table, table->spans->at[i].partition, slot))
            range_add(&builder, table->spans->at[i].from, spans_end(table->spans, i));
    struct pin_cursor cursor = {&table->pins};
    for (struct pin pin; table->spans && pins_next(&cursor, &pin);)
        if (!is_held(table, pin.partition, slot) &&
            is_held(table, table_scheme_partition(table, pin.key), slot))
            key_add(&builder, pin.key);
    builder_finish(&builder, extent);
}

void extents_of_partitions(struct extent *extents, const struct table *table, const uint32_t *ids,
                           size_t count)
{
    g_autofree struct builder *builders = g_new(struct builder, count);
    g_autoptr(GHashTable) by_id = g_hash_table_new(NULL, NULL);
    uint64_t pins = 0;
    for (size_t i = 0; i < count; i++) {
        const struct partition *partition = table_partition(table, ids[i]);
        builders[i] = builder_new(table);
        if (extent_is_whole_table(partition)) {
            range_add(&builders[i], (struct slice){0}, (struct slice){0});
        } else {
            g_hash_table_insert(by_id, GUINT_TO_POINTER(ids[i]), &builders[i]);
            pins += partition->pin_count;
        }
    }
    for (uint32_t i = 0; table->spans && i < table->spans->count; i++) {
        struct builder *builder = g_hash_table_lookup(by_id, GUINT_TO_POINTER(table->spans->at[i].partition));
        if (builder)
            range_add(builder, table->spans->at[i].from, spans_end(table->spans, i));
    }
    struct pin_cursor cursor = {&table->pins};
    for (struct pin pin; pins && pins_next(&cursor, &pin);) {
        struct builder *builder = g_hash_table_lookup(by_id, GUINT_TO_POINTER(pin.partition));
        if (builder) {
            key_add(builder, pin.key);
            pins--;
        }
    }
    for (size_t i = 0; i < count; i++)
        builder_finish(&builders[i], &extents[i]);
}

void extent_clear(struct extent *extent)
{
    g_free(extent->ranges);
    g_clear_pointer(&extent->bytes, g_string_chunk_free);
    *extent = (struct extent){0};
}

size_t range_find(const struct range *ranges, size_t count, struct slice key)
{
    size_t low = 0;
    for (size_t high = count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (slice_compare(ranges[middle].to, key) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Moves on to the first record at or after `target`. */
static bool cursor_advance(struct cursor *cursor, struct slice target, struct record *record)
{
    for (size_t steps = 0; slice_compare(record->key, target) < 0; steps++) {
        if (steps == STEPS_PER_SEEK)
            return cursor_seek(cursor, target, record);
        if (!cursor_next(cursor, record))
            return false;
    }
    return true;
}

bool walk_ranges(struct walk *walk, struct cursor *cursor, const struct range *ranges, size_t count)
{
    AUTO_BUF key = {0};
    struct record record;
    struct slice resume = buf_slice(&walk->resume);
    size_t index = range_find(ranges, count, resume);
    bool more =
        index < count &&
        cursor_seek(cursor, slice_compare(resume, ranges[index].from) > 0 ? resume : ranges[index].from,
                    &record);
    while (more) {
        if (slice_compare(record.key, ranges[index].to) >= 0) {
            index += range_find(ranges + index, count - index, record.key);
            more = index < count && cursor_advance(cursor, ranges[index].from, &record);
            continue;
        }
        if (!key.len || record.key.len <= key.len || memcmp(record.key.data, key.data, key.len) != 0) {
            uint8_t room[PARTDIR_KEY_MAX];
            struct slice prefix, stored;
            if (!layout_split(walk->table, record.key, &prefix, room, &stored)) {
                walk->corrupt = true;
                break;
            }
            buf_set(&key, prefix);
            if (!walk->wanted(walk, stored)) {
                layout_key_end(&key);
                if (walk->pause) {
                    buf_free(&walk->resume);
                    walk->resume = key;
                    key = (struct buf){0};
                    return false;
                }
                more = key.data && !key.failed && cursor_advance(cursor, buf_slice(&key), &record);
                key.len = 0;
                continue;
            }
        }
        if (!walk->visit(walk, &record)) {
            buf_set(&walk->resume, record.key);
            buf_add_byte(&walk->resume, 0);
            return false;
        }
        more = cursor_next(cursor, &record);
    }
    walk->resume.failed |= key.failed;
    return true;
}

bool walk_close(const struct walk *walk, struct cursor *cursor, struct error *error)
{
    return cursor_close(cursor, error) && (!walk->resume.failed || error_no_memory(error)) &&
           (!walk->corrupt ||
            error_set(error, ERR_CORRUPT, "a stored key of table %s is malformed", walk->table->def.name));
}
