/* An agent's data folder: it keeps what was acknowledged, and the wrong one is never taken for it. */
#include <unistd.h>

#include "tests/support/churn.h"
#include "tests/support/copies.h"
#include "tests/support/program.h"
#include "tests/support/znodes.h"

#define RESET "POST /v1/agents/a1/reset "

static void test_rows_survive_kill(void **state)
{
    static const char *const keys[] = {"b", "j", "s", NULL};
    struct scene *scene = stock_start(state, "");
    struct churn *churn = churn_start(scene, "t", keys, CHURN_RETRYING);
    for (size_t i = 0; i < scene->agent_count; i++) {
        churn_await(churn, 20);
        stock_fill(scene->api, "t", keys[i], 100);
        znodes_crash(scene, scene->agents[i]);
        /* On a new port, which the clients have to learn of. */
        scene->agents[i] = cluster_agent(scene->cluster, scene->agents[i]->id, BUILTIN);
        stock_verify(scene->api, "t", keys[i], 100);
    }
    churn_verify(churn, scene->api);
}

static void start_refused(struct scene *scene, const char *id, const char *flags, const char *cause)
{
    struct instance *agent =
        cluster_launch(scene->cluster, id, textf(BUILTIN " --data %s %s", scene->agents[0]->data, flags));
    assert_int_equal(instance_await_exit(agent), 1);
    REQUIRE(instance_logged(agent, cause));
}

static void test_a_folder_serves_one_agent_of_one_cluster(void **state)
{
    struct scene *scene = stock_start(state, "");
    stock_fill(scene->api, "t", "b", 10);
    start_refused(scene, "a1", "", "another agent is using it");
    instance_stop(scene->agents[0]);
    start_refused(scene, "a4", "", "belongs to agent \"a1\"");
    const char *root = textf("--root %s-other", scene->cluster->root);
    start_refused(scene, "a1", root, "belongs to cluster");
    struct instance *other = cluster_directory(scene->cluster, root);
    start_refused(scene, "a1", root, "belongs to cluster");

    REQUIRE_SHAPE(rest_ok(other->api, "GET /v1/agents"), "{'agents':[]}");
    assert_int_equal(length_at(rest_ok(scene->api, "GET /v1/agents"), "agents"), 3);
    instance_restart(scene->agents[0]);
    stock_verify_at(scene->api, "t", "b", 10, "a1");
}

/* Runs a shell command on data-a1 while its agent is stopped. */
static void folder_change(struct scene *scene, const char *command, bool live_after)
{
    struct instance *agent = scene->agents[0];
    instance_stop(agent);
    instance_await_agent(scene->directory, agent, false);
    program_run(scene, 0, "%s", command);
    REQUIRE(truncate(agent->log, 0) == 0);
    instance_restart(agent);
    WAIT_UNTIL(live_after || instance_logged(agent, "data folder than the one that holds its rows"));
    instance_await_agent(scene->directory, agent, live_after);
}

static void folder_is_refused(struct scene *scene, const char *cause)
{
    struct rest *direct = directly(scene->agents[0]);
    rest_refused(direct, 503, "unavailable", cause, "GET /v1/tables/t/rows?key=b");
    assert_non_null(rest_header(direct, "Retry-After"));
    REQUIRE_SHAPE(rest_ok(scene->api, "GET /v1/tables/t/keys/b"), "{'owner':{'id':'a1','live':false}}");
    rest_refused(scene->api, 409, "conflict", "a1", "PUT /v1/tables/t/keys/b {'agent':'a2'}");
    rest_refused(scene->api, 409, "conflict", "may hold rows", "DELETE /v1/tables/t");
}

static void test_an_empty_folder_is_not_served_until_a_reset(void **state)
{
    struct scene *scene = stock_start(state, "");
    struct rest *api = scene->api;
    stock_fill(api, "t", "b", 10);
    rest_refused(api, 409, "conflict", "a1", RESET "{'lose_rows':true}");
    folder_change(scene, "mv data-a1 true", false);
    folder_is_refused(scene, "another data folder");
    folder_change(scene, "mv data-a1 empty && mv true data-a1", true);
    stock_verify_at(api, "t", "b", 10, "a1");

    folder_change(scene, "rm -r data-a1 && mv empty data-a1", false);
    WAIT_UNTIL(rest_try(api, RESET "{}") == 400);
    rest_ok(api, RESET "{'lose_rows':true}");
    instance_await_agent(scene->directory, scene->agents[0], true);
    stock_verify_at(api, "t", "b", 0, "a1");
    stock_fill(api, "t", "b", 3);
    given_pin(api, "t", "b", 1);
    stock_verify_at(api, "t", "b", 3, "a2");
}

static void test_an_older_folder_is_not_served_until_a_reset(void **state)
{
    struct scene *scene = stock_start(state, "");
    struct rest *api = scene->api;
    stock_fill(api, "t", "b", 10);
    stock_fill(api, "t", "c", 2);
    folder_change(scene, "cp -a data-a1 older", true);
    given_pin(api, "t", "c", 1);
    rest_ok(api, "DELETE /v1/tables/t/rows/c/r000001");
    folder_change(scene, "mv data-a1 true && cp -a older data-a1", false);
    folder_is_refused(scene, "an older data folder");
    folder_change(scene, "rm -r data-a1 && mv true data-a1", true);
    stock_verify_at(api, "t", "b", 10, "a1");

    folder_change(scene, "rm -r data-a1 && mv older data-a1", false);
    WAIT_UNTIL(rest_try(api, RESET "{'lose_rows':true}") == 200);
    instance_await_agent(scene->directory, scene->agents[0], true);
    stock_verify_at(api, "t", "b", 10, "a1");
    /* The folder still has both rows of c. */
    given_pin(api, "t", "c", 0);
    stock_verify_at(api, "t", "c", 1, "a1");
}

int main(int argc G_GNUC_UNUSED, char **argv)
{
    const struct CMUnitTest tests[] = {
        SCENE_TEST(test_rows_survive_kill),
        SCENE_TEST(test_a_folder_serves_one_agent_of_one_cluster),
        SCENE_TEST(test_an_empty_folder_is_not_served_until_a_reset),
        SCENE_TEST(test_an_older_folder_is_not_served_until_a_reset),
    };
    return scenes_run(tests, G_N_ELEMENTS(tests), 1, argv);
}
