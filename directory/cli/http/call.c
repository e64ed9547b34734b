#include "directory/cli/http/call.h"

#include "directory/cli/view/print.h"
#include "router/base/clock.h"

/* Each is longer than a directory makes a caller wait: 5 s for min_version, and 10 s in the queue
 * plus 30 s for an operation. */
#define READ_PATIENCE_MS 7000
#define CHANGE_PATIENCE_MS 60000

struct transfer {
    struct call *call;
    CURL *curl;
    struct buf received;
    curl_off_t uploaded;
    int64_t active_ms;
    bool streamed; /* on_line has had a line */
    bool refused;  /* on_line failed, and set the error */
    struct error *error;
};

static void target_add(struct call *call, struct slice bytes)
{
    g_autofree char *encoded = g_uri_escape_bytes(bytes.data, bytes.len, NULL);
    g_string_append(call->target, encoded);
}

struct call *call_new(const char *method, const char *path, const struct slice *parts)
{
    struct call *call = g_new(struct call, 1);
    *call =
        (struct call){.method = method, .target = g_string_new(NULL), .changes = !g_str_equal(method, "GET")};
    for (; *path; path++) {
        if (*path == '*')
            target_add(call, *parts++);
        else
            g_string_append_c(call->target, *path);
    }
    return call;
}

void call_free(struct call *call)
{
    g_string_free(call->target, true);
    curl_slist_free_all(call->headers);
    buf_free(&call->body);
    json_decref(call->reply);
    json_decref(call->obstacles);
    buf_free(&call->content);
    g_free(call->request_id);
    g_free(call->etag);
    g_free(call);
}

void call_add_query(struct call *call, const char *name, struct slice value)
{
    g_string_append_printf(call->target, "%c%s=", strchr(call->target->str, '?') ? '&' : '?', name);
    target_add(call, value);
}

void call_add_header(struct call *call, const char *name, const char *value)
{
    g_autofree char *line = g_strdup_printf("%s: %s", name, value);
    call->headers = curl_slist_append(call->headers, line);
}

void call_set_request_id(struct call *call, const char *id)
{
    call->request_id = id ? g_strdup(id) : g_uuid_string_random();
    call->patience_ms = CALL_ROWS_PATIENCE_MS;
    call_add_header(call, "Idempotency-Key", call->request_id);
}

void call_set_json(struct call *call, json_t *body)
{
    json_add(&call->body, body);
    json_decref(body);
}

enum call_outcome call_judge(bool changes, bool sent, long status, enum error_code code)
{
    /* Too few copies is the leader's word, which any directory would pass on. */
    if ((status == 503 && code != ERR_TOO_FEW_COPIES) || !sent)
        return CALL_TRY_NEXT;
    if (status && code != ERR_UNAVAILABLE)
        return code == ERR_OUTCOME_UNKNOWN ? CALL_UNCERTAIN : CALL_FAILED;
    /* No reply, or one that is not a directory's. A proxy's 502 or 504 can hide a commit. */
    return changes && (status < 300 || status >= 500) ? CALL_UNCERTAIN : CALL_TRY_NEXT;
}

static bool lines_deliver(struct transfer *transfer)
{
    struct buf *received = &transfer->received;
    size_t used = 0;
    const uint8_t *end;
    while (!transfer->refused && (end = memchr(received->data + used, '\n', received->len - used))) {
        struct slice line = slice_of(received->data + used, end + 1 - (received->data + used));
        transfer->streamed = true;
        transfer->refused = !transfer->call->on_line(line, transfer->call->context, transfer->error);
        used += line.len;
    }
    received->len -= used;
    memmove(received->data, received->data + used, received->len);
    return !transfer->refused;
}

static size_t on_data(char *data, size_t size, size_t count, void *context)
{
    struct transfer *transfer = context;
    size_t taken = http_collect(data, size, count, &transfer->received);
    curl_easy_getinfo(transfer->curl, CURLINFO_RESPONSE_CODE, &transfer->call->status);
    if (taken && transfer->call->on_line && transfer->call->status == 200 && !lines_deliver(transfer))
        return 0;
    transfer->active_ms = clock_ms();
    return taken;
}

