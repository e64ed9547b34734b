/* Automatic balancing, rebalances and drains, on real agents that go on serving. */
#include "tests/support/churn.h"
#include "tests/support/copies.h"
#include "tests/support/program.h"
#include "tests/support/zipf.h"
#include "tests/support/znodes.h"

#define EAGER "--balance-after-ms 300"
#define DRY_RUN "POST /v1/rebalance {'dry_run':true}"
#define ROWS 60

/* One in each partition of SIX_PARTITIONS. */
static const char *const keys[] = {"a", "e", "i", "m", "q", "u", NULL};
#define SIX_PARTITIONS "{'scheme':'range','splits':['d','h','l','p','t']}"

static bool each_has(struct rest *api, size_t agents, const char *shape)
{
    return shape_count(value_at(rest_ok(api, "GET /v1/agents"), "agents"), "%s", shape) == agents;
}

static size_t operations_like(struct rest *api, const char *shape)
{
    return shape_count(value_at(rest_ok(api, "GET /v1/operations?limit=1000"), "operations"), "%s", shape);
}

static void test_a_new_agent_is_filled_and_a_restarted_one_leads_again(void **state)
{
    struct scene *scene = copies_start(scene_empty(state), 3, EAGER, "{'scheme':'modulo','partitions':16}");
    struct rest *api = scene->api;
    struct churn *churn = churn_start(scene, "t", keys, CHURN_STRICT);
    struct instance *added = scene_add(scene, BUILTIN);
    WAIT_UNTIL(each_has(api, 4, "{'partitions':12}") && !operations_like(api, "{'state':'running'}"));
    assert_int_equal(operations_like(api, "{'state':'failed'}"), 0);
    churn_verify(churn, api);

    instance_stop(added);
    instance_restart(added);
    WAIT_UNTIL(each_has(api, 4, "{'partitions':12,'leads':4}"));
    REQUIRE_SHAPE(rest_ok(api, DRY_RUN), "{'moves':[],'skew':{'before':{'copies':1.0,'leaders':1.0}}}");
}

static void test_a_hot_range_is_split_and_spread(void **state)
{
    struct scene *scene = copies_start(scene_empty(state), 3, EAGER, "{'scheme':'range'}");
    struct partdir_table *table = routing_table(scene_router(scene, scene->directory->url, NULL), "t");
    struct zipf *zipf = scene_defer(scene, (GDestroyNotify)zipf_stop, zipf_start(table, 2));
    assert_true(zipf_skew(zipf, 3, 100) == 3);
    WAIT_WITHIN(4 * PATIENCE_MS, zipf_skew(zipf, 3, 4000) <= 1.1);
    assert_int_equal(operations_like(scene->api, "{'state':'failed'}"), 0);
}

static struct scene *stocked_start(void **state, size_t agents, const char *flags)
{
    struct scene *scene = copies_start(scene_empty(state), agents, flags, SIX_PARTITIONS);
    for (const char *const *key = keys; *key; key++)
        stock_fill(scene->api, "t", *key, ROWS);
    scene->indirect = true;
    return scene;
}

static void stocks_verify(struct rest *api)
{
    for (const char *const *key = keys; *key; key++)
        stock_verify(api, "t", *key, ROWS);
}

static void test_a_drain_that_starts_during_a_rebalance(void **state)
{
    struct scene *scene = stocked_start(state, 3, "");
    struct rest *api = scene->api;
    rest_refused(api, 409, "no_agents", "keeps 3 copies", "POST /v1/agents/a1/drain");
    struct churn *churn = churn_start(scene, "t", keys, CHURN_STRICT);
    scene_add(scene, BUILTIN);
    scene_add(scene, BUILTIN);
    WAIT_UNTIL(int_at(rest_ok(api, DRY_RUN), "bytes") > 6 * ROWS * STOCK_ROW_BYTES);
    assert_in_range(int_at(api->json, "copies"), 6, 9);
    const char *rebalance = given_operation(api, "POST /v1/rebalance?wait=false&rate=50000");
    WAIT_UNTIL(operations_like(api, "{'kind':'balance','phase':'copying'}"));
    REQUIRE_SHAPE(rest_ok(api, "POST /v1/agents/a1/drain"), "{'state':'done','agent':'a1'}");
    assert_string_equal(end_of(api, rebalance), "done");
    assert_true(each_has(api, 1, "{'id':'a1','partitions':0,'cordoned':true}"));
    REQUIRE_SHAPE(rest_ok(api, DRY_RUN), "{'moves':[]}");
    assert_true(json_number_value(value_at(rest_ok(api, "GET /v1/load"), "skew.0.bytes")) < 1.25);
    WAIT_UNTIL(!stock_is_on(scene->agents[0]));
    instance_stop(scene->agents[0]);
    WAIT_UNTIL(rest_try(api, "DELETE /v1/agents/a1") == 200);
    churn_verify(churn, api);
    stocks_verify(api);
}

