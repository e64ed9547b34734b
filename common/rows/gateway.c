/* Reading row requests, and forwarding them. */
#include "common/rows/gateway.h"

#include "router/base/clock.h"
#include "router/rows/transport.h"

#define FORWARDS_MAX 2048
#define LIST_DEFAULT 100

static struct gateway *gateway_of(const struct rows_job *job)
{
    return job->request->app;
}

struct rows_job *rows_job_new(struct request *request, enum rows_reply reply)
{
    struct rows_job *job = g_new(struct rows_job, 1);
    *job =
        (struct rows_job){{request->args[0], ANY_TABLE, .groups = &job->group, .count = 1}, request, reply};
    job->group = (struct row_group){request->args[1], &job->op, 1};
    return job;
}

void rows_job_free(struct rows_job *job)
{
    row_request_clear(&job->rows);
    g_clear_pointer(&job->owned, g_ptr_array_unref);
    g_free(job);
}

struct rows_job *rows_job_decode(struct request *request, struct error *error)
{
    struct rows_job *job = rows_job_new(request, REPLY_BINARY);
    if (row_request_read(buf_slice(&request->body), request->endpoint->role == ROLE_WRITE, &job->rows, error))
        return job;
    rows_job_free(job);
    return NULL;
}

static void forward_step(void *context);

static struct rows_job *job_of(const struct row_send *send)
{
    return (struct rows_job *)((char *)send->call - offsetof(struct rows_job, call));
}

static bool forward_is_overtaken(void *send)
{
    struct gateway *gateway = gateway_of(job_of(send));
    AUTO_MAP map = gateway->map(gateway);
    return row_send_is_overtaken(send, map);
}

static void forward_answered(CURL *curl, CURLcode result, void *context)
{
    struct row_send *send = context;
    struct rows_job *job = job_of(send);
    row_send_finish(curl, result, send);
    if (!--job->sends_open)
        forward_step(job);
}

static void forward_step(void *context)
{
    struct rows_job *job = context;
    struct gateway *gateway = gateway_of(job);
    AUTO_MAP map = gateway->map(gateway);
    enum row_step step = row_call_step(&job->call, map, clock_ms());
    if (step == ROW_STEP_PAUSE) {
        outbound_at(gateway->outbound, job->call.resume_ms, forward_step, job);
        return;
    }
    if (step == ROW_STEP_END) {
        gateway->forwarding--;
        rows_job_reply(job);
        return;
    }
    job->sends_open = job->call.send_count;
    for (struct row_send *send = job->call.sends; send < job->call.sends + job->call.send_count; send++) {
        AUTO_BUF directory = {0};
        CURL *curl = outbound_handle(gateway->outbound);
        if (!*send->address)
            gateway->directory(gateway, job->call.failures, &directory);
        row_send_prepare(curl, send, buf_text(&directory));
        outbound_send_until(gateway->outbound, curl, forward_is_overtaken, forward_answered, send);
    }
}

void rows_job_served(struct rows_job *job)
{
    struct gateway *gateway = gateway_of(job);
    bool open = false;
    for (struct row_group *group = job->rows.groups;
         job->forwards && group < job->rows.groups + job->rows.count; group++)
        open |= group->verdict == ROW_PENDING || group->verdict == ROW_MOVED ||
                (group->verdict == ROW_FAILED && group->code != ERR_OVERLOADED &&
                 row_is_retried(&job->rows, group));
    AUTO_MAP map = open ? gateway->map(gateway) : NULL;
    if (map && ++gateway->forwarding <= FORWARDS_MAX) {
        row_call_init(&job->call, &job->rows, job->deadline_ms);
        request_defer(job->request);
        outbound_at(gateway->outbound, 0, forward_step, job);
        return;
    }
    gateway->forwarding -= map != NULL;
    for (struct row_group *group = job->rows.groups; open && group < job->rows.groups + job->rows.count;
         group++)
        if (group->verdict == ROW_PENDING || group->verdict == ROW_MOVED)
            row_group_fail(group, &(struct error){ERR_OVERLOADED, "too many requests are being forwarded"});
    rows_job_reply(job);
}

