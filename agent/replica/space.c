/* Giving disk space back: of dropped tables, and by compacting what was deleted. */
#include "agent/replica/duty.h"

#define RECLAIM_MS 1000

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

void compaction_start(struct replica *replica, struct range range)
{
    struct compaction *compaction = g_new(struct compaction, 1);
    *compaction = (struct compaction){{compaction_run, compaction_done, LANE_COMPACTION}, replica->storage};
    buf_add(&compaction->from, range.from.data, range.from.len);
    buf_add(&compaction->to, range.to.data, range.to.len);
    replica->host->work(replica->host, &compaction->task);
}

/* An id below the map's next one that the map no longer has is a table's tombstone. */
static bool drops_purge(struct replica *replica)
{
    AUTO_BUF from = {0};
    AUTO_BUF to = {0};
    layout_table(&to, replica->map->next_table);
    layout_table(&from, 0);
    struct cursor *cursor = cursor_open(replica->storage, buf_slice(&to));
    bool ok = true;
    for (struct record record; ok && cursor_seek(cursor, buf_slice(&from), &record);) {
        uint32_t id = layout_table_of(record.key);
        from.len = to.len = 0;
        layout_table(&to, id);
        layout_table(&from, id + 1);
        if (map_table_by_id(replica->map, id))
            continue;
        record_put(&replica->batch.records, RECORD_DELETE_RANGE, buf_slice(&to), buf_slice(&from));
        if ((ok = replica_flush(replica, true)))
            compaction_start(replica, (struct range){buf_slice(&to), buf_slice(&from)});
    }
    struct error error;
    return cursor_close(cursor, &error) && ok;
}

void reclaim_note(struct replica *replica, struct slice records)
{
    struct buf *from = &replica->reclaim_from, *to = &replica->reclaim_to;
    struct record record;
    for (struct wire in = {records}; record_next(&in, &record);) {
        if (record.op == RECORD_DELETE && (!from->len || slice_compare(record.key, buf_slice(from)) < 0))
            buf_set(from, record.key);
        if (record.op == RECORD_DELETE && slice_compare(record.key, buf_slice(to)) > 0)
            buf_set(to, record.key);
    }
}

void space_tend(struct replica *replica)
{
    if (replica->reclaim_from.len && replica->now_ms >= replica->reclaim_ms) {
        buf_add_byte(&replica->reclaim_to, 0);
        compaction_start(replica,
                         (struct range){buf_slice(&replica->reclaim_from), buf_slice(&replica->reclaim_to)});
        buf_free(&replica->reclaim_from);
        buf_free(&replica->reclaim_to);
        replica->reclaim_ms = replica->now_ms + RECLAIM_MS;
    }
    if (replica->drops_due)
        replica->drops_due = !drops_purge(replica);
}
