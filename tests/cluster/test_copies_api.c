/* The directory's side of replication. The agents are only registrations, and the test reports for them. */
#include <inttypes.h>

#include "common/registration/registration.h"
#include "common/rows/internal.h"
#include "common/zk/zk.h"
#include "tests/support/tables.h"
#include "tests/support/znodes.h"

static void agent_set(struct scene *scene, struct zk *zk, const char *id, bool live)
{
    AUTO_BUF data = {0};
    registration_put(
        &data, 1,
        &(struct agent){{id, scene->directory->address, .live = true}, STORE_BUILTIN, WEIGHT_UNIT, 1});
    struct zk_op op = zk_op(live ? ZK_EPHEMERAL : ZK_DELETE, AGENTS_PATH "/%s", id);
    op.data = buf_slice(&data);
    WAIT_UNTIL(!zk_is_lost(zk_run(zk, &op, 1)));
    WAIT_UNTIL(shape_find(value_at(rest_ok(scene->api, "GET /v1/agents"), "agents"), "{'id':'%s','live':%s}",
                          id, live ? "true" : "false"));
}

static struct zk *agents_start(struct scene *scene, const char *directory_flags)
{
    struct zk *zk = scene_znodes(scene_fill(scene, 0, directory_flags, ""), NULL);
    for (int i = 1; i <= 3; i++)
        agent_set(scene, zk, textf("a%d", i), true);
    return zk;
}

static void tell(struct scene *scene, const char *agent, const char *fields)
{
    rest_ok(scene->api, "POST " COPIES_PATH " {'agent':'%s','version':%" PRId64 ",%s}", agent,
            instance_version(scene->directory), fields);
}

/* Says for its source that each repair under way is complete. True once the table has the shape. */
static bool repairs_finish(struct rest *api, const char *shape)
{
    g_autoptr(json_t) running =
        json_incref(value_at(rest_ok(api, "GET /v1/operations?state=running"), "operations"));
    size_t index;
    json_t *operation;
    json_array_foreach (running, index, operation)
        if (shape_matches(operation, "{'kind':'repair','phase':'copying'}"))
            rest_ok(api,
                    "POST " REPORT_PATH " {'table':0,'transfer':%" PRId64 ",'attempt':%" PRId64
                    ",'agent':'%s','state':'drained'}",
                    int_at(operation, "transfer"), int_at(operation, "version"),
                    json_object_iter_key(json_object_iter(value_at(operation, "sources"))));
    return shape_matches(rest_ok(api, "GET /v1/tables/t"), "%s", shape);
}

static void test_a_lost_agent_is_replaced(void **state)
{
    struct scene *scene = scene_empty(state);
    struct zk *zk = agents_start(scene, "--replace-after-ms 300");
    struct rest *api = scene->api;
    REQUIRE_SHAPE(rest_ok(api, "PUT /v1/tables/t {'partitions':60}"),
                  "{'replicas':3,'min_in_sync':2,'min_in_sync_pending':null,'states':{'healthy':60}}");
    tell(scene, "a2", "'views':{'a2':{'a1':500},'a3':{'a1':500}}");
    assert_int_equal(partitions_led(api, "t", "a2"), 30);
    agent_set(scene, zk, "a1", false);
    REQUIRE_SHAPE(rest_ok(api, "GET /v1/tables/t"), "{'states':{'healthy':0,'degraded':60}}");
    agent_set(scene, zk, "a4", true);
    WAIT_UNTIL(repairs_finish(api, "{'states':{'healthy':60}}"));
    rest_ok(api, "DELETE /v1/agents/a1");
}

static void test_the_count_of_copies_changes(void **state)
{
    struct scene *scene = scene_empty(state);
    agents_start(scene, "");
    struct rest *api = scene->api;
    given_table(api, "t", "{'partitions':6,'replicas':1}");
    rest_refused(api, 409, "no_agents", "4 live agents", "PATCH /v1/tables/t {'replicas':4}");
    rest_refused(api, 400, "bad_request", "scheme", "PATCH /v1/tables/t {'scheme':'range'}");
    rest_refused(api, 404, "not_found", "u", "PATCH /v1/tables/u {'replicas':1}");
    REQUIRE_SHAPE(rest_ok(api, "PATCH /v1/tables/t {'replicas':3}"),
                  "{'min_in_sync':1,'min_in_sync_pending':2}");
    WAIT_UNTIL(repairs_finish(api, "{'min_in_sync':2,'min_in_sync_pending':null,'states':{'healthy':6}}"));
    rest_ok(api, "PATCH /v1/tables/t {'replicas':1}");
    WAIT_UNTIL(shape_count(partitions_of(api, "t"), "{'followers':[]}") == 6);
}

static void test_promotion_needs_confirming(void **state)
{
    struct scene *scene = scene_empty(state);
    struct zk *zk = agents_start(scene, "");
    struct rest *api = scene->api;
    given_table(api, "t", "{'partitions':1,'replicas':2}");
    tell(scene, "a1", "'views':{'a1':{'a2':500}}");
    REQUIRE_SHAPE(partitions_of(api, "t"),
                  "[{'leader':'a1','followers':[],'behind':['a2'],'state':'read_only'}]");
    agent_set(scene, zk, "a1", false);
    REQUIRE_SHAPE(partitions_of(api, "t"), "[{'state':'unavailable'}]");
    rest_refused(api, 400, "bad_request", "loses every write",
                 "POST /v1/tables/t/partitions/0/promote {'agent':'a2'}");
    rest_ok(api, "POST /v1/tables/t/partitions/0/promote {'agent':'a2','lose_writes':true}");
    WAIT_UNTIL(repairs_finish(api, "{'states':{'healthy':1}}"));
    REQUIRE_SHAPE(partitions_of(api, "t"), "[{'leader':'a2','followers':['a3'],'behind':[]}]");
}

int main(int argc G_GNUC_UNUSED, char **argv)
{
    const struct CMUnitTest tests[] = {
        SCENE_TEST(test_a_lost_agent_is_replaced),
        SCENE_TEST(test_the_count_of_copies_changes),
        SCENE_TEST(test_promotion_needs_confirming),
    };
    return scenes_run(tests, G_N_ELEMENTS(tests), 1, argv);
}
