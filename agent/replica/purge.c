/* Deleting records. There are three proofs that it is safe: a transfer of ours has ended and the map gives
 * the key to another agent; the key is on its way here from its owner; or the map shows its table as dropped.
 * It is done in slices on the replica's own thread, so no write can come between the test and the delete. */
#include "agent/replica/state.h"

#define SLICE_RECORDS 4096
/* Range deletes slow every read until they are compacted, so shorter runs go record by record. */
#define POINT_DELETES_MAX 1024
#define COMPACT_BYTES (256 * 1024)
#define RETRY_MS 1000

/* A mark's key, before its range's start. All fields are big-endian. */
struct __attribute__((packed)) mark_key {
    uint32_t meta;
    uint8_t kind;
    uint32_t table;
    uint32_t transfer;
    uint64_t attempt;
    uint8_t side;
};

static struct mark_key mark_key_of(const struct duty *duty, enum side side)
{
    return (struct mark_key){META_TABLE,
                             'm',
                             htobe32(duty->table->id),
                             htobe32(duty->transfer->id),
                             htobe64(duty->transfer->attempt),
                             side};
}

void mark_put_range(struct buf *batch, const struct duty *duty, enum side side, struct range range)
{
    AUTO_BUF key = {0};
    struct mark_key head = mark_key_of(duty, side);
    buf_add(&key, &head, sizeof head);
    buf_add(&key, range.from.data, range.from.len);
    /* The end makes the key unique, so that one mark cannot shorten another with the same start. */
    wire_put_word(&key, hash_text(HASH_XXH3, range.to));
    record_put(batch, RECORD_PUT, buf_slice(&key), range.to);
    batch->failed |= key.failed;
}

struct compaction {
    struct task task;
    struct storage *storage;
    struct buf from;
    struct buf to;
};

static void compaction_run(struct task *task)
{
    struct compaction *compaction = (struct compaction *)task;
    storage_compact(compaction->storage, buf_slice(&compaction->from), buf_slice(&compaction->to));
}

static void compaction_done(struct task *task)
{
    g_autofree struct compaction *compaction = (struct compaction *)task;
    buf_free(&compaction->from);
    buf_free(&compaction->to);
}

static void compaction_start(struct replica *replica, struct range range)
{
    struct compaction *compaction = g_new(struct compaction, 1);
    *compaction = (struct compaction){{compaction_run, compaction_done, true}, replica->storage};
    buf_add(&compaction->from, range.from.data, range.from.len);
    buf_add(&compaction->to, range.to.data, range.to.len);
    replica->host->work(replica->host, &compaction->task);
}

struct sweep {
    struct walk walk;
    struct replica *replica;
    const struct duty *clearing; /* or NULL when purging */
    size_t budget;
    uint64_t bytes;
    size_t run_start; /* in the batch, of the deletes of neighbouring records */
    size_t run_length;
    struct buf first;
    struct buf last;
};

static void run_close(struct sweep *sweep)
{
    struct buf *batch = &sweep->replica->batch.records;
    if (sweep->run_length > POINT_DELETES_MAX) {
        batch->len = sweep->run_start;
        buf_add_byte(&sweep->last, 0);
        record_put(batch, RECORD_DELETE_RANGE, buf_slice(&sweep->first), buf_slice(&sweep->last));
        batch->failed |= sweep->first.failed || sweep->last.failed;
        sweep->bytes += COMPACT_BYTES;
    }
    sweep->run_length = 0;
}

static bool is_incoming(const struct duty *duty, const struct table *table, struct slice stored)
{
    struct leg leg;
    return duty->table->id == table->id && transfer_moves(table, duty->transfer, stored, &leg) &&
           leg.target == duty->replica->slot;
}

static bool is_doomed(struct walk *walk, struct slice stored)
{
    struct sweep *sweep = (struct sweep *)walk;
    const struct replica *replica = sweep->replica;
    bool doomed = sweep->clearing
                      ? is_incoming(sweep->clearing, walk->table, stored)
                      : !ownership_holds(replica->map, replica->identity.agent, walk->table, stored);
    for (size_t i = 0; doomed && !sweep->clearing && i < replica->duties->len; i++) {
        const struct duty *duty = replica->duties->pdata[i];
        doomed = !((duty->incoming.marked || duty->inherited) && is_incoming(duty, walk->table, stored));
    }
    if (!doomed)
        run_close(sweep);
    sweep->budget -= !doomed && sweep->budget;
    walk->pause = !sweep->budget;
    return doomed;
}

