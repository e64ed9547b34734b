/* Reading a transfer's records on a worker, to send them or to digest them. */
#include "agent/replica/duty.h"

struct scan {
    struct walk walk;
    const struct transfer *transfer;
    struct path path;
};

static bool is_on_path(struct walk *walk, struct slice stored)
{
    struct scan *scan = (struct scan *)walk;
    struct leg leg;
    return transfer_moves(walk->table, scan->transfer, stored, &leg) && path_matches(scan->path, leg);
}

/* A bound keeps the cursor out of the deleted records beyond. Only keys that are assigned can lie past it. */
struct cursor *scan_open(const struct duty *duty, const struct extent *extent)
{
    AUTO_BUF end = {0};
    layout_table(&end, duty->table->id + 1);
    return cursor_open(duty->replica->storage, duty_grows(duty) || !extent->count
                                                   ? buf_slice(&end)
                                                   : extent->ranges[extent->count - 1].to);
}

struct chunk_scan {
    struct scan scan;
    struct chunk *chunk;
};

static bool chunk_add(struct walk *walk, const struct record *record)
{
    struct chunk_scan *scan = (struct chunk_scan *)walk;
    /* What was written since the copy began has gone as writes. Copying it again could chase a writer for
     * ever.
     */
    if (record_version(record) > scan->chunk->last_version)
        return true;
    record_put(&scan->chunk->records, RECORD_PUT, record->key, record->value);
    scan->chunk->rows += record_is_row(record);
    return scan->chunk->records.len < scan->chunk->bytes_max;
}

void chunk_read(struct chunk *chunk)
{
    const struct table *table = map_table_by_id(chunk->map, chunk->duty->table->id);
    struct chunk_scan scan = {
        {{table, is_on_path, chunk_add, *chunk->resume}, chunk->duty->transfer, chunk->path}, chunk};
    chunk->last = walk_ranges(&scan.scan.walk, chunk->cursor, chunk->extent->ranges, chunk->extent->count);
    chunk->ok = walk_close(&scan.scan.walk, chunk->cursor, &chunk->error) &&
                (!chunk->records.failed || error_no_memory(&chunk->error));
    *chunk->resume = scan.scan.walk.resume;
}

struct digest_scan {
    struct scan scan;
    struct task task;
    struct duty *duty;
    const struct map *map;
    struct cursor *cursor;
    int64_t cutoff_wall_ms;
    digest_done *done;
    struct digest digest;
    struct error error;
};

static bool digest_add(struct walk *walk, const struct record *record)
{
    struct digest_scan *scan = (struct digest_scan *)walk;
    struct receipt receipt;
    if (!record_is_row(record) && receipt_read(record->value, &receipt) &&
        receipt.expiry_wall_ms < scan->cutoff_wall_ms)
        return true;
    uint64_t hash = XXH3_64bits_withSeed(record->key.data, record->key.len, scan->digest.hash);
    scan->digest.hash = XXH3_64bits_withSeed(record->value.data, record->value.len, hash);
    scan->digest.rows += record_is_row(record);
    scan->digest.bytes += record_size(record);
    return true;
}

/* The extent is found afresh, from the map as it is now, so that a key which the copy overlooked shows up. */
static void digest_run(struct task *task)
{
    struct digest_scan *scan = OWNER_OF(task, struct digest_scan, task);
    struct extent extent;
    extent_build(&extent, scan->scan.walk.table, scan->scan.transfer, scan->scan.path);
    walk_ranges(&scan->scan.walk, scan->cursor, extent.ranges, extent.count);
    scan->digest.known = walk_close(&scan->scan.walk, scan->cursor, &scan->error);
    extent_clear(&extent);
}

static void digest_finish(struct task *task)
{
    g_autofree struct digest_scan *scan = OWNER_OF(task, struct digest_scan, task);
    if (!scan->duty->ended)
        scan->done(scan->duty, scan->scan.path, scan->digest, scan->digest.known ? NULL : &scan->error);
    shared_unref(scan->map);
    duty_unref(scan->duty);
}

void digest_start(struct duty *duty, struct path path, const struct extent *extent, int64_t cutoff_wall_ms,
                  digest_done *done)
{
    struct replica *replica = duty->replica;
    struct digest_scan *scan = g_new(struct digest_scan, 1);
    *scan = (struct digest_scan){
        {{map_table_by_id(replica->map, duty->table->id), is_on_path, digest_add}, duty->transfer, path},
        {digest_run, digest_finish, LANE_SCAN},
        duty_ref(duty),
        shared_ref(replica->map),
        scan_open(duty, extent),
        cutoff_wall_ms,
        done};
    replica->host->work(replica->host, &scan->task);
}
