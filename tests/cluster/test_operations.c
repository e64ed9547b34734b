/* Moving, splitting and merging partitions, and the record that operations leave. */
#include <inttypes.h>

#include "tests/support/tables.h"
#include "tests/support/traffic.h"

/* Table t: partition 0 on a1 holds the keys below "m", and 1 on a2 the rest. */
static struct scene *halves_start(void **state)
{
    struct scene *scene = scene_start(state, 2);
    given_table(scene->api, "t", "{'scheme':'range','splits':['m']}");
    REQUIRE_SHAPE(partitions_of(scene->api, "t"), "[{'leader':'a1'},{'leader':'a2'}]");
    return scene;
}

static void test_move_raises_only_its_epoch(void **state)
{
    struct rest *api = halves_start(state)->api;
    int64_t old_epoch = int_at(partitions_of(api, "t"), "1.epoch");
    json_t *reply = rest_ok(api, "POST /v1/tables/t/partitions/0/move {'agent':'a2'}");
    REQUIRE_SHAPE(reply, "{'table':'t','partition':0,'state':'done'}");
    int64_t version = int_at(reply, "version");
    REQUIRE_SHAPE(partitions_of(api, "t"), "[{'leader':'a2','epoch':%" PRId64 "},{'epoch':%" PRId64 "}]",
                  version, old_epoch);
    REQUIRE_SHAPE(rest_ok(api, "GET /v1/tables/t/keys/a"), "{'owner':{'id':'a2'}}");
    REQUIRE_SHAPE(rest_ok(api, "POST /v1/tables/t/partitions/0/move {'agent':'a2'}"),
                  "{'operation':null,'version':%" PRId64 "}", version);
}

static void test_split_at_a_key(void **state)
{
    struct rest *api = halves_start(state)->api;
    given_pin(api, "t", "zebra", 0);
    REQUIRE_SHAPE(rest_ok(api, "POST /v1/tables/t/partitions/1/split {'at':'t'}"),
                  "{'partition':1,'new_partition':2,'state':'done'}");
    REQUIRE_SHAPE(partitions_of(api, "t"), "[{'pins':1},{'spans':[{'from':'m','to':'t'}]},"
                                           "{'leader':'a2','spans':[{'from':'t','to':null}]}]");
    REQUIRE_SHAPE(rest_ok(api, "POST /v1/tables/t/lookup {'keys':['a','s','t','zebra']}"),
                  "{'partitions':[0,1,2,0]}");
}

static void test_split_in_the_middle_and_merge_back(void **state)
{
    struct rest *api = scene_start(state, 1)->api;
    given_table(api, "t", "{'scheme':'hash','partitions':1}");
    rest_ok(api, "POST /v1/tables/t/partitions/0/split {}");
    REQUIRE_SHAPE(partitions_of(api, "t"), "[{'spans':[{'from':null,'to':'8000000000000000'}]},"
                                           "{'spans':[{'from':'8000000000000000','to':null}]}]");
    rest_ok(api, "POST /v1/tables/t/partitions/0/merge {'with':1}");
    REQUIRE_SHAPE(partitions_of(api, "t"), "[{'id':0,'spans':[{'from':null,'to':null}]}]");
}

static void test_merge_across_agents_takes_pins_along(void **state)
{
    struct rest *api = halves_start(state)->api;
    given_pin(api, "t", "apple", 1);
    int64_t id = int_at(rest_ok(api, "POST /v1/tables/t/partitions/0/merge {'with':1}"), "operation");
    REQUIRE_SHAPE(partitions_of(api, "t"),
                  "[{'id':0,'leader':'a1','pins':1,'spans':[{'from':null,'to':null}]}]");
    REQUIRE_SHAPE(rest_ok(api, "GET /v1/tables/t/keys/apple"), "{'partition':0,'pinned':true}");

    json_t *operation = rest_ok(api, "GET /v1/operations/%" PRId64, id);
    REQUIRE_SHAPE(
        operation,
        "{'kind':'merge','table':'t','actor':'anonymous','state':'done','error':null,"
        "'steps_done':2,'steps_total':2,'steps':[{'step':'hand_over','partition':1,'from':'a2','to':'a1'},"
        "{'step':'merge','partition':0,'with':1}]}");
    assert_true(strcmp(text_at(operation, "started"), text_at(operation, "finished")) <= 0);
    rest_refused(api, 409, "conflict", "ended", "DELETE /v1/operations/%" PRId64, id);
}