static bool job_start(struct rows_job *job, bool ok, struct error *error)
{
    struct gateway *gateway = gateway_of(job);
    const char *id = job->rows.writing ? request_header(job->request, "Idempotency-Key") : NULL;
    const char *forward = request_header(job->request, "Partdir-Forward");
    job->rows.id = slice_text(id ? id : "");
    job->forwards = !gateway->serve || !forward || g_ascii_strcasecmp(forward, "no") != 0;
    job->deadline_ms = clock_ms() + ROW_TIMEOUT_MS;
    if (!ok || !request_query_flag(job->request, "stale", &job->rows.allow_stale, error) ||
        !row_request_check(&job->rows, error)) {
        rows_job_free(job);
        return false;
    }
    if (gateway->serve)
        gateway->serve(gateway, job);
    else
        rows_job_served(job);
    return true;
}

uint64_t row_etag_version(const char *etag)
{
    uint64_t version;
    g_autofree char *tag = g_strdelimit(g_strdup(etag), "\"", ' ');
    return number_parse(slice_text(g_strstrip(tag)), INT64_MAX, &version) && version ? version : INT64_MAX;
}

static bool condition_read(const struct request *request, uint64_t *out, struct error *error)
{
    const char *match = request_header(request, "If-Match"),
               *none_match = request_header(request, "If-None-Match");
    if (none_match && (match || strcmp(none_match, "*") != 0))
        return error_set(error, ERR_BAD_REQUEST, "a write takes either If-Match, or If-None-Match: *");
    *out = none_match ? PARTDIR_IF_ABSENT : match ? PARTDIR_IF_PRESENT : 0;
    if (!match || strcmp(match, "*") == 0)
        return true;
    if (strchr(match, ','))
        return error_set(error, ERR_BAD_REQUEST, "If-Match takes one ETag");
    *out = row_etag_version(match);
    return true;
}

static bool row_start(struct request *request, enum row_kind kind, struct error *error)
{
    struct rows_job *job = rows_job_new(request, kind == ROW_GET ? REPLY_VALUE : REPLY_WRITTEN);
    job->op = (struct row_op){kind, request->args[2], buf_slice(&request->body)};
    job->rows.writing = kind != ROW_GET;
    return job_start(job, kind == ROW_GET || condition_read(request, &job->op.number, error), error);
}

bool row_get(struct request *request, struct error *error)
{
    return row_start(request, ROW_GET, error);
}

bool row_put(struct request *request, struct error *error)
{
    return row_start(request, ROW_PUT, error);
}

bool row_delete(struct request *request, struct error *error)
{
    return row_start(request, ROW_DELETE, error);
}

bool rows_list(struct request *request, struct error *error)
{
    struct slice key = request_query(request, "key"), cursor = request_query(request, "cursor");
    if (!key.data)
        return error_set(error, ERR_UNSUPPORTED,
                         "give \"key\": this release lists the rows of one key, and does not scan tables");
    struct rows_job *job = rows_job_new(request, REPLY_LIST);
    job->group.key = key;
    job->op =
        (struct row_op){ROW_LIST, request_query(request, "from"), request_query(request, "to"), LIST_DEFAULT};
    bool ok = request_query_number(request, "limit", ROW_OPS_MAX, &job->op.number, error) &&
              (job->op.number || error_set(error, ERR_BAD_REQUEST, "limit must be at least 1"));
    if (ok && cursor.len) {
        /* A cursor is the next row's name in base64, with the two characters that a query would change
         * replaced. */
        struct buf name = {0};
        g_autofree char *encoded =
            g_strdelimit(g_strdelimit(g_strdup((const char *)cursor.data), "-", '+'), "_", '/');
        ok = base64_read(slice_text(encoded), &name, error) ||
             error_set(error, ERR_BAD_REQUEST, "this is not a cursor");
        job->owned = g_ptr_array_new_with_free_func(free);
        g_ptr_array_add(job->owned, name.data);
        job->op.row = buf_slice(&name);
    }
    return job_start(job, ok, error);
}

bool rows_batch(struct request *request, struct error *error)
{
    struct rows_job *job = rows_job_new(request, REPLY_BATCH);
    AUTO_MAP map = gateway_of(job)->map(gateway_of(job));
    job->rows.writing = true;
    return job_start(job, batch_read(job, map ? map_table(map, request->args[0]) : NULL, error), error);
}