/* The target of a copy that is partly made, or NULL. */
static const char *target_halfway(struct rest *api)
{
    size_t index;
    json_t *operation;
    json_array_foreach (value_at(rest_ok(api, "GET /v1/operations?state=running"), "operations"), index,
                        operation)
        if (json_integer_value(value_at(operation, "progress.bytes")) &&
            shape_matches(operation, "{'phase':'copying'}"))
            return text_at(operation, "steps.0.to");
    return NULL;
}

static void test_a_drain_outlives_a_target_and_the_planner(void **state)
{
    struct scene *scene = stocked_start(state, 5, "--session-timeout-ms 2000");
    struct instance *second = cluster_directory(scene->cluster, "");
    const char *drain = given_operation(scene->api, "POST /v1/agents/a1/drain?wait=false&rate=30000"),
               *target;
    WAIT_UNTIL((target = target_halfway(scene->api)));
    znodes_crash(scene, scene->agents[target[1] - '1']);
    instance_freeze(scene->directory);
    assert_string_equal(end_of(second->api, drain), "done");
    assert_true(each_has(second->api, 1, "{'id':'a1','partitions':0}"));
    assert_true(operations_like(second->api, "{'kind':'balance','state':'failed'}") > 0);
    size_t operations = operations_like(second->api, "{'kind':'balance'}");
    instance_thaw(scene->directory);
    rest_await(scene->api, drain, "{'state':'done'}");
    REQUIRE_FOR(1000, operations_like(second->api, "{'kind':'balance'}") == operations);
    instance_kill(scene->agents[0]);
    stocks_verify(second->api);
}

static void test_the_commands_with_users_own_servers(void **state)
{
    struct scene *scene = scene_fill(scene_empty(state), 2, EAGER " --grace-ms 100", "--labels region=eu");
    struct rest *api = scene->api;
    OK("partdir pause && partdir create t --scheme modulo --partitions 12 && partdir create eu --partitions "
       "6 --labels region=eu");
    REFUSED(1, "labels region=us", "partdir configure eu --labels region=us");
    REFUSED(2, "NAME=VALUE", "partdir configure eu --labels eu");
    REFUSED(2, "--split-bytes", "partdir configure eu --split-bytes 4K");
    REQUIRE_TEXT(OK("partdir configure eu --split-bytes 2G --auto-balance on"), "2147483648");
    struct instance *added = scene_add(scene, "--labels 'disk=ssd, region=us'");
    REQUIRE_TEXT(OK("partdir agents"), "{\"disk\":\"ssd\",\"region\":\"us\"}");
    REQUIRE_TEXT(OK("partdir balance"), "Automatic work is paused");
    const char *plan = OK("partdir rebalance --dry-run");
    REQUIRE_TEXT(plan, "a3  copies");
    REQUIRE_TEXT(plan, "Moves: 4");
    REQUIRE_FOR(1000, !partitions_led(api, "t", "a3"));
    OK("partdir resume");
    WAIT_UNTIL(partitions_led(api, "t", "a3") == 4);
    assert_int_equal(partitions_led(api, "eu", "a3"), 0);

    OK("partdir pause");
    instance_stop(added);
    REQUIRE_FOR(1000, partitions_led(api, "t", "a3") == 4);
    REQUIRE_TEXT(OK("partdir drain a3"), "(drain) is done");
    assert_int_equal(partitions_led(api, "t", "a3"), 0);
    OK("partdir forget a3 && partdir cordon a1");
    REFUSED(1, "cordoned", "partdir move t --partition 1 --to a1");
    REFUSED(1, "only 0 live agents", "partdir drain a2");
    OK("partdir uncordon a1 && partdir move t --partition 1 --to a1");
    REQUIRE_SHAPE(json_array_get(partitions_of(api, "t"), 1), "{'home':'a1'}");
    OK("partdir release t --partition 1 && partdir configure t --partition 1 --labels region=eu");
    REQUIRE_SHAPE(json_array_get(partitions_of(api, "t"), 1), "{'home':null,'labels':{'region':'eu'}}");

    rest_ok(api, "POST /v1/agents/a2/load {}");
    rest_ok(api, "POST /v1/agents/a1/load {'partitions':[{'table':'t','partition':1,'reads':9000}]}");
    rest_await(api, "/v1/balance", "{'hot_spots':[{'table':'t','partition':1,'cause':'fixed_layout'}]}");
    REQUIRE_TEXT(OK("partdir top"), "does not split modulo");
    rest_refused(api, 400, "bad_request", "dry_run", "POST /v1/rebalance {'dry_run':'yes'}");
    rest_refused(api, 404, "not_found", "no agent", "POST /v1/agents/a9/drain");
}

int main(int argc, char **argv)
{
    (void)argc;
    const struct CMUnitTest tests[] = {
        SCENE_TEST(test_a_new_agent_is_filled_and_a_restarted_one_leads_again),
        SCENE_TEST(test_a_hot_range_is_split_and_spread),
        SCENE_TEST(test_a_drain_that_starts_during_a_rebalance),
        SCENE_TEST(test_a_drain_outlives_a_target_and_the_planner),
        SCENE_TEST(test_the_commands_with_users_own_servers),
    };
    return scenes_run(tests, G_N_ELEMENTS(tests), 1, argv);
}