static void test_dry_runs_change_nothing(void **state)
{
    struct scene *scene = halves_start(state);
    struct rest *api = scene->api;
    int64_t version = given_pin(api, "t", "apple", 1);
    const char *cases[][2] = {
        {"PUT /v1/tables/t/keys/pear?dry_run=true {'partition':0}",
         "'steps':[{'step':'pin','key':'pear','partition':0}]"},
        {"DELETE /v1/tables/t/keys/apple?dry_run=true",
         "'steps':[{'step':'unpin','key':'apple','partition':1}]"},
        {"POST /v1/tables/t/partitions/0/move?dry_run=true {'agent':'a2'}",
         "'steps':[{'step':'hand_over','from':'a1','to':'a2'}]"},
        {"POST /v1/tables/t/partitions/0/split?dry_run=true {'at':'f'}",
         "'steps':[{'step':'split','new_partition':2,'at':'f'}]"},
        {"POST /v1/tables/t/partitions/0/merge?dry_run=true {'with':1}",
         "'steps':[{'step':'hand_over'},{'step':'merge'}]"},
        {"POST /v1/tables/t/import?dry_run=true key,partition\napple,0\npear,0",
         "'keys':2,'added':1,'moved':1"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        REQUIRE_SHAPE(rest_ok(api, "%s", cases[i][0]), "{'dry_run':true,%s}", cases[i][1]);
    assert_int_equal(instance_version(scene->directory), version);
    assert_int_equal(length_at(rest_ok(api, "GET /v1/operations"), "operations"), 1);
}

static void test_wait_false_can_be_followed_elsewhere(void **state)
{
    struct scene *scene = halves_start(state);
    struct rest *other = cluster_directory(scene->cluster, "")->api;
    assert_int_equal(rest_try(scene->api, "POST /v1/tables/t/partitions/1/merge?wait=false {'with':0}"), 202);
    rest_await(other, textf("/v1/operations/%" PRId64, int_at(scene->api->json, "operation")),
               "{'state':'done'}");
    REQUIRE_SHAPE(partitions_of(other, "t"), "[{'id':1,'leader':'a2'}]");
}

/* Leaves operation 1 between its two steps. Its directory is dead, and stays the planner until its session
 * ends, so nobody goes on with it before then. Gives the other directory's client. */
static struct rest *merge_interrupt(void **state, const char *flags)
{
    struct scene *scene = scene_empty(state);
    struct proxy *link;
    struct instance *driver = scene_proxied_directory(scene, flags, &link);
    struct rest *api = scene_fill(scene, 2, "", "")->api;
    given_table(api, "t", "{'scheme':'range','splits':['m']}");
    proxy_mute_after(link, "hand_over");
    errand_start(scene, driver, NULL, "POST /v1/tables/t/partitions/0/merge {'with':1}");
    rest_await(api, "/v1/operations/1", "{'state':'running','steps_done':1,'finished':null}");
    instance_kill(driver);
    return api;
}

static void test_another_directory_finishes_an_operation(void **state)
{
    struct rest *api = merge_interrupt(state, "--session-timeout-ms 2000");
    rest_await(api, "/v1/operations/1", "{'state':'done','steps_done':2}");
    REQUIRE_SHAPE(partitions_of(api, "t"), "[{'id':0,'leader':'a1'}]");
}

static void test_cancel_frees_the_partitions(void **state)
{
    struct rest *api = merge_interrupt(state, "");
    const char *move_back = "POST /v1/tables/t/partitions/1/move {'agent':'a2'}";
    rest_refused(api, 409, "conflict", "operation 1", "%s", move_back);
    REQUIRE_SHAPE(rest_ok(api, "DELETE /v1/operations/1"), "{'state':'cancelled','steps_done':1}");
    REQUIRE_SHAPE(rest_ok(api, "GET /v1/history?table=t&limit=1"),
                  "{'history':[{'action':'cancel','operation':1}]}");
    rest_ok(api, "%s", move_back);
    REQUIRE_SHAPE(partitions_of(api, "t"), "[{'leader':'a1'},{'leader':'a2'}]");
}

static void test_operations_are_listed_newest_first(void **state)
{
    struct rest *api = halves_start(state)->api;
    given_table(api, "u", "{'scheme':'hash','partitions':1}");
    given_pin(api, "t", "apple", 1);
    rest_ok(api, "POST /v1/tables/u/partitions/0/split {}");
    rest_ok(api, "POST /v1/tables/t/partitions/0/move {'agent':'a2'}");
    const char *cases[][2] = {
        {"", "{'kind':'move'},{'kind':'split'},{'kind':'pin'}"},
        {"?table=t", "{'kind':'move'},{'kind':'pin'}"},
        {"?state=done&limit=1", "{'kind':'move'}"},
        {"?state=running", ""},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        REQUIRE_SHAPE(rest_ok(api, "GET /v1/operations%s", cases[i][0]), "{'operations':[%s]}", cases[i][1]);
}

static void test_history_says_who_changed_what(void **state)
{
    struct scene *scene = scene_start(state, 1);
    struct rest *api = scene->api;
    given_table(api, "t", "{'scheme':'directory','partitions':2,'assign':'round_robin'}");
    rest_ok(api, "POST /v1/tables/t/keys/acme");
    int64_t pinned = given_pin(api, "t", "acme", 1);
    rest_ok(api, "POST /v1/tables/t/import key,partition\nother,0");
    rest_ok(api, "DELETE /v1/tables/t/keys/acme");
    rest_ok(api, "DELETE /v1/tables/t");

    /* The history is part of the map, so a directory that saw none of this has it too. */
    api = cluster_directory(scene->cluster, "")->api;
    REQUIRE_SHAPE(
        rest_ok(api, "GET /v1/history"),
        "{'history':[{'action':'drop_table'},{'action':'unpin'},{'action':'import'},{'action':'pin'},"
        "{'action':'assign'},{'action':'create_table'},{'action':'agent_up','actor':'partdir'}]}");
    REQUIRE_SHAPE(rest_ok(api, "GET /v1/history?table=t&key=acme&limit=2"),
                  "{'history':[{'action':'unpin'},{'action':'pin','version':%" PRId64 ",'actor':'anonymous',"
                  "'client':'127.0.0.1','table':'t','key':'acme','detail':'from partition 0 on a1 to "
                  "partition 1 on a1'}]}",
                  pinned);
    g_autoptr(GDateTime) time = g_date_time_new_from_iso8601(text_at(api->json, "history.0.time"), NULL);
    assert_non_null(time);
    REQUIRE_SHAPE(rest_ok(api, "GET /v1/history?table=t&before=%" PRId64, pinned),
                  "{'history':[{'action':'assign'},{'action':'create_table'}]}");
}

int main(int argc G_GNUC_UNUSED, char **argv)
{
    const struct CMUnitTest tests[] = {
        SCENE_TEST(test_move_raises_only_its_epoch),
        SCENE_TEST(test_split_at_a_key),
        SCENE_TEST(test_split_in_the_middle_and_merge_back),
        SCENE_TEST(test_merge_across_agents_takes_pins_along),
        SCENE_TEST(test_dry_runs_change_nothing),
        SCENE_TEST(test_wait_false_can_be_followed_elsewhere),
        SCENE_TEST(test_another_directory_finishes_an_operation),
        SCENE_TEST(test_cancel_frees_the_partitions),
        SCENE_TEST(test_operations_are_listed_newest_first),
        SCENE_TEST(test_history_says_who_changed_what),
    };
    return scenes_run(tests, G_N_ELEMENTS(tests), 1, argv);
}
