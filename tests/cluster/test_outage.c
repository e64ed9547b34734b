/* ZooKeeper stopping, losing messages, or coming back with less than it had. */
#include "tests/support/routing.h"
#include "tests/support/tables.h"
#include "tests/support/traffic.h"
#include "tests/support/znodes.h"

#define TABLE "{'scheme':'directory','partitions':6}"
#define SESSION_MS 2000
#define SESSION "--session-timeout-ms " G_STRINGIFY(SESSION_MS)

static struct scene *table_start(void **state)
{
    struct scene *scene = scene_fill(scene_empty(state), 3, SESSION " --grace-ms 4000", SESSION);
    given_table(scene->api, "t", TABLE);
    given_pin(scene->api, "t", "acme", 1);
    return scene;
}

static void test_lookups_outlast_zookeeper_and_nothing_moves(void **state)
{
    struct scene *scene = table_start(state);
    struct rest *api = scene->api;
    given_table(api, "quiet", "{'scheme':'hash','partitions':12}");
    const char *layout = partitions_digest(api, "quiet");
    struct partdir_table *table = routing_table(scene_router(scene, api->url, NULL), "t");
    struct writer *writer = writer_start(scene, scene->directory, "t");
    writer_await(writer, 20);

    ensemble_kill(scene->cluster->ensemble, 0);
    REQUIRE_FOR(3 * SESSION_MS,
                partition_of(api, "t", "acme") == 1 && routing_find(table, "acme").owner->live);
    REQUIRE_SHAPE(api->json, "{'stale':true,'owner':{'live':true}}");
    WAIT_UNTIL(routing_find(table, "acme").stale);
    rest_refused(api, 503, "unavailable", "ZooKeeper", "PUT /v1/tables/t/keys/acme {'partition':2}");

    ensemble_revive(scene->cluster->ensemble);
    writer_await(writer, 20);
    writer_verify(writer, scene->directory);
    /* Long enough for the old sessions to expire and a grace period to follow. */
    REQUIRE_FOR(SESSION_MS + 4500, g_str_equal(partitions_digest(api, "quiet"), layout));
    rest_await(api, "/v1/agents", "{'agents':[{'live':true},{'live':true},{'live':true}]}");
    WAIT_UNTIL(!routing_find(table, "acme").stale);
    assert_int_equal(partition_of(api, "t", "acme"), 1);
}

static void test_daemons_wait_for_zookeeper(void **state)
{
    struct scene *scene = scene_empty(state);
    struct proxy *link = scene_proxy(scene, 0);
    const char *flags = textf("--zookeeper %s", proxy_address(link));
    struct instance *directory = cluster_launch(scene->cluster, NULL, flags),
                    *agent = cluster_launch(scene->cluster, "a1", flags);
    WAIT_UNTIL(rest_try(directory->api, "GET /v1/health") == 503 &&
               rest_try(agent->api, "GET /v1/health") == 503);
    rest_refused(directory->api, 503, "unavailable", "", "GET /v1/tables");

    proxy_cut(link, scene->cluster->ensemble->ports[0].client);
    instance_await(directory);
    instance_await_agent(directory, agent, true);
}

static void test_a_commit_whose_reply_is_lost_counts_once(void **state)
{
    struct scene *scene = table_start(state);
    struct proxy *link;
    struct instance *cut_off = scene_proxied_directory(scene, "", &link);
    proxy_mute_after(link, "unanswered");
    struct errand *errand =
        errand_start(scene, cut_off, NULL, "PUT /v1/tables/t/keys/unanswered {'partition':2}");
    rest_await(scene->api, "/v1/tables/t/keys/unanswered", "{'partition':2}");
    assert_true(proxy_holding(link));
    /* Sending the commit again would undo this later change. */
    given_pin(scene->api, "t", "unanswered", 3);

    proxy_cut(link, scene->cluster->ensemble->ports[0].client);
    assert_int_equal(errand_finish(errand)->status, 200);
    given_pin(cut_off->api, "t", "later", 0);
    assert_int_equal(partition_of(cut_off->api, "t", "unanswered"), 3);
    assert_int_equal(length_at(rest_ok(cut_off->api, "GET /v1/history?table=t&key=unanswered"), "history"),
                     2);
}

