/* Looking up, assigning and pinning keys, by one caller at a time. */
#include <inttypes.h>

#include "tests/support/routing.h"
#include "tests/support/tables.h"

static void test_route_has_the_documented_fields(void **state)
{
    struct scene *scene = scene_fill(scene_empty(state), 1, "", "--zone z1 --endpoint redis://127.0.0.1:1/0");
    int64_t version = given_table(scene->api, "t", "{'scheme':'hash','partitions':1}");
    REQUIRE_SHAPE(rest_ok(scene->api, "GET /v1/tables/t/keys/acme"),
                  "{'table':'t','key':'acme','pinned':false,'version':%" PRId64
                  ",'stale':false,'partition':0,"
                  "'epoch':%" PRId64 ",'followers':[],'owner':{'id':'a1','address':'%s',"
                  "'endpoint':'redis://127.0.0.1:1/0','zone':'z1','live':true}}",
                  version, version, scene->agents[0]->address);
    assert_true(g_str_has_prefix(rest_header(scene->api, "Content-Type"), "application/json"));
    rest_ok(scene->api, "GET /");
    assert_non_null(strstr(buf_text(&scene->api->body), "/v1/tables"));
}

static void test_batch_gives_each_route_once(void **state)
{
    struct rest *api = scene_start(state, 2)->api;
    int64_t version = given_table(api, "t", "{'scheme':'list','lists':[['a','b'],['c'],['d']]}");
    const char *leader = leader_of(api, "t", 1);
    json_t *reply = rest_ok(api, "POST /v1/tables/t/lookup {'keys':['a','c','nobody','b']}");
    REQUIRE_SHAPE(reply,
                  "{'version':%" PRId64 ",'stale':false,'partitions':[0,1,null,0],"
                  "'routes':{'0':{'partition':0},'1':{'partition':1,'owner':{'id':'%s'},'followers':[]}}}",
                  version, leader);
    assert_int_equal(json_object_size(value_at(reply, "routes")), 2);
    REQUIRE_SHAPE(rest_ok(api, "POST /v1/tables/t/lookup {'keys':[]}"), "{'partitions':[]}");
}

static void test_pin_wins_over_every_scheme(void **state)
{
    struct rest *api = scene_start(state, 2)->api;
    const char *definitions[] = {"{'scheme':'hash','partitions':2}", "{'scheme':'modulo','partitions':2}",
                                 "{'scheme':'range','splits':['m']}",
                                 "{'scheme':'list','lists':[['x'],['y']],'default':0}"};
    for (size_t i = 0; i < G_N_ELEMENTS(definitions); i++) {
        const char *table = textf("t%zu", i), *path = textf("/v1/tables/%s/keys/acme", table);
        given_table(api, table, definitions[i]);
        json_t *route = rest_ok(api, "GET %s", path);
        int home = int_at(route, "partition");
        int64_t home_epoch = int_at(route, "epoch");

        REQUIRE_SHAPE(rest_ok(api, "PUT %s {'partition':%d}", path, !home), "{'partition':%d,'state':'done'}",
                      !home);
        route = rest_ok(api, "GET %s", path);
        REQUIRE_SHAPE(route, "{'partition':%d,'pinned':true}", !home);
        int64_t pinned_epoch = int_at(route, "epoch");
        assert_true(pinned_epoch > home_epoch);

        route = rest_ok(api, "DELETE %s", path);
        REQUIRE_SHAPE(route, "{'partition':%d,'pinned':false,'state':'done'}", home);
        assert_true(int_at(route, "epoch") > pinned_epoch);
    }
}

static void test_assign_and_unpin(void **state)
{
    struct scene *scene = scene_start(state, 1);
    struct rest *api = scene->api;
    given_table(api, "t", "{'scheme':'directory','partitions':4}");
    rest_refused(api, 404, "unmapped", "acme", "GET /v1/tables/t/keys/acme");
    int partition = int_at(rest_ok(api, "POST /v1/tables/t/keys/acme"), "partition");
    int64_t version = int_at(api->json, "version");

    REQUIRE_SHAPE(rest_ok(api, "POST /v1/tables/t/keys/acme"), "{'partition':%d}", partition);
    assert_int_equal(instance_version(scene->directory), version);
    /* The first only notes that the place was chosen. */
    for (int again = 0; again < 2; again++)
        REQUIRE_SHAPE(rest_ok(api, "PUT /v1/tables/t/keys/acme {'partition':%d}", partition),
                      "{'operation':null}");
    assert_int_equal(instance_version(scene->directory), version + 1);

    REQUIRE_SHAPE(rest_ok(api, "DELETE /v1/tables/t/keys/acme"), "{'partition':null,'owner':null}");
    rest_refused(api, 404, "unmapped", "acme", "GET /v1/tables/t/keys/acme");
}

static void test_pin_to_an_agent(void **state)
{
    struct scene *scene = scene_start(state, 1);
    struct rest *api = scene->api;
    given_table(api, "t", "{'scheme':'directory','partitions':2}");
    given_pin(api, "t", "first", 0);
    REQUIRE_SHAPE(rest_ok(api, "PUT /v1/tables/t/keys/first {'agent':'a1'}"),
                  "{'partition':0,'operation':null}");
    REQUIRE_SHAPE(rest_ok(api, "PUT /v1/tables/t/keys/second {'agent':'a1'}"), "{'partition':1}");

    struct instance *late = cluster_agent(scene->cluster, "late", "");
    instance_await_agent(scene->directory, late, true);
    REQUIRE_SHAPE(rest_ok(api, "PUT /v1/tables/t/keys/first {'agent':'late'}"),
                  "{'partition':2,'owner':{'id':'late'}}");
    REQUIRE_SHAPE(partitions_of(api, "t"), "[{'pins':0},{'pins':1},{'leader':'late','pins':1}]");

    instance_stop(late);
    instance_await_agent(scene->directory, late, false);
    rest_refused(api, 409, "conflict", "late", "PUT /v1/tables/t/keys/second {'agent':'late'}");
}

