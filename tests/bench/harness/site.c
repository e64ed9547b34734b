#include "tests/bench/harness/site.h"

#include <inttypes.h>

#include "tests/bench/harness/machine.h"

struct site site_launch(unsigned agents, const struct site *host, bool builtin)
{
    struct site site = {.zookeeper = host ? NULL : ensemble_start(1, ENSEMBLE_DEFAULTS)};
    site.cluster = cluster_new(host ? host->zookeeper : site.zookeeper);
    site.directory = cluster_directory(site.cluster, SITE_DIRECTORY);
    for (unsigned i = 1; i <= agents; i++)
        cluster_launch(site.cluster, textf("a%u", i), builtin ? BUILTIN : NULL);
    for (unsigned i = 0; i < agents; i++)
        instance_await_agent(site.directory, site_agent(&site, i), true);
    return site;
}

struct instance *site_agent(const struct site *site, unsigned index)
{
    return site->cluster->instances->pdata[index + 1];
}

struct site site_start(unsigned agents, const struct site *host)
{
    struct site site = site_launch(agents, host, false);
    site_create(&site, SITE_TABLE);
    return site;
}

void site_stop(struct site *site)
{
    REQUIRE(cluster_free(site->cluster));
    if (site->zookeeper)
        ensemble_free(site->zookeeper);
}

void site_settle(const struct site *site)
{
    cpu_settle(site->directory->process.pid);
    cpu_settle(site->cluster->ensemble->servers[0].pid);
}

void site_require_version(const struct site *site, int64_t version)
{
    struct rest *api = site->directory->api;
    if (instance_version(site->directory) == version)
        return;
    rest_ok(api, "GET /v1/history?limit=10");
    check_fail("the map has changed since version %" PRId64 ": %s", version, buf_text(&api->body));
}

void site_create(const struct site *site, const char *table)
{
    rest_ok(site->directory->api, "PUT /v1/tables/%s {'scheme':'directory','partitions':%d}", table,
            SAMPLE_PARTITIONS);
}

double site_import(const struct site *site, const char *table, size_t first, size_t end)
{
    AUTO_BUF csv = {0};
    buf_add_text(&csv, "key,partition\n");
    for (size_t i = first; i < end; i++) {
        buf_add(&csv, sample_key(i).text, SAMPLE_KEY_LEN);
        buf_add_byte(&csv, ',');
        buf_add_decimal(&csv, sample_partition(i));
        buf_add_byte(&csv, '\n');
    }
    struct rest *api = site->directory->api;
    double start = seconds_now();
    if (rest_send(api, "POST", textf("/v1/tables/%s/import", table), buf_slice(&csv)) == 202)
        rest_await(api, textf("/v1/operations/%" PRId64, int_at(api->json, "operation")), "{'state':'done'}");
    else
        REQUIRE_SHAPE(api->json, "{'state':'done','added':%zu}", end - first);
    double seconds = seconds_now() - start;
    site_require_pins(site, table, end);
    return seconds;
}

void site_require_pins(const struct site *site, const char *table, size_t count)
{
    REQUIRE_SHAPE(rest_ok(site->directory->api, "GET /v1/tables/%s", table), "{'pins':%zu}", count);
}

struct partdir_router *site_router(const struct site *site)
{
    char problem[PARTDIR_MESSAGE_MAX];
    struct partdir_options options = PARTDIR_OPTIONS_INIT;
    options.error = problem;
    struct partdir_router *router;
    if (partdir_open(site->directory->url, &options, &router) != PARTDIR_OK)
        check_fail("%s", problem);
    REQUIRE(partdir_wait(router, instance_version(site->directory), PATIENCE_MS) == PARTDIR_OK);
    return router;
}

struct partdir_table *router_table(struct partdir_router *router, const char *name)
{
    struct partdir_table *table;
    REQUIRE(partdir_table(router, name, &table) == PARTDIR_OK);
    return table;
}

void table_require_samples(const struct partdir_table *table, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct partdir_route route;
        REQUIRE(partdir_route(table, sample_key(i).text, SAMPLE_KEY_LEN, &route) == PARTDIR_OK);
        REQUIRE(route.pinned && route.partition == sample_partition(i));
    }
}
