/* Single rows, through a directory, any agent and the library. */
#include <inttypes.h>

#include "tests/support/stock.h"
#include "tests/support/traffic.h"
#include "tests/support/way.h"

#define BYTES(text)                                                                                          \
    {                                                                                                        \
        (const uint8_t *)(text), sizeof(text) - 1                                                            \
    }
#define RACERS 12

static struct way *way_at(GPtrArray *ways, size_t index)
{
    return ways->pdata[index % ways->len];
}

static void test_every_scheme_and_key_type_every_way(void **state)
{
    struct scene *scene = stock_start(state, "");
    /* definition, a key, and another spelling of it */
    const char *cases[][3] = {
        {"'scheme':'hash','partitions':6", "acme", "acme"},
        {"'scheme':'hash','hash':'md5','key_type':'int'", "-9007199254740993", "-9007199254740993"},
        {"'scheme':'hash','hash':'fnv1a','key_type':'uuid'", "0a1b2c3d-0000-4000-8000-00000000abcd",
         "0A1B2C3D-0000-4000-8000-00000000ABCD"},
        {"'scheme':'modulo','partitions':5,'hash':'kafka'", "acme", "acme"},
        {"'scheme':'modulo','partitions':5,'hash':'redis'", "{user}:1", "{user}:1"},
        {"'scheme':'modulo','partitions':5,'hash':'identity','key_type':'int'", "-7", "-7"},
        {"'scheme':'range','splits':['m']", "m", "m"},
        {"'scheme':'range','splits':[0],'key_type':'int'", "9223372036854775807", "9223372036854775807"},
        {"'scheme':'range','splits':[],'key_type':'uuid'", "ffffffff-ffff-ffff-ffff-ffffffffffff",
         "FFFFFFFF-FFFF-FFFF-FFFF-FFFFFFFFFFFF"},
        {"'scheme':'list','lists':[['NO'],['DE']]", "DE", "DE"},
        {"'scheme':'list','lists':[['NO'],['DE']],'default':1", "FR", "FR"},
        {"'scheme':'directory','partitions':3", "acme", "acme"},
        {"'scheme':'directory','partitions':3,'key_type':'int'", "0", "0"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        const char *table = textf("table-%zu", i), *key = cases[i][1], *same = cases[i][2];
        given_table(scene->api, table, textf("{%s,'replicas':1}", cases[i][0]));
        GPtrArray *ways = scene_ways(scene, table);
        for (size_t w = i; w < i + ways->len; w++) {
            const char *value = way_at(ways, w)->name;
            uint64_t version = way_expect(way_at(ways, w), 200, ask_put(key, "row", value));
            assert_int_equal(way_require(way_at(ways, w + 1), ask_put(same, "row", value)), version);
            way_expect(way_at(ways, w + 2), 200, ask_delete(same, "row"));
            way_expect(way_at(ways, w + 3), 404, ask_get(key, "row"));
        }

        stock_fill(scene->api, table, key, 3);
        int64_t partition = partition_of(scene->api, table, key);
        const char *home = owner_of(scene->api, table, key), *away = g_str_equal(home, "a1") ? "a2" : "a1";
        rest_ok(scene->api, "POST /v1/tables/%s/partitions/%" PRId64 "/move {'agent':'%s'}", table, partition,
                away);
        stock_verify_at(scene->api, table, key, 3, away);
        rest_ok(scene->api, "PUT /v1/tables/%s/keys/%s {'agent':'%s'}", table, rest_escape(slice_text(same)),
                home);
        stock_verify_at(scene->api, table, key, 3, home);
    }
}

static const struct slice odd_names[] = {
    BYTES("a"),
    BYTES("a\0"),
    BYTES("a\0\0"),
    BYTES("a\0\1"),
    BYTES("a\0\xff"),
    BYTES("a\1"),
    BYTES("a\xff"),
    BYTES("ab"),
    BYTES("a/b"),
    BYTES("a%2Fb"),
    BYTES("\0"),
    BYTES("/"),
    BYTES("%"),
    BYTES("a b+c?d#"),
    BYTES("\xff\xff\xff\xff"),
    BYTES("\xc3("),
    BYTES(".."),
    BYTES("A"),
    BYTES("\xf0\x9f\x90\x98"),
};

static void odd_rows_visit(GPtrArray *ways, bool writing)
{
    const size_t count = G_N_ELEMENTS(odd_names);
    for (size_t i = 0; i < count * (count + 1); i++) {
        struct row_ask put = {ASK_PUT, odd_names[i % count],
                              i / count < count ? odd_names[i / count] : slice_text(""),
                              slice_text(textf("%zu", i))};
        if (writing)
            way_expect(way_at(ways, i), 200, put);
        else
            way_require(way_at(ways, i + 1), put);
    }
}

static void test_odd_keys_and_rows_stay_apart(void **state)
{
    struct scene *scene = stock_start(state, "");
    given_table(scene->api, "hashed", "{'scheme':'hash','partitions':3,'replicas':1}");
    for (const char *const *table = (const char *const[]){"t", "hashed", NULL}; *table; table++) {
        GPtrArray *ways = scene_ways(scene, *table);
        odd_rows_visit(ways, true);
        odd_rows_visit(ways, false);
        /* A key must take along none of the rows of those that it is a prefix of, nor delete them. */
        for (size_t i = 0; i < G_N_ELEMENTS(odd_names); i += 2)
            rest_ok(scene->api, "PUT /v1/tables/%s/keys/%s {'agent':'a2'}", *table,
                    rest_escape(odd_names[i]));
        odd_rows_visit(ways, false);
        rest_ok(scene->api, "POST /v1/tables/%s/partitions/0/move {'agent':'a3'}", *table);
        odd_rows_visit(ways, false);
        for (size_t i = 0; i < G_N_ELEMENTS(odd_names); i++)
            assert_int_equal(length_at(rest_ok(scene->api, "GET /v1/tables/%s/rows?key=%s", *table,
                                               rest_escape(odd_names[i])),
                                       "rows"),
                             G_N_ELEMENTS(odd_names) + 1);
    }
}

static void test_the_smallest_and_largest_of_everything(void **state)
{
    struct scene *scene = stock_start(state, "");
    GPtrArray *ways = scene_ways(scene, "t");
    uint8_t *noise = scene_defer(scene, g_free, g_malloc(PARTDIR_VALUE_MAX + 1));
    for (size_t w = 0; w < ways->len; w++) {
        noise_fill(noise, PARTDIR_VALUE_MAX + 1, w);
        struct way *way = way_at(ways, w);
        struct row_ask empty = ask_put("k", way->name, ""),
                       large = {ASK_PUT, slice_of(noise, PARTDIR_KEY_MAX), slice_of(noise, PARTDIR_ROW_MAX),
                                slice_of(noise, PARTDIR_VALUE_MAX)};
        way_expect(way, 200, empty);
        way_expect(way, 412, ask_if(PARTDIR_IF_ABSENT, empty));
        way_expect(way, 200, large);

        struct row_ask over[] = {large, large, large};
        over[0].key.len++;
        over[1].row.len++;
        over[2].value.len++;
        way_expect(way, 400, over[0]);
        way_expect(way, 400, over[1]);
        way_expect(way, way->api ? 413 : 400, over[2]);
        for (int partition = 0; partition < 2; partition++) {
            rest_ok(scene->api, "PUT /v1/tables/t/keys/%s {'partition':%d}", rest_escape(large.key),
                    partition);
            given_pin(scene->api, "t", "k", partition);
            way_require(way_at(ways, w + 1), large);
            way_require(way_at(ways, w + 1), empty);
        }
    }
}

static void test_conditions(void **state)
{
    GPtrArray *ways = scene_ways(stock_start(state, ""), "t");
    for (size_t w = 0; w < ways->len; w++) {
        struct way *way = way_at(ways, w);
        struct row_ask put = ask_put("k", way->name, "right"), wrong = ask_put("k", way->name, "wrong"),
                       delete = ask_delete("k", way->name);
        way_expect(way, 412, ask_if(PARTDIR_IF_PRESENT, wrong));
        way_expect(way, 412, ask_if(PARTDIR_IF_PRESENT, delete));
        uint64_t first = way_expect(way, 200, ask_if(PARTDIR_IF_ABSENT, put));
        uint64_t second = way_expect(way, 200, ask_if(first, put));
        way_expect(way, 412, ask_if(PARTDIR_IF_ABSENT, wrong));
        way_expect(way, 412, ask_if(first, wrong));
        way_expect(way, 412, ask_if(first, delete));
        assert_int_equal(way_require(way, put), second);

        way_expect(way, 200, ask_if(second, delete));
        way_expect(way, 412, ask_if(second, wrong));
        assert_true(first < second && second < way_expect(way, 200, put));
    }
}

static void test_replies_over_http(void **state)
{
    struct rest *api = stock_start(state, "")->api;
    int64_t version = int_at(rest_ok(api, "PUT /v1/tables/t/rows/k one"), "version");
    const char *cached = textf("If-None-Match: \"%" PRId64 "\"", version);
    api->header = cached;
    assert_int_equal(rest_try(api, "GET /v1/tables/t/rows/k"), 304);
    rest_ok(api, "PUT /v1/tables/t/rows/k two");
    api->header = cached;
    rest_ok(api, "GET /v1/tables/t/rows/k");
    assert_string_equal(buf_text(&api->body), "two");
    REQUIRE_SHAPE(rest_ok(api, "DELETE /v1/tables/t/rows/k"), "{'deleted':1}");
    REQUIRE_SHAPE(rest_ok(api, "DELETE /v1/tables/t/rows/k"), "{'deleted':0}");
}

static void test_one_racer_wins_a_compare_and_set(void **state)
{
    struct scene *scene = stock_start(state, "");
    const char *condition = "If-None-Match: *";
    for (int round = 0; round < 10; round++) {
        struct errand *racers[RACERS];
        for (int i = 0; i < RACERS; i++)
            racers[i] = errand_start(scene, i % 4 < 3 ? scene->agents[i % 4] : scene->directory, condition,
                                     textf("PUT /v1/tables/t/rows/k %d", i));
        int winner = -1;
        for (int i = 0; i < RACERS; i++) {
            long status = errand_finish(racers[i])->status;
            assert_true(status == 412 || (status == 200 && winner < 0));
            winner = status == 200 ? i : winner;
        }
        rest_ok(scene->api, "GET /v1/tables/t/rows/k");
        assert_string_equal(buf_text(&scene->api->body), textf("%d", winner));
        condition = textf("If-Match: %s", rest_header(scene->api, "ETag"));
    }
}

static void test_an_agent_told_not_to_forward_gives_the_route(void **state)
{
    struct scene *scene = stock_start(state, "");
    struct rest *other = scene->agents[0]->api, *owner = scene->agents[1]->api;
    rest_ok(other, "PUT /v1/tables/t/rows/k 1");
    const char *requests[] = {"GET /v1/tables/t/rows/k", "GET /v1/tables/t/rows?key=k",
                              "PUT /v1/tables/t/rows/k 2", "DELETE /v1/tables/t/rows/k",
                              "POST /v1/tables/t/batch {'writes':[{'key':'k','value':3}]}"};
    WAIT_UNTIL((other->header = "Partdir-Forward: no", rest_try(other, "%s", requests[0]) == 421));
    for (size_t i = 0; i < G_N_ELEMENTS(requests); i++) {
        other->header = "Partdir-Forward: no";
        rest_refused(other, 421, "not_owner", "\"k\"", "%s", requests[i]);
        REQUIRE_SHAPE(other->json, "{'table':'t','key':'k','partition':1,'owner':{'id':'a2','address':'%s'}}",
                      scene->agents[1]->address);
    }
    owner->header = "Partdir-Forward: no";
    REQUIRE_SHAPE(rest_ok(owner, "%s", requests[1]), "{'rows':[{'value':1}]}");
}

static void test_requests_that_reach_no_owner(void **state)
{
    struct scene *scene = stock_start(state, "");
    struct instance *plain = cluster_agent(scene->cluster, "plain", "");
    instance_await_agent(scene->directory, plain, true);
    given_table(scene->api, "cache", "{'scheme':'hash','store':'none'}");
    given_table(scene->api, "listed", "{'scheme':'list','lists':[['NO']],'store':'builtin','replicas':1}");
    int64_t version =
        given_table(scene->api, "ints",
                    "{'scheme':'directory','partitions':2,'key_type':'int','store':'builtin','replicas':1}");
    struct rest *apis[] = {scene->api, scene->agents[0]->api};
    for (size_t i = 0; i < G_N_ELEMENTS(apis); i++) {
        rest_refused(apis[i], 404, "not_found", "missing", "PUT /v1/tables/missing/rows/k 1");
        rest_refused(apis[i], 400, "unsupported", "none", "PUT /v1/tables/cache/rows/k 1");
        rest_refused(apis[i], 404, "unmapped", "SE", "PUT /v1/tables/listed/rows/SE 1");
        rest_refused(apis[i], 400, "bad_key", "ten", "PUT /v1/tables/ints/rows/ten 1");
        rest_refused(apis[i], 404, "unmapped", "10", "GET /v1/tables/ints/rows/10");
        rest_refused(apis[i], 404, "unmapped", "10", "DELETE /v1/tables/ints/rows/10");
    }
    rest_refused(plain->api, 400, "unsupported", "none", "GET /v1/tables/t/rows/k");
    rest_refused(scene->api, 409, "conflict", "plain", "PUT /v1/tables/t/keys/k {'agent':'plain'}");
    assert_int_equal(instance_version(scene->directory), version);
}

int main(int argc G_GNUC_UNUSED, char **argv)
{
    const struct CMUnitTest tests[] = {
        SCENE_TEST(test_every_scheme_and_key_type_every_way),
        SCENE_TEST(test_odd_keys_and_rows_stay_apart),
        SCENE_TEST(test_the_smallest_and_largest_of_everything),
        SCENE_TEST(test_conditions),
        SCENE_TEST(test_replies_over_http),
        SCENE_TEST(test_one_racer_wins_a_compare_and_set),
        SCENE_TEST(test_an_agent_told_not_to_forward_gives_the_route),
        SCENE_TEST(test_requests_that_reach_no_owner),
    };
    return scenes_run(tests, G_N_ELEMENTS(tests), 1, argv);
}
