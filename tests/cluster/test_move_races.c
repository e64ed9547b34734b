/* Moves racing with clients, who must see no error and no stale row. */
#include <inttypes.h>
#include <stdatomic.h>

#include "tests/support/deposed.h"
#include "tests/support/rig.h"

#define MOVES 150 /* in each kind of table */
#define FLOODERS 4
#define FLOOD_BYTES (256 * 1024)

static const char *const keys[] = {"b", "d", "f", "j", "l", "n", "s", "u", "w", NULL};

/* A move that is valid whatever came before, though it may find nothing to do. */
static const char *move_choose(struct rest *api, const char *table, GRand *random)
{
    const char *key = keys[g_rand_int_range(random, 0, 9)], *other = keys[g_rand_int_range(random, 0, 9)];
    int step = g_rand_int_range(random, 1, 3), agent = (owner_of(api, table, key)[1] - '1' + step) % 3 + 1;
    switch (g_rand_int_range(random, 0, 6)) {
    case 0:
        return textf("PUT /v1/tables/%s/keys/%s {'agent':'a%d'}", table, key, agent);
    case 1:
        return textf("DELETE /v1/tables/%s/keys/%s", table, key);
    case 2:
        return textf("POST /v1/tables/%s/import key,agent\n%s,a%d\n%s,a%d", table, key, agent, other,
                     key == other ? agent : agent % 3 + 1);
    case 3:
        if (g_str_equal(table, "t"))
            return textf("POST /v1/tables/t/move {'from':'%s','to':'%c','partition':%d}", key, *key + 3,
                         agent - 1);
        G_GNUC_FALLTHROUGH;
    default:
        return textf("POST /v1/tables/%s/partitions/%" PRId64 "/move {'agent':'a%d'}", table,
                     partition_of(api, table, key), agent);
    }
}

static void moves_under_churn(struct scene *scene, const char *table, unsigned moves)
{
    struct rest *api = scene->api;
    for (const char *const *key = keys; *key; key++)
        stock_fill(api, table, *key, 10);
    struct churn *churn = churn_start(scene, table, keys, CHURN_STRICT);
    GRand *random = scene_defer(scene, (GDestroyNotify)g_rand_free, g_rand_new_with_seed(moves));
    while (moves) {
        json_t *reply = rest_ok(api, "%s", move_choose(api, table, random));
        if (!json_is_null(value_at(reply, "operation")))
            moves -= value_at(rest_ok(api, "GET /v1/operations/%" PRId64, int_at(reply, "operation")),
                              "attempts") != NULL;
        churn_await(churn, moves % 10 == 0);
    }
    churn_verify(churn, api);
    for (const char *const *key = keys; *key; key++)
        stock_verify(api, table, *key, 10);

    g_autofree char *all = g_strjoinv("','", (char **)keys);
    rest_ok(api, "POST /v1/tables/%s/move {'keys':['%s'],'agent':'a1'}", table, all);
    WAIT_UNTIL(!stock_is_on(scene->agents[1]) && !stock_is_on(scene->agents[2]));
}

static void test_many_moves_in_a_range_table(void **state)
{
    moves_under_churn(stock_start(state, ""), "t", MOVES);
}

static void test_many_moves_in_a_hash_table(void **state)
{
    struct scene *scene = scene_fill(scene_empty(state), 3, "", BUILTIN);
    given_table(scene->api, "hashed", "{'scheme':'hash','partitions':4,'replicas':1}");
    moves_under_churn(scene, "hashed", MOVES);
}

static void test_crossing_moves_and_cancels(void **state)
{
    struct scene *scene = stock_start(state, "");
    struct rest *api = scene->api;
    struct churn *churn = churn_start(scene, "t", keys, CHURN_STRICT);
    for (unsigned round = 0; round < 20; round++) {
        const char *operations[G_N_ELEMENTS(keys) - 1];
        for (unsigned i = 0; keys[i]; i++)
            operations[i] = given_operation(api, "PUT /v1/tables/t/keys/%s?wait=false {'partition':%d}",
                                            keys[i], (int)(partition_of(api, "t", keys[i]) + 1 + i % 2) % 3);
        for (unsigned i = 0; keys[i]; i++) {
            bool cancelled = (i + round) % 3 == 0 && rest_try(api, "DELETE %s", operations[i]) == 200;
            assert_string_equal(end_of(api, operations[i]), cancelled ? "cancelled" : "done");
        }
        churn_await(churn, 1);
    }
    churn_verify(churn, api);
}

static void test_a_cancel_at_each_step(void **state)
{
    struct rig *rig = rig_start(state, RIG_KEYS);
    struct churn *churn = churn_start(rig->scene, "t", rig_keys, CHURN_STRICT);
    for (enum rig_step step = 0; step <= RIG_READY; step++) {
        rig_move_until(rig, step);
        churn_await(churn, 5);
        rest_ok(rig->scene->api, "DELETE %s", rig->operation);
        /* What was held back now arrives late. */
        rig_release(rig);
        assert_string_equal(rig_settle(rig), "cancelled");
    }
    churn_verify(churn, rig->scene->api);
}

