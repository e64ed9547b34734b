/* Request ids, and writes whose reply is lost. */
#include "router/rows/request.h"
#include "tests/support/rig.h"
#include "tests/support/traffic.h"
#include "tests/support/znodes.h"

#define ROW "/v1/tables/t/rows/ant/lost"

static void test_a_repeat_gets_the_first_result(void **state)
{
    struct scene *scene = stock_start(state, "");
    GPtrArray *ways = scene_ways(scene, "t");
    struct way *way = ways->pdata[WAY_DIRECTORY];
    struct row_ask put = ask_once("put", ask_put("k", "gone", "first")),
                   delete = ask_once("delete", ask_delete("k", "back")),
                   refused = ask_once("refused", ask_if(PARTDIR_IF_ABSENT, ask_put("k", "gone", "never"))),
                   back = ask_put("k", "back", "kept");
    uint64_t version = way_expect(way, 200, put);
    way_expect(way, 412, refused);
    way_expect(way, 200, delete);
    /* From here on, each of the three would leave a trace if it were applied again. */
    way_expect(way, 200, ask_delete("k", "gone"));
    way_expect(way, 200, back);

    for (int stage = 0; stage < 4; stage++) {
        if (stage == 1)
            given_pin(scene->api, "t", "k", 0);
        if (stage == 2) {
            instance_kill(scene->agents[0]);
            znodes_expire(scene, scene->agents[0]);
            instance_restart(scene->agents[0]);
            instance_await_agent(scene->directory, scene->agents[0], true);
        }
        if (stage == 3)
            rest_ok(scene->api, "POST /v1/tables/t/partitions/0/move {'agent':'a3'}");
        for (size_t w = 0; w < ways->len; w++) {
            assert_int_equal(way_expect(ways->pdata[w], 200, put), version);
            way_expect(ways->pdata[w], 200, delete);
            way_expect(ways->pdata[w], 412, refused);
            REQUIRE_SHAPE(rest_ok(scene->api, "GET /v1/tables/t/rows?key=k"), "{'rows':[{'row':'back'}]}");
        }
    }
}

static void test_the_ids_of_a_key_without_rows_move_too(void **state)
{
    struct scene *scene = stock_start(state, "");
    struct way *way = scene_ways(scene, "t")->pdata[WAY_LIBRARY];
    struct row_ask put = ask_once("put", ask_put("k", "", "first"));
    uint64_t version = way_expect(way, 200, put);
    way_expect(way, 200, ask_delete("k", ""));
    given_pin(scene->api, "t", "k", 0);
    assert_int_equal(way_expect(way, 200, put), version);
    way_expect(way, 404, ask_get("k", ""));
    assert_true(way_expect(way, 200, ask_put("k", "", "second")) > version);
}

static void test_an_id_names_one_write_to_one_key(void **state)
{
    struct way *way = scene_ways(stock_start(state, ""), "t")->pdata[WAY_DIRECTORY];
    const char *longest = textf("%064d", 0);
    struct row_ask first = ask_once(longest, ask_put("k", "r", "1")),
                   other = ask_once(longest, ask_put("l", "r", "2"));
    way_expect(way, 200, first);
    way_expect(way, 409, ask_once(longest, ask_put("k", "r", "2")));
    way_expect(way, 409, ask_once(longest, ask_put("k", "s", "1")));
    way_expect(way, 409, ask_once(longest, ask_delete("k", "r")));
    way_expect(way, 400, ask_once(textf("%065d", 0), ask_put("k", "r", "2")));
    way_expect(way, 200, other);
    way_require(way, first);
    way_require(way, other);
}

/* The owner applies a forwarded write, another follows it, and only then is the first one's reply lost. */
static struct rest *reply_lose(struct rig *rig, const struct instance *gateway, const char *header)
{
    struct scene *scene = rig->scene;
    struct instance *owner = scene->agents[0];
    /* This leaves a connection open, and a request on such a one is what curl would send again by itself. */
    rest_ok(gateway->api, "PUT " ROW " [0]");
    proxy_mute_after(rig->to_agents[0], ROWS_WRITE_PATH);
    struct errand *errand = errand_start(scene, gateway, header, "PUT " ROW " [1]");
    rest_await(owner->api, ROW, "[1]");
    rest_ok(owner->api, "PUT " ROW " [2]");
    proxy_cut(rig->to_agents[0], owner->port);
    struct rest *reply = errand_finish(errand);
    REQUIRE_SHAPE(rest_ok(gateway->api, "GET " ROW), "[2]");
    return reply;
}

static void test_a_lost_reply_is_made_good_with_or_without_an_id(void **state)
{
    struct rig *rig = rig_start(state, RIG_PARTITION);
    const struct instance *gateways[] = {rig->scene->directory, rig->scene->agents[1]};
    for (size_t i = 0; i < G_N_ELEMENTS(gateways); i++) {
        assert_int_equal(reply_lose(rig, gateways[i], textf("Idempotency-Key: %zu", i))->status, 200);
        assert_int_equal(reply_lose(rig, gateways[i], NULL)->status, 200);
    }
}

static void test_the_library_tells_unknown_from_not_written(void **state)
{
    struct rig *rig = rig_start(state, RIG_PARTITION);
    struct instance *owner = rig->scene->agents[0];
    struct way *way = scene_ways(rig->scene, "t")->pdata[WAY_LIBRARY];
    struct partdir_call call = {sizeof call, 500, "mine"};
    proxy_mute_after(rig->to_agents[0], ROWS_WRITE_PATH);
    assert_int_equal(partdir_put(way->handle, "ant", 3, "lost", 4, "[1]", 3, &call, NULL),
                     PARTDIR_OUTCOME_UNKNOWN);
    int64_t version =
        int_at(rest_await(owner->api, "/v1/tables/t/rows?key=ant&to=m", "{'rows':[{'value':[1]}]}"),
               "rows.0.version");
    proxy_heal(rig->to_agents[0]);
    assert_int_equal(way_expect(way, 200, ask_once("mine", ask_put("ant", "lost", "[1]"))), version);

    /* Without a proxy, which would accept the connection. */
    instance_stop(owner);
    owner->flags = strstr(owner->flags, BUILTIN);
    owner->advertised = owner->address;
    instance_restart(owner);
    instance_await_agent(rig->scene->directory, owner, true);
    instance_kill(owner);
    way = scene_ways(rig->scene, "t")->pdata[WAY_LIBRARY];
    assert_int_equal(partdir_delete(way->handle, "ant", 3, "lost", 4, &call), PARTDIR_UNAVAILABLE);
}

int main(int argc G_GNUC_UNUSED, char **argv)
{
    const struct CMUnitTest tests[] = {
        SCENE_TEST(test_a_repeat_gets_the_first_result),
        SCENE_TEST(test_the_ids_of_a_key_without_rows_move_too),
        SCENE_TEST(test_an_id_names_one_write_to_one_key),
        SCENE_TEST(test_a_lost_reply_is_made_good_with_or_without_an_id),
        SCENE_TEST(test_the_library_tells_unknown_from_not_written),
    };
    return scenes_run(tests, G_N_ELEMENTS(tests), 1, argv);
}
