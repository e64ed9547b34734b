/* How many copies a table has, where they go, and what they may be asked. */
#include "tests/support/churn.h"
#include "tests/support/copies.h"
#include "tests/support/traffic.h"
#include "tests/support/znodes.h"

#define ROWS 50
#define ROW "/v1/tables/t/rows/b/a"
#define STALE_ROW ROW "?stale=true"
#define CHANGE "PATCH /v1/tables/t "

static const char *const keys[] = {"b", "j", "s", NULL};

static void test_defaults(void **state)
{
    struct scene *scene = copies_start(scene_empty(state), 3, "", "{'scheme':'hash','partitions':6}");
    struct rest *api = scene->api;
    REQUIRE_SHAPE(rest_ok(api, "GET /v1/tables/t"), "{'replicas':3,'min_in_sync':2}");
    assert_int_equal(shape_count(partitions_of(api, "t"), "{'state':'healthy','behind':[]}"), 6);
    for (size_t i = 0; i < scene->agent_count; i++)
        assert_int_equal(partitions_led(api, "t", scene->agents[i]->id), 2);
    assert_int_equal(length_at(rest_ok(api, "GET /v1/tables/t/keys/b"), "followers"), 2);
    stock_fill(api, "t", "b", ROWS);
    copies_verify(scene, "b", ROWS);

    REQUIRE_SHAPE(rest_ok(api, "PUT /v1/tables/one {'replicas':1}"), "{'min_in_sync':1}");
    REQUIRE_SHAPE(rest_ok(api, "PUT /v1/tables/two {'replicas':2}"), "{'min_in_sync':2}");
    REQUIRE_SHAPE(rest_ok(api, "PUT /v1/tables/all {'min_in_sync':3}"), "{'replicas':3,'min_in_sync':3}");
}

