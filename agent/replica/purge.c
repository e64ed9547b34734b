/* Deleting keys. There are two proofs that it is safe: the map gives all copies of the key to other agents;
 * or the key is about to come here from its leader. It is done in slices on the replica's own thread, so no
 * write can come between the test and the delete. */
#include "agent/replica/duty.h"

#define SLICE_RECORDS 4096
/* Range deletes slow every read until they are compacted, so shorter runs go record by record. */
#define POINT_DELETES_MAX 1024
#define COMPACT_BYTES (256 * 1024)
#define COMPACTIONS_MAX 256
#define RETRY_MS 1000
/* After an audit, a rest of a millisecond for this many keys that it looked at in vain. */
#define AUDIT_KEYS_PER_MS 40

struct purge {
    struct task task; /* an audit's, to find its extent */
    struct replica *replica;
    const struct map *map;
    uint32_t table;
    uint16_t slot;
    struct extent extent;

    struct duty *duty; /* or NULL for an audit */
    uint16_t source;
    purge_done *done;

    struct buf resume;
    uint64_t spared;
    uint64_t bytes;     /* deleted since the last compaction */
    struct buf deleted; /* the first of those records */
    int64_t retry_ms;
};

void purge_free(void *pointer)
{
    struct purge *purge = pointer;
    g_clear_pointer(&purge->duty, duty_unref);
    extent_clear(&purge->extent);
    buf_free(&purge->resume);
    buf_free(&purge->deleted);
    g_free(purge);
}

struct sweep {
    struct walk walk;
    struct purge *purge;
    size_t budget;
    size_t run_start; /* in the batch, of the deletes of neighbouring records */
    size_t run_length;
    struct buf first;
    struct buf last;
};

static void run_close(struct sweep *sweep)
{
    struct buf *batch = &sweep->purge->replica->batch.records;
    if (sweep->run_length > POINT_DELETES_MAX) {
        batch->len = sweep->run_start;
        buf_add_byte(&sweep->last, 0);
        record_put(batch, RECORD_DELETE_RANGE, buf_slice(&sweep->first), buf_slice(&sweep->last));
        batch->failed |= sweep->first.failed || sweep->last.failed;
        sweep->purge->bytes += COMPACT_BYTES;
    }
    sweep->run_length = 0;
}

static bool is_doomed(struct walk *walk, struct slice stored)
{
    struct sweep *sweep = (struct sweep *)walk;
    struct purge *purge = sweep->purge;
    uint16_t self = purge->replica->slot;
    struct place place;
    place_find(&place, walk->table, stored);
    bool doomed = purge->source == NO_AGENT ? !place_is_kept_by(&place, self)
                                            : duty_of(purge->replica, &place) == purge->duty &&
                                                  path_matches((struct path){purge->source, self}, place.leg);
    if (!doomed)
        run_close(sweep);
    purge->spared += !doomed;
    sweep->budget -= !doomed && sweep->budget;
    walk->pause = !sweep->budget;
    return doomed;
}

static bool record_delete(struct walk *walk, const struct record *record)
{
    struct sweep *sweep = (struct sweep *)walk;
    struct purge *purge = sweep->purge;
    struct buf *batch = &purge->replica->batch.records;
    if (!sweep->run_length++) {
        sweep->run_start = batch->len;
        buf_set(&sweep->first, record->key);
    }
    buf_set(&sweep->last, record->key);
    if (sweep->run_length <= POINT_DELETES_MAX)
        record_put(batch, RECORD_DELETE, record->key, (struct slice){0});
    if (!purge->deleted.len)
        buf_set(&purge->deleted, record->key);
    purge->bytes += record->key.len + record->value.len;
    return sweep->budget && --sweep->budget;
}

