/* Answering a request, at once or from another thread. */
#include "common/loop/loop.h"
#include "common/server/exchange.h"
#include "common/telemetry/log.h"

#define COUNTED_REPLY (64 * 1024)

bool exchange_count(struct exchange *exchange, size_t bytes)
{
    if (exchange->request.endpoint && exchange->request.endpoint->vital)
        return true;
    exchange->body_counted += bytes;
    return atomic_fetch_add(&exchange->server->body_bytes, bytes) + bytes <=
           exchange->server->options.bodies_max;
}

const char *request_header(const struct request *request, const char *name)
{
    return MHD_lookup_connection_value(exchange_of(request)->connection, MHD_HEADER_KIND, name);
}

struct address request_client(const struct request *request)
{
    return address_of_socket(
        MHD_get_connection_info(exchange_of(request)->connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)
            ->client_addr);
}

void request_defer(struct request *request)
{
    struct exchange *exchange = exchange_of(request);
    if (exchange->deferred)
        return;
    exchange->deferred = true;
    MHD_suspend_connection(exchange->connection);
}

void request_set_header(struct request *request, const char *name, const char *value)
{
    struct exchange *exchange = exchange_of(request);
    size_t i = 0;
    while (i < exchange->header_count && strcmp(exchange->headers[i].name, name) != 0)
        i++;
    g_assert(i < HEADERS_MAX);
    exchange->header_count = MAX(exchange->header_count, i + 1);
    exchange->headers[i].name = name;
    g_strlcpy(exchange->headers[i].value, value, HEADER_VALUE_BYTES);
}

void exchange_answer(struct exchange *exchange, unsigned status, const char *type,
                     struct MHD_Response *response)
{
    exchange->status = status;
    exchange->response = response;
    if (response) {
        MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, type);
        for (size_t i = 0; i < exchange->header_count; i++)
            MHD_add_response_header(response, exchange->headers[i].name, exchange->headers[i].value);
    }
    if (exchange->deferred)
        MHD_resume_connection(exchange->connection);
}

bool request_reply(struct request *request, unsigned status, const char *type, struct buf *body)
{
    buf_add_byte(body, '\n');
    return request_reply_bytes(request, status, type, body);
}

bool request_reply_bytes(struct request *request, unsigned status, const char *type, struct buf *body)
{
    /* A reply is held until the client has read it, so large ones count against the same limit as bodies. */
    struct exchange *exchange = exchange_of(request);
    if (body->len > COUNTED_REPLY && !exchange_count(exchange, body->len) &&
        request->endpoint->role <= ROLE_READ) {
        request_fail(request,
                     &(struct error){ERR_OVERLOADED, "too many large replies are waiting to be read"});
        return true;
    }
    buf_reserve(body, 0);
    struct MHD_Response *response =
        body->failed ? NULL : MHD_create_response_from_buffer_with_free_callback(body->len, body->data, free);
    if (response)
        *body = (struct buf){0};
    exchange_answer(exchange, status, type, response);
    return true;
}

bool request_reply_json(struct request *request, unsigned status, json_t *body)
{
    AUTO_BUF text = {0};
    json_add(&text, body);
    json_decref(body);
    return request_reply(request, status, TYPE_JSON, &text);
}

void error_add(struct buf *out, const struct error *error)
{
    buf_add_text(out, "\"error\":{\"code\":");
    json_add_text(out, error_name(error->code));
    buf_add_text(out, ",\"message\":");
    json_add_text(out, error->message);
    buf_add_byte(out, '}');
}

void request_fail(struct request *request, const struct error *error)
{
    unsigned status = error_status(error->code);
    if (status == MHD_HTTP_SERVICE_UNAVAILABLE)
        request_set_header(request, MHD_HTTP_HEADER_RETRY_AFTER, "1");
    if (status == MHD_HTTP_UNAUTHORIZED)
        request_set_header(request, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer");
    if (status == MHD_HTTP_INTERNAL_SERVER_ERROR)
        log_error("a request failed: %s", error->message);
    AUTO_BUF body = {0};
    buf_add_byte(&body, '{');
    error_add(&body, error);
    buf_add_byte(&body, '}');
    request_reply(request, status, TYPE_JSON, &body);
}

void request_run(struct request *request, request_handler *handle)
{
    struct error error;
    if (!handle(request, &error))
        request_fail(request, &error);
}

struct offloaded {
    struct request *request;
    request_handler *handle;
};

static void offloaded_run(void *context)
{
    g_autofree struct offloaded *job = context;
    request_run(job->request, job->handle);
}

void request_offload(struct request *request, struct workers *workers, request_handler *handle)
{
    struct offloaded *job = g_memdup2(&(struct offloaded){request, handle}, sizeof *job);
    request_defer(request);
    if (workers_submit(workers, offloaded_run, job))
        return;
    g_free(job);
    request_fail(request, &(struct error){ERR_OVERLOADED, "too many slow requests are waiting"});
}
