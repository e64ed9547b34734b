/* What the library and the gateways do when a leader stops answering. */
#include "tests/support/tables.h"
#include "tests/support/way.h"

/* A send that is not abandoned takes 4 s. */
#define FAILOVER_MS 3000
#define ROW "/v1/tables/t/rows/k"

static struct scene *table_start(void **state)
{
    struct scene *scene = scene_fill(scene_empty(state), 3, "", BUILTIN);
    given_table(scene->api, "t", "{'scheme':'hash','partitions':1}");
    rest_ok(scene->api, "PUT " ROW " [1]");
    return scene;
}

static size_t leader_index(struct scene *scene)
{
    return (size_t)(leader_of(scene->api, "t", 0)[1] - '1');
}

static void test_a_write_leaves_a_frozen_leader_with_the_map(void **state)
{
    struct scene *scene = table_start(state);
    GPtrArray *ways = scene_ways(scene, "t");
    for (size_t w = WAY_DIRECTORY; w <= WAY_AGENT; w++) {
        rest_await(scene->api, "/v1/tables/t", "{'states':{'healthy':1}}");
        size_t leader = leader_index(scene);
        struct way *way = ways->pdata[w == WAY_AGENT ? w + (leader + 1) % 3 : w];
        struct row_ask put = ask_put("k", "", way->name);
        way_expect(way, 200, ask_put("k", "", "before"));
        instance_freeze(scene->agents[leader]);
        int64_t start_ms = clock_ms();
        way_expect(way, 200, put);
        assert_in_range(clock_ms() - start_ms, 0, FAILOVER_MS);
        instance_thaw(scene->agents[leader]);
        way_require(way, put);
    }
}

/* A follower passes the read on until it has heard that the last write stands. */
static void own_answer_await(struct rest *follower)
{
    WAIT_UNTIL(rest_ok(follower, "GET " ROW "?stale=true") &&
               !g_strcmp0(rest_header(follower, "Partdir-Stale"), "true"));
}

static void test_stale_reads_go_on_where_no_failover_can(void **state)
{
    struct scene *scene = table_start(state);
    const struct way *library = scene_ways(scene, "t")->pdata[WAY_LIBRARY];
    size_t leader = leader_index(scene);
    struct rest *follower = scene->agents[(leader + 1) % 3]->api;
    own_answer_await(follower);
    assert_non_null(rest_header(follower, "ETag"));
    rest_ok(follower, "GET " ROW);
    assert_null(rest_header(follower, "Partdir-Stale"));
    rest_refused(follower, 400, "bad_request", "stale", "GET " ROW "?stale=maybe");
    own_answer_await(scene->agents[(leader + 2) % 3]->api);

    instance_kill(scene->directory);
    instance_freeze(scene->agents[leader]);
    struct partdir_value value;
    struct partdir_call call = {sizeof call, 2000, .allow_stale = true};
    assert_int_equal(partdir_get(library->handle, "k", 1, "", 0, &call, &value), PARTDIR_OK);
    assert_true(value.stale);
    assert_string_equal(value.data, "[1]");
    free(value.data);
    call = (struct partdir_call){sizeof call, 500};
    assert_int_equal(partdir_get(library->handle, "k", 1, "", 0, &call, &value), PARTDIR_UNAVAILABLE);
    instance_thaw(scene->agents[leader]);
}

static void test_too_few_copies_reaches_every_caller(void **state)
{
    struct scene *scene = table_start(state);
    const struct way *library = scene_ways(scene, "t")->pdata[WAY_LIBRARY];
    rest_ok(scene->api, "PATCH /v1/tables/t {'replicas':3,'min_in_sync':3}");
    rest_await(scene->api, "/v1/tables/t", "{'min_in_sync':3}");
    instance_kill(scene->agents[(leader_index(scene) + 1) % 3]);
    WAIT_UNTIL(partdir_put(library->handle, "k", 1, "", 0, "2", 1, NULL, NULL) == PARTDIR_TOO_FEW_COPIES);
    rest_refused(scene->api, 503, "too_few_copies", "", "PUT " ROW " [3]");
}

int main(int argc G_GNUC_UNUSED, char **argv)
{
    const struct CMUnitTest tests[] = {
        SCENE_TEST(test_a_write_leaves_a_frozen_leader_with_the_map),
        SCENE_TEST(test_stale_reads_go_on_where_no_failover_can),
        SCENE_TEST(test_too_few_copies_reaches_every_caller),
    };
    return scenes_run(tests, G_N_ELEMENTS(tests), 1, argv);
}
