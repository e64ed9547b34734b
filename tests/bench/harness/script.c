#include "tests/bench/harness/script.h"

#include "tests/bench/harness/sample.h"

static void exchange_clear(void *item)
{
    struct exchange *exchange = item;
    g_string_free(exchange->request, true);
    g_free(exchange->expected);
}

GArray *script_new(void)
{
    GArray *script = g_array_new(false, false, sizeof(struct exchange));
    g_array_set_clear_func(script, exchange_clear);
    return script;
}

static GString *script_add(GArray *script, const char *expected)
{
    struct exchange exchange = {g_string_new(NULL), g_strdup(expected), 1};
    g_array_append_val(script, exchange);
    return exchange.request;
}

void script_add_http(GArray *script, const char *line, const char *body, const char *expected)
{
    GString *request = script_add(script, expected);
    g_string_printf(request, "%s HTTP/1.1\r\nHost: 127.0.0.1\r\n", line);
    if (body)
        g_string_append_printf(request, "Content-Length: %zu\r\n", strlen(body));
    g_string_append(request, "\r\n");
    g_string_append(request, body ? body : "");
}

void script_add_resp(GArray *script, const char *const *words, const char *expected)
{
    GString *request = script_add(script, expected);
    g_string_printf(request, "*%u\r\n", g_strv_length((char **)words));
    for (; *words; words++)
        g_string_append_printf(request, "$%zu\r\n%s\r\n", strlen(*words), *words);
}

static struct exchange *script_last(GArray *script)
{
    return &g_array_index(script, struct exchange, script->len - 1);
}

void script_set_header(GArray *script, const char *header)
{
    GString *request = script_last(script)->request;
    g_autofree char *line = g_strconcat("\r\n", header, NULL);
    g_string_insert(request, strstr(request->str, "\r\n\r\n") - request->str, line);
}

void script_set_stamp(GArray *script, const char *text)
{
    struct exchange *exchange = script_last(script);
    const char *place = strstr(exchange->request->str, text);
    REQUIRE(place && strlen(text) >= STAMP_LEN);
    exchange->stamp_at = place - exchange->request->str;
}

GArray *script_pipeline(const GArray *script, unsigned depth)
{
    GArray *pipelines = script_new();
    for (unsigned first = 0; first < script->len; first += depth) {
        struct exchange joined = {g_string_new(NULL), .replies = MIN(depth, script->len - first)};
        GString *expected = g_string_new(NULL);
        for (unsigned i = first; i < first + joined.replies; i++) {
            const struct exchange *part = &g_array_index(script, struct exchange, i);
            g_string_append(joined.request, part->request->str);
            g_string_append(expected, part->expected);
        }
        joined.expected = g_string_free(expected, false);
        g_array_append_val(pipelines, joined);
    }
    return pipelines;
}

const struct exchange *script_take(const GArray *script, size_t turn)
{
    static uint64_t stamps;
    const struct exchange *exchange = &g_array_index(script, struct exchange, turn % script->len);
    if (exchange->stamp_at) {
        char *stamp = exchange->request->str + exchange->stamp_at;
        uint64_t bits = scramble(++stamps);
        for (size_t i = 0; i < STAMP_LEN; i++, bits >>= 4)
            stamp[i] = (char)('a' + (bits & 15));
    }
    return exchange;
}
