#include <glib.h>
#include <rocksdb/c.h>
#include <stdatomic.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "agent/store/builtin/storage.h"
#include "common/telemetry/log.h"
#include "router/base/clock.h"

#define MIB (UINT64_C(1) << 20)
#define MEMTABLE_BYTES (32 * MIB)
#define CACHE_BYTES (256 * MIB)
/* Enough to write out both memtables and to compact a few files. */
#define RESERVE_BYTES (192 * MIB)
#define ROOM_CHECK_MS 100
#define ROOM_CHECK_BYTES (8 * MIB)
#define REOPEN_AFTER_MS 1000
#define CLOSED (INT_MIN / 2)
#define READ_CACHE_ONLY 1
#define CHECKSUM_XXH3 4
#define LOG_HEADER_ONLY 5
#define PROBE_BYTES MIB

struct storage {
    char *folder;
    storage_expired *expired;
    rocksdb_t *db;
    rocksdb_options_t *options;
    rocksdb_compactionfilter_t *filter;
    rocksdb_readoptions_t *reads[2];   /* by whether they may block */
    rocksdb_writeoptions_t *writes[2]; /* by whether they sync */
    rocksdb_writebatch_t *batch;
    atomic_int users; /* negative while the database is closed */

    bool has_room;
    int64_t room_checked_ms;
    size_t written_since;
    int64_t reopen_ms; /* 0 unless the last write failed */
};

static bool succeeded(char *problem, struct error *error)
{
    if (problem)
        error_format(error, strstr(problem, "No space left") ? ERR_DISK_FULL : ERR_UNAVAILABLE, "storage: %s",
                     problem);
    rocksdb_free(problem);
    return !problem;
}

static bool enter(struct storage *storage)
{
    if (++storage->users > 0)
        return true;
    storage->users--;
    return false;
}

static bool closed_error(struct error *error)
{
    return error_set(error, ERR_UNAVAILABLE, "the storage is recovering from a failed write");
}

static unsigned char filter_drops(void *storage, int level, const char *key, size_t key_len,
                                  const char *value, size_t value_len, char **replacement,
                                  size_t *replacement_len, unsigned char *replaced)
{
    (void)level, (void)replacement, (void)replacement_len, (void)replaced;
    return ((struct storage *)storage)->expired(slice_of(key, key_len), slice_of(value, value_len));
}

static const char *filter_name(void *storage)
{
    (void)storage;
    return "partdir";
}

static void filter_free(void *storage)
{
    (void)storage;
}

static rocksdb_options_t *options_new(rocksdb_compactionfilter_t *filter)
{
    rocksdb_options_t *options = rocksdb_options_create();
    rocksdb_options_set_create_if_missing(options, true);
    rocksdb_options_set_compaction_filter(options, filter);
    rocksdb_options_set_write_buffer_size(options, MEMTABLE_BYTES);
    rocksdb_options_set_max_write_buffer_number(options, 4);
    /* Twice the default, as the memtables are half its size. */
    rocksdb_options_set_level0_file_num_compaction_trigger(options, 8);
    rocksdb_options_set_allow_concurrent_memtable_write(options, false);
    /* Most lookups of a request id find nothing. */
    rocksdb_options_set_memtable_prefix_bloom_size_ratio(options, 0.02);
    rocksdb_options_set_memtable_whole_key_filtering(options, true);
    rocksdb_options_set_compression(options, rocksdb_no_compression);
    rocksdb_options_set_bottommost_compression(options, rocksdb_lz4_compression);
    rocksdb_options_set_level_compaction_dynamic_level_bytes(options, true);
    /* A file written out all at once would hold up the log's syncs. */
    rocksdb_options_set_bytes_per_sync(options, MIB);
    /* The default drops everything after a damaged record in the log, without a word. */
    rocksdb_options_set_wal_recovery_mode(options, rocksdb_tolerate_corrupted_tail_records_recovery);
    rocksdb_options_set_max_manifest_file_size(options, 16 * MIB);
    /* Debian's build aborts if it writes to its own log after a write to that has failed, so it may write
     * only when it opens. */
    rocksdb_options_set_info_log_level(options, LOG_HEADER_ONLY);
    rocksdb_options_set_keep_log_file_num(options, 2);
    rocksdb_options_set_stats_dump_period_sec(options, 0);

    rocksdb_block_based_table_options_t *table = rocksdb_block_based_options_create();
    rocksdb_cache_t *cache = rocksdb_cache_create_lru(CACHE_BYTES);
    rocksdb_block_based_options_set_block_cache(table, cache);
    rocksdb_block_based_options_set_block_size(table, 16 * 1024);
    rocksdb_block_based_options_set_checksum(table, CHECKSUM_XXH3);
    rocksdb_block_based_options_set_filter_policy(table, rocksdb_filterpolicy_create_bloom_full(10));
    rocksdb_options_set_block_based_table_factory(options, table);
    rocksdb_block_based_options_destroy(table);
    rocksdb_cache_destroy(cache);
    return options;
}