/* Deletes within one slice of the extent. False after a failure. */
static bool purge_slice(struct purge *purge, const struct table *table, const struct extent *extent,
                        size_t *budget, bool *finished)
{
    struct replica *replica = purge->replica;
    const struct range *ranges = extent->ranges;
    struct sweep sweep = {{table, is_doomed, record_delete}, purge, *budget};
    buf_set(&sweep.walk.resume, buf_slice(&purge->resume));
    struct cursor *cursor = cursor_open(replica->storage, ranges[extent->count - 1].to);
    size_t next = range_find(ranges, extent->count, buf_slice(&purge->resume)),
           stride = extent->count / COMPACTIONS_MAX + 1;
    bool compacts = false;
    /* One range at a time: what lies between two has not been tested, so a run must not span it. */
    while (next < extent->count && sweep.budget && !compacts) {
        bool whole = walk_ranges(&sweep.walk, cursor, &ranges[next], 1);
        run_close(&sweep);
        if (!whole)
            break;
        buf_set(&sweep.walk.resume, ranges[next++].to);
        sweep.budget -= sweep.budget > 0;
        compacts = purge->bytes >= COMPACT_BYTES && (next % stride == 0 || next == extent->count);
    }
    struct error error;
    bool ok = walk_close(&sweep.walk, cursor, &error);
    if (!ok)
        batch_clear(&replica->batch);
    ok = ok && (!replica->batch.records.len || replica_flush(replica, false));
    if (ok)
        buf_set(&purge->resume, buf_slice(&sweep.walk.resume));
    if (ok && compacts) {
        compaction_start(replica, (struct range){buf_slice(&purge->deleted), ranges[next - 1].to});
        purge->bytes = purge->deleted.len = 0;
    }
    *finished = next == extent->count;
    *budget = sweep.budget - MIN(sweep.budget, 16);
    buf_free(&sweep.walk.resume);
    buf_free(&sweep.first);
    buf_free(&sweep.last);
    return ok;
}

void purge_duty(struct duty *duty, uint16_t source, purge_done *done)
{
    struct purge *purge = g_new(struct purge, 1);
    *purge = (struct purge){
        .replica = duty->replica, .table = duty->table->id, .duty = duty_ref(duty), source, done};
    (done ? g_queue_push_head : g_queue_push_tail)(&duty->replica->purges, purge);
}

void purges_abandon(struct replica *replica)
{
    for (GList *node = replica->purges.head, *next; node; node = next) {
        next = node->next;
        if (((struct purge *)node->data)->done) {
            purge_free(node->data);
            g_queue_delete_link(&replica->purges, node);
        }
    }
}

void purge_table(struct replica *replica, uint32_t table)
{
    g_hash_table_add(replica->audits_due, GUINT_TO_POINTER(table));
}

static void audit_plan(struct task *task)
{
    struct purge *purge = (struct purge *)task;
    const struct table *table = map_table_by_id(purge->map, purge->table);
    extent_of_others(&purge->extent, table, purge->slot);
    purge->spared = table->spans ? table->pins.count / 8 : 0;
}

static void audit_planned(struct task *task)
{
    struct purge *purge = (struct purge *)task;
    shared_unref(g_steal_pointer(&purge->map));
    g_queue_push_tail(&purge->replica->purges, purge);
}

static void audit_start(struct replica *replica)
{
    GHashTableIter iterator;
    void *table;
    for (g_hash_table_iter_init(&iterator, replica->audits_due);
         !replica->auditing && g_hash_table_iter_next(&iterator, &table, NULL);
         g_hash_table_iter_remove(&iterator)) {
        if (!map_table_by_id(replica->map, GPOINTER_TO_UINT(table)))
            continue;
        struct purge *purge = g_new(struct purge, 1);
        *purge = (struct purge){{audit_plan, audit_planned}, replica,       shared_ref(replica->map),
                                GPOINTER_TO_UINT(table),     replica->slot, .source = NO_AGENT};
        replica->auditing = true;
        replica->host->work(replica->host, &purge->task);
    }
}

/* True when it has ended. */
static bool purge_step(struct purge *purge, size_t *budget)
{
    struct replica *replica = purge->replica;
    struct duty *duty = purge->duty;
    const struct table *table = map_table_by_id(replica->map, purge->table);
    const struct extent *extent = duty ? &duty->extent : &purge->extent;
    bool awaited = duty && purge->done;
    bool finished = !table || !extent->count || (awaited && duty->ended);
    if (!finished && !purge_slice(purge, table, extent, budget, &finished)) {
        purge->retry_ms = replica->now_ms + RETRY_MS;
        return false;
    }
    if (finished && !duty) {
        replica->auditing = false;
        replica->audit_ms = replica->now_ms + (int64_t)(purge->spared / AUDIT_KEYS_PER_MS);
    }
    if (finished && awaited && !duty->ended)
        purge->done(duty, purge->source);
    return finished;
}

void purge_tend(struct replica *replica)
{
    size_t budget = SLICE_RECORDS;
    for (GList *node = replica->purges.head, *next; node && !replica->failed; node = next) {
        struct purge *purge = node->data;
        next = node->next;
        if ((purge->duty && !purge->duty->planned) || replica->now_ms < purge->retry_ms)
            continue;
        if (budget && purge_step(purge, &budget)) {
            purge_free(purge);
            g_queue_delete_link(&replica->purges, node);
        } else {
            replica_wake_by(replica, MAX(replica->now_ms, purge->retry_ms));
        }
    }
    if (replica->now_ms >= replica->audit_ms)
        audit_start(replica);
}
