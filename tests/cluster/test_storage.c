/* The map in ZooKeeper: large maps, compaction, and staging that is abandoned. */
#include "directory/maplog/nodes.h"
#include "tests/support/routing.h"
#include "tests/support/sse.h"
#include "tests/support/tables.h"
#include "tests/support/traffic.h"
#include "tests/support/znodes.h"

#define TABLE "{'scheme':'directory','partitions':4}"
/* More log entries than lead to a snapshot. */
#define COMPACTION_WRITES 1200
#define LARGE_PINS 1200000
#define LARGE_PARTITIONS 100000

static void test_everyone_recovers_from_a_compacted_log(void **state)
{
    struct scene *scene = scene_start(state, 2);
    struct rest *api = scene->api;
    struct zk *znodes = scene_znodes(scene, NULL);
    int64_t early = given_table(api, "t", TABLE);
    int64_t operation = int_at(rest_ok(api, "POST /v1/tables/t/partitions/0/merge {'with':1}"), "operation");
    rest_await(api, "/v1/health", "{'planner':true}");
    struct proxy *to_zookeeper, *link = scene_proxy(scene, scene->directory->port);
    struct instance *absent = scene_proxied_directory(scene, "", &to_zookeeper);
    struct partdir_router *router = scene_router(scene, proxy_address(link), NULL);
    struct partdir_table *table = routing_table(router, "t");
    proxy_cut(to_zookeeper, 0);
    proxy_cut(link, 0);

    given_pin(api, "t", "missed", 2);
    /* A lone writer shares no commit, so each write is an entry. */
    struct writer *writer = writer_start(scene, scene->directory, "t");
    writer_await(writer, COMPACTION_WRITES);
    assert_int_equal(writer_stop(writer), 0);
    WAIT_WITHIN(2 * PATIENCE_MS, znodes_count(znodes, LOG_PATH) < COMPACTION_WRITES / 2);
    const char *pins = pins_digest(api, "t"), *partitions = partitions_digest(api, "t");

    proxy_cut(to_zookeeper, scene->cluster->ensemble->ports[0].client);
    writer_verify(writer, absent);
    assert_string_equal(pins_digest(absent->api, "t"), pins);

    instance_kill(scene->directory);
    instance_restart(scene->directory);
    assert_string_equal(pins_digest(api, "t"), pins);
    assert_string_equal(partitions_digest(api, "t"), partitions);
    REQUIRE_SHAPE(rest_ok(api, "GET /v1/operations/%" PRId64, operation), "{'kind':'merge','state':'done'}");
    REQUIRE_SHAPE(rest_ok(api, "GET /v1/history?table=t&key=missed"), "{'history':[{'action':'pin'}]}");

    g_autoptr(Sse) stream = sse_open(textf("%s/v1/watch?since=%" PRId64, api->url, early), NULL);
    assert_string_equal(sse_skip_heartbeats(stream)->name, "reset");
    proxy_cut(link, scene->directory->port);
    routing_await(router, instance_version(scene->directory));
    assert_int_equal(routing_find(table, "missed").partition, 2);
}

static void test_an_import_cut_short_leaves_nothing(void **state)
{
    struct scene *scene = scene_start(state, 1);
    struct zk *znodes = scene_znodes(scene, NULL);
    given_table(scene->api, "t", TABLE);
    int64_t version = given_table(scene->api, "big", TABLE);
    assert_int_equal(znodes_count(znodes, BLOBS_PATH), 0);

    struct proxy *link;
    struct instance *doomed = scene_proxied_directory(scene, "", &link);
    proxy_black_hole_after(link, 1500000);
    g_autofree char *bulk = bulk_import("big", 600000, 4);
    struct errand *import = errand_start(scene, doomed, NULL, bulk);
    WAIT_UNTIL(proxy_holding(link) && znodes_count(znodes, BLOBS_PATH) > 0);
    instance_kill(doomed);
    assert_int_equal(errand_finish(import)->status, 0);

    assert_int_equal(given_pin(scene->api, "t", "next", 0), version + 1);
    REQUIRE_SHAPE(rest_ok(scene->api, "GET /v1/tables/big"), "{'pins':0}");
    WAIT_UNTIL(znodes_count(znodes, BLOBS_PATH) == 0);
    REQUIRE_SHAPE(rest_ok(cluster_directory(scene->cluster, "")->api, "GET /v1/tables/big"), "{'pins':0}");
}

static void test_a_large_map_disturbs_nothing_and_survives_restarts(void **state)
{
    struct scene *scene = scene_start(state, 3);
    struct rest *api = scene->api;
    given_table(api, "t", TABLE);
    struct instance *other = cluster_directory(scene->cluster, "");
    struct partdir_router *following = scene_router(scene, other->url, NULL);
    struct writer *neighbour = writer_start(scene, other, "t");

    given_table(api, "big", "{'scheme':'hash','partitions':" G_STRINGIFY(LARGE_PARTITIONS) "}");
    g_autofree char *bulk = bulk_import("big", LARGE_PINS, LARGE_PARTITIONS);
    uint64_t imported = int_at(rest_ok(api, "%s", bulk), "version");
    writer_await(neighbour, 10);
    assert_int_equal(writer_stop(neighbour), 0);
    const char *pins = pins_digest(api, "big"), *partitions = partitions_digest(api, "big");
    assert_true(g_str_has_prefix(pins, G_STRINGIFY(LARGE_PINS) " pins"));
    routing_compare(following, api, "big", slice_text(bulk_key(LARGE_PINS - 1)));

    /* With its log entry gone, the import can only come from the snapshot. */
    struct zk *znodes = scene_znodes(scene, NULL);
    WAIT_UNTIL(!znodes_exists(znodes, textf(ENTRY_PATH, imported)));
    instance_kill(other);
    instance_kill(scene->directory);
    ensemble_kill(scene->cluster->ensemble, 0);
    ensemble_revive(scene->cluster->ensemble);
    instance_restart(scene->directory);

    assert_string_equal(pins_digest(api, "big"), pins);
    assert_string_equal(partitions_digest(api, "big"), partitions);
    writer_verify(neighbour, scene->directory);
    struct partdir_table *table = routing_table(scene_router(scene, api->url, NULL), "big");
    for (unsigned i = 0; i < LARGE_PINS; i += 997)
        assert_int_equal(routing_find(table, bulk_key(i)).partition, i % LARGE_PARTITIONS);
}

int main(int argc G_GNUC_UNUSED, char **argv)
{
    const struct CMUnitTest tests[] = {
        SCENE_TEST(test_everyone_recovers_from_a_compacted_log),
        SCENE_TEST(test_an_import_cut_short_leaves_nothing),
        SCENE_TEST(test_a_large_map_disturbs_nothing_and_survives_restarts),
    };
    return scenes_run(tests, G_N_ELEMENTS(tests), 1, argv);
}