/* Opening writes to that log, and a database that still reads is better than one that is closed. */
static bool disk_takes_writes(const struct storage *storage, struct error *error)
{
    g_autofree char *path = g_strconcat(storage->folder, ".probe", NULL);
    g_autofree char *zeros = g_malloc0(PROBE_BYTES);
    g_autoptr(GError) problem = NULL;
    bool ok = g_file_set_contents_full(path, zeros, PROBE_BYTES, G_FILE_SET_CONTENTS_DURABLE, 0600, &problem);
    unlink(path);
    return ok || error_set(error, ERR_DISK_FULL, "%s", problem->message);
}

static bool db_open(struct storage *storage, struct error *error)
{
    char *problem = NULL;
    storage->db = rocksdb_open(storage->options, storage->folder, &problem);
    /* A folder that vanishes later must not come back empty under the same identity. */
    rocksdb_options_set_create_if_missing(storage->options, false);
    return succeeded(problem, error);
}

struct storage *storage_open(const char *folder, storage_expired *expired, struct error *error)
{
    struct storage *storage = g_new0(struct storage, 1);
    storage->folder = g_strdup(folder);
    storage->expired = expired;
    storage->filter = rocksdb_compactionfilter_create(storage, filter_free, filter_drops, filter_name);
    storage->options = options_new(storage->filter);
    storage->batch = rocksdb_writebatch_create();
    for (size_t i = 0; i < 2; i++) {
        storage->reads[i] = rocksdb_readoptions_create();
        storage->writes[i] = rocksdb_writeoptions_create();
    }
    rocksdb_readoptions_set_read_tier(storage->reads[false], READ_CACHE_ONLY);
    rocksdb_writeoptions_set_sync(storage->writes[true], true);
    if (disk_takes_writes(storage, error) && db_open(storage, error))
        return storage;
    storage_close(storage);
    return NULL;
}

void storage_close(struct storage *storage)
{
    if (storage->db)
        rocksdb_close(storage->db);
    for (size_t i = 0; i < 2; i++) {
        rocksdb_readoptions_destroy(storage->reads[i]);
        rocksdb_writeoptions_destroy(storage->writes[i]);
    }
    rocksdb_writebatch_destroy(storage->batch);
    rocksdb_options_destroy(storage->options);
    rocksdb_compactionfilter_destroy(storage->filter);
    g_free(storage->folder);
    g_free(storage);
}

bool storage_write(struct storage *storage, struct slice batch, bool sync, struct error *error)
{
    if (!storage->db)
        return closed_error(error);
    struct record record;
    for (struct wire in = {batch}; record_next(&in, &record);) {
        const char *key = (const char *)record.key.data, *value = (const char *)record.value.data;
        if (record.op == RECORD_PUT)
            rocksdb_writebatch_put(storage->batch, key, record.key.len, value, record.value.len);
        else if (record.op == RECORD_DELETE)
            rocksdb_writebatch_delete(storage->batch, key, record.key.len);
        else if (slice_compare(record.key, record.value) < 0) /* a reversed range fails every later write */
            rocksdb_writebatch_delete_range(storage->batch, key, record.key.len, value, record.value.len);
    }
    char *problem = NULL;
    rocksdb_write(storage->db, storage->writes[sync], storage->batch, &problem);
    rocksdb_writebatch_clear(storage->batch);
    storage->written_since += batch.len;
    if (!problem)
        storage->reopen_ms = 0;
    else if (!storage->reopen_ms)
        storage->reopen_ms = clock_ms() + REOPEN_AFTER_MS;
    return succeeded(problem, error);
}

/* After a failed write RocksDB refuses all others, and its C API has no call to resume. */
static void reopen(struct storage *storage)
{
    struct error error;
    storage->reopen_ms = clock_ms() + REOPEN_AFTER_MS;
    if (!disk_takes_writes(storage, &error))
        return;
    if (storage->db && !atomic_compare_exchange_strong(&storage->users, &(int){0}, CLOSED))
        return;
    g_clear_pointer(&storage->db, rocksdb_close);
    if (db_open(storage, &error)) {
        log_info("reopened the storage after a failed write");
        storage->users -= CLOSED;
        storage->reopen_ms = 0;
    } else {
        log_error("%s", error.message);
    }
}

