/* A router that has lost its directories takes the map from an agent. */
#include "router/feed/router.h"
#include "tests/support/routing.h"
#include "tests/support/tables.h"

#define TABLE "{'scheme':'directory','partitions':4,'replicas':1}"

static struct scene *table_start(struct scene *scene)
{
    scene_fill(scene, 1, "", BUILTIN);
    given_table(scene->api, "t", TABLE);
    return scene;
}

static uint64_t consulted(struct partdir_router *router, const struct instance *agent)
{
    router_consult(router, agent->url);
    return routing_state(router).version;
}

static void version_note(const struct partdir_event *event, void *seen)
{
    *(_Atomic uint64_t *)seen = event->version;
}

static void test_a_peer_gives_the_map_but_not_freshness(void **state)
{
    static _Atomic uint64_t seen;
    struct scene *scene = table_start(scene_empty(state));
    struct proxy *link = scene_proxy(scene, scene->directory->port);
    struct partdir_router *router = scene_router(scene, proxy_address(link), NULL);
    assert_int_equal(partdir_watch(router, PARTDIR_EVENT_VERSION, NULL, version_note, &seen), PARTDIR_OK);

    /* The first comes while the directory's connection hangs, the second after it was given up. */
    proxy_black_hole(link);
    uint64_t version = given_pin(scene->api, "t", "acme", 1);
    WAIT_UNTIL(consulted(router, scene->agents[0]) >= version);
    WAIT_UNTIL(seen >= version && routing_state(router).stale);
    g_autofree char *bulk = bulk_import("t", 50000, 4);
    rest_ok(scene->api, "%s", bulk);
    version = instance_version(scene->directory);
    WAIT_UNTIL(consulted(router, scene->agents[0]) >= version);
    WAIT_UNTIL(seen >= version);
    assert_true(routing_state(router).stale);
    assert_int_equal(routing_find(routing_table(router, "t"), "acme").partition, 1);

    proxy_heal(link);
    routing_await(router, given_pin(scene->api, "t", "other", 2));
    WAIT_UNTIL(!routing_state(router).stale);
}

static void test_a_frozen_peer_does_not_hold_up_the_feed(void **state)
{
    struct scene *scene = table_start(scene_empty(state));
    struct partdir_router *router = scene_router(scene, scene->directory->url, NULL);
    struct proxy *link = scene_proxy(scene, scene->agents[0]->port);
    proxy_black_hole(link);
    router_consult(router, textf("http://%s", proxy_address(link)));
    assert_int_equal(partdir_wait(router, given_pin(scene->api, "t", "acme", 1), 1000), PARTDIR_OK);
}

static void cluster_end(void *cluster)
{
    cluster_free(cluster);
}

static void test_a_peer_of_another_cluster_is_refused(void **state)
{
    struct scene *scene = table_start(scene_empty(state));
    struct scene other = {scene_defer(scene, cluster_end, cluster_new(scene->cluster->ensemble))};
    table_start(&other);
    struct partdir_router *router = scene_router(scene, scene->directory->url, NULL);
    uint64_t version = routing_state(router).version;
    for (int i = 0; instance_version(other.directory) <= (int64_t)version + 3; i++)
        given_pin(other.api, "t", textf("k%d", i), 1);
    REQUIRE_FOR(1000, consulted(router, other.agents[0]) <= (uint64_t)instance_version(scene->directory));
}

int main(int argc G_GNUC_UNUSED, char **argv)
{
    const struct CMUnitTest tests[] = {
        SCENE_TEST(test_a_peer_gives_the_map_but_not_freshness),
        SCENE_TEST(test_a_frozen_peer_does_not_hold_up_the_feed),
        SCENE_TEST(test_a_peer_of_another_cluster_is_refused),
    };
    return scenes_run(tests, G_N_ELEMENTS(tests), 1, argv);
}
