/* The listener, and the stages of a request: headers, body, handler, reply. */
#include <netinet/in.h>
#include <sys/resource.h>
#include <unistd.h>

#include "common/loop/loop.h"
#include "common/server/exchange.h"
#include "common/telemetry/log.h"

#define CONNECTIONS_MAX 16384
#define SPARE_DESCRIPTORS 160
#define CONNECTION_BYTES (16 * 1024)
#define IDLE_SECONDS 60
#define STOP_MS 3000

static bool too_large(const struct endpoint *endpoint, struct error *error)
{
    if (!endpoint->body_max)
        return error_set(error, ERR_BAD_REQUEST, "this request takes no body");
    g_autofree char *limit = g_format_size_full(endpoint->body_max, G_FORMAT_SIZE_IEC_UNITS);
    return error_set(error, ERR_TOO_LARGE, "the body is larger than this request's limit of %s", limit);
}

struct headers {
    struct credentials credentials;
    const char *length;
    bool chunked;
};

static enum MHD_Result on_header(void *context, enum MHD_ValueKind kind, const char *name, const char *value)
{
    (void)kind;
    struct headers *headers = context;
    if (strcasecmp(name, MHD_HTTP_HEADER_HOST) == 0)
        headers->credentials.host = value;
    else if (strcasecmp(name, MHD_HTTP_HEADER_AUTHORIZATION) == 0)
        headers->credentials.authorization = value;
    else if (strcasecmp(name, MHD_HTTP_HEADER_CONTENT_LENGTH) == 0)
        headers->length = value;
    else if (strcasecmp(name, MHD_HTTP_HEADER_TRANSFER_ENCODING) == 0)
        headers->chunked = true;
    else if (strcasecmp(name, MHD_HTTP_HEADER_ORIGIN) == 0)
        headers->credentials.origin = value;
    else if (strcasecmp(name, "Sec-Fetch-Site") == 0)
        headers->credentials.fetch_site = value;
    else if (strcasecmp(name, "Sec-Fetch-Mode") == 0)
        headers->credentials.fetch_mode = value;
    return MHD_YES;
}

/* All that can be refused before the body is read. */
static bool admit(struct exchange *exchange, const char *method, struct error *error)
{
    struct request *request = &exchange->request;
    struct headers headers = {0};
    uint64_t length = 0;
    MHD_get_connection_values(exchange->connection, MHD_HEADER_KIND, on_header, &headers);
    if (headers.length && !number_parse(slice_text(headers.length), INT64_MAX, &length))
        length = UINT64_MAX;
    exchange->linger = length || headers.chunked;

    /* Only a caller who may read learns which paths exist. */
    bool matched = exchange_match(exchange, method, error);
    if (!auth_check(exchange->server->options.tokens, &headers.credentials,
                    matched ? request->endpoint->role : ROLE_READ, &request->actor, error) ||
        !matched || !exchange_decode(exchange, error))
        return false;
    if (length > request->endpoint->body_max)
        return too_large(request->endpoint, error);
    if (exchange->server->closing)
        return error_set(error, ERR_UNAVAILABLE, "the server is shutting down");
    exchange->linger = false;
    return true;
}

static void body_release(struct exchange *exchange)
{
    if (exchange->body_counted)
        exchange->server->body_bytes -= exchange->body_counted;
    exchange->body_counted = 0;
    buf_free(&exchange->request.body);
}

static bool body_take(struct exchange *exchange, struct slice piece, struct error *error)
{
    struct request *request = &exchange->request;
    if (piece.len > request->endpoint->body_max - request->body.len)
        return too_large(request->endpoint, error);
    if (!exchange_count(exchange, piece.len))
        return error_set(error, ERR_OVERLOADED, "too many large requests are in progress");
    buf_add(&request->body, piece.data, piece.len);
    return !request->body.failed || error_no_memory(error);
}

static enum MHD_Result respond(struct exchange *exchange)
{
    return exchange->response ? MHD_queue_response(exchange->connection, exchange->status, exchange->response)
                              : MHD_NO;
}

static enum MHD_Result begin(struct server *server, struct MHD_Connection *connection, const char *url,
                             const char *method, void **state)
{
    size_t url_size = strlen(url) + 1;
    struct exchange *exchange = *state = malloc(sizeof *exchange + url_size);
    if (!exchange)
        return MHD_NO;
    *exchange = (struct exchange){{server->options.app}, server, connection};
    memcpy(exchange->path, url, url_size);
    server->active++;
    struct error error;
    if (!admit(exchange, method, &error))
        request_fail(&exchange->request, &error);
    /* A reply at this stage closes the connection, which is worth it only to be spared a body. */
    return exchange->linger ? respond(exchange) : MHD_YES;
}

