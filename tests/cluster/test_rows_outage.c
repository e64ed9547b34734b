/* Rows while ZooKeeper and the directories are down, or come back with another map. */
#include "common/rows/internal.h"
#include "tests/support/copies.h"
#include "tests/support/rig.h"
#include "tests/support/znodes.h"

static const char *const keys[] = {"b", "j", "s", NULL};

static void test_rows_need_neither_zookeeper_nor_a_directory(void **state)
{
    struct scene *scene = stock_start(state, "");
    struct churn *churn = churn_start(scene, "t", keys, CHURN_STRICT | CHURN_NO_DIRECTORY);
    churn_await(churn, 20);
    struct way *library = scene_ways(scene, "t")->pdata[WAY_LIBRARY];
    scene_control_kill(scene);
    WAIT_UNTIL(routing_find(library->handle, "b").stale);
    churn_verify(churn, scene->agents[0]->api);
}

static void test_an_agent_restarts_without_them(void **state)
{
    struct scene *scene = stock_start(state, "");
    struct churn *churn = churn_start(scene, "t", keys, CHURN_RETRYING | CHURN_NO_DIRECTORY);
    churn_await(churn, 20);
    given_pin(scene->api, "t", "b", 1);
    churn_await(churn, 20);
    /* All at once, as in a power cut, with no time to save the map at leisure. */
    instance_kill(scene->agents[1]);
    scene_control_kill(scene);
    instance_spawn(scene->agents[1]);
    churn_verify(churn, scene->agents[1]->api);
}

static void test_a_move_in_the_middle_stops_no_client(void **state)
{
    struct rig *rig = rig_start(state, RIG_PARTITION);
    struct scene *scene = rig->scene;
    struct churn *churn = churn_start(scene, "t", rig_keys, CHURN_STRICT | CHURN_NO_DIRECTORY);
    churn_await(churn, 20);
    rig_move_until(rig, RIG_COPYING);
    scene_control_kill(scene);
    /* The copy ends, and the source tries to say so. To see that, the proxy needs some port that is open. */
    proxy_cut(rig->to_directory, scene->agents[2]->port);
    proxy_stall_at(rig->to_directory, RIG_DRAINED);
    proxy_heal(rig->to_target);
    WAIT_UNTIL(proxy_holding(rig->to_directory));
    proxy_cut(rig->to_directory, scene->directory->port);
    churn_await(churn, 50);
    scene_control_revive(scene);
    assert_string_equal(rig_settle(rig), "done");
    churn_verify(churn, scene->api);
}

static void switch_outlives_the_directory(void **state, enum rig_step step)
{
    struct rig *rig = rig_start(state, RIG_PARTITION);
    struct churn *churn = churn_start(rig->scene, "t", rig_keys, CHURN_RETRYING | CHURN_NO_DIRECTORY);
    churn_await(churn, 5);
    rig_move_until(rig, step);
    instance_kill(rig->scene->directory);
    /* Drops the change that was on its way to the other agent. */
    proxy_cut(rig->to_directory, 0);
    rig_release_agents(rig);
    churn_verify(churn, rig->source->api);
    rest_ok(directly(rig->target), "GET /v1/tables/t/rows/ant/r000000");
}

static void test_the_source_passes_a_switch_on_to_the_target(void **state)
{
    switch_outlives_the_directory(state, RIG_SOURCE_KNOWS);
}

static void test_the_target_passes_a_switch_on_to_the_source(void **state)
{
    switch_outlives_the_directory(state, RIG_TARGET_KNOWS);
}

/* An agent that refuses the map may decline to say. */
static bool admits_to_no_rows(const struct instance *agent)
{
    return rest_try(agent->api, "GET " HAS_ROWS_PATH "0") == 200 &&
           shape_matches(agent->api->json, "{'rows':false}");
}

/* Puts the agents, running and restarted, before a longer map in which table t has been dropped. Then brings
 * the true map back. */
static void another_map_deletes_nothing(struct scene *scene, const char *command, bool foreign)
{
    stock_fill(scene->api, "t", "b", 10);
    stock_fill(scene->api, "t", "j", 10);
    WAIT_UNTIL(rest_try(scene->api, "PUT /v1/tables/t/keys/b {'agent':'a3'}") == 200);
    stock_verify(scene->api, "t", "b", 10);
    int64_t version = instance_version(scene->directory);
    znodes_crash(scene, scene->agents[2]);
    instance_stop(scene->directory);
    znodes_tamper(scene, textf("mv version-2 true && %s", command));

    instance_restart(scene->directory);
    struct instance *filler = cluster_agent(scene->cluster, "filler", "");
    instance_await_agent(scene->directory, filler, true);
    for (int i = 0; i < version + 5; i++) {
        rest_try(scene->api, "DELETE /v1/tables/t?confirm=t");
        given_table(scene->api, "t", "{'scheme':'hash','partitions':1,'store':'none'}");
    }
    instance_spawn(scene->agents[2]);
    if (foreign)
        assert_int_equal(instance_await_exit(scene->agents[2]), 1);
    else
        instance_await(scene->agents[2]);
    REQUIRE_FOR(2500, stock_is_on(scene->agents[1]) && !admits_to_no_rows(scene->agents[2]));
    stock_verify(scene->agents[1]->api, "t", "j", 10);

    instance_stop(filler);
    instance_stop(scene->directory);
    if (!foreign)
        instance_stop(scene->agents[2]);
    znodes_tamper(scene, "rm -r version-2 && mv true version-2");
    instance_restart(scene->directory);
    instance_restart(scene->agents[2]);
    stock_verify_at(scene->api, "t", "b", 10, "a3");
    stock_verify_at(scene->api, "t", "j", 10, "a2");
}

static void test_a_wiped_zookeeper_deletes_no_rows(void **state)
{
    another_map_deletes_nothing(stock_start(state, ""), "true", true);
}

static void test_a_rolled_back_zookeeper_deletes_no_rows(void **state)
{
    struct scene *scene = stock_start(state, "");
    znodes_tamper(scene, "cp -a version-2 backup");
    another_map_deletes_nothing(scene, "mv backup version-2", false);
}

int main(int argc G_GNUC_UNUSED, char **argv)
{
    const struct CMUnitTest tests[] = {
        SCENE_TEST(test_rows_need_neither_zookeeper_nor_a_directory),
        SCENE_TEST(test_an_agent_restarts_without_them),
        SCENE_TEST(test_a_move_in_the_middle_stops_no_client),
        SCENE_TEST(test_the_source_passes_a_switch_on_to_the_target),
        SCENE_TEST(test_the_target_passes_a_switch_on_to_the_source),
        SCENE_TEST(test_a_wiped_zookeeper_deletes_no_rows),
        SCENE_TEST(test_a_rolled_back_zookeeper_deletes_no_rows),
    };
    return scenes_run(tests, G_N_ELEMENTS(tests), 1, argv);
}
