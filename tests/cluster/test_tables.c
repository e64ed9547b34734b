/* Creating and dropping tables, and how each scheme, hash and key type routes. */
#include <inttypes.h>
#include <xxhash.h>

#include "tests/support/scene.h"
#include "tests/support/tables.h"

/* lcn2/fnv, test_fnv.c */
#define FNV1A_OF_FOOBAR UINT64_C(0x85944171f73967e8)

static void test_create_is_idempotent(void **state)
{
    struct scene *scene = scene_start(state, 1);
    struct rest *api = scene->api;
    int64_t version = given_table(api, "users", "{'scheme':'hash','partitions':4}");
    const char *users = "{'name':'users','scheme':'hash','hash':'xxh3','key_type':'string','store':'none',"
                        "'replicas':1,'partitions':4,'pins':0}";
    REQUIRE_SHAPE(api->json, "%s", users);

    REQUIRE_SHAPE(rest_ok(api, "PUT /v1/tables/users {'partitions':4,'scheme':'hash'}"), "%s", users);
    rest_ok(api, "PUT /v1/tables/users {'scheme':'hash','partitions':4,'hash':'xxh3','store':'none'}");
    rest_refused(api, 409, "conflict", "users", "PUT /v1/tables/users {'scheme':'hash','partitions':5}");
    rest_refused(api, 409, "conflict", "users", "PUT /v1/tables/users {'scheme':'modulo','partitions':4}");
    REQUIRE_SHAPE(rest_ok(api, "GET /v1/tables/users"), "%s", users);
    assert_int_equal(instance_version(scene->directory), version);

    /* A deployment script sends its definition again long after the table has been reshaped. */
    rest_ok(api, "POST /v1/tables/users/partitions/0/split {}");
    REQUIRE_SHAPE(rest_ok(api, "PUT /v1/tables/users {'scheme':'hash','partitions':4}"), "{'partitions':5}");
}

static void test_list_and_drop(void **state)
{
    struct rest *api = scene_start(state, 1)->api;
    given_table(api, "users", "{'scheme':'directory','partitions':2}");
    given_table(api, "orders", "{'scheme':'hash','partitions':2}");
    int64_t version = given_pin(api, "users", "ann", 1);
    REQUIRE_SHAPE(rest_ok(api, "GET /v1/tables"), "{'tables':[{'name':'orders'},{'name':'users','pins':1}]}");

    REQUIRE_SHAPE(rest_ok(api, "DELETE /v1/tables/users"), "{'table':'users','version':%" PRId64 "}",
                  version + 1);
    REQUIRE_SHAPE(rest_ok(api, "GET /v1/tables"), "{'tables':[{'name':'orders'}]}");
    rest_refused(api, 404, "not_found", "users", "GET /v1/tables/users/keys/ann");
    rest_refused(api, 404, "not_found", "users", "DELETE /v1/tables/users");

    given_table(api, "users", "{'scheme':'directory','partitions':2}");
    rest_refused(api, 404, "unmapped", "ann", "GET /v1/tables/users/keys/ann");
}

static void test_partitions_follow_weights(void **state)
{
    struct scene *scene = scene_start(state, 0);
    struct rest *api = scene->api;
    rest_refused(api, 409, "no_agents", "agent", "PUT /v1/tables/t {'scheme':'hash','partitions':40}");
    instance_await_agent(scene->directory, cluster_agent(scene->cluster, "small", ""), true);
    instance_await_agent(scene->directory, cluster_agent(scene->cluster, "big", "--weight 3"), true);
    given_table(api, "t", "{'scheme':'hash','partitions':40}");
    assert_int_equal(partitions_led(api, "t", "big"), 30);
    REQUIRE_SHAPE(rest_ok(api, "GET /v1/agents"),
                  "{'agents':[{'id':'big','partitions':30},{'id':'small','partitions':10}]}");
}

