/* Compaction, on the planner: writes a snapshot when the log has grown, and deletes what it replaces. */
#include <malloc.h>

#include "common/telemetry/log.h"
#include "directory/maplog/blob.h"
#include "directory/maplog/log.h"
#include "router/base/clock.h"
#include "router/codec/snapshot.h"

#define ROUND_MS 1000
#define TRIM_BYTES (16 * 1024 * 1024)
#define TRIM_ROUNDS 4
#define LINGER_MS 3000 /* lets other directories read the last entries rather than the whole snapshot */

/* A snapshot is due when replaying the log would cost about as much as loading it. The most entries
 * keep the log's child list well under ZooKeeper's 1 MB. */
#define ENTRIES_MIN 1000
#define ENTRIES_MAX 20000
#define SNAPSHOT_BYTES_PER_ENTRY (32 * 1024)
#define LOG_BYTES_MIN (4 * 1024 * 1024)

struct janitor {
    struct maplog *log;
    uint64_t bytes_at_snapshot;
    uint64_t seen_version; /* of the snapshot at the last sweep */
    int64_t sweep_ms;
    uint64_t bytes_at_trim;
    unsigned trims_due;
};

static bool snapshot_is_due(uint64_t entries, uint64_t log_bytes, uint64_t snapshot_bytes)
{
    return entries >= CLAMP(snapshot_bytes / SNAPSHOT_BYTES_PER_ENTRY, ENTRIES_MIN, ENTRIES_MAX) ||
           (entries && log_bytes >= MAX(LOG_BYTES_MIN, snapshot_bytes / 2));
}

static bool snapshot_store(struct janitor *janitor, int32_t node_version, struct error *error)
{
    struct maplog *log = janitor->log;
    AUTO_BUF frame = {0};
    size_t start = frame_begin(&frame, FRAME_NOTES);
    g_mutex_lock(&log->state_lock);
    AUTO_MAP map = cell_acquire(&log->cell);
    uint64_t logged_bytes = log->logged_bytes;
    ledger_dump(log->ledger, &frame);
    g_mutex_unlock(&log->state_lock);
    frame_end(&frame, start);

    struct blob_writer blob;
    struct snapshot_writer writer = {map};
    struct snapshot_node node = {map->mark};
    blob_begin(&blob, log->zk, log->name);
    do {
        blob_add(&blob, buf_slice(&frame));
        frame.len = 0;
    } while (!blob.failed && snapshot_write(&writer, &frame));
    if (!blob_end(&blob, &node.blob, error))
        return false;

    AUTO_BUF data = {0};
    AUTO_BUF seal = {0};
    snapshot_node_put(&data, &node);
    struct zk_op ops[] = {zk_op(ZK_SET, SNAPSHOT_PATH), blob_seal(&node.blob, node.mark.version + 1, &seal),
                          zk_op(ZK_CHECK, DIRECTORIES_PATH "/%s", log->name)};
    ops[0].version = node_version;
    ops[0].data = buf_slice(&data);
    if (frame.failed || data.failed || seal.failed
            ? !error_no_memory(error)
            : !zk_ok(zk_commit(log->zk, ops, G_N_ELEMENTS(ops)), SNAPSHOT_PATH, error)) {
        blob_discard(log->zk, &node.blob);
        return false;
    }
    janitor->bytes_at_snapshot = logged_bytes;
    log_info("wrote a snapshot of version %" PRIu64 ": %" PRIu64 " bytes before compression",
             node.mark.version, node.blob.size);
    return true;
}

static bool log_collect(struct zk *zk, uint64_t snapshot_version, struct error *error)
{
    AUTO_ZK_OP list = zk_op(ZK_LIST, LOG_PATH);
    if (!zk_ok(zk_run(zk, &list, 1), list.path, error))
        return false;
    size_t count = 0;
    while (list.names[count] && g_ascii_strtoull(list.names[count], NULL, 16) <= snapshot_version)
        count++;
    return zk_ok(children_delete(zk, LOG_PATH, list.names, count), LOG_PATH, error);
}

static bool janitor_round(struct janitor *janitor, struct error *error)
{
    struct maplog *log = janitor->log;
    struct snapshot_node node;
    int32_t node_version;
    if (!snapshot_node_fetch(log->zk, &node, &node_version, error))
        return false;
    struct mark mark = cell_enter(&log->cell)->mark;
    cell_leave();
    if (node.mark.cluster != mark.cluster || node.mark.version > mark.version)
        return true;

    /* Each sweep goes up to a snapshot that has stood for a while, though there may be a newer one by then.
     */
    if (clock_ms() >= janitor->sweep_ms) {
        uint64_t settled = MIN(janitor->seen_version, node.mark.version);
        if (!log_collect(log->zk, settled, error) || !blobs_collect(log->zk, settled, error))
            return false;
        janitor->seen_version = node.mark.version;
        janitor->sweep_ms = clock_ms() + LINGER_MS;
    }
    return !snapshot_is_due(mark.version - node.mark.version, log->logged_bytes - janitor->bytes_at_snapshot,
                            node.blob.size) ||
           snapshot_store(janitor, node_version, error);
}

/* glibc keeps what a large import freed, which can be as much as the map. Its pieces go over a few seconds.
 */
static void memory_return(struct janitor *janitor)
{
    uint64_t logged_bytes = janitor->log->logged_bytes;
    if (logged_bytes - janitor->bytes_at_trim > TRIM_BYTES)
        janitor->trims_due = TRIM_ROUNDS;
    janitor->bytes_at_trim = logged_bytes;
    if (janitor->trims_due && janitor->trims_due--)
        malloc_trim(0);
}

static bool janitor_rest(struct maplog *log)
{
    g_autoptr(GMutexLocker) held = g_mutex_locker_new(&log->lock);
    if (!log->stopping)
        g_cond_wait_until(&log->janitor_wake, &log->lock, (clock_ms() + ROUND_MS) * 1000);
    return !log->stopping;
}

void *janitor_run(void *log)
{
    struct janitor janitor = {log};
    while (janitor_rest(log)) {
        struct error error;
        cell_reclaim(&janitor.log->cell);
        memory_return(&janitor);
        if (janitor.log->ready && maplog_is_planner(log) && !janitor_round(&janitor, &error) &&
            error.code != ERR_UNAVAILABLE)
            log_warn("compaction will be tried again: %s", error.message);
    }
    return NULL;
}
