#include "agent/store/builtin/rows.h"

#include <inttypes.h>

#define LIST_BYTES (4 * 1024 * 1024)

static struct slice record_key(struct buf *key, size_t prefix_len, uint8_t kind, struct slice name)
{
    key->len = prefix_len;
    buf_add_byte(key, kind);
    buf_add(key, name.data, name.len);
    return buf_slice(key);
}

static void group_done(struct row_group *group, uint64_t version, uint64_t found)
{
    group->verdict = ROW_DONE;
    group->version = version;
    group->found = found;
}

static bool list(struct storage *storage, struct buf *key, struct row_group *group, struct error *error)
{
    const struct row_op *op = group->ops;
    size_t prefix_len = key->len;
    struct cursor *cursor =
        cursor_open(storage, record_key(key, prefix_len, op->value.len ? KIND_ROW : KIND_ROW + 1, op->value));
    struct record record;
    uint64_t count = 0, version;
    bool ok = true;
    for (bool more = cursor_seek(cursor, record_key(key, prefix_len, KIND_ROW, op->row), &record); more && ok;
         more = cursor_next(cursor, &record), count++) {
        struct slice value;
        wire_put_bytes(&group->data,
                       slice_of(record.key.data + prefix_len + 1, record.key.len - prefix_len - 1));
        if (count == MIN(op->number, ROW_OPS_MAX) || group->data.len > LIST_BYTES)
            break;
        ok = row_value_read(record.value, &version, &value, error);
        wire_put_number(&group->data, version);
        wire_put_bytes(&group->data, value);
    }
    group_done(group, 0, count);
    return cursor_close(cursor, error) && ok;
}

bool rows_read(struct storage *storage, const struct table *table, struct slice stored,
               struct row_group *group, bool may_block)
{
    AUTO_BUF key = {0};
    struct error error;
    struct slice value = {0};
    uint64_t version = 0;
    bool listing = group->ops->kind == ROW_LIST, ok;
    if (listing && !may_block)
        return false;
    layout_key(&key, table, stored);
    group->data.len = 0;
    if (listing) {
        ok = list(storage, &key, group, &error);
    } else {
        enum storage_result result = storage_get(
            storage, record_key(&key, key.len, KIND_ROW, group->ops->row), may_block, &group->data, &error);
        if (result == STORAGE_WOULD_BLOCK)
            return false;
        ok = result == STORAGE_MISSING ||
             (result == STORAGE_FOUND && row_value_read(buf_slice(&group->data), &version, &value, &error));
        if ((group->data.len = value.len))
            memmove(group->data.data, value.data, value.len);
        group_done(group, version, result == STORAGE_FOUND);
    }
    if (!ok || ((key.failed || group->data.failed) && !error_no_memory(&error)))
        row_group_fail(group, &error);
    return true;
}

void batch_reset(struct batch *batch)
{
    if (batch->indexed)
        g_hash_table_remove_all(batch->index);
    batch->records.len = batch->indexed = 0;
}

void batch_clear(struct batch *batch)
{
    g_clear_pointer(&batch->index, g_hash_table_unref);
    buf_free(&batch->records);
    buf_free(&batch->key);
    buf_free(&batch->value);
    batch->indexed = 0;
}

static struct wire batch_from(const struct batch *batch, size_t offset)
{
    return (struct wire){offset < batch->records.len
                             ? slice_of(batch->records.data + offset, batch->records.len - offset)
                             : (struct slice){0}};
}

/* The last record of the batch with this key. */
static bool batch_find(struct batch *batch, struct slice key, struct record *out)
{
    struct record record;
    batch->index = batch->index ? batch->index : g_hash_table_new(NULL, NULL);
    for (struct wire in = batch_from(batch, batch->indexed); record_next(&in, &record);
         batch->indexed = batch->records.len - in.rest.len)
        g_hash_table_insert(batch->index, GSIZE_TO_POINTER(hash_text(HASH_XXH3, record.key)),
                            GSIZE_TO_POINTER(batch->indexed));
    void *offset;
    if (!g_hash_table_lookup_extended(batch->index, GSIZE_TO_POINTER(hash_text(HASH_XXH3, key)), NULL,
                                      &offset))
        return false;
    struct wire in = batch_from(batch, GPOINTER_TO_SIZE(offset));
    if (record_next(&in, out) && slice_equal(out->key, key))
        return true;
    /* Another key has the same hash. */
    bool found = false;
    for (in = batch_from(batch, 0); record_next(&in, &record);) {
        if (slice_equal(record.key, key)) {
            *out = record;
            found = true;
        }
    }
    return found;
}

/* `value` is empty if there is no such record, and lasts until the batch next changes. */
static bool current(const struct write_context *context, struct slice key, struct slice *value,
                    struct error *error)
{
    struct record record;
    if (batch_find(context->batch, key, &record)) {
        *value = record.value;
        return true;
    }
    bool ok = storage_get(context->storage, key, true, &context->batch->value, error) != STORAGE_FAILED;
    *value = buf_slice(&context->batch->value);
    return ok;
}

