#include "tests/bench/harness/dialect.h"

#include "tests/bench/harness/load.h"
#include "tests/bench/harness/site.h"

/* Bounds the memory that a script takes. */
#define CHUNK_ROWS 100000

static void http_add(GArray *script, const char *method, const char *key, const char *body,
                     const char *expected)
{
    g_autofree char *line = g_strconcat(method, " /v1/tables/" SITE_TABLE "/rows/", key, NULL);
    script_add_http(script, line, body, expected);
    script_set_header(script, "Partdir-Forward: no");
}

static void http_write(GArray *script, const char *key, const char *value)
{
    http_add(script, "PUT", key, value, "\"deleted\":0}");
}

static void http_read(GArray *script, const char *key, const char *value)
{
    g_autofree char *body = g_strconcat("\r\n\r\n", value, NULL);
    http_add(script, "GET", key, NULL, body);
}

static void valkey_write(GArray *script, const char *key, const char *value)
{
    script_add_resp(script, (const char *[]){"SET", key, value, NULL}, "+OK\r\n");
}

static void valkey_read(GArray *script, const char *key, const char *value)
{
    g_autofree char *reply = g_strdup_printf("$%zu\r\n%s\r\n", strlen(value), value);
    script_add_resp(script, (const char *[]){"GET", key, NULL}, reply);
}

const struct dialect http_rows = {http_write, http_read, 1};
const struct dialect valkey_rows = {valkey_write, valkey_read, 100};

GArray *rows_script(row_exchange *add, size_t first, size_t end)
{
    GArray *script = script_new();
    for (size_t i = first; i < end; i++) {
        g_autofree char *value = sample_value(i, SAMPLE_VALUE_LEN);
        add(script, sample_key(i).text, value);
    }
    return script;
}

static void script_hurry(uint16_t port, const GArray *script, unsigned depth)
{
    g_autoptr(GArray) pipelines = depth > 1 ? script_pipeline(script, depth) : NULL;
    load_once(port, LOAD_CLIENTS, pipelines ? pipelines : script);
}

void rows_send(uint16_t port, row_exchange *add, unsigned depth, size_t first, size_t end)
{
    for (; first < end; first += CHUNK_ROWS) {
        g_autoptr(GArray) script = rows_script(add, first, MIN(first + CHUNK_ROWS, end));
        script_hurry(port, script, depth);
    }
}

GArray *rewrites_script(const struct dialect *dialect, size_t count)
{
    GArray *script = script_new();
    for (size_t i = 0; i < count; i++) {
        g_autofree char *value = sample_value(i, SAMPLE_VALUE_LEN);
        dialect->write(script, sample_key(i).text, value);
        script_set_stamp(script, value);
    }
    return script;
}

void rewrites_require(uint16_t port, const struct dialect *dialect, const GArray *rewrites)
{
    g_autoptr(GArray) reads = script_new();
    for (unsigned i = 0; i < rewrites->len; i++) {
        const struct exchange *sent = &g_array_index(rewrites, struct exchange, i);
        g_autofree char *value = g_strndup(sent->request->str + sent->stamp_at, SAMPLE_VALUE_LEN);
        dialect->read(reads, sample_key(i).text, value);
    }
    script_hurry(port, reads, dialect->depth);
}
