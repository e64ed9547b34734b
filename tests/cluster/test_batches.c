/* Many rows in one request: writing batches, and listing a key. */
#include <inttypes.h>

#include "tests/support/stock.h"
#include "tests/support/way.h"

#define BATCH "POST /v1/tables/t/batch "
#define LIST "GET /v1/tables/t/rows?key="

static void test_a_batch_on_one_key_is_all_or_nothing(void **state)
{
    struct scene *scene = stock_start(state, "");
    struct rest *apis[] = {scene->api, scene->agents[0]->api, scene->agents[1]->api};
    for (size_t i = 0; i < G_N_ELEMENTS(apis); i++) {
        int64_t old = int_at(rest_ok(apis[i], "PUT /v1/tables/t/rows/k/old 0"), "version");
        const char *writes = "{'key':'k','row':'new','value':1},{'key':'k','row':'new','value':2},"
                             "{'key':'k','row':'old','delete':true,'if_version':";
        rest_refused(apis[i], 412, "precondition_failed", "old", BATCH "{'writes':[%s%" PRId64 "}]}", writes,
                     old - 1);
        REQUIRE_SHAPE(rest_ok(apis[i], LIST "k"), "{'rows':[{'row':'old'}]}");
        int64_t version =
            int_at(rest_ok(apis[i], BATCH "{'writes':[%s%" PRId64 "}]}", writes, old), "version");
        REQUIRE_SHAPE(rest_ok(apis[i], LIST "k"), "{'rows':[{'row':'new','value':2,'version':%" PRId64 "}]}",
                      version);
        rest_ok(apis[i], "DELETE /v1/tables/t/rows/k/new");
    }
}

static void test_a_batch_from_the_library(void **state)
{
    struct scene *scene = stock_start(state, "");
    struct partdir_table *table = routing_table(scene_router(scene, scene->directory->url, NULL), "t");
    struct partdir_write writes[] = {{"a", 1, "1", 1}, {"b", 1, "2", 1, .if_version = PARTDIR_IF_PRESENT}};
    uint64_t version;
    assert_int_equal(partdir_batch(table, "k", 1, writes, 2, NULL, &version), PARTDIR_CONDITION_FAILED);
    assert_int_equal(partdir_batch(table, "k", 1, writes, 0, NULL, &version), PARTDIR_INVALID);
    REQUIRE_SHAPE(rest_ok(scene->api, LIST "k"), "{'rows':[]}");
    writes[1].if_version = PARTDIR_IF_ABSENT;
    assert_int_equal(partdir_batch(table, "k", 1, writes, 2, NULL, &version), PARTDIR_OK);
    REQUIRE_SHAPE(rest_ok(scene->api, LIST "k"),
                  "{'rows':[{'value':1,'version':%" PRIu64 "},{'value':2,'version':%" PRIu64 "}]}", version,
                  version);
}

static void test_keys_succeed_or_fail_by_themselves(void **state)
{
    struct scene *scene = stock_start(state, "");
    const char *writes = "'writes':[{'key':'a','value':1},{'key':'k','value':2},{'key':'z','value':3},"
                         "{'key':'k','row':'x','value':4,'if_exists':true}]";
    struct rest *apis[] = {scene->api, scene->agents[0]->api, scene->agents[1]->api};
    for (size_t i = 0; i < G_N_ELEMENTS(apis); i++) {
        rest_refused(apis[i], 400, "bad_request", "different owners", BATCH "{%s}", writes);
        REQUIRE_SHAPE(rest_ok(apis[i], LIST "a"), "{'rows':[]}");

        assert_int_equal(rest_try(apis[i], BATCH "{%s,'atomic':false}", writes), 207);
        const char *refusal = "{'error':{'code':'precondition_failed'}}";
        REQUIRE_SHAPE(apis[i]->json, "{'results':[{},%s,{},%s],'written':2,'failed':2}", refusal, refusal);
        int64_t version = int_at(apis[i]->json, "results.2.version");
        REQUIRE_SHAPE(rest_ok(apis[i], LIST "z"), "{'rows':[{'value':3,'version':%" PRId64 "}]}", version);
        REQUIRE_SHAPE(rest_ok(apis[i], LIST "k"), "{'rows':[]}");
        REQUIRE_SHAPE(
            rest_ok(apis[i],
                    BATCH "{'writes':[{'key':'a','delete':true},{'key':'z','delete':true}],'atomic':false}"),
            "{'written':2,'failed':0}");
    }
}

static void test_a_batch_assigns_its_new_keys(void **state)
{
    struct scene *scene = stock_start(state, "");
    given_table(scene->api, "d", "{'scheme':'directory','partitions':3,'assign':'round_robin','replicas':1}");
    g_autoptr(GString) writes = g_string_new(NULL);
    for (int i = 0; i < 300; i++)
        g_string_append_printf(writes, ",{'key':'k%d','value':%d}", i, i);
    REQUIRE_SHAPE(rest_ok(scene->agents[0]->api, "POST /v1/tables/d/batch {'atomic':false,'writes':[%s]}",
                          writes->str + 1),
                  "{'written':300}");
    REQUIRE_SHAPE(partitions_of(scene->api, "d"), "[{'pins':100},{'pins':100},{'pins':100}]");
    for (int i = 0; i < 300; i++)
        REQUIRE_SHAPE(rest_ok(scene->api, "GET /v1/tables/d/rows?key=k%d", i), "{'rows':[{'value':%d}]}", i);
}

