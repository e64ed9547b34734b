#include "router/rows/request.h"

#include <stdlib.h>

#include "router/base/wire.h"

bool row_op_check(const struct row_op *op, bool writing, struct error *error)
{
    if (op->row.len > PARTDIR_ROW_MAX + (op->kind == ROW_LIST))
        return error_set(error, ERR_BAD_KEY, "a row's name is %zu bytes long; the limit is %d", op->row.len,
                         PARTDIR_ROW_MAX);
    if (op->value.len > PARTDIR_VALUE_MAX)
        return error_set(error, ERR_TOO_LARGE, "a value is %zu bytes long; the limit is 1 MiB",
                         op->value.len);
    return (op->kind >= ROW_PUT) == writing ||
           error_set(error, ERR_BAD_REQUEST, "reads and writes cannot be mixed");
}

bool row_request_check(const struct row_request *request, struct error *error)
{
    if (request->id.len > PARTDIR_REQUEST_ID_MAX)
        return error_set(error, ERR_BAD_REQUEST, "a request id has at most %d bytes", PARTDIR_REQUEST_ID_MAX);
    size_t ops = 0;
    for (const struct row_group *group = request->groups; group < request->groups + request->count; group++) {
        if (!group->count || (!request->writing && (group->count > 1 || request->count > 1)))
            return error_set(error, ERR_BAD_REQUEST, "a request is one read, or one or more writes");
        if ((ops += group->count) > ROW_OPS_MAX)
            return error_set(error, ERR_TOO_LARGE, "a batch has at most %d writes", ROW_OPS_MAX);
        for (const struct row_op *op = group->ops; op < group->ops + group->count; op++)
            if (!row_op_check(op, request->writing, error))
                return false;
    }
    return row_request_bytes(request) <= ROW_BYTES_MAX ||
           error_set(error, ERR_TOO_LARGE, "a batch holds at most 16 MiB");
}

size_t row_request_bytes(const struct row_request *request)
{
    size_t bytes = 0;
    for (const struct row_group *group = request->groups; group < request->groups + request->count; group++) {
        bytes += group->key.len;
        for (const struct row_op *op = group->ops; op < group->ops + group->count; op++)
            bytes += op->row.len + op->value.len;
    }
    return bytes;
}

void row_request_clear(struct row_request *request)
{
    for (uint32_t i = 0; i < request->count; i++)
        buf_free(&request->groups[i].data);
    if (request->decoded)
        free(request->groups);
    free(request->decoded);
    *request = (struct row_request){0};
}

static void group_set(struct row_group *group, enum row_verdict verdict, uint64_t version, const char *text)
{
    group->verdict = verdict;
    group->version = version;
    group->found = 0;
    group->stale = false;
    buf_free(&group->data);
    buf_add_text(&group->data, text);
}

void row_group_fail(struct row_group *group, const struct error *error)
{
    group->code = error->code;
    group_set(group, ROW_FAILED, 0, error->message);
}

void row_group_moved(struct row_group *group, uint64_t map_version, const char *address)
{
    group_set(group, ROW_MOVED, map_version, address ? address : "");
}

bool row_group_error(const struct row_group *group, struct error *error)
{
    return error_set(error, group->code, "%.*s", (int)group->data.len,
                     group->data.len ? (const char *)group->data.data : "");
}

void row_header_put(struct buf *out, const struct row_request *request, uint32_t table_id,
                    uint64_t min_version)
{
    wire_put_number(out, ROWS_FORMAT);
    wire_put_bytes(out, request->table);
    wire_put_number(out, table_id);
    wire_put_number(out, min_version);
    wire_put_bytes(out, request->id);
    wire_put_number(out, request->allow_stale);
}

void row_group_put(struct buf *out, const struct row_group *group, bool whole)
{
    wire_put_bytes(out, group->key);
    wire_put_number(out, group->count);
    for (const struct row_op *op = group->ops; op < group->ops + group->count; op++) {
        wire_put_number(out, op->kind);
        wire_put_bytes(out, whole ? op->row : (struct slice){0});
        wire_put_bytes(out, whole ? op->value : (struct slice){0});
        wire_put_number(out, op->number);
    }
}

bool row_request_read(struct slice body, bool writing, struct row_request *out, struct error *error)
{
    struct wire in = {body};
    *out = (struct row_request){.writing = writing};
    if (wire_number(&in, UINT32_MAX) != ROWS_FORMAT)
        return error_set(error, ERR_UNSUPPORTED, "this server reads row requests of format %d", ROWS_FORMAT);
    out->table = wire_bytes(&in, SIZE_MAX);
    out->table_id = wire_number(&in, UINT32_MAX);
    out->min_version = wire_number(&in, INT64_MAX);
    out->id = wire_bytes(&in, SIZE_MAX);
    out->allow_stale = wire_number(&in, !writing);

    struct buf groups = {0}, ops = {0};
    while (in.rest.len && groups.len / sizeof(struct row_group) < ROW_OPS_MAX) {
        struct row_group group = {wire_bytes(&in, SIZE_MAX)};
        group.count = wire_number(&in, ROW_OPS_MAX - ops.len / sizeof(struct row_op));
        for (uint32_t i = 0; i < group.count; i++) {
            struct row_op op = {wire_number(&in, ROW_DELETE)};
            op.row = wire_bytes(&in, SIZE_MAX);
            op.value = wire_bytes(&in, SIZE_MAX);
            op.number = wire_number(&in, UINT64_MAX);
            buf_add(&ops, &op, sizeof op);
        }
        buf_add(&groups, &group, sizeof group);
    }
    bool enough_memory = !groups.failed && !ops.failed;
    if (!enough_memory || in.failed || in.rest.len || !ops.len) {
        buf_free(&groups);
        buf_free(&ops);
        return enough_memory ? error_set(error, ERR_BAD_REQUEST, "the row request is malformed")
                             : error_no_memory(error);
    }
    out->groups = (struct row_group *)groups.data;
    out->count = groups.len / sizeof *out->groups;
    struct row_op *next = out->decoded = (struct row_op *)ops.data;
    for (uint32_t i = 0; i < out->count; next += out->groups[i++].count)
        out->groups[i].ops = next;
    return row_request_check(out, error);
}

void row_results_put(struct buf *out, const struct row_request *request)
{
    for (const struct row_group *group = request->groups; group < request->groups + request->count; group++) {
        wire_put_number(out, group->verdict);
        wire_put_text(out, group->verdict == ROW_FAILED ? error_name(group->code) : NULL);
        wire_put_number(out, group->version);
        wire_put_number(out, group->found);
        wire_put_number(out, group->stale);
        wire_put_bytes(out, buf_slice(&group->data));
        out->failed |= group->data.failed;
    }
}

bool row_result_read(struct wire *in, struct row_group *group)
{
    group->verdict = wire_number(in, ROW_FAILED);
    struct slice code = wire_bytes(in, SIZE_MAX);
    group->code = code.len ? error_named(code) : ERR_INTERNAL;
    group->version = wire_number(in, INT64_MAX);
    group->found = wire_number(in, ROW_OPS_MAX);
    group->stale = wire_number(in, 1);
    struct slice data = wire_bytes(in, SIZE_MAX);
    buf_free(&group->data);
    buf_add(&group->data, data.data, data.len);
    return !in->failed && !group->data.failed && group->verdict != ROW_PENDING;
}
