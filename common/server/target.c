/* The request's path and query. libmicrohttpd's own decoding is off: it would turn %2F into a separator. */
#include <inttypes.h>

#include "common/server/exchange.h"

static bool path_matches(const char *pattern, const char *path, struct slice *args)
{
    for (; *pattern; pattern++) {
        if (*pattern == '*') {
            *args = slice_of(path, (size_t)(strchrnul(path, '/') - path));
            path += args++->len;
        } else if (*pattern != *path++) {
            return false;
        }
    }
    return !*path;
}

bool exchange_match(struct exchange *exchange, const char *method, struct error *error)
{
    struct request *request = &exchange->request;
    const char *wanted = strcmp(method, "HEAD") == 0 ? "GET" : method;
    char allowed[HEADER_VALUE_BYTES] = "";
    for (const struct endpoint *endpoint = exchange->server->options.endpoints; endpoint->method;
         endpoint++) {
        memset(request->args, 0, sizeof request->args);
        if (!path_matches(endpoint->path, exchange->path, request->args))
            continue;
        if (strcmp(endpoint->method, wanted) == 0) {
            request->endpoint = endpoint;
            return true;
        }
        g_strlcat(allowed, *allowed ? ", " : "", sizeof allowed);
        g_strlcat(allowed, endpoint->method, sizeof allowed);
    }
    if (!*allowed)
        return error_set(error, ERR_NOT_FOUND, "there is no endpoint %s%s",
                         quote(slice_text(exchange->path)).text,
                         strstr(exchange->path, "/keys/") ? "; write a / in a key as %2F" : "");
    request_set_header(request, MHD_HTTP_HEADER_ALLOW, allowed);
    return error_set(error, ERR_METHOD, "this path takes %s", allowed);
}

/* The result ends with a terminator. */
static GBytes *unescape(struct slice text, struct error *error)
{
    GBytes *bytes =
        g_uri_unescape_bytes(text.len ? (const char *)text.data : "", (gssize)text.len, NULL, NULL);
    if (bytes)
        return g_byte_array_free_to_bytes(
            g_byte_array_append(g_bytes_unref_to_array(bytes), (const uint8_t *)"", 1));
    error_format(error, ERR_BAD_REQUEST, "%s has a bad percent-escape; write %% as %%25", quote(text).text);
    return NULL;
}

struct query_scan {
    struct exchange *exchange;
    struct error *error;
    bool ok;
};

static bool query_add(struct exchange *exchange, const char *name, struct slice value, struct error *error)
{
    const char *known = exchange->request.endpoint->parameters;
    if (!name_is_listed(known ? known : "", name))
        return error_set(error, ERR_BAD_REQUEST, "unknown query parameter %s; this request takes: %s",
                         quote(slice_text(name)).text, known ? known : "none");
    if (request_query(&exchange->request, name).data || exchange->query_count == QUERY_MAX)
        return error_set(error, ERR_BAD_REQUEST, "query parameter \"%s\" is given twice", name);
    GBytes *decoded = unescape(value, error);
    if (decoded) {
        exchange->query[exchange->query_count].name = name;
        exchange->query[exchange->query_count++].value = decoded;
    }
    return decoded;
}

static enum MHD_Result on_parameter(void *context, enum MHD_ValueKind kind, const char *name,
                                    const char *value)
{
    (void)kind;
    struct query_scan *scan = context;
    scan->ok = !*name || query_add(scan->exchange, name, slice_text(value ? value : ""), scan->error);
    return scan->ok ? MHD_YES : MHD_NO;
}

bool exchange_decode(struct exchange *exchange, struct error *error)
{
    for (struct slice *arg = exchange->request.args; arg < exchange->request.args + REQUEST_ARGS && arg->data;
         arg++) {
        /* In place: the arguments point into exchange->path, and decoding only shortens them. */
        if (memchr(arg->data, '%', arg->len)) {
            g_autoptr(GBytes) decoded = unescape(*arg, error);
            if (!decoded)
                return false;
            arg->len = g_bytes_get_size(decoded) - 1;
            memcpy((void *)arg->data, g_bytes_get_data(decoded, NULL), arg->len);
        }
        ((uint8_t *)arg->data)[arg->len] = 0;
    }
    struct query_scan scan = {exchange, error, true};
    MHD_get_connection_values(exchange->connection, MHD_GET_ARGUMENT_KIND, on_parameter, &scan);
    return scan.ok;
}

struct slice request_query(const struct request *request, const char *name)
{
    const struct exchange *exchange = exchange_of(request);
    for (size_t i = 0; i < exchange->query_count; i++)
        if (strcmp(exchange->query[i].name, name) == 0)
            return slice_of(g_bytes_get_data(exchange->query[i].value, NULL),
                            g_bytes_get_size(exchange->query[i].value) - 1);
    return (struct slice){0};
}

bool request_query_number(const struct request *request, const char *name, uint64_t max, uint64_t *out,
                          struct error *error)
{
    struct slice text = request_query(request, name);
    return !text.data || number_parse(text, max, out) ||
           error_set(error, ERR_BAD_REQUEST, "%s must be a whole number from 0 to %" PRIu64, name, max);
}

bool request_query_choice(const struct request *request, const char *name, const char *const *choices,
                          int *out, struct error *error)
{
    struct slice text = request_query(request, name);
    return !text.data || choice_parse(name, text, choices, g_strv_length((char **)choices), out, error);
}

bool request_query_flag(const struct request *request, const char *name, bool *out, struct error *error)
{
    int choice = *out;
    bool ok =
        request_query_choice(request, name, (const char *const[]){"false", "true", NULL}, &choice, error);
    *out = choice;
    return ok;
}