static void test_a_write_held_open_across_the_switch(void **state)
{
    struct scene *scene = stock_start(state, "");
    g_autofree char *value = g_strnfill(PARTDIR_VALUE_MAX, 'v');
    g_autofree char *request = g_strconcat("PUT /v1/tables/t/rows/b ", value, NULL);
    for (int source = 0; source < 2; source++) {
        struct proxy *link = scene_proxy(scene, scene->agents[source]->port);
        struct instance slow = {.url = textf("http://%s", proxy_address(link))};
        rest_ok(scene->api, "PUT /v1/tables/t/rows/b before");
        proxy_black_hole_after(link, PARTDIR_VALUE_MAX / 2);
        struct errand *errand = errand_start(scene, &slow, source ? NO_FORWARDING : NULL, request);
        WAIT_UNTIL(proxy_holding(link));
        given_pin(scene->api, "t", "b", source + 1);
        rest_ok(scene->api, "GET /v1/tables/t/rows/b");
        proxy_heal(link);

        assert_int_equal(errand_finish(errand)->status, source ? 421 : 200);
        rest_ok(scene->api, "GET /v1/tables/t/rows/b");
        assert_true(g_str_equal(buf_text(&scene->api->body), source ? "before" : value));
        WAIT_UNTIL(!stock_is_on(scene->agents[source]));
    }
}

static void test_a_deposed_source_serves_nothing_stale(void **state)
{
    struct rig *rig = rig_start(state, RIG_PARTITION);
    struct scene *scene = rig->scene;
    for (int frozen = 0; frozen < 2; frozen++) {
        rest_ok(scene->api, "PUT /v1/tables/t/rows/ant/a ['old']");
        rig_move_until(rig, RIG_TARGET_KNOWS);
        if (frozen)
            instance_freeze(rig->source);
        rest_ok(scene->api, "PUT /v1/tables/t/rows/ant/a ['new']");
        struct deposed deposed = deposed_ask(scene, rig->source, "ant");
        if (frozen) {
            instance_thaw(rig->source);
            rig_release(rig);
        }
        deposed_require_refusals(&deposed);
        rig_release(rig);
        rig_settle(rig);
        REQUIRE_SHAPE(rest_ok(rig->source->api, "GET /v1/tables/t/rows/ant/a"), "['new']");
    }
}

static void test_clients_wait_for_an_agent_whose_map_is_late(void **state)
{
    struct rig *rig = rig_start(state, RIG_KEYS);
    struct churn *churn = churn_start(rig->scene, "t", rig_keys, CHURN_STRICT);
    for (enum rig_step step = RIG_SOURCE_KNOWS; step <= RIG_TARGET_KNOWS; step++) {
        rig_move_until(rig, step);
        uint64_t before = proxy_bytes(rig->to_target, PROXY_REQUESTS);
        g_usleep(2 * G_USEC_PER_SEC);
        /* A loop of redirects would send thousands of requests. */
        if (step == RIG_SOURCE_KNOWS)
            assert_in_range(proxy_bytes(rig->to_target, PROXY_REQUESTS) - before, 0, 50000);
        rig_release(rig);
        assert_string_equal(rig_settle(rig), "done");
        churn_await(churn, 5);
    }
    churn_verify(churn, rig->scene->api);
}

struct flooder {
    struct way *way;
    const char *row;
    GThread *thread;
    atomic_bool stopping;
    atomic_uint written;
    long status;
    uint8_t value[FLOOD_BYTES];
};

static struct row_ask flood_ask(const struct flooder *flooder)
{
    return (struct row_ask){ASK_PUT, slice_text("b"), slice_text(flooder->row),
                            slice_of(flooder->value, FLOOD_BYTES)};
}

static void *flooder_run(void *context)
{
    struct flooder *flooder = context;
    do
        noise_fill(flooder->value, sizeof(uint64_t), flooder->written);
    while ((flooder->status = way_try(flooder->way, flood_ask(flooder))) == 200 && ++flooder->written &&
           !flooder->stopping);
    return NULL;
}

static void flooder_stop(void *context)
{
    struct flooder *flooder = context;
    flooder->stopping = true;
    g_clear_pointer(&flooder->thread, g_thread_join);
}

static void test_a_move_under_saturating_writes_ends(void **state)
{
    struct scene *scene = stock_start(state, "");
    stock_fill(scene->api, "t", "b", 5000);
    struct flooder *flooders = scene_defer(scene, g_free, g_new0(struct flooder, FLOODERS));
    for (struct flooder *flooder = flooders; flooder < flooders + FLOODERS; flooder++) {
        flooder->way = scene_ways(scene, "t")->pdata[WAY_LIBRARY];
        flooder->row = textf("flood-%td", flooder - flooders);
        flooder->thread = g_thread_new("flooder", flooder_run, flooder);
        scene_defer(scene, flooder_stop, flooder);
        WAIT_UNTIL(flooder->written);
    }
    const char *operation =
        given_operation(scene->api, "POST /v1/tables/t/partitions/0/move?wait=false {'agent':'a2'}");
    assert_string_equal(end_of(scene->api, operation), "done");
    for (struct flooder *flooder = flooders; flooder < flooders + FLOODERS; flooder++) {
        flooder_stop(flooder);
        assert_int_equal(flooder->status, 200);
        way_require(flooder->way, flood_ask(flooder));
    }
    stock_verify_at(scene->api, "t", "b", 5000, "a2");
}

int main(int argc G_GNUC_UNUSED, char **argv)
{
    const struct CMUnitTest tests[] = {
        SCENE_TEST(test_many_moves_in_a_range_table),
        SCENE_TEST(test_many_moves_in_a_hash_table),
        SCENE_TEST(test_crossing_moves_and_cancels),
        SCENE_TEST(test_a_cancel_at_each_step),
        SCENE_TEST(test_a_write_held_open_across_the_switch),
        SCENE_TEST(test_a_deposed_source_serves_nothing_stale),
        SCENE_TEST(test_clients_wait_for_an_agent_whose_map_is_late),
        SCENE_TEST(test_a_move_under_saturating_writes_ends),
    };
    return scenes_run(tests, G_N_ELEMENTS(tests), 1, argv);
}
