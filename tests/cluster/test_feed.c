/* How a router keeps its feed, or says that it has lost it, and what a feed costs. */
#include "tests/support/files.h"
#include "tests/support/routing.h"
#include "tests/support/tables.h"

#define TABLE "{'scheme':'directory','partitions':4}"
#define MANY_ROUTERS 1000

static struct partdir_router *watchful_router(struct scene *scene, const char *directories)
{
    return scene_router(scene, directories,
                        &(struct partdir_options){sizeof(struct partdir_options), .stale_after_ms = 1500});
}

static struct scene *table_start(void **state)
{
    struct scene *scene = scene_start(state, 1);
    given_table(scene->api, "t", TABLE);
    given_pin(scene->api, "t", "acme", 0);
    return scene;
}

static void await_fresh(const struct partdir_table *table, uint32_t partition)
{
    WAIT_UNTIL(routing_find(table, "acme").partition == partition && !routing_find(table, "acme").stale);
}

static void test_open_gives_up_when_no_directory_answers(void **state)
{
    struct proxy *link = scene_proxy(scene_empty(state), 0);
    struct partdir_options options = {sizeof options, .open_timeout_ms = 1000};
    const char *reason = routing_refused(proxy_address(link), options, PARTDIR_UNAVAILABLE);
    assert_non_null(strstr(reason, proxy_address(link)));
}

static void test_failover_between_directories(void **state)
{
    struct scene *scene = table_start(state);
    struct instance *first = scene->directory, *second = cluster_directory(scene->cluster, "");
    instance_stop(second);
    struct partdir_table *table =
        routing_table(watchful_router(scene, textf("%s,%s", second->url, first->url)), "t");
    instance_restart(second);

    instance_kill(first);
    given_pin(second->api, "t", "acme", 1);
    await_fresh(table, 1);

    /* A frozen directory closes nothing, so only its silence gives it away. */
    instance_restart(first);
    instance_freeze(second);
    given_pin(first->api, "t", "acme", 2);
    await_fresh(table, 2);
}

static void test_a_black_holed_router_says_it_is_stale(void **state)
{
    struct scene *scene = table_start(state);
    struct proxy *link = scene_proxy(scene, scene->directory->port);
    struct partdir_router *router = scene_router(scene, proxy_address(link), NULL);
    struct partdir_table *table = routing_table(router, "t");
    REQUIRE_FOR(3500, !routing_find(table, "acme").stale);

    proxy_black_hole(link);
    given_pin(scene->api, "t", "acme", 1);
    WAIT_UNTIL(routing_find(table, "acme").stale);
    assert_int_equal(routing_find(table, "acme").partition, 0);
    struct partdir_state lost = routing_state(router);
    assert_true(lost.stale);
    assert_string_not_equal(lost.problem, "");

    proxy_heal(link);
    await_fresh(table, 1);
    assert_string_equal(routing_state(router).problem, "");
}

static void test_a_directory_that_is_behind_takes_no_router_back(void **state)
{
    struct scene *scene = table_start(state);
    struct proxy *to_zookeeper, *link = scene_proxy(scene, scene->directory->port);
    struct instance *behind = scene_proxied_directory(scene, "", &to_zookeeper);
    struct partdir_router *router = watchful_router(scene, proxy_address(link));
    struct partdir_table *table = routing_table(router, "t");
    proxy_black_hole(to_zookeeper);
    uint64_t version = given_pin(scene->api, "t", "acme", 1);
    routing_await(router, version);

    proxy_cut(link, behind->port);
    uint64_t heard = proxy_bytes(link, PROXY_REPLIES);
    WAIT_UNTIL(proxy_bytes(link, PROXY_REPLIES) > heard && routing_find(table, "acme").stale);
    REQUIRE_FOR(1000, routing_find(table, "acme").version == version && routing_find(table, "acme").stale);

    given_pin(scene->api, "t", "acme", 2);
    proxy_heal(to_zookeeper);
    await_fresh(table, 2);
}

static void test_one_change_costs_little_with_many_routers(void **state)
{
    descriptors_raise();

    struct scene *scene = table_start(state);
    g_autofree char *bulk = bulk_import("t", 2000, 4);
    rest_ok(scene->api, "%s", bulk);
    int64_t packets = ensemble_figure(scene->cluster->ensemble, "zk_packets_received");

    /* Long patience, because a router that gave up on a busy machine would spend bytes on reconnecting. */
    struct partdir_options options = {sizeof options, .open_timeout_ms = PATIENCE_MS,
                                      .stale_after_ms = PATIENCE_MS};
    struct proxy *link = scene_proxy(scene, scene->directory->port);
    struct partdir_router *routers[MANY_ROUTERS];
    for (size_t i = 0; i < MANY_ROUTERS; i++)
        routers[i] = scene_router(scene, i ? scene->directory->url : proxy_address(link), &options);

    uint64_t before = proxy_bytes(link, PROXY_REPLIES);
    assert_true(before > 10000);
    int64_t version = given_pin(scene->api, "t", "acme", 1);
    routing_await(routers[0], version);
    assert_in_range(proxy_bytes(link, PROXY_REPLIES) - before, 1, 1000);
    for (size_t i = 0; i < MANY_ROUTERS; i++) {
        routing_await(routers[i], version);
        assert_int_equal(routing_find(routing_table(routers[i], "t"), "acme").partition, 1);
    }
    assert_in_range(ensemble_figure(scene->cluster->ensemble, "zk_packets_received") - packets, 1,
                    MANY_ROUTERS / 4);
}

int main(int argc G_GNUC_UNUSED, char **argv)
{
    const struct CMUnitTest tests[] = {
        SCENE_TEST(test_open_gives_up_when_no_directory_answers),
        SCENE_TEST(test_failover_between_directories),
        SCENE_TEST(test_a_black_holed_router_says_it_is_stale),
        SCENE_TEST(test_a_directory_that_is_behind_takes_no_router_back),
        SCENE_TEST(test_one_change_costs_little_with_many_routers),
    };
    return scenes_run(tests, G_N_ELEMENTS(tests), 1, argv);
}
