#include "tests/sim/disk.h"

struct shelf {
    unsigned refs;
    GArray *records;
};

static struct shelf *shelf_ref(struct shelf *shelf)
{
    shelf->refs++;
    return shelf;
}

static void shelf_unref(struct shelf *shelf)
{
    if (!--shelf->refs) {
        g_array_unref(shelf->records);
        g_free(shelf);
    }
}

static void shelf_set(struct shelf **holder, struct shelf *shelf)
{
    shelf_ref(shelf);
    shelf_unref(*holder);
    *holder = shelf;
}

static struct shelf *shelf_new(GArray *records)
{
    return g_memdup2(&(struct shelf){1, records}, sizeof(struct shelf));
}

static struct record *shelf_at(const struct shelf *shelf, unsigned index)
{
    return index < shelf->records->len ? &g_array_index(shelf->records, struct record, index) : NULL;
}

static unsigned shelf_seek(const struct shelf *shelf, struct slice key)
{
    unsigned low = 0;
    for (unsigned high = shelf->records->len; low < high;) {
        unsigned middle = (low + high) / 2;
        if (slice_compare(g_array_index(shelf->records, struct record, middle).key, key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool shelf_get(const struct shelf *shelf, struct slice key, struct slice *value)
{
    const struct record *record = shelf_at(shelf, shelf_seek(shelf, key));
    bool found = record && slice_equal(record->key, key);
    *value = found ? record->value : (struct slice){0};
    return found;
}

static void batch_apply(struct storage *disk, struct slice batch)
{
    struct shelf *shelf = disk->records;
    if (shelf->refs > 1) {
        shelf->refs--;
        shelf = disk->records = shelf_new(g_array_copy(shelf->records));
    }
    batch.data =
        (const uint8_t *)g_string_chunk_insert_len(disk->bytes, (const char *)batch.data, (gssize)batch.len);
    struct record record;
    for (struct wire in = {batch}; record_next(&in, &record);) {
        unsigned index = shelf_seek(shelf, record.key);
        struct record *held = shelf_at(shelf, index);
        bool found = held && slice_equal(held->key, record.key);
        if (record.op == RECORD_PUT && found)
            *held = record;
        else if (record.op == RECORD_PUT)
            g_array_insert_val(shelf->records, index, record);
        else
            g_array_remove_range(shelf->records, index,
                                 record.op == RECORD_DELETE ? found
                                                            : shelf_seek(shelf, record.value) - index);
    }
}

struct storage *disk_new(GStringChunk *bytes)
{
    struct shelf *shelf = shelf_new(g_array_new(FALSE, FALSE, sizeof(struct record)));
    return g_memdup2(&(struct storage){bytes, shelf, shelf_ref(shelf)}, sizeof(struct storage));
}

struct storage *disk_survivor(const struct storage *disk)
{
    return g_memdup2(&(struct storage){disk->bytes, shelf_ref(disk->synced), shelf_ref(disk->synced)},
                     sizeof *disk);
}

bool disk_synced_get(const struct storage *disk, struct slice key, struct slice *value)
{
    return shelf_get(disk->synced, key, value);
}

void storage_close(struct storage *storage)
{
    shelf_unref(storage->records);
    shelf_unref(storage->synced);
    g_free(storage);
}

bool storage_write(struct storage *storage, struct slice batch, bool sync, struct error *error)
{
    bool fails = sync && storage->mishap;
    batch_apply(storage, batch);
    if (sync && (!fails || storage->kept))
        shelf_set(&storage->synced, storage->records);
    if (!fails)
        return true;
    shelf_set(&storage->records, storage->synced);
    void (*mishap)(struct storage *) = storage->mishap;
    storage->mishap = NULL;
    mishap(storage);
    return error_set(error, ERR_UNAVAILABLE, "the disk failed");
}

bool storage_has_room(struct storage *storage)
{
    (void)storage;
    return true;
}

enum storage_result storage_get(struct storage *storage, struct slice key, bool may_block, struct buf *value,
                                struct error *error)
{
    (void)may_block, (void)error;
    struct slice bytes;
    bool found = shelf_get(storage->records, key, &bytes);
    buf_set(value, bytes);
    return found ? STORAGE_FOUND : STORAGE_MISSING;
}

struct cursor {
    struct shelf *shelf;
    unsigned end;
    unsigned index;
};

struct cursor *cursor_open(struct storage *storage, struct slice end)
{
    return g_memdup2(&(struct cursor){shelf_ref(storage->records), shelf_seek(storage->records, end)},
                     sizeof(struct cursor));
}

static bool cursor_move(struct cursor *cursor, unsigned index, struct record *out)
{
    if ((cursor->index = index) < cursor->end)
        *out = g_array_index(cursor->shelf->records, struct record, index);
    return index < cursor->end;
}

bool cursor_seek(struct cursor *cursor, struct slice key, struct record *out)
{
    return cursor_move(cursor, shelf_seek(cursor->shelf, key), out);
}

bool cursor_next(struct cursor *cursor, struct record *out)
{
    return cursor_move(cursor, cursor->index + 1, out);
}

bool cursor_close(struct cursor *cursor, struct error *error)
{
    (void)error;
    shelf_unref(cursor->shelf);
    g_free(cursor);
    return true;
}

void storage_compact(struct storage *storage, struct slice from, struct slice to)
{
    (void)storage, (void)from, (void)to;
}
