/* Reading the log: from the snapshot, or from the version in hand, up to the head. */
#include "common/registration/registration.h"
#include "common/telemetry/log.h"
#include "directory/maplog/blob.h"
#include "directory/maplog/log.h"
#include "router/base/clock.h"
#include "router/codec/snapshot.h"

#define ENTRY_WINDOW 64

bool log_advance(struct maplog *log, struct map *next, const struct entry *entry, GBytes *change,
                 struct error *error)
{
    AUTO_MAP before = shared_ref(log_map(log));
    g_mutex_lock(&log->state_lock);
    bool ok = ledger_apply(log->ledger, entry->notes, error);
    if (ok)
        cell_publish(&log->cell, next);
    g_mutex_unlock(&log->state_lock);
    if (!ok) {
        shared_unref(next);
        return false;
    }
    if (next->mark.version == log->awaited.version)
        log->awaited_fate = next->mark.hash == log->awaited.hash ? AWAITED_OURS : AWAITED_OTHER;
    log->logged_bytes += entry->frame.change.len + entry->notes.len;
    log->listener(before, next, &entry->frame, change, log->context);
    return true;
}

static bool collect(struct slice bytes, void *context, struct error *error)
{
    struct buf *all = context;
    buf_add(all, bytes.data, bytes.len);
    return !all->failed || error_no_memory(error);
}

static bool entry_apply(struct maplog *log, GBytes *node, struct error *error)
{
    struct entry entry;
    AUTO_BUF bytes = {0};
    if (!entry_read(bytes_slice(node), &entry, error) ||
        !(*entry.blob.name ? blob_read(log->zk, &entry.blob, collect, &bytes, error)
                           : collect(entry.frame.change, &bytes, error)))
        return false;
    g_autoptr(GBytes) change = buf_to_bytes(&bytes);
    entry.frame.change = bytes_slice(change);
    struct map *next = change_frame_follow(log_map(log), &entry.frame, error);
    return next && log_advance(log, next, &entry, change, error);
}

/* Fails with ERR_NOT_FOUND if the entries have been collected. */
static bool entries_apply(struct maplog *log, uint64_t last, struct error *error)
{
    struct zk_op gets[ENTRY_WINDOW];
    uint64_t first = log_map(log)->mark.version + 1;
    size_t count = MIN(last - first + 1, ENTRY_WINDOW);
    for (size_t i = 0; i < count; i++)
        gets[i] = zk_op(ZK_GET, ENTRY_PATH, first + i);
    zk_run(log->zk, gets, count);
    bool ok = true;
    for (size_t i = 0; i < count; i++) {
        ok = ok && zk_ok(gets[i].rc, gets[i].path, error) && entry_apply(log, gets[i].value, error);
        zk_op_clear(&gets[i]);
    }
    return ok;
}

struct loading {
    struct snapshot_reader reader;
    struct buf pending;
    struct ledger *ledger;
};

static bool on_frame(const struct frame *frame, void *context, struct error *error)
{
    struct loading *loading = context;
    return frame->kind == FRAME_NOTES ? ledger_apply(loading->ledger, frame->body, error)
                                      : snapshot_read(frame, &loading->reader, error);
}

static bool on_chunk(struct slice bytes, void *loading, struct error *error)
{
    return frames_feed(&((struct loading *)loading)->pending, bytes, on_frame, loading, error);
}

static bool snapshot_apply(struct maplog *log, const struct snapshot_node *node, struct error *error)
{
    struct loading loading = {{log->roster}, .ledger = ledger_new()};
    bool ok = blob_read(log->zk, &node->blob, on_chunk, &loading, error);
    struct map *map = *node->blob.name ? snapshot_finish(&loading.reader) : map_new(log->roster, node->mark);
    buf_free(&loading.pending);
    if (ok && (!map || memcmp(&map->mark, &node->mark, sizeof node->mark) != 0))
        ok = error_set(error, ERR_CORRUPT, "the snapshot of version %" PRIu64 " is damaged",
                       node->mark.version);
    if (!ok || !map_follows(log_map(log), map, error)) {
        shared_unref(map);
        ledger_free(loading.ledger);
        return false;
    }
    AUTO_MAP before = shared_ref(log_map(log));
    g_mutex_lock(&log->state_lock);
    ledger_free(log->ledger);
    log->ledger = loading.ledger;
    cell_publish(&log->cell, map);
    g_mutex_unlock(&log->state_lock);
    log->listener(before, map, NULL, NULL, log->context);
    return true;
}

