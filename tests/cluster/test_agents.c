/* Agents coming and going, and what the planning directory does about it. */
#include <microhttpd.h>
#include <netinet/in.h>
#include <stdatomic.h>

#include "common/registration/registration.h"
#include "tests/support/ports.h"
#include "tests/support/tables.h"
#include "tests/support/znodes.h"

#define TABLE "{'scheme':'hash','partitions':12}"
#define SHORT_GRACE "--grace-ms 300 "
#define LONG_GRACE "--grace-ms 600000 "

static struct scene *table_start(void **state, size_t agents, const char *directory_flags,
                                 const char *agent_flags)
{
    struct scene *scene = scene_fill(scene_empty(state), agents, directory_flags, agent_flags);
    given_table(scene->api, "t", TABLE);
    return scene;
}

static size_t failovers(struct rest *api)
{
    return shape_count(value_at(rest_ok(api, "GET /v1/operations"), "operations"), "{'kind':'failover'}");
}

static void test_registration_is_listed(void **state)
{
    struct scene *scene = scene_start(state, 0);
    g_setenv("PARTDIR_ZONE", "z1", true);
    struct instance *agent = cluster_agent(
        scene->cluster, "a1", "--advertise 127.0.0.9:77 --endpoint redis://127.0.0.1:1 --weight 2.5");
    REQUIRE_SHAPE(agent->api->json, "{'status':'ok','id':'a1','registered':true,'healthy':true}");
    rest_await(scene->api, "/v1/agents",
               "{'agents':[{'id':'a1','address':'127.0.0.9:77','endpoint':'redis://127.0.0.1:1',"
               "'zone':'z1','live':true,'store':'none','weight':2.5,'partitions':0}]}");
}

static void test_a_second_holder_of_an_id_is_refused(void **state)
{
    struct scene *scene = scene_start(state, 1);
    int64_t version = instance_version(scene->directory);
    struct instance *twin = cluster_launch(scene->cluster, "a1", "");
    assert_int_equal(instance_await_exit(twin), 1);
    assert_true(instance_logged(twin, scene->agents[0]->address));
    REQUIRE_SHAPE(rest_ok(scene->agents[0]->api, "GET /v1/health"), "{'registered':true}");
    assert_int_equal(instance_version(scene->directory), version);
}

static void test_sigterm_leaves_without_waiting_for_the_session(void **state)
{
    struct scene *scene = table_start(state, 1, LONG_GRACE, "");
    struct zk *znodes = scene_znodes(scene, NULL);
    assert_int_equal(znodes_count(znodes, AGENTS_PATH), 1);
    instance_stop(scene->agents[0]);
    assert_int_equal(znodes_count(znodes, AGENTS_PATH), 0);
    rest_await(scene->api, "/v1/tables/t/keys/k", "{'owner':{'id':'a1','live':false}}");
    rest_refused(scene->api, 409, "conflict", "a1", "DELETE /v1/agents/a1");
}

static void test_a_crashed_agent_loses_its_partitions(void **state)
{
    struct scene *scene = table_start(state, 3, SHORT_GRACE, "--session-timeout-ms 2000");
    struct rest *api = scene->api;
    int first_epoch = int_at(partitions_of(api, "t"), "0.epoch");
    instance_kill(scene->agents[2]);
    WAIT_UNTIL(partitions_led(api, "t", "a3") == 0);
    assert_int_equal(partitions_led(api, "t", "a1"), 6);
    assert_int_equal(shape_count(partitions_of(api, "t"), "{'epoch':%d}", first_epoch), 8);
    REQUIRE_SHAPE(rest_ok(api, "GET /v1/history?table=t&limit=1"),
                  "{'history':[{'action':'failover','actor':'partdir'}]}");

    const char *settled = partitions_digest(api, "t");
    instance_restart(scene->agents[2]);
    instance_await_agent(scene->directory, scene->agents[2], true);
    REQUIRE_FOR(600, g_str_equal(partitions_digest(api, "t"), settled));

    instance_stop(scene->agents[2]);
    instance_await_agent(scene->directory, scene->agents[2], false);
    REQUIRE_SHAPE(rest_ok(api, "DELETE /v1/agents/a3"), "{'agent':'a3'}");
    REQUIRE_SHAPE(rest_ok(api, "GET /v1/agents"), "{'agents':[{'id':'a1'},{'id':'a2'}]}");
}

