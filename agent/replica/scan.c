/* Reading a transfer's records on a worker, to send them or to digest them. */
#include "agent/replica/state.h"

struct scan {
    struct walk walk;
    const struct transfer *transfer;
    struct leg leg;
    struct buf *sample;
};

static bool is_on_leg(struct walk *walk, struct slice stored)
{
    struct scan *scan = (struct scan *)walk;
    struct leg leg;
    if (!transfer_moves(walk->table, scan->transfer, stored, &leg) || !leg_matches(scan->leg, leg))
        return false;
    if (scan->sample && !scan->sample->len)
        buf_add(scan->sample, stored.data, stored.len);
    return true;
}

/* A bound keeps the cursor out of the deleted records beyond. Only keys that are assigned can lie past it. */
struct cursor *scan_open(const struct duty *duty, const struct extent *extent)
{
    AUTO_BUF end = {0};
    layout_table(&end, duty->table->id + 1);
    bool grows = duty->table->def.scheme == SCHEME_DIRECTORY && duty->transfer->kind == TRANSFER_PARTITION;
    return cursor_open(duty->replica->storage,
                       grows || !extent->count ? buf_slice(&end) : extent->ranges[extent->count - 1].to);
}

struct chunk_scan {
    struct scan scan;
    struct chunk *chunk;
    size_t end;
};

static bool chunk_add(struct walk *walk, const struct record *record)
{
    struct chunk_scan *scan = (struct chunk_scan *)walk;
    /* What was written since the copy began is in the tail. Copying it again could chase a writer for ever.
     */
    if (record_version(record) > scan->chunk->duty->first_clock)
        return true;
    record_put(scan->chunk->records, RECORD_PUT, record->key, record->value);
    scan->chunk->rows += record_is_row(record);
    return scan->chunk->records->len < scan->end;
}

void chunk_read(struct chunk *chunk)
{
    const struct table *table = map_table_by_id(chunk->map, chunk->duty->table->id);
    struct chunk_scan scan = {
        {{table, is_on_leg, chunk_add, *chunk->resume}, chunk->duty->transfer, chunk->leg, &chunk->sample},
        chunk,
        chunk->records->len + chunk->bytes_max};
    chunk->last = walk_ranges(&scan.scan.walk, chunk->cursor, chunk->extent->ranges, chunk->extent->count);
    chunk->ok = walk_close(&scan.scan.walk, chunk->cursor, &chunk->error);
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

static struct digest_scan *digest_scan_of(struct task *task)
{
    return (struct digest_scan *)((char *)task - offsetof(struct digest_scan, task));
}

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
    struct digest_scan *scan = digest_scan_of(task);
    struct extent extent;
    extent_build(&extent, scan->scan.walk.table, scan->scan.transfer, scan->scan.leg);
    walk_ranges(&scan->scan.walk, scan->cursor, extent.ranges, extent.count);
    scan->digest.known = walk_close(&scan->scan.walk, scan->cursor, &scan->error);
    extent_clear(&extent);
}

static void digest_finish(struct task *task)
{
    g_autofree struct digest_scan *scan = digest_scan_of(task);
    if (!scan->duty->ended)
        scan->done(scan->duty, scan->scan.leg, scan->digest, scan->digest.known ? NULL : &scan->error);
    shared_unref(scan->map);
    duty_unref(scan->duty);
}

void digest_start(struct duty *duty, struct leg leg, const struct extent *extent, int64_t cutoff_wall_ms,
                  digest_done *done)
{
    struct replica *replica = duty->replica;
    struct digest_scan *scan = g_new(struct digest_scan, 1);
    *scan = (struct digest_scan){
        {{map_table_by_id(replica->map, duty->table->id), is_on_leg, digest_add}, duty->transfer, leg},
        {digest_run, digest_finish},
        duty_ref(duty),
        shared_ref(replica->map),
        scan_open(duty, extent),
        cutoff_wall_ms,
        done};
    replica->host->work(replica->host, &scan->task);
}