/* Starts over from the snapshot, trying again if a newer one replaces it meanwhile. */
static bool snapshot_follow(struct maplog *log, struct error *error)
{
    const struct map *held = log_map(log);
    struct snapshot_node node;
    for (uint64_t tried = UINT64_MAX; snapshot_node_fetch(log->zk, &node, NULL, error);
         tried = node.mark.version) {
        if (node.mark.version == tried || (held && node.mark.version <= held->mark.version))
            return error_set(error, ERR_CORRUPT, "nodes of the log or snapshot are missing");
        if (held && !mark_follows(held->mark, node.mark, error))
            return false;
        if (snapshot_apply(log, &node, error))
            return true;
        if (error->code != ERR_NOT_FOUND)
            return false;
    }
    return false;
}

static int cluster_create(struct maplog *log)
{
    struct snapshot_node empty = {{.cluster = random_id()}};
    AUTO_BUF head = {0};
    AUTO_BUF snapshot = {0};
    mark_put(&head, empty.mark);
    snapshot_node_put(&snapshot, &empty);
    struct zk_op creates[] = {zk_op(ZK_CREATE, HEAD_PATH), zk_op(ZK_CREATE, SNAPSHOT_PATH)};
    creates[0].data = buf_slice(&head);
    creates[1].data = buf_slice(&snapshot);
    int rc = zk_commit(log->zk, creates, G_N_ELEMENTS(creates));
    if (rc == ZOK)
        log_info("created a new cluster at %s", log->options->root);
    return rc;
}

static bool head_fetch(struct maplog *log, struct mark *mark, int32_t *node_version, struct error *error)
{
    AUTO_ZK_OP head = zk_op(ZK_GET, HEAD_PATH);
    head.watch = true;
    int rc = zk_run(log->zk, &head, 1);
    if (rc == ZNONODE && log_map(log))
        return error_set(error, ERR_FOREIGN_MAP, "it holds no map any more");
    if (rc == ZNONODE) {
        rc = cluster_create(log);
        rc = rc == ZOK || rc == ZNODEEXISTS ? zk_run(log->zk, &head, 1) : rc;
    }
    *node_version = head.stat.version;
    return zk_ok(rc, head.path, error) && mark_read(&(struct wire){bytes_slice(head.value)}, mark, error);
}

static bool catch_up(struct maplog *log, struct error *error)
{
    for (;;) {
        struct mark head;
        int32_t node_version;
        int64_t asked_ms = clock_ms();
        if (!head_fetch(log, &head, &node_version, error) ||
            (log_map(log) && !mark_follows(log_map(log)->mark, head, error)))
            return false;
        while (!log_map(log) || log_map(log)->mark.version < head.version) {
            bool ok = log_map(log) && entries_apply(log, head.version, error);
            if (!ok && ((log_map(log) && error->code != ERR_NOT_FOUND) || !snapshot_follow(log, error)))
                return false;
        }
        /* A snapshot can be newer than the head that was read. */
        if (log_map(log)->mark.version > head.version)
            continue;
        if (!mark_follows(log_map(log)->mark, head, error))
            return false;
        log->head_version = node_version;

        log->head_read_ms = asked_ms;
        return true;
    }
}

bool log_catch_up(struct maplog *log, struct error *error)
{
    if (catch_up(log, error))
        return true;
    if (error->code == ERR_UNAVAILABLE || error->code == ERR_FORBIDDEN)
        return false;

    return error_prefix(error, "refusing what ZooKeeper holds at %s", log->options->root);
}