static void test_a_bad_batch_writes_nothing(void **state)
{
    struct rest *api = stock_start(state, "")->api;
    const char *bad[] = {
        "7",
        "{'key':'k'}",
        "{'value':1}",
        "{'key':'k','value':1,'delete':true}",
        "{'key':'k','value':1,'colour':'red'}",
        "{'key':'k','value':1,'encoding':'text'}",
        "{'key':'k','value':'!','encoding':'base64'}",
        "{'key':'k','value':1,'if_version':0}",
        "{'key':'k','value':1,'if_version':1,'if_exists':true}",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(bad); i++) {
        assert_int_equal(rest_try(api, BATCH "{'writes':[{'key':'k','value':0},%s]}", bad[i]), 400);
        assert_non_null(strstr(text_at(api->json, "error.message"), "writes[1]"));
    }
    g_autoptr(GString) many = g_string_new("{'key':'k','value':0}");
    for (int i = 0; i < 10000; i++)
        g_string_append_printf(many, ",{'key':'k','row':'%d','value':0}", i);
    rest_refused(api, 413, "too_large", "10000", BATCH "{'writes':[%s]}", many->str);
    REQUIRE_SHAPE(rest_ok(api, LIST "k"), "{'rows':[]}");
    rest_ok(api, BATCH "{'writes':[%s]}", strchr(many->str, '}') + 2);
    assert_int_equal(length_at(rest_ok(api, LIST "k&limit=10000"), "rows"), 10000);
}

static void test_a_listing_shows_each_encoding_in_byte_order(void **state)
{
    struct rest *api = stock_start(state, "")->api;
    rest_ok(api,
            BATCH "{'writes':[{'key':'k','row':{'base64':'/w=='},'value':'/wA=','encoding':'base64'},"
                  "{'key':'k','row':'b','value':'plain','encoding':'text'},"
                  "{'key':'k','row':'a','value':{'n':[0.1,9007199254740993]}},{'key':'k','value':null}]}");
    REQUIRE_SHAPE(rest_ok(api, LIST "k"),
                  "{'rows':[{'key':'k','row':'','encoding':'json','value':null},"
                  "{'row':'a','encoding':'json','value':{'n':[0.1,9007199254740993]}},"
                  "{'row':'b','encoding':'text','value':'plain'},"
                  "{'row':{'base64':'/w=='},'encoding':'base64','value':'/wA='}],'cursor':null}");
    REQUIRE_SHAPE(rest_ok(api, LIST "k&from=a&to=b"), "{'rows':[{'row':'a'}],'cursor':null}");
    REQUIRE_SHAPE(rest_ok(api, LIST "k&from=b&to=a"), "{'rows':[],'cursor':null}");
    REQUIRE_SHAPE(rest_ok(api, LIST "k&from=b&limit=2"), "{'rows':[{'row':'b'},{}],'cursor':null}");
    rest_refused(api, 400, "bad_request", "limit", LIST "k&limit=0");
    rest_refused(api, 400, "bad_request", "limit", LIST "k&limit=10001");
    rest_refused(api, 400, "bad_request", "cursor", LIST "k&cursor=!");
}

static void test_a_cursor_outlasts_moves(void **state)
{
    struct scene *scene = stock_start(state, "");
    stock_fill(scene->api, "t", "k", 50);
    stock_fill(scene->api, "t", "kk", 5);
    unsigned seen = 0, pages = 0;
    for (const char *cursor = ""; cursor; given_pin(scene->api, "t", "k", ++pages % 3)) {
        json_t *page = rest_ok(scene->agents[pages % 2]->api, LIST "k&limit=7&cursor=%s", cursor);
        for (size_t i = 0; i < length_at(page, "rows"); i++)
            assert_string_equal(text_at(page, textf("rows.%zu.row", i)), textf("r%06u", seen++));
        cursor = text_keep(json_string_value(value_at(page, "cursor")));
    }
    assert_int_equal(seen, 50);
    assert_int_equal(pages, 8);
}

static void test_a_page_is_bounded_in_bytes(void **state)
{
    struct rest *api = stock_start(state, "")->api;
    stock_fill(api, "t", "k", 5000);
    size_t first = length_at(rest_ok(api, LIST "k&limit=10000"), "rows");
    assert_in_range(first, 3500, 4500);
    const char *cursor = text_at(api->json, "cursor");
    assert_int_equal(length_at(rest_ok(api, LIST "k&limit=10000&cursor=%s", cursor), "rows"), 5000 - first);
}

int main(int argc G_GNUC_UNUSED, char **argv)
{
    const struct CMUnitTest tests[] = {
        SCENE_TEST(test_a_batch_on_one_key_is_all_or_nothing),
        SCENE_TEST(test_a_batch_from_the_library),
        SCENE_TEST(test_keys_succeed_or_fail_by_themselves),
        SCENE_TEST(test_a_batch_assigns_its_new_keys),
        SCENE_TEST(test_a_bad_batch_writes_nothing),
        SCENE_TEST(test_a_listing_shows_each_encoding_in_byte_order),
        SCENE_TEST(test_a_cursor_outlasts_moves),
        SCENE_TEST(test_a_page_is_bounded_in_bytes),
    };
    return scenes_run(tests, G_N_ELEMENTS(tests), 1, argv);
}
