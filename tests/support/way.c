#include "tests/support/way.h"

#include <inttypes.h>

static const char *const methods[] = {
    [ASK_GET] = "GET", [ASK_PUT] = "PUT", [ASK_DELETE] = "DELETE", [ASK_LIST] = "GET"};

void way_free(struct way *way)
{
    g_clear_pointer(&way->api, rest_free);
    buf_free(&way->reply);
    g_free(way);
}

struct way *way_through(const struct instance *server, const char *table)
{
    struct way way = {server->id ? server->id : "the directory", table, rest_new(server->url)};
    way.api->token = server->cluster->token;
    way.api->timeout_ms = PATIENCE_MS;
    return g_memdup2(&way, sizeof way);
}

struct way *way_of_library(struct partdir_router *router, const char *table)
{
    struct way way = {"the library", table, .handle = routing_table(router, table)};
    return g_memdup2(&way, sizeof way);
}

GPtrArray *scene_ways(struct scene *scene, const char *table)
{
    struct partdir_options options = PARTDIR_OPTIONS_INIT;
    options.token = scene->cluster->token;
    GPtrArray *ways = g_ptr_array_new_with_free_func((GDestroyNotify)way_free);
    g_ptr_array_add(ways, way_through(scene->directory, table));
    g_ptr_array_add(ways, way_of_library(scene_router(scene, scene->directory->url, &options), table));
    for (size_t i = 0; i < SCENE_AGENTS_MAX && scene->agents[i] && !scene->indirect; i++)
        g_ptr_array_add(ways, way_through(scene->agents[i], table));
    return scene_defer(scene, (GDestroyNotify)g_ptr_array_unref, ways);
}

static long single_send(struct way *way, struct row_ask ask)
{
    g_autoptr(GString) path = g_string_new(NULL);
    bool list = ask.verb == ASK_LIST;
    g_string_printf(path, "/v1/tables/%s/rows%s%s", way->table, list ? "?key=" : "/", rest_escape(ask.key));
    if (ask.row.len)
        g_string_append_printf(path, "%s%s", list ? "&to=" : "/", rest_escape(ask.row));
    if (ask.stale)
        g_string_append(path, list ? "&stale=true" : "?stale=true");
    return rest_send(way->api, methods[ask.verb], path->str, ask.value);
}

static long twins_send(struct way *way, struct row_ask ask)
{
    g_autoptr(GString) write = g_string_new(NULL);
    g_string_printf(write, "'key':'%.*s',", (int)ask.key.len, ask.key.data);
    if (ask.verb == ASK_PUT)
        g_string_append_printf(write, "'encoding':'text','value':'%.*s'", (int)ask.value.len, ask.value.data);
    else
        g_string_append(write, "'delete':true");
    if (ask.if_version >= PARTDIR_IF_PRESENT)
        g_string_append_printf(write, ",'if_exists':%s",
                               ask.if_version == PARTDIR_IF_PRESENT ? "true" : "false");
    else if (ask.if_version)
        g_string_append_printf(write, ",'if_version':%" PRIu64, ask.if_version);
    return rest_try(way->api, "POST /v1/tables/%s/batch {'writes':[{'row':'%.*s',%s},{'row':'%s',%s}]}",
                    way->table, (int)ask.row.len, ask.row.data, write->str, ask.twin, write->str);
}

static long http_try(struct way *way, struct row_ask ask)
{
    g_autoptr(GString) headers = g_string_new(way->no_forwarding ? "Partdir-Forward: no\n" : "");
    if (ask.id)
        g_string_append_printf(headers, "Idempotency-Key: %s\n", ask.id);
    if (ask.if_version >= PARTDIR_IF_PRESENT && !ask.twin)
        g_string_append(headers, ask.if_version == PARTDIR_IF_ABSENT ? "If-None-Match: *" : "If-Match: *");
    else if (ask.if_version && !ask.twin)
        g_string_append_printf(headers, "If-Match: \"%" PRIu64 "\"", ask.if_version);
    way->api->header = headers->str;
    long status = ask.twin ? twins_send(way, ask) : single_send(way, ask);
    way->stale = status && rest_header(way->api, "Partdir-Stale");
    const char *tag = status == 200 ? rest_header(way->api, "ETag") : NULL;
    way->version = tag ? g_ascii_strtoull(tag + 1, NULL, 10) : 0;
    buf_add(&way->reply, way->api->body.data, way->api->body.len);
    return status;
}