static void test_hash_routes_to_the_listed_span(void **state)
{
    struct rest *api = scene_start(state, 1)->api;
    given_table(api, "t", "{'scheme':'hash','partitions':7}");
    for (unsigned i = 0; i < 50; i++) {
        const char *key = bulk_key(i), *hash = textf("%016" PRIx64, XXH3_64bits(key, strlen(key)));
        int64_t partition = partition_of(api, "t", key);
        json_t *span = value_at(json_array_get(partitions_of(api, "t"), partition), "spans.0");
        assert_true(json_is_null(value_at(span, "from")) || strcmp(text_at(span, "from"), hash) <= 0);
        assert_true(json_is_null(value_at(span, "to")) || strcmp(hash, text_at(span, "to")) < 0);
    }
}

static void test_md5_and_fnv1a_place_keys_as_documented(void **state)
{
    struct rest *api = scene_start(state, 1)->api;
    /* RFC 1321: the digest of "abc" starts with 900150983cd24fb0. */
    given_table(api, "md5", "{'scheme':'hash','partitions':4096,'hash':'md5'}");
    assert_int_equal(partition_of(api, "md5", "abc"), 0x900);
    given_table(api, "fnv", "{'scheme':'hash','partitions':4096,'hash':'fnv1a'}");
    assert_int_equal(partition_of(api, "fnv", "foobar"),
                     (FNV1A_OF_FOOBAR * UINT64_C(0x9e3779b97f4a7c15)) >> 52);
}

static void test_modulo_matches_published_answers(void **state)
{
    struct rest *api = scene_start(state, 1)->api;
    /* kafka-python, test/producer/test_partitioner.py */
    given_table(api, "kafka", "{'scheme':'modulo','partitions':1000,'hash':'kafka'}");
    assert_int_equal(partition_of(api, "kafka", "a"), 524);
    assert_int_equal(partition_of(api, "kafka", "123456789"), 566);
    REQUIRE_SHAPE(rest_ok(api, "GET /v1/tables/kafka/keys/%%00%%20"), "{'partition':742}");

    /* go-redis, internal/hashtag/hashtag_test.go */
    given_table(api, "redis", "{'scheme':'modulo','partitions':16384,'hash':'redis'}");
    assert_int_equal(partition_of(api, "redis", "123456789"), 12739);
    assert_int_equal(partition_of(api, "redis", "foo{}{bar}"), 8363);
    assert_int_equal(partition_of(api, "redis", "user{123456789}.name"), 12739);

    given_table(api, "fnv", "{'scheme':'modulo','partitions':1000,'hash':'fnv1a'}");
    assert_int_equal(partition_of(api, "fnv", "foobar"), FNV1A_OF_FOOBAR % 1000);

    given_table(api, "ids", "{'scheme':'modulo','partitions':12,'hash':'identity','key_type':'int'}");
    assert_int_equal(partition_of(api, "ids", "29"), 5);
    assert_int_equal(partition_of(api, "ids", "9007199254740993"), INT64_C(9007199254740993) % 12);
    assert_int_equal(partition_of(api, "ids", "-1"), 11);
}

static void test_range_spans_are_half_open(void **state)
{
    struct rest *api = scene_start(state, 1)->api;
    given_table(api, "t", "{'scheme':'range','splits':['b','d'],'replicas':1}");
    REQUIRE_SHAPE(partitions_of(api, "t"),
                  "[{'id':0,'leader':'a1','followers':[],'spans':[{'from':null,'to':'b'}]},"
                  "{'id':1,'spans':[{'from':'b','to':'d'}]},{'id':2,'spans':[{'from':'d','to':null}]}]");
    REQUIRE_SHAPE(rest_ok(api, "POST /v1/tables/t/lookup {'keys':['B','azz','b','czz','d','é']}"),
                  "{'partitions':[0,0,1,1,2,2]}");
}

