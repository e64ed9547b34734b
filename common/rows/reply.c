/* The results of a row request as an HTTP reply. */
#include "common/json/route.h"
#include "common/rows/gateway.h"
#include "router/base/wire.h"
#include "router/map/marks.h"

#define TYPE_BYTES "application/octet-stream"

static void etag_set(struct request *request, uint64_t version)
{
    uint8_t tag[24], *end = tag + sizeof tag - 2, *first = decimal_before(end, version);
    memcpy(end, "\"", 2);
    *--first = '"';
    request_set_header(request, "ETag", (const char *)first);
}

static bool group_error(const struct row_group *group, struct error *error)
{
    return group->verdict == ROW_MOVED
               ? error_set(error, ERR_NOT_OWNER, "this agent does not own key %s", quote(group->key).text)
               : row_group_error(group, error);
}

/* The error, and beside it the route as this agent knows it. */
static bool reply_moved(struct rows_job *job, struct error *error)
{
    struct gateway *gateway = job->request->app;
    AUTO_MAP map = gateway->map(gateway);
    const struct table *table = map ? map_table(map, job->rows.table) : NULL;
    if (!table)
        return error_set(error, ERR_NOT_FOUND, "this agent knows no table %s", quote(job->rows.table).text);
    struct slice key = job->rows.groups->key;
    AUTO_BUF out = {0};
    render_text(&out, "{\"table\":", table->def.name);
    buf_add_text(&out, ",\"key\":");
    json_add_key(&out, key);
    render_mark(&out, key_mark_of(table, key));
    render_number(&out, ",\"version\":", map->mark.version);
    render_next(&out);
    render_route_fields(&out, map, table_partition(table, table_place(table, key).partition));
    render_next(&out);
    error_add(&out, error);
    buf_add_byte(&out, '}');
    return request_reply(job->request, error_status(error->code), TYPE_JSON, &out);
}

static void value_add(struct buf *out, struct slice value)
{
    /* jansson takes a NUL after a number for the end of the text. */
    g_autoptr(json_t) parsed =
        memchr(value.data, 0, value.len)
            ? NULL
            : json_loadb((const char *)value.data, value.len,
                         JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, NULL);
    g_autoptr(json_t) text = parsed ? NULL : json_stringn((const char *)value.data, value.len);
    g_autofree char *encoded = parsed || text ? NULL : g_base64_encode(value.data, value.len);
    render_text(out, ",\"encoding\":", parsed ? "json" : text ? "text" : "base64");
    buf_add_text(out, ",\"value\":");
    if (parsed)
        buf_add(out, value.data, value.len);
    else if (text)
        json_add(out, text);
    else
        json_add_text(out, encoded);
}

static void list_add(struct buf *out, const struct row_group *group)
{
    struct wire in = {buf_slice(&group->data)};
    buf_add_text(out, "{\"rows\":[");
    for (uint64_t i = 0; i < group->found; i++) {
        render_next(out);
        buf_add_text(out, "{\"key\":");
        json_add_key(out, group->key);
        buf_add_text(out, ",\"row\":");
        json_add_key(out, wire_bytes(&in, SIZE_MAX));
        render_number(out, ",\"version\":", wire_number(&in, INT64_MAX));
        value_add(out, wire_bytes(&in, SIZE_MAX));
        buf_add_byte(out, '}');
    }
    struct slice next = wire_bytes(&in, SIZE_MAX);
    g_autofree char *cursor =
        next.len ? g_strdelimit(g_strdelimit(g_base64_encode(next.data, next.len), "+", '-'), "/", '_')
                 : NULL;
    render_text(out, "],\"cursor\":", cursor);
    buf_add_byte(out, '}');
}

/* True if every write was applied. */
static bool batch_add(struct buf *out, const struct rows_job *job)
{
    size_t failed = 0;
    buf_add_text(out, "{\"results\":[");
    for (size_t i = 0; i < job->write_count; i++) {
        const struct row_group *group = &job->rows.groups[job->group_of_write[i]];
        struct error error;
        buf_add_text(out, i ? ",{" : "{");
        if (group->verdict == ROW_DONE) {
            render_number(out, "\"version\":", group->version);
        } else {
            group_error(group, &error);
            error_add(out, &error);
            failed++;
        }
        buf_add_byte(out, '}');
    }
    render_number(out, "],\"written\":", job->write_count - failed);
    render_number(out, ",\"failed\":", failed);
    buf_add_byte(out, '}');
    return !failed;
}

static bool reply(struct rows_job *job, struct error *error)
{
    struct request *request = job->request;
    struct row_group *group = job->rows.groups;
    AUTO_BUF out = {0};
    if (job->reply == REPLY_BINARY) {
        row_results_put(&out, &job->rows);
        return request_reply_bytes(request, 200, TYPE_BYTES, &out);
    }
    if (job->reply == REPLY_BATCH)
        return request_reply(request, batch_add(&out, job) ? 200 : 207, TYPE_JSON, &out);
    if (group->verdict != ROW_DONE)
        return group_error(group, error) || (group->verdict == ROW_MOVED && reply_moved(job, error));
    if (group->stale)
        request_set_header(request, "Partdir-Stale", "true");
    if (job->reply == REPLY_LIST) {
        list_add(&out, group);
        return request_reply(request, 200, TYPE_JSON, &out);
    }
    if (job->reply == REPLY_WRITTEN) {
        if (group->ops->kind == ROW_PUT)
            etag_set(request, group->version);
        render_number(&out, "{\"version\":", group->version);
        render_number(&out, ",\"deleted\":", group->found);
        buf_add_byte(&out, '}');
        return request_reply(request, 200, TYPE_JSON, &out);
    }
    if (!group->found)
        return error_set(error, ERR_NOT_FOUND, "key %s has no row %s", quote(group->key).text,
                         quote(group->ops->row).text);
    etag_set(request, group->version);
    const char *cached = request_header(request, "If-None-Match");
    bool unchanged = cached && row_etag_version(cached) == group->version;
    return request_reply_bytes(request, unchanged ? 304 : 200, TYPE_BYTES, unchanged ? &out : &group->data);
}

void rows_job_reply(struct rows_job *job)
{
    struct error error;
    if (!reply(job, &error))
        request_fail(job->request, &error);
    rows_job_free(job);
}