static void test_a_return_within_the_grace_period_moves_nothing(void **state)
{
    struct scene *scene = table_start(state, 2, "--grace-ms 2500", "");
    const char *before = partitions_digest(scene->api, "t");
    instance_stop(scene->agents[1]);
    instance_await_agent(scene->directory, scene->agents[1], false);
    instance_restart(scene->agents[1]);
    REQUIRE_FOR(3200, g_str_equal(partitions_digest(scene->api, "t"), before));
}

static void test_the_first_agent_back_does_not_take_everything(void **state)
{
    struct scene *scene = table_start(state, 2, "--grace-ms 2000", "");
    const char *before = partitions_digest(scene->api, "t");
    instance_stop(scene->agents[0]);
    instance_stop(scene->agents[1]);
    REQUIRE_FOR(2500, failovers(scene->api) == 0);
    instance_restart(scene->agents[0]);
    instance_await_agent(scene->directory, scene->agents[0], true);
    REQUIRE_FOR(500, g_str_equal(partitions_digest(scene->api, "t"), before));
    WAIT_UNTIL(partitions_led(scene->api, "t", "a1") == 12);
}

static void test_ten_expired_sessions_leave_one_registration(void **state)
{
    struct scene *scene = table_start(state, 1, LONG_GRACE, "--session-timeout-ms 500");
    struct instance *agent = scene->agents[0];
    for (int i = 0; i < 10; i++) {
        instance_freeze(agent);
        instance_await_agent(scene->directory, agent, false);
        instance_thaw(agent);
        instance_await_agent(scene->directory, agent, true);
    }
    rest_await(scene->api, "/v1/agents", "{'agents':[{'id':'a1','live':true,'partitions':12}]}");
    WAIT_UNTIL(ensemble_figure(scene->cluster->ensemble, "zk_global_sessions") == 2);
}

static void test_a_restart_inside_the_session_timeout_takes_over(void **state)
{
    struct scene *scene = table_start(state, 1, LONG_GRACE, "--session-timeout-ms 1500");
    instance_kill(scene->agents[0]);
    struct instance *successor = cluster_agent(scene->cluster, "a1", scene->agents[0]->flags);
    rest_await(scene->api, "/v1/agents",
               "{'agents':[{'id':'a1','address':'%s','live':true,'partitions':12}]}", successor->address);
}

/* The user's own server, for --health. */
static atomic_uint server_status;
static struct MHD_Daemon *server;

static enum MHD_Result server_answer(void *context G_GNUC_UNUSED, struct MHD_Connection *connection,
                                     const char *url G_GNUC_UNUSED, const char *method G_GNUC_UNUSED,
                                     const char *version G_GNUC_UNUSED, const char *body G_GNUC_UNUSED,
                                     size_t *body_len G_GNUC_UNUSED, void **request G_GNUC_UNUSED)
{
    struct MHD_Response *response = MHD_create_response_from_buffer(0, NULL, MHD_RESPMEM_PERSISTENT);
    enum MHD_Result result = MHD_queue_response(connection, server_status, response);
    MHD_destroy_response(response);
    return result;
}

static void server_start(uint16_t port)
{
    struct sockaddr_in address = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
    server_status = 200;
    server = MHD_start_daemon(MHD_USE_INTERNAL_POLLING_THREAD, port, NULL, NULL, server_answer, NULL,
                              MHD_OPTION_SOCK_ADDR, &address, MHD_OPTION_END);
    REQUIRE(server);
}

static void server_stop(void *unused G_GNUC_UNUSED)
{
    g_clear_pointer(&server, MHD_stop_daemon);
}