static void test_an_unknown_outcome_is_called_that(void **state)
{
    struct scene *scene = table_start(state);
    struct proxy *link;
    struct instance *cut_off = scene_proxied_directory(scene, SESSION, &link);
    proxy_mute_after(link, "unanswered");
    struct errand *errand = errand_start(scene, cut_off, NULL, "POST /v1/tables/t/keys/unanswered");
    rest_await(scene->api, "/v1/tables/t/keys/unanswered", "{'pinned':true}");
    proxy_cut(link, 0);
    REQUIRE_SHAPE(errand_finish(errand)->json, "{'error':{'code':'outcome_unknown'}}");

    proxy_cut(link, scene->cluster->ensemble->ports[0].client);
    rest_await(cut_off->api, "/v1/tables/t/keys/unanswered", "{'pinned':true,'stale':false}");
}

static void directory_keeps_its_map(struct instance *directory, int version)
{
    struct rest *api = directory->api;
    WAIT_UNTIL(instance_logged(directory, "refusing"));
    rest_refused(api, 503, "unavailable", "refusing", "PUT /v1/tables/t/keys/acme {'partition':0}");
    REQUIRE_SHAPE(rest_ok(api, "GET /v1/tables/t/keys/acme"), "{'partition':2,'version':%d,'stale':true}",
                  version);
    assert_true(g_str_has_prefix(pins_digest(api, "t"), "1 pins"));
}

/* Replaces ZooKeeper's data, builds a longer map on what is left, and checks that nothing running takes it.
 */
static void another_map_is_refused(struct scene *scene, const char *command)
{
    struct proxy *to_zookeeper, *link = scene_proxy(scene, scene->directory->port);
    struct partdir_table *table = routing_table(scene_router(scene, proxy_address(link), NULL), "t");
    int version = instance_version(scene->directory);
    /* This one never sees the version fall, so only the chain of hashes can warn it. */
    struct instance *absent = scene_proxied_directory(scene, SESSION, &to_zookeeper);
    proxy_cut(to_zookeeper, 0);
    znodes_tamper(scene, command);
    directory_keeps_its_map(scene->directory, version);

    struct instance *newcomer = cluster_directory(scene->cluster, "");
    for (size_t i = 0; i < scene->agent_count; i++)
        instance_await_agent(newcomer, scene->agents[i], true);
    given_table(newcomer->api, "t", TABLE);
    for (int i = 0; i < version + 5; i++)
        given_pin(newcomer->api, "t", "acme", 4 + i % 2);
    proxy_cut(to_zookeeper, scene->cluster->ensemble->ports[0].client);
    directory_keeps_its_map(absent, version);
    directory_keeps_its_map(scene->directory, version);
    /* The directory with the old map must not hold up the new cluster's automatic work. */
    rest_await(newcomer->api, "/v1/health", "{'planner':true}");

    WAIT_UNTIL(routing_find(table, "acme").stale);
    proxy_cut(link, newcomer->port);
    uint64_t heard = proxy_bytes(link, PROXY_REPLIES);
    WAIT_UNTIL(proxy_bytes(link, PROXY_REPLIES) > heard);
    REQUIRE_FOR(1000, routing_find(table, "acme").partition == 2 && routing_find(table, "acme").stale);
}

static void test_a_wiped_zookeeper_is_refused(void **state)
{
    struct scene *scene = table_start(state);
    given_pin(scene->api, "t", "acme", 2);
    another_map_is_refused(scene, "rm -r version-2");
}

static void test_a_rolled_back_zookeeper_is_refused(void **state)
{
    struct scene *scene = table_start(state);
    znodes_tamper(scene, "cp -a version-2 backup");
    WAIT_UNTIL(rest_try(scene->api, "PUT /v1/tables/t/keys/acme {'partition':2}") == 200);
    another_map_is_refused(scene, "rm -r version-2 && mv backup version-2");
}

int main(int argc G_GNUC_UNUSED, char **argv)
{
    const struct CMUnitTest tests[] = {
        SCENE_TEST(test_lookups_outlast_zookeeper_and_nothing_moves),
        SCENE_TEST(test_daemons_wait_for_zookeeper),
        SCENE_TEST(test_a_commit_whose_reply_is_lost_counts_once),
        SCENE_TEST(test_an_unknown_outcome_is_called_that),
        SCENE_TEST(test_a_wiped_zookeeper_is_refused),
        SCENE_TEST(test_a_rolled_back_zookeeper_is_refused),
    };
    return scenes_run(tests, G_N_ELEMENTS(tests), 1, argv);
}