static int on_progress(void *context, curl_off_t down_total, curl_off_t down, curl_off_t total,
                       curl_off_t uploaded)
{
    (void)down_total, (void)down;
    struct transfer *transfer = context;
    const struct call *call = transfer->call;
    if (uploaded != transfer->uploaded) {
        transfer->uploaded = uploaded;
        transfer->active_ms = clock_ms();
        if (call->upload_label)
            print_progress(call->upload_label, uploaded, total, "");
    }
    int usual_ms = call->changes ? CHANGE_PATIENCE_MS : READ_PATIENCE_MS;
    return clock_ms() - transfer->active_ms > (call->patience_ms ? call->patience_ms : usual_ms);
}

static CURLcode transfer_run(struct transfer *transfer, const char *url)
{
    struct call *call = transfer->call;
    CURL *curl = transfer->curl;
    g_autofree char *address = g_strconcat(url, call->target->str, NULL);
    curl_easy_setopt(curl, CURLOPT_URL, address);
    curl_easy_setopt(curl, CURLOPT_HTTPGET, 1L);
    if (call->body.len) {
        curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)call->body.len);
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, call->body.data);
    }
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, call->method);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, call->headers);
    /* curl sends a request again by itself when a connection that it reused breaks. */
    curl_easy_setopt(curl, CURLOPT_FRESH_CONNECT, (long)call->changes);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_data);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, transfer);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, on_progress);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, transfer);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    CURLcode result = curl_easy_perform(curl);
    if (call->upload_label)
        print_progress_end();
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &call->status);
    return result;
}

static bool reply_read(struct call *call, CURL *curl, struct slice body, struct error *error)
{
    struct curl_header *stale;
    call->from_follower = curl_easy_header(curl, "Partdir-Stale", 0, CURLH_HEADER, -1, &stale) == CURLHE_OK;
    if (call->status == error_status(ERR_CONFLICT)) {
        g_autoptr(json_t) refusal = json_read_object(body, error);
        json_decref(call->obstacles);
        call->obstacles = json_incref(json_object_get(json_object_get(refusal, "error"), "obstacles"));
    }
    if (call->status / 100 != 2)
        return http_refusal(call->status, body, error);
    if (call->on_line)
        return !body.len || error_set(error, ERR_UNAVAILABLE, "the reply stops in the middle of a line");
    if (call->raw) {
        buf_add(&call->content, body.data, body.len);
        return !call->content.failed || error_no_memory(error);
    }
    struct curl_header *etag;
    g_clear_pointer(&call->etag, g_free);
    if (curl_easy_header(curl, "ETag", 0, CURLH_HEADER, -1, &etag) == CURLHE_OK)
        call->etag = g_strdup(etag->value);
    call->reply = json_read_object(body, error);
    return call->reply || error_set(error, ERR_UNAVAILABLE, "the reply is not from a partdir directory");
}

enum call_outcome call_attempt(struct call *call, CURL *curl, const char *url, struct error *error)
{
    struct transfer transfer = {.call = call, .curl = curl, .active_ms = clock_ms(), .error = error};
    CURLcode result = transfer_run(&transfer, url);
    AUTO_BUF body = transfer.received;
    if (transfer.refused)
        return CALL_FAILED;
    if (result == CURLE_OK && reply_read(call, curl, buf_slice(&body), error))
        return CALL_ANSWERED;
    if (result != CURLE_OK) {
        call->status = 0;
        error_format(error, ERR_UNAVAILABLE, "%s",
                     result == CURLE_ABORTED_BY_CALLBACK ? "Silent for too long"
                                                         : curl_easy_strerror(result));
    }
    /* Lines that were handed on cannot be taken back, so the reply cannot start over elsewhere. */
    if (transfer.streamed) {
        (void)error_prefix(error, "the reply from %s was cut off", url);
        return CALL_FAILED;
    }
    long sent_bytes = 0;
    curl_easy_getinfo(curl, CURLINFO_REQUEST_SIZE, &sent_bytes);
    return call_judge(call->changes, sent_bytes > 0, call->status, error->code);
}