static void test_health_checks_fail_and_recover(void **state)
{
    struct scene *scene = scene_fill(scene_empty(state), 0, SHORT_GRACE, "");
    scene_defer(scene, server_stop, NULL);
    uint16_t port = port_reserve();
    server_start(port);
    struct instance *http =
        cluster_agent(scene->cluster, "http", textf("--health http://127.0.0.1:%u/up", port));
    struct instance *tcp = cluster_agent(scene->cluster, "tcp", textf("--health tcp://127.0.0.1:%u", port));
    instance_await_agent(scene->directory, http, true);
    instance_await_agent(scene->directory, tcp, true);
    given_table(scene->api, "t", TABLE);

    server_status = 500;
    WAIT_UNTIL(partitions_led(scene->api, "t", "tcp") == 12);
    REQUIRE_SHAPE(rest_ok(http->api, "GET /v1/health"), "{'registered':true,'healthy':false}");
    server_stop(NULL);
    instance_await_agent(scene->directory, tcp, false);

    server_start(port);
    instance_await_agent(scene->directory, http, true);
    instance_await_agent(scene->directory, tcp, true);
}

static bool is_planner(struct instance *directory)
{
    return shape_matches(rest_ok(directory->api, "GET /v1/health"), "{'planner':true}");
}

/* The scene's directory plans, and the one returned stands by. */
static struct instance *standby_start(struct scene *scene)
{
    WAIT_UNTIL(is_planner(scene->directory));
    struct instance *standby = cluster_directory(scene->cluster, SHORT_GRACE);
    assert_false(is_planner(standby));
    return standby;
}

static void test_another_directory_takes_over_from_a_killed_planner(void **state)
{
    struct scene *scene = table_start(state, 2, SHORT_GRACE "--session-timeout-ms 2000", "");
    struct instance *standby = standby_start(scene);
    instance_kill(scene->directory);
    instance_stop(scene->agents[1]);
    WAIT_UNTIL(partitions_led(standby->api, "t", "a1") == 12);
    assert_true(is_planner(standby));
}

static void test_a_thawed_planner_commits_no_old_decision(void **state)
{
    struct scene *scene = table_start(state, 2, "--grace-ms 1500 --session-timeout-ms 2000", "");
    struct instance *standby = standby_start(scene);
    /* It is frozen knowing that a2 is down, and wakes with the grace period long over. */
    instance_stop(scene->agents[1]);
    instance_await_agent(scene->directory, scene->agents[1], false);
    instance_freeze(scene->directory);
    WAIT_UNTIL(partitions_led(standby->api, "t", "a1") == 12);
    instance_restart(scene->agents[1]);
    instance_await_agent(standby, scene->agents[1], true);
    int version =
        int_at(rest_ok(standby->api, "POST /v1/tables/t/partitions/1/move {'agent':'a2'}"), "version");

    instance_thaw(scene->directory);
    rest_await(scene->api, "/v1/health", "{'version':%d,'stale':false}", version);
    REQUIRE_FOR(2000, instance_version(standby) == version);
    assert_int_equal(failovers(scene->api), 1);
    WAIT_UNTIL(is_planner(scene->directory) != is_planner(standby));
}

int main(int argc G_GNUC_UNUSED, char **argv)
{
    const struct CMUnitTest tests[] = {
        SCENE_TEST(test_registration_is_listed),
        SCENE_TEST(test_a_second_holder_of_an_id_is_refused),
        SCENE_TEST(test_sigterm_leaves_without_waiting_for_the_session),
        SCENE_TEST(test_a_crashed_agent_loses_its_partitions),
        SCENE_TEST(test_a_return_within_the_grace_period_moves_nothing),
        SCENE_TEST(test_the_first_agent_back_does_not_take_everything),
        SCENE_TEST(test_ten_expired_sessions_leave_one_registration),
        SCENE_TEST(test_a_restart_inside_the_session_timeout_takes_over),
        SCENE_TEST(test_health_checks_fail_and_recover),
        SCENE_TEST(test_another_directory_takes_over_from_a_killed_planner),
        SCENE_TEST(test_a_thawed_planner_commits_no_old_decision),
    };
    return scenes_run(tests, G_N_ELEMENTS(tests), 1, argv);
}