static enum MHD_Result on_request(void *context, struct MHD_Connection *connection, const char *url,
                                  const char *method, const char *version, const char *data, size_t *len,
                                  void **state)
{
    (void)version;
    struct server *server = context;
    struct exchange *exchange = *state;
    if (!exchange)
        return begin(server, connection, url, method, state);
    if (*len) {
        /* No reply can be queued in the middle of a body, so after a refusal the rest is dropped. */
        struct error error;
        if (!exchange->status && !body_take(exchange, slice_of(data, *len), &error)) {
            request_fail(&exchange->request, &error);
            body_release(exchange);
        }
        *len = 0;
        return MHD_YES;
    }
    if (!exchange->status) {
        request_run(&exchange->request,
                    server->options.dispatch ? server->options.dispatch : exchange->request.endpoint->handle);
        if (exchange->deferred)
            return MHD_YES;
    }
    return respond(exchange);
}

static void on_completed(void *context, struct MHD_Connection *connection, void **state,
                         enum MHD_RequestTerminationCode reason)
{
    (void)reason;
    struct server *server = context;
    struct exchange *exchange = g_steal_pointer(state);
    if (!exchange)
        return;
    if (exchange->linger)
        linger_on(MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd);
    if (exchange->response)
        MHD_destroy_response(exchange->response);
    for (size_t i = 0; i < exchange->query_count; i++)
        g_bytes_unref(exchange->query[i].value);
    body_release(exchange);
    free(exchange);
    server->active--;
}

static size_t leave_escaped(void *context, struct MHD_Connection *connection, char *text)
{
    (void)context, (void)connection;
    return strlen(text);
}

/* Our own socket, so that a failure has its errno. */
static int listener_open(struct server *server, struct error *error)
{
    struct sockaddr_storage bound = server->options.listen;
    struct sockaddr *address = (struct sockaddr *)&bound;
    socklen_t size = sizeof bound;
    server->address = address_of_socket(address);
    g_autofree char *wanted = address_text(&server->address);
    int fd = socket(bound.ss_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
        bind(fd, address, size) == 0 && listen(fd, SOMAXCONN) == 0 && getsockname(fd, address, &size) == 0) {
        server->address = address_of_socket(address);
        return fd;
    }
    error_format(error, ERR_UNAVAILABLE, "cannot listen on %s: %m", wanted);
    if (fd >= 0)
        close(fd);
    return -1;
}

static unsigned connection_limit(void)
{
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    return (unsigned)CLAMP(files.rlim_cur, 2 * SPARE_DESCRIPTORS, CONNECTIONS_MAX + SPARE_DESCRIPTORS) -
           SPARE_DESCRIPTORS;
}

struct server *server_start(const struct server_options *options, struct error *error)
{
    g_autofree struct server *server = g_new0(struct server, 1);
    server->options = *options;
    int fd = listener_open(server, error);
    if (fd < 0)
        return NULL;
    server->daemon = MHD_start_daemon(
        MHD_USE_EPOLL_INTERNAL_THREAD | MHD_ALLOW_SUSPEND_RESUME, 0, NULL, NULL, on_request, server,
        MHD_OPTION_LISTEN_SOCKET, fd, MHD_OPTION_THREAD_POOL_SIZE,
        options->threads > 1 ? options->threads : 0, MHD_OPTION_CONNECTION_LIMIT, connection_limit(),
        MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS, MHD_OPTION_CONNECTION_MEMORY_LIMIT,
        (size_t)CONNECTION_BYTES, MHD_OPTION_UNESCAPE_CALLBACK, leave_escaped, NULL,
        MHD_OPTION_NOTIFY_COMPLETED, on_completed, server, MHD_OPTION_END);
    if (!server->daemon) {
        error_format(error, ERR_INTERNAL, "cannot start the HTTP server: %m");
        return NULL;
    }
    g_autofree char *address = address_text(&server->address);
    log_info("listening on %s", address);
    return g_steal_pointer(&server);
}

struct address server_address(const struct server *server)
{
    return server->address;
}

static bool server_is_idle(void *server)
{
    return !((struct server *)server)->active;
}

void server_stop(struct server *server)
{
    server->closing = true;
    streams_wake_all(server);
    /* MHD_stop_daemon() aborts on a suspended connection and races with a resume, so the exit closes the
     * rest. */
    loop_run_until(server_is_idle, server, STOP_MS);
}