bool storage_has_room(struct storage *storage)
{
    int64_t now_ms = clock_ms();
    if (now_ms - storage->room_checked_ms < ROOM_CHECK_MS && storage->written_since < ROOM_CHECK_BYTES &&
        !storage->reopen_ms)
        return storage->has_room;
    struct statvfs disk;
    bool had_room = storage->has_room || !storage->room_checked_ms;
    storage->has_room =
        statvfs(storage->folder, &disk) != 0 ||
        disk.f_bavail * disk.f_frsize >= MIN(RESERVE_BYTES, disk.f_blocks * disk.f_frsize / 2);
    if (storage->has_room != had_room)
        log_warn("%s", had_room ? "the disk is full: refusing new rows" : "the disk has room again");
    storage->room_checked_ms = now_ms;
    storage->written_since = 0;
    if (storage->has_room && storage->reopen_ms && now_ms >= storage->reopen_ms)
        reopen(storage);
    return storage->has_room;
}

enum storage_result storage_get(struct storage *storage, struct slice key, bool may_block, struct buf *value,
                                struct error *error)
{
    if (!enter(storage)) {
        closed_error(error);
        return STORAGE_FAILED;
    }
    char *problem = NULL;
    rocksdb_pinnableslice_t *found =
        rocksdb_get_pinned(storage->db, storage->reads[may_block], (const char *)key.data, key.len, &problem);
    value->len = 0;
    if (found) {
        size_t len;
        const char *data = rocksdb_pinnableslice_value(found, &len);
        buf_add(value, data, len);
        rocksdb_pinnableslice_destroy(found);
    }
    storage->users--;
    if (!succeeded(problem, error))
        return may_block ? STORAGE_FAILED : STORAGE_WOULD_BLOCK;
    return value->failed && !error_no_memory(error) ? STORAGE_FAILED
           : found                                  ? STORAGE_FOUND
                                                    : STORAGE_MISSING;
}

struct cursor {
    struct storage *storage;
    rocksdb_readoptions_t *options;
    rocksdb_iterator_t *iterator; /* NULL if the database was closed */
    char *problem;                /* the first; a seek would clear the iterator's own */
    char end[];                   /* RocksDB does not copy it */
};

struct cursor *cursor_open(struct storage *storage, struct slice end)
{
    struct cursor *cursor = g_malloc0(sizeof *cursor + end.len);
    cursor->storage = storage;
    cursor->options = rocksdb_readoptions_create();
    rocksdb_readoptions_set_iterate_upper_bound(cursor->options, memcpy(cursor->end, end.data, end.len),
                                                end.len);
    rocksdb_readoptions_set_fill_cache(cursor->options, false);
    if (enter(storage))
        cursor->iterator = rocksdb_create_iterator(storage->db, cursor->options);
    return cursor;
}

static bool cursor_read(struct cursor *cursor, struct record *out)
{
    if (!rocksdb_iter_valid(cursor->iterator)) {
        if (!cursor->problem)
            rocksdb_iter_get_error(cursor->iterator, &cursor->problem);
        return false;
    }
    out->op = RECORD_PUT;
    out->key.data = (const uint8_t *)rocksdb_iter_key(cursor->iterator, &out->key.len);
    out->value.data = (const uint8_t *)rocksdb_iter_value(cursor->iterator, &out->value.len);
    return true;
}

bool cursor_seek(struct cursor *cursor, struct slice key, struct record *out)
{
    if (!cursor->iterator)
        return false;
    rocksdb_iter_seek(cursor->iterator, (const char *)key.data, key.len);
    return cursor_read(cursor, out);
}

bool cursor_next(struct cursor *cursor, struct record *out)
{
    rocksdb_iter_next(cursor->iterator);
    return cursor_read(cursor, out);
}

bool cursor_close(struct cursor *cursor, struct error *error)
{
    bool ok = cursor->iterator ? succeeded(cursor->problem, error) : closed_error(error);
    if (cursor->iterator) {
        rocksdb_iter_destroy(cursor->iterator);
        cursor->storage->users--;
    }
    rocksdb_readoptions_destroy(cursor->options);
    g_free(cursor);
    return ok;
}

uint64_t storage_size(struct storage *storage, struct slice from, struct slice to)
{
    uint64_t size = 0;
    if (slice_compare(from, to) >= 0 || !enter(storage))
        return 0;
    char *problem = NULL;
    const char *start = (const char *)from.data, *limit = (const char *)to.data;
    rocksdb_approximate_sizes(storage->db, 1, &start, &from.len, &limit, &to.len, &size, &problem);
    rocksdb_free(problem);
    storage->users--;
    return size;
}

void storage_compact(struct storage *storage, struct slice from, struct slice to)
{
    if (!enter(storage))
        return;
    rocksdb_compactoptions_t *options = rocksdb_compactoptions_create();
    rocksdb_compactoptions_set_exclusive_manual_compaction(options, false);
    rocksdb_compact_range_opt(storage->db, options, (const char *)from.data, from.len, (const char *)to.data,
                              to.len);
    rocksdb_compactoptions_destroy(options);
    storage->users--;
}