static bool record_delete(struct walk *walk, const struct record *record)
{
    struct sweep *sweep = (struct sweep *)walk;
    struct buf *batch = &sweep->replica->batch.records,
               *edge = sweep->run_length++ ? &sweep->last : &sweep->first;
    if (edge == &sweep->first)
        sweep->run_start = batch->len;
    buf_set(edge, record->key);
    if (sweep->run_length <= POINT_DELETES_MAX)
        record_put(batch, RECORD_DELETE, record->key, (struct slice){0});
    sweep->bytes += record->key.len + record->value.len;
    return sweep->budget && --sweep->budget;
}

/* Adds the deletes for one slice of some ranges to the batch. True if it reached their end. */
static bool sweep_slice(struct sweep *sweep, const struct range *ranges, size_t count, struct buf *resume,
                        bool *ok, struct error *error)
{
    if (!count)
        return true;
    struct cursor *cursor = cursor_open(sweep->replica->storage, ranges[count - 1].to);
    sweep->walk = (struct walk){sweep->walk.table, is_doomed, record_delete, *resume};
    bool finished = true;
    /* One range at a time: what lies between two has not been tested, so a run must not span it. */
    for (size_t i = range_find(ranges, count, buf_slice(resume)); i < count && finished; i++) {
        finished = walk_ranges(&sweep->walk, cursor, &ranges[i], 1);
        run_close(sweep);
        if (finished && i + 1 < count && !(sweep->budget -= sweep->budget > 0)) {
            buf_set(&sweep->walk.resume, ranges[i].to);
            finished = false;
        }
    }
    *resume = sweep->walk.resume;
    buf_free(&sweep->first);
    buf_free(&sweep->last);
    *ok = walk_close(&sweep->walk, cursor, error);
    return finished && *ok;
}

/* Writes the deletes, unless a failed read has voided them. */
static bool sweep_flush(struct replica *replica, bool ok, struct error *error)
{
    if (!ok)
        batch_clear(&replica->batch);
    return ok && (!replica->batch.records.len || replica_flush(replica, false, error));
}

bool clear_step(struct duty *duty, bool *ok, struct error *error)
{
    struct replica *replica = duty->replica;
    struct sweep sweep = {{map_table_by_id(replica->map, duty->table->id)}, replica, duty, SLICE_RECORDS};
    const struct extent *extent = &duty->incoming.extent;
    bool finished = sweep_slice(&sweep, extent->ranges, extent->count, &duty->clear_resume, ok, error);
    if (!(*ok = sweep_flush(replica, *ok, error)))
        duty_break(duty, error, false);
    return finished && *ok;
}

/* The marks that start with `prefix`. */
struct purge {
    struct buf prefix;
    bool kept[2]; /* by side: the keys are known to have stayed or come here, so only the marks go */
    struct buf mark;
    struct buf resume;
    uint64_t bytes;
    int64_t retry_ms;
};

void purge_free(void *pointer)
{
    struct purge *purge = pointer;
    buf_free(&purge->prefix);
    buf_free(&purge->mark);
    buf_free(&purge->resume);
    g_free(purge);
}

static bool is_kept(const struct duty *duty, const struct holding *holding)
{
    const struct replica *replica = duty->replica;
    return holding->sample.len &&
           ownership_holds(replica->map, replica->identity.agent,
                           map_table_by_id(replica->map, duty->table->id), buf_slice(&holding->sample));
}

void purge_add(struct replica *replica, const struct duty *duty)
{
    struct purge *purge = g_new0(struct purge, 1);
    struct mark_key head = duty ? mark_key_of(duty, SIDE_OUT) : (struct mark_key){META_TABLE, 'm'};
    buf_add(&purge->prefix, &head, duty ? offsetof(struct mark_key, side) : offsetof(struct mark_key, table));
    /* A transfer is applied whole or not at all, so one key tells for all. */
    for (size_t i = 0; duty && i < duty->outflows->len; i++)
        purge->kept[SIDE_OUT] |= is_kept(duty, &((const struct outflow *)duty->outflows->pdata[i])->holding);
    purge->kept[SIDE_IN] = duty && is_kept(duty, &duty->incoming);
    g_queue_push_tail(&replica->purges, purge);
}

