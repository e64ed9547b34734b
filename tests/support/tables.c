#include "tests/support/tables.h"

#include <inttypes.h>
#include <xxhash.h>

#define BULK_KEY "key-%u-%08x"

int64_t given_table(struct rest *api, const char *table, const char *definition)
{
    return int_at(rest_ok(api, "PUT /v1/tables/%s %s", table, definition), "version");
}

int64_t given_pin(struct rest *api, const char *table, const char *key, int64_t partition)
{
    return int_at(rest_ok(api, "PUT /v1/tables/%s/keys/%s {'partition':%" PRId64 "}", table,
                          rest_escape(slice_text(key)), partition),
                  "version");
}

const char *bulk_key(unsigned index)
{
    return textf(BULK_KEY, index, XXH32(&index, sizeof index, 0));
}

char *bulk_import(const char *table, unsigned keys, unsigned partitions)
{
    GString *request = g_string_new(NULL);
    g_string_printf(request, "POST /v1/tables/%s/import key,partition\n", table);
    for (unsigned i = 0; i < keys; i++)
        g_string_append_printf(request, BULK_KEY ",%u\n", i, XXH32(&i, sizeof i, 0), i % partitions);
    return g_string_free(request, false);
}

int64_t partition_of(struct rest *api, const char *table, const char *key)
{
    return int_at(rest_ok(api, "GET /v1/tables/%s/keys/%s", table, rest_escape(slice_text(key))),
                  "partition");
}

json_t *partitions_of(struct rest *api, const char *table)
{
    return value_at(rest_ok(api, "GET /v1/tables/%s/partitions", table), "partitions");
}

const char *leader_of(struct rest *api, const char *table, int64_t partition)
{
    return text_at(shape_find(partitions_of(api, table), "{'id':%" PRId64 "}", partition), "leader");
}

size_t partitions_led(struct rest *api, const char *table, const char *agent)
{
    return shape_count(partitions_of(api, table), "{'leader':'%s'}", agent);
}

const char *owner_of(struct rest *api, const char *table, const char *key)
{
    return text_at(rest_ok(api, "GET /v1/tables/%s/keys/%s", table, rest_escape(slice_text(key))),
                   "owner.id");
}

const char *given_operation(struct rest *api, const char *format, ...)
{
    FORMATTED(request, format);
    if (rest_try(api, "%s", request) != 202)
        check_fail("%.300s\n  started no operation: %ld %s", request, api->status, buf_text(&api->body));
    return textf("/v1/operations/%" PRId64, int_at(api->json, "operation"));
}

const char *end_of(struct rest *api, const char *operation)
{
    int64_t deadline_ms = clock_ms() + 2 * PATIENCE_MS;
    while (rest_try(api, "GET %s", operation) != 200 || shape_matches(api->json, "{'state':'running'}"))
        check_pause(deadline_ms, textf("the end of %s", buf_text(&api->body)));
    return text_at(api->json, "state");
}

/* A sum, because an export comes in no particular order. */
const char *pins_digest(struct rest *api, const char *table)
{
    rest_ok(api, "GET /v1/tables/%s/export?format=jsonl", table);
    uint64_t sum = 0;
    size_t count = 0;
    for (const char *line = buf_text(&api->body), *end; (end = strchr(line, '\n')); line = end + 1, count++)
        sum += XXH3_64bits(line, end - line);
    return textf("%zu pins, %016" PRIx64, count, sum);
}

const char *partitions_digest(struct rest *api, const char *table)
{
    json_t *partitions = partitions_of(api, table);
    /* It follows from which agents are live, not from where anything is. */
    for (size_t i = 0; i < json_array_size(partitions); i++)
        json_object_del(json_array_get(partitions, i), "state");
    g_autofree char *text = json_dumps(partitions, JSON_COMPACT);
    REQUIRE(text);
    return textf("%zu partitions, %016" PRIx64, json_array_size(partitions), XXH3_64bits(text, strlen(text)));
}
