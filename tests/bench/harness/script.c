#include "tests/bench/harness/script.h"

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
    struct exchange exchange = {g_string_new(NULL), g_strdup(expected)};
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