static const char *if_match(struct rest *api, const char *key)
{
    rest_ok(api, "GET /v1/tables/t/keys/%s", key);
    assert_non_null(rest_header(api, "ETag"));
    return textf("If-Match: %s", rest_header(api, "ETag"));
}

static void condition_fails(struct rest *api, const char *condition, const char *request)
{
    api->header = condition;
    rest_refused(api, 412, "precondition_failed", "", "%s", request);
}

static void test_if_match(void **state)
{
    struct rest *api = scene_start(state, 2)->api;
    given_table(api, "t", "{'scheme':'directory','partitions':3}");
    given_pin(api, "t", "acme", 0);
    const char *first = if_match(api, "acme");
    given_pin(api, "t", "neighbour", 0);
    api->header = first;
    rest_ok(api, "PUT /v1/tables/t/keys/acme {'partition':1}");
    condition_fails(api, first, "PUT /v1/tables/t/keys/acme {'partition':2}");
    condition_fails(api, first, "DELETE /v1/tables/t/keys/acme");
    assert_int_equal(partition_of(api, "t", "acme"), 1);

    /* Back where it was, but it has moved. */
    given_pin(api, "t", "acme", 0);
    condition_fails(api, first, "PUT /v1/tables/t/keys/acme {'partition':2}");

    const char *before_move = if_match(api, "acme");
    rest_ok(api, "POST /v1/tables/t/partitions/0/move {'agent':'%s'}",
            g_str_equal(leader_of(api, "t", 0), "a1") ? "a2" : "a1");
    condition_fails(api, before_move, "DELETE /v1/tables/t/keys/acme");
    api->header = if_match(api, "acme");
    rest_ok(api, "DELETE /v1/tables/t/keys/acme");
}

static void test_star_conditions(void **state)
{
    struct rest *api = scene_start(state, 1)->api;
    given_table(api, "t", "{'scheme':'directory','partitions':3}");
    condition_fails(api, "If-Match: *", "PUT /v1/tables/t/keys/acme {'partition':0}");
    api->header = "If-None-Match: *";
    rest_ok(api, "PUT /v1/tables/t/keys/acme {'partition':1}");
    condition_fails(api, "If-None-Match: *", "PUT /v1/tables/t/keys/acme {'partition':0}");
    api->header = "If-Match: *";
    REQUIRE_SHAPE(rest_ok(api, "PUT /v1/tables/t/keys/acme {'partition':2}"), "{'partition':2}");
}

static void test_awkward_keys_agree_everywhere(void **state)
{
    struct scene *scene = scene_start(state, 2);
    struct rest *api = scene->api;
    g_autofree char *longest = g_strnfill(PARTDIR_KEY_MAX, '\xff');
    const struct slice keys[] = {slice_text("🦀"),
                                 slice_of("a\0b", 3),
                                 slice_of("\0", 1),
                                 slice_text("a"),
                                 slice_text("\xff\xfe"),
                                 slice_text("a/b"),
                                 slice_text("/"),
                                 slice_text("%"),
                                 slice_text("%2F"),
                                 slice_text("a+b"),
                                 slice_text("a b"),
                                 slice_text(" a"),
                                 slice_text("."),
                                 slice_text(".."),
                                 slice_text("?x=1#"),
                                 slice_text("\"\\\n"),
                                 slice_text("9007199254740992"),
                                 slice_text("9007199254740993"),
                                 slice_text(longest)};
    given_table(api, "hashed", "{'scheme':'hash','partitions':1000}");
    given_table(api, "pinned", textf("{'scheme':'directory','partitions':%zu}", G_N_ELEMENTS(keys)));
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        rest_ok(api, "PUT /v1/tables/pinned/keys/%s {'partition':%zu}", rest_escape(keys[i]), i);

    struct partdir_router *router = scene_router(scene, scene->directory->url, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        routing_compare(router, api, "hashed", keys[i]);
        routing_compare(router, api, "pinned", keys[i]);
        assert_int_equal(int_at(api->json, "partition"), i);

        /* The key as a reply gives it must name the same key in a batch. */
        g_autofree char *echo = json_dumps(value_at(api->json, "key"), JSON_ENCODE_ANY);
        REQUIRE_SHAPE(rest_ok(api, "POST /v1/tables/pinned/lookup {'keys':[%s]}", echo),
                      "{'partitions':[%zu]}", i);
    }
    REQUIRE_SHAPE(rest_ok(api, "GET /v1/tables/pinned/keys/a+b"), "{'key':'a+b'}");
    REQUIRE_SHAPE(rest_ok(api, "GET /v1/tables/pinned/keys/%%FF%%fe"), "{'key':{'base64':'//4='}}");
}

int main(int argc G_GNUC_UNUSED, char **argv)
{
    const struct CMUnitTest tests[] = {
        SCENE_TEST(test_route_has_the_documented_fields),
        SCENE_TEST(test_batch_gives_each_route_once),
        SCENE_TEST(test_pin_wins_over_every_scheme),
        SCENE_TEST(test_assign_and_unpin),
        SCENE_TEST(test_pin_to_an_agent),
        SCENE_TEST(test_if_match),
        SCENE_TEST(test_star_conditions),
        SCENE_TEST(test_awkward_keys_agree_everywhere),
    };
    return scenes_run(tests, G_N_ELEMENTS(tests), 1, argv);
}
