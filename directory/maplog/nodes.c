#include "directory/maplog/nodes.h"

static void blob_put(struct buf *out, const struct blob *blob)
{
    wire_put_text(out, blob->name);
    wire_put_number(out, blob->chunks);
    wire_put_number(out, blob->size);
}

static struct blob blob_take(struct wire *in)
{
    struct blob blob = {0};
    struct slice name = wire_bytes(in, sizeof blob.name - 1);
    memcpy(blob.name, name.data, name.len);
    blob.chunks = wire_number(in, INT32_MAX);
    blob.size = wire_number(in, INT64_MAX);
    return blob;
}

void entry_put(struct buf *out, const struct entry *entry)
{
    mark_put(out, entry->frame.previous);
    wire_put_word(out, entry->frame.mark.hash);
    wire_put_word(out, entry->frame.nonce);
    blob_put(out, &entry->blob);
    wire_put_bytes(out, entry->notes);
    if (!*entry->blob.name)
        buf_add(out, entry->frame.change.data, entry->frame.change.len);
}

bool entry_read(struct slice node, struct entry *out, struct error *error)
{
    if (!change_frame_read(node, &out->frame, error))
        return false;
    struct wire in = {out->frame.change};
    out->blob = blob_take(&in);
    out->notes = wire_bytes(&in, SIZE_MAX);
    out->frame.change = in.rest;
    return !in.failed ||
           error_set(error, ERR_CORRUPT, "log entry %" PRIu64 " is malformed", out->frame.mark.version);
}

void snapshot_node_put(struct buf *out, const struct snapshot_node *snapshot)
{
    mark_put(out, snapshot->mark);
    blob_put(out, &snapshot->blob);
}

bool snapshot_node_fetch(struct zk *zk, struct snapshot_node *out, int32_t *node_version, struct error *error)
{
    AUTO_ZK_OP node = zk_op(ZK_GET, SNAPSHOT_PATH);
    if (!zk_ok(zk_run(zk, &node, 1), node.path, error))
        return false;
    struct wire in = {bytes_slice(node.value)};
    if (!mark_read(&in, &out->mark, error))
        return false;
    out->blob = blob_take(&in);
    if (node_version)
        *node_version = node.stat.version;
    return !in.failed || error_set(error, ERR_CORRUPT, "the snapshot node is malformed");
}