static uint64_t fingerprint_of(const struct row_group *group)
{
    uint64_t hash = 0;
    for (const struct row_op *op = group->ops; op < group->ops + group->count; op++) {
        hash = XXH3_64bits_withSeed(op->row.data, op->row.len, hash + op->kind);
        hash = XXH3_64bits_withSeed(op->value.data, op->value.len, hash + op->number);
    }
    return hash;
}

static bool condition_holds(uint64_t wanted, uint64_t version)
{
    return wanted == PARTDIR_IF_ABSENT    ? !version
           : wanted == PARTDIR_IF_PRESENT ? version
                                          : !wanted || wanted == version;
}

/* Reads what the conditions and deletes need, and fills in the receipt but for the new version. */
static bool examine(const struct write_context *context, size_t prefix_len, const struct row_group *group,
                    struct receipt *receipt, struct error *error)
{
    for (uint32_t i = 0; i < group->count; i++) {
        const struct row_op *op = &group->ops[i];
        struct slice record, value;
        uint64_t version = 0;
        if (op->kind == ROW_PUT && !context->has_room)
            return error_set(error, ERR_DISK_FULL, "the owner's disk is full; nothing was written");
        if (op->kind == ROW_PUT && !op->number)
            continue;
        if (!current(context, record_key(&context->batch->key, prefix_len, KIND_ROW, op->row), &record,
                     error) ||
            (record.len && !row_value_read(record, &version, &value, error)))
            return false;
        receipt->found += op->kind == ROW_DELETE && version;
        if (!condition_holds(op->number, version)) {
            receipt->failed_op = i + 1;
            receipt->version = version;
            break;
        }
    }
    return true;
}

static void records_add(const struct write_context *context, size_t prefix_len, struct slice request_id,
                        const struct row_group *group, struct receipt *receipt)
{
    struct batch *batch = context->batch;
    /* Versions follow the time, so that they rise even for a key that was unmapped, or a disk that was
     * replaced. */
    if (!receipt->failed_op)
        receipt->version = *context->clock = MAX(*context->clock + 1, (uint64_t)context->wall_ms * 1000);
    for (const struct row_op *op = group->ops; !receipt->failed_op && op < group->ops + group->count; op++) {
        batch->value.len = 0;
        if (op->kind == ROW_PUT)
            row_value_put(&batch->value, receipt->version, op->value);
        record_put(&batch->records, op->kind == ROW_PUT ? RECORD_PUT : RECORD_DELETE,
                   record_key(&batch->key, prefix_len, KIND_ROW, op->row), buf_slice(&batch->value));
    }
    /* A failure is kept too, or a copy of the request that is still on its way could yet succeed. */
    if (request_id.len) {
        batch->value.len = 0;
        receipt_put(&batch->value, receipt);
        record_put(&batch->records, RECORD_PUT, record_key(&batch->key, prefix_len, KIND_RECEIPT, request_id),
                   buf_slice(&batch->value));
    }
    batch->records.failed |= batch->key.failed || batch->value.failed;
}

static bool group_write(const struct write_context *context, struct slice request_id, struct row_group *group,
                        struct error *error)
{
    size_t prefix_len = context->batch->key.len;
    uint64_t fingerprint = request_id.len ? fingerprint_of(group) : 0;
    struct receipt receipt = {context->wall_ms + RECEIPT_MS, fingerprint};
    struct slice kept = {0};
    if (request_id.len &&
        !current(context, record_key(&context->batch->key, prefix_len, KIND_RECEIPT, request_id), &kept,
                 error))
        return false;
    if (kept.len && (!receipt_read(kept, &receipt) || receipt.fingerprint != fingerprint ||
                     receipt.failed_op > group->count))
        return error_set(error, ERR_CONFLICT, "request id %s was already used for another write to this key",
                         quote(request_id).text);
    if (!kept.len) {
        if (!examine(context, prefix_len, group, &receipt, error))
            return false;
        records_add(context, prefix_len, request_id, group, &receipt);
    }
    group_done(group, receipt.version, receipt.found);
    if (!receipt.failed_op)
        return true;
    struct slice row = group->ops[receipt.failed_op - 1].row;
    return receipt.version ? error_set(error, ERR_PRECONDITION, "row %s is at version %" PRIu64,
                                       quote(row).text, receipt.version)
                           : error_set(error, ERR_PRECONDITION, "row %s does not exist", quote(row).text);
}

void rows_write(const struct write_context *context, const struct table *table, struct slice stored,
                struct slice request_id, struct row_group *group)
{
    struct error error;
    context->batch->key.len = group->data.len = 0;
    layout_key(&context->batch->key, table, stored);
    if (!group_write(context, request_id, group, &error))
        row_group_fail(group, &error);
}