static enum partdir_status twins_write(const struct way *way, struct row_ask ask, struct partdir_call call,
                                       uint64_t *version)
{
    struct partdir_write write = {ask.row.data,           ask.row.len,   ask.value.data, ask.value.len,
                                  ask.verb == ASK_DELETE, ask.if_version};
    struct partdir_write writes[] = {write, write};
    writes[1].row = ask.twin;
    writes[1].row_len = strlen(ask.twin);
    call.if_version = 0;
    return partdir_batch(way->handle, ask.key.data, ask.key.len, writes, 2, &call, version);
}

static long library_try(struct way *way, struct row_ask ask)
{
    static const long statuses[PARTDIR_KEY_OFFLINE + 1] = {
        [PARTDIR_OK] = 200,
        [PARTDIR_BAD_KEY] = 400,
        [PARTDIR_INVALID] = 400,
        [PARTDIR_UNMAPPED] = 404,
        [PARTDIR_NOT_FOUND] = 404,
        [PARTDIR_CONDITION_FAILED] = 412,
        [PARTDIR_UNAVAILABLE] = 503,
        [PARTDIR_OUTCOME_UNKNOWN] = 504,
        [PARTDIR_DISK_FULL] = 507,
        [PARTDIR_TOO_FEW_COPIES] = 503,
        [PARTDIR_KEY_READ_ONLY] = 423,
        [PARTDIR_KEY_OFFLINE] = 423,
    };
    char error[PARTDIR_MESSAGE_MAX] = "";
    struct partdir_call call = {sizeof call, way->library_timeout_ms, ask.id, ask.if_version, error,
                                ask.stale};
    struct partdir_value value = {0};
    enum partdir_status status;
    if (ask.twin)
        status = twins_write(way, ask, call, &value.version);
    else if (ask.verb == ASK_GET)
        status =
            partdir_get(way->handle, ask.key.data, ask.key.len, ask.row.data, ask.row.len, &call, &value);
    else if (ask.verb == ASK_PUT)
        status = partdir_put(way->handle, ask.key.data, ask.key.len, ask.row.data, ask.row.len,
                             ask.value.data, ask.value.len, &call, &value.version);
    else
        status = partdir_delete(way->handle, ask.key.data, ask.key.len, ask.row.data, ask.row.len, &call);
    way->version = value.version;
    way->stale = value.stale;
    buf_add(&way->reply, value.data, value.len);
    free(value.data);
    if (status != PARTDIR_OK)
        buf_printf(&way->reply, "%s: %s", partdir_strerror(status), error);
    return statuses[status] ? statuses[status] : 500;
}

long way_try(struct way *way, struct row_ask ask)
{
    way->reply.len = 0;
    return way->api ? http_try(way, ask) : library_try(way, ask);
}

static G_NORETURN void way_fail(struct way *way, struct row_ask ask, const char *expected, long status)
{
    check_fail("%s %s/%.100s/%.100s through %s\n  expected %s\n  got %ld %.300s", methods[ask.verb],
               way->table, rest_escape(ask.key), ask.row.len ? rest_escape(ask.row) : "", way->name, expected,
               status, buf_text(&way->reply));
}

uint64_t way_expect(struct way *way, long status, struct row_ask ask)
{
    long got = way_try(way, ask);
    if (got != status)
        way_fail(way, ask, textf("%ld", status), got);
    return way->version;
}

uint64_t way_require(struct way *way, struct row_ask put)
{
    struct row_ask get = {ASK_GET, put.key, put.row};
    long status = way_try(way, get);
    if (status != 200 || !slice_equal(buf_slice(&way->reply), put.value))
        way_fail(way, get, textf("%.*s", (int)MIN(put.value.len, 100), put.value.data), status);
    return way->version;
}

struct row_ask ask_get(const char *key, const char *row)
{
    return (struct row_ask){ASK_GET, slice_text(key), slice_text(row)};
}

struct row_ask ask_put(const char *key, const char *row, const char *value)
{
    return (struct row_ask){ASK_PUT, slice_text(key), slice_text(row), slice_text(value)};
}

struct row_ask ask_delete(const char *key, const char *row)
{
    return (struct row_ask){ASK_DELETE, slice_text(key), slice_text(row)};
}

struct row_ask ask_if(uint64_t version, struct row_ask ask)
{
    ask.if_version = version;
    return ask;
}

struct row_ask ask_once(const char *id, struct row_ask ask)
{
    ask.id = id;
    return ask;
}
