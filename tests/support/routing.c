#include "tests/support/routing.h"

#include <inttypes.h>

struct partdir_router *scene_router(struct scene *scene, const char *directories,
                                    const struct partdir_options *options)
{
    char error[PARTDIR_MESSAGE_MAX] = "";
    struct partdir_options chosen = PARTDIR_OPTIONS_INIT;
    if (options)
        chosen = *options;
    chosen.error = error;
    struct partdir_router *router;
    enum partdir_status status = partdir_open(directories, &chosen, &router);
    if (status != PARTDIR_OK)
        check_fail("cannot open %s: %s: %s", directories, partdir_strerror(status), error);
    return scene_defer(scene, (GDestroyNotify)partdir_close, router);
}

const char *routing_refused(const char *directories, struct partdir_options options,
                            enum partdir_status expected)
{
    char error[PARTDIR_MESSAGE_MAX] = "";
    options.error = error;
    struct partdir_router *router = NULL;
    enum partdir_status status = partdir_open(directories, &options, &router);
    partdir_close(router);
    if (status != expected || router || !*error)
        check_fail("opening %s gave \"%s\" (%s), not \"%s\"", directories, partdir_strerror(status), error,
                   partdir_strerror(expected));
    return g_intern_string(error);
}

struct partdir_table *routing_table(struct partdir_router *router, const char *name)
{
    struct partdir_table *table;
    REQUIRE(partdir_table(router, name, &table) == PARTDIR_OK);
    return table;
}

struct partdir_route routing_find(const struct partdir_table *table, const char *key)
{
    struct partdir_route route;
    enum partdir_status status = partdir_route(table, key, strlen(key), &route);
    if (status != PARTDIR_OK)
        check_fail("cannot route %s: %s", key, partdir_strerror(status));
    return route;
}

struct partdir_state routing_state(struct partdir_router *router)
{
    struct partdir_state state;
    REQUIRE(partdir_state(router, &state) == PARTDIR_OK);
    return state;
}

void routing_await(struct partdir_router *router, int64_t version)
{
    if (partdir_wait(router, version, PATIENCE_MS) == PARTDIR_OK)
        return;
    struct partdir_state state = routing_state(router);
    check_fail("the router has version %" PRIu64 ", not %" PRId64 ": %s", state.version, version,
               state.problem);
}

static const char *text_or_null(const char *text)
{
    return text ? textf("'%s'", text) : "null";
}

void routing_compare(struct partdir_router *router, struct rest *api, const char *table, struct slice key)
{
    routing_await(router, int_at(rest_ok(api, "GET /v1/health"), "version"));
    const char *lookup = textf("GET /v1/tables/%s/keys/%s", table, rest_escape(key));
    struct partdir_route route;
    enum partdir_status status = partdir_route(routing_table(router, table), key.data, key.len, &route);
    if (status == PARTDIR_UNMAPPED) {
        rest_refused(api, 404, "unmapped", table, "%s", lookup);
        return;
    }
    REQUIRE(status == PARTDIR_OK);
    const struct partdir_owner *owner = route.owner;
    REQUIRE_SHAPE(rest_ok(api, "%s", lookup),
                  "{'partition':%" PRIu32 ",'epoch':%" PRIu64 ",'pinned':%s,"
                  "'owner':{'id':'%s','address':'%s','endpoint':%s,'zone':%s,'live':%s}}",
                  route.partition, route.epoch, route.pinned ? "true" : "false", owner->id, owner->address,
                  text_or_null(owner->endpoint), text_or_null(owner->zone), owner->live ? "true" : "false");
}