/* Works on the next mark; false when there is none. */
static bool mark_step(struct replica *replica, struct purge *purge, size_t *budget, bool *ok,
                      struct error *error)
{
    AUTO_BUF bound = {0};
    buf_add(&bound, purge->prefix.data, purge->prefix.len);
    buf_add_byte(&bound, 0xff);
    struct record mark;
    struct cursor *cursor = cursor_open(replica->storage, buf_slice(&bound));
    bool found = cursor_seek(cursor, buf_slice(purge->mark.len ? &purge->mark : &purge->prefix), &mark);
    if (found) {
        struct mark_key head;
        memcpy(&head, mark.key.data, sizeof head);
        struct range range = {
            slice_of(mark.key.data + sizeof head, mark.key.len - sizeof head - sizeof(uint64_t)), mark.value};
        const struct table *table = map_table_by_id(replica->map, be32toh(head.table));
        const struct transfer *transfer = table ? table_transfer(table, be32toh(head.transfer)) : NULL;
        bool pending = transfer && transfer->attempt == be64toh(head.attempt);
        struct sweep sweep = {{table}, replica, NULL, *budget};
        bool finished = pending || !table || purge->kept[head.side == SIDE_IN] ||
                        sweep_slice(&sweep, &range, 1, &purge->resume, ok, error);
        *budget = sweep.budget - MIN(sweep.budget, 16);
        purge->bytes += sweep.bytes;
        if (finished && !pending)
            record_put(&replica->batch.records, RECORD_DELETE, mark.key, (struct slice){0});
        *ok = sweep_flush(replica, *ok, error);
        if (*ok && finished && purge->bytes >= COMPACT_BYTES) {
            compaction_start(replica, range);
            purge->bytes = 0;
        }
        buf_set(&purge->mark, mark.key);
        if (*ok && finished)
            buf_add_byte(&purge->mark, 0);
        if (finished || !*ok)
            purge->resume.len = 0;
    }
    *ok = cursor_close(cursor, error) && *ok;
    return found;
}

/* An id below the map's next one that the map no longer has is a table's tombstone. */
static bool drops_purge(struct replica *replica, struct error *error)
{
    AUTO_BUF from = {0};
    AUTO_BUF to = {0};
    layout_table(&to, replica->map->next_table);
    layout_table(&from, 0);
    struct cursor *cursor = cursor_open(replica->storage, buf_slice(&to));
    bool ok = true;
    for (struct record record; ok && cursor_seek(cursor, buf_slice(&from), &record);) {
        uint32_t id = (uint32_t)(bound_number(record.key) >> 32);
        from.len = to.len = 0;
        layout_table(&to, id);
        layout_table(&from, id + 1);
        if (map_table_by_id(replica->map, id))
            continue;
        record_put(&replica->batch.records, RECORD_DELETE_RANGE, buf_slice(&to), buf_slice(&from));
        if ((ok = replica_flush(replica, true, error)))
            compaction_start(replica, (struct range){buf_slice(&to), buf_slice(&from)});
    }
    return cursor_close(cursor, error) && ok;
}

void reclaim_note(struct replica *replica, const struct table *table, struct slice stored)
{
    AUTO_BUF key = {0};
    layout_key(&key, table, stored);
    if (key.failed || !key.data)
        return;
    if (!replica->reclaim_from.len || slice_compare(buf_slice(&key), buf_slice(&replica->reclaim_from)) < 0)
        buf_set(&replica->reclaim_from, buf_slice(&key));
    layout_key_end(&key);
    if (slice_compare(buf_slice(&key), buf_slice(&replica->reclaim_to)) > 0)
        buf_set(&replica->reclaim_to, buf_slice(&key));
}

void purge_tend(struct replica *replica)
{
    struct error error;
    if (replica->reclaim_from.len && replica->now_ms >= replica->reclaim_ms) {
        compaction_start(replica,
                         (struct range){buf_slice(&replica->reclaim_from), buf_slice(&replica->reclaim_to)});
        buf_free(&replica->reclaim_from);
        buf_free(&replica->reclaim_to);
        replica->reclaim_ms = replica->now_ms + RETRY_MS;
    }
    if (replica->drops_due)
        replica->drops_due = !drops_purge(replica, &error);
    for (size_t budget = SLICE_RECORDS; replica->purges.length;) {
        struct purge *purge = g_queue_peek_head(&replica->purges);
        if (!budget || replica->now_ms < purge->retry_ms) {
            replica_wake_by(replica, MAX(purge->retry_ms, replica->now_ms));
            return;
        }
        bool ok = true, found = mark_step(replica, purge, &budget, &ok, &error);
        if (!ok)
            purge->retry_ms = replica->now_ms + RETRY_MS;
        else if (!found)
            purge_free(g_queue_pop_head(&replica->purges));
    }
}