static void test_int_keys_are_in_numeric_order(void **state)
{
    struct rest *api = scene_start(state, 1)->api;
    given_table(api, "t", "{'scheme':'range','key_type':'int','splits':[-5,9,'9007199254740993']}");
    REQUIRE_SHAPE(rest_ok(api, "POST /v1/tables/t/lookup {'keys':['-9223372036854775808',-6,-5,'8',9,10,"
                               "9007199254740992,9007199254740993,9223372036854775807]}"),
                  "{'partitions':[0,0,1,1,2,2,2,3,3]}");
    REQUIRE_SHAPE(rest_ok(api, "GET /v1/tables/t/keys/9007199254740993"), "{'key':'9007199254740993'}");
}

static void test_uuid_keys_ignore_letter_case(void **state)
{
    struct rest *api = scene_start(state, 1)->api;
    given_table(api, "t", "{'scheme':'directory','partitions':8,'key_type':'uuid'}");
    given_pin(api, "t", "123E4567-E89B-12D3-A456-426614174000", 5);
    assert_int_equal(partition_of(api, "t", "123e4567-e89b-12d3-a456-426614174000"), 5);
}

static void test_list_with_and_without_default(void **state)
{
    struct rest *api = scene_start(state, 1)->api;
    const char *keys = "{'keys':['SE','AT','FR','se','SE ']}";
    given_table(api, "strict", "{'scheme':'list','lists':[['NO','SE'],['DE','AT']]}");
    REQUIRE_SHAPE(rest_ok(api, "POST /v1/tables/strict/lookup %s", keys),
                  "{'partitions':[0,1,null,null,null]}");
    rest_refused(api, 404, "unmapped", "FR", "GET /v1/tables/strict/keys/FR");

    given_table(api, "open", "{'scheme':'list','lists':[['NO','SE'],['DE','AT']],'default':1}");
    REQUIRE_SHAPE(rest_ok(api, "POST /v1/tables/open/lookup %s", keys), "{'partitions':[0,1,1,1,1]}");
}

static void test_assignment_policies(void **state)
{
    struct rest *api = scene_start(state, 2)->api;
    given_table(api, "turns", "{'scheme':'directory','partitions':3,'assign':'round_robin'}");
    for (int i = 0; i < 7; i++)
        REQUIRE_SHAPE(rest_ok(api, "POST /v1/tables/turns/keys/k%d", i), "{'partition':%d,'pinned':true}",
                      i % 3);

    given_table(api, "level", "{'scheme':'directory','partitions':2,'assign':'least_loaded'}");
    for (int i = 0; i < 3; i++)
        given_pin(api, "level", textf("old%d", i), 0);
    for (int i = 0; i < 3; i++)
        REQUIRE_SHAPE(rest_ok(api, "POST /v1/tables/level/keys/k%d", i), "{'partition':1}");

    given_table(api, "dice", "{'scheme':'directory','partitions':2,'assign':'random'}");
    for (int i = 0; i < 64; i++)
        rest_ok(api, "POST /v1/tables/dice/keys/k%d", i);
    assert_int_equal(shape_count(partitions_of(api, "dice"), "{'pins':0}"), 0);
}

int main(int argc G_GNUC_UNUSED, char **argv)
{
    const struct CMUnitTest tests[] = {
        SCENE_TEST(test_create_is_idempotent),
        SCENE_TEST(test_list_and_drop),
        SCENE_TEST(test_partitions_follow_weights),
        SCENE_TEST(test_hash_routes_to_the_listed_span),
        SCENE_TEST(test_md5_and_fnv1a_place_keys_as_documented),
        SCENE_TEST(test_modulo_matches_published_answers),
        SCENE_TEST(test_range_spans_are_half_open),
        SCENE_TEST(test_int_keys_are_in_numeric_order),
        SCENE_TEST(test_uuid_keys_ignore_letter_case),
        SCENE_TEST(test_list_with_and_without_default),
        SCENE_TEST(test_assignment_policies),
    };
    return scenes_run(tests, G_N_ELEMENTS(tests), 1, argv);
}