static void test_counts_that_cannot_be_met_are_refused(void **state)
{
    struct scene *scene = copies_start(scene_empty(state), 2, "", "{'partitions':1,'replicas':2}");
    struct rest *api = scene->api;
    int64_t version = instance_version(scene->directory);
    rest_refused(api, 409, "no_agents", "3", "PUT /v1/tables/u {'scheme':'hash'}");
    rest_refused(api, 409, "no_agents", "3", CHANGE "{'replicas':3}");
    const char *bad[][2] = {
        {"{'replicas':0}", "replicas"},
        {"{'replicas':8}", "replicas"},
        {"{'replicas':'2'}", "replicas"},
        {"{'replicas':2,'min_in_sync':0}", "min_in_sync"},
        {"{'replicas':2,'min_in_sync':3}", "min_in_sync"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(bad); i++) {
        rest_refused(api, 400, "bad_request", bad[i][1], "PUT /v1/tables/u %s", bad[i][0]);
        rest_refused(api, 400, "bad_request", bad[i][1], CHANGE "%s", bad[i][0]);
    }
    rest_refused(api, 400, "bad_request", "partitions", CHANGE "{'replicas':2,'partitions':2}");
    rest_refused(api, 404, "not_found", "u", "PATCH /v1/tables/u {'replicas':1}");
    assert_int_equal(instance_version(scene->directory), version);
}

static void test_copies_go_to_distinct_zones(void **state)
{
    struct scene *scene = scene_fill(scene_empty(state), 3, "", BUILTIN " --zone crowded");
    struct instance *east = scene_add(scene, BUILTIN " --zone east"),
                    *west = scene_add(scene, BUILTIN " --zone west");
    given_table(scene->api, "t", "{'scheme':'range','splits':['b','c','d','e','f','g','h','i','j']}");
    for (char key[] = "a"; *key <= 'j'; ++*key) {
        assert_int_equal(length_at(copies_of(scene, key), "followers"), 2);
        assert_true(copy_standing(scene, key, east) >= COPY_FOLLOWER);
        assert_true(copy_standing(scene, key, west) >= COPY_FOLLOWER);
    }
    /* With more copies than zones, the rest share one. */
    rest_ok(scene->api, CHANGE "{'replicas':4}");
    copies_await(scene, "healthy");
    assert_int_equal(length_at(copies_of(scene, "a"), "followers"), 3);
}

static void test_too_few_copies_stop_writes_but_not_reads(void **state)
{
    struct scene *scene = copies_start(scene_empty(state), 3, "", ONE_PARTITION);
    struct rest *api = scene->api;
    struct instance *first = copy_at(scene, "b", "followers.0"), *second = copy_at(scene, "b", "followers.1");
    stock_fill(api, "t", "b", ROWS);
    znodes_crash(scene, first);
    copies_await(scene, "degraded");
    rest_ok(api, "PUT " ROW " ['kept']");

    znodes_crash(scene, second);
    copies_await(scene, "read_only");
    rest_refused(api, 503, "too_few_copies", "in sync", "PUT " ROW " ['refused']");
    rest_refused(directly(copy_at(scene, "b", "leader")), 503, "too_few_copies", "in sync", "DELETE " ROW);
    REQUIRE_SHAPE(rest_ok(api, "GET " ROW), "['kept']");
    stock_verify(api, "t", "b", ROWS);

    instance_restart(first);
    copies_await(scene, "degraded");
    WAIT_UNTIL(rest_try(api, "PUT /v1/tables/t/rows/b/other 1") == 200);
    REQUIRE_SHAPE(rest_ok(api, "GET " ROW), "['kept']");
}

static void test_replicas_change_under_traffic(void **state)
{
    struct scene *scene = copies_start(scene_empty(state), 3, "", "{'partitions':1,'replicas':1}");
    struct rest *api = scene->api;
    stock_fill(api, "t", "b", 1000);
    struct churn *churn = churn_start(scene, "t", keys, CHURN_STRICT);
    const int counts[][2] = {{3, 2}, {2, 2}, {1, 1}};
    for (size_t i = 0; i < G_N_ELEMENTS(counts); i++) {
        churn_await(churn, 10);
        REQUIRE_SHAPE(rest_ok(api, CHANGE "{'replicas':%d}", counts[i][0]), "{'replicas':%d}", counts[i][0]);
        rest_await(api, "/v1/tables/t", "{'min_in_sync':%d}", counts[i][1]);
        WAIT_UNTIL((int)length_at(copies_of(scene, "b"), "followers") == counts[i][0] - 1);
        copies_await_freed(scene, "b");
        copies_verify(scene, "b", 1000);
    }
    churn_verify(churn, api);
}

/* It stays registered, and so live. */
static struct instance *follower_cut_off(struct scene *scene)
{
    struct instance *follower = copy_at(scene, "b", "followers.0");
    scene_part_from_agents(scene, follower);
    WAIT_UNTIL(copy_standing(scene, "b", follower) == COPY_BEHIND);
    return follower;
}

static void test_a_higher_minimum_waits_until_it_is_met(void **state)
{
    struct scene *scene = copies_start(scene_wired(state), 3, "", ONE_PARTITION);
    struct rest *api = scene->api;
    follower_cut_off(scene);
    REQUIRE_SHAPE(rest_ok(api, CHANGE "{'replicas':3,'min_in_sync':3}"),
                  "{'min_in_sync':2,'min_in_sync_pending':3}");
    rest_ok(api, "PUT " ROW " 1");

    network_heal(scene->network);
    rest_await(api, "/v1/tables/t", "{'min_in_sync':3}");
    follower_cut_off(scene);
    rest_refused(api, 503, "too_few_copies", "in sync", "PUT " ROW " 2");
}

static bool stale_read_gives(const struct instance *agent, const char *value)
{
    return rest_try(directly(agent), "GET " STALE_ROW) == 200 &&
           g_str_equal(buf_text(&agent->api->body), value);
}

static void test_followers_answer_only_stale_reads(void **state)
{
    struct scene *scene = copies_start(scene_wired(state), 3, "", ONE_PARTITION);
    struct instance *follower = copy_at(scene, "b", "followers.0");
    rest_ok(scene->api, "PUT " ROW " old");
    WAIT_UNTIL(stale_read_gives(follower, "old"));
    assert_string_equal(rest_header(follower->api, "Partdir-Stale"), "true");
    assert_int_equal(rest_try(directly(follower), "GET " ROW), 421);
    rest_ok(follower->api, "GET " ROW);
    assert_null(rest_header(follower->api, "Partdir-Stale"));
    rest_refused(follower->api, 400, "bad_request", "stale", "PUT " STALE_ROW " new");

    /* A copy that is behind could be arbitrarily old. */
    assert_ptr_equal(follower_cut_off(scene), follower);
    WAIT_UNTIL(rest_try(directly(follower), "GET " STALE_ROW) == 421);
}

static void test_a_stale_read_shows_no_write_that_may_be_undone(void **state)
{
    struct scene *scene = copies_start(scene_wired(state), 3, "", ONE_PARTITION);
    struct instance *leader = copy_at(scene, "b", "leader"), *reached = copy_at(scene, "b", "followers.0"),
                    *missed = copy_at(scene, "b", "followers.1");
    rest_ok(scene->api, "PUT " ROW " old");
    WAIT_UNTIL(stale_read_gives(reached, "old"));
    /* So that the copy that misses the write stays in sync, and could yet be promoted. */
    instance_freeze(scene->directory);
    network_part(scene->network, leader, missed, PROXY_BAR_SILENT);
    struct errand *write = errand_start(scene, leader, NO_FORWARDING, "PUT " ROW " new");
    REQUIRE_FOR(300, !stale_read_gives(reached, "new"));

    network_heal(scene->network);
    instance_thaw(scene->directory);
    assert_int_equal(errand_finish(write)->status, 200);
    WAIT_UNTIL(stale_read_gives(reached, "new"));
}

static void test_stale_reads_go_on_without_a_leader(void **state)
{
    struct scene *scene = copies_start(scene_empty(state), 3, "", ONE_PARTITION);
    struct way *library = scene_ways(scene, "t")->pdata[WAY_LIBRARY];
    rest_ok(scene->api, "PUT " ROW " value");
    for (size_t i = 0; i < scene->agent_count; i++)
        WAIT_UNTIL(stale_read_gives(scene->agents[i], "value"));
    struct instance *leader = copy_at(scene, "b", "leader");
    /* So that no follower takes over. */
    ensemble_kill(scene->cluster->ensemble, 0);
    instance_kill(leader);

    rest_ok(scene->api, "GET " STALE_ROW);
    assert_string_equal(buf_text(&scene->api->body), "value");
    assert_string_equal(rest_header(scene->api, "Partdir-Stale"), "true");
    struct partdir_call call = {sizeof call, .timeout_ms = 300};
    struct partdir_value value;
    assert_int_equal(partdir_get(library->handle, "b", 1, "a", 1, &call, &value), PARTDIR_UNAVAILABLE);
    call = (struct partdir_call){sizeof call, .allow_stale = true};
    assert_int_equal(partdir_get(library->handle, "b", 1, "a", 1, &call, &value), PARTDIR_OK);
    g_autofree char *text = value.data;
    assert_string_equal(text, "value");
    assert_true(value.stale);
}

int main(int argc G_GNUC_UNUSED, char **argv)
{
    const struct CMUnitTest tests[] = {
        SCENE_TEST(test_defaults),
        SCENE_TEST(test_counts_that_cannot_be_met_are_refused),
        SCENE_TEST(test_copies_go_to_distinct_zones),
        SCENE_TEST(test_too_few_copies_stop_writes_but_not_reads),
        SCENE_TEST(test_replicas_change_under_traffic),
        SCENE_TEST(test_a_higher_minimum_waits_until_it_is_met),
        SCENE_TEST(test_followers_answer_only_stale_reads),
        SCENE_TEST(test_a_stale_read_shows_no_write_that_may_be_undone),
        SCENE_TEST(test_stale_reads_go_on_without_a_leader),
    };
    return scenes_run(tests, G_N_ELEMENTS(tests), 1, argv);
}
