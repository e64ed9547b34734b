/* Watching, slowing, queueing and cancelling moves, and moves that get in each other's way. */
#include "tests/support/stock.h"

#define TABLE "/v1/tables/t"
#define ROWS 600
/* So slow that the move lasts until it is cancelled. */
#define CRAWLING "?wait=false&rate=2000"

static void test_progress_and_cancel(void **state)
{
    struct scene *scene = stock_start(state, "");
    struct rest *api = scene->api;
    stock_fill(api, "t", "b", ROWS);
    const char *operation = given_operation(api, "PUT " TABLE "/keys/b" CRAWLING " {'agent':'a2'}");
    rest_await(api, operation, "{'state':'running','phase':'copying','attempts':1}");
    WAIT_UNTIL(int_at(rest_ok(api, "GET %s", operation), "progress.rows") > 0 &&
               stock_is_on(scene->agents[1]));
    assert_in_range(int_at(api->json, "progress.rows"), 1, ROWS - 1);
    assert_in_range(int_at(api->json, "progress.bytes"), STOCK_ROW_BYTES, ROWS * STOCK_ROW_BYTES);
    /* It is an estimate, but a bar drawn from it must not be full already. */
    assert_true(int_at(api->json, "progress.bytes_total") > 2 * int_at(api->json, "progress.bytes"));

    REQUIRE_SHAPE(rest_ok(api, "DELETE %s", operation), "{'state':'cancelled'}");
    WAIT_UNTIL(!stock_is_on(scene->agents[1]));
    stock_verify_at(api, "t", "b", ROWS, "a1");
    operation = given_operation(api, "PUT " TABLE "/keys/b?wait=false {'agent':'a2'}");
    rest_await(api, operation, "{'state':'done','progress':{'rows':%d}}", ROWS);
    stock_verify_at(api, "t", "b", ROWS, "a2");
}

static void test_a_rate_holds_the_copy_back(void **state)
{
    struct rest *api = stock_start(state, "--move-rate 600000")->api;
    stock_fill(api, "t", "b", ROWS);
    /* A slow machine only makes these take longer. */
    int64_t start_ms = clock_ms();
    given_pin(api, "t", "b", 1);
    assert_true(clock_ms() - start_ms >= 700);
    start_ms = clock_ms();
    rest_ok(api, "PUT " TABLE "/keys/b?rate=350000 {'agent':'a3'}");
    assert_true(clock_ms() - start_ms >= 1400);
    stock_verify_at(api, "t", "b", ROWS, "a3");
}

static void test_moves_beyond_the_cap_wait_in_order(void **state)
{
    struct rest *api = stock_start(state, "--max-moves 1")->api;
    const char *keys[] = {"b", "c", "d", "e"}, *operations[G_N_ELEMENTS(keys)];
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        stock_fill(api, "t", keys[i], ROWS);
        operations[i] = given_operation(api, "PUT " TABLE "/keys/%s%s {'agent':'a2'}", keys[i],
                                        i < 2 ? CRAWLING : "?wait=false");
    }
    const char *running = "GET /v1/operations?state=running";
    REQUIRE_SHAPE(
        rest_ok(api, "%s", running),
        "{'operations':[{'phase':'queued'},{'phase':'queued'},{'phase':'queued'},{'phase':'copying'}]}");
    rest_refused(api, 409, "conflict", "being moved", "PUT " TABLE "/keys/e {'agent':'a3'}");
    stock_fill(api, "t", "e", ROWS + 1);
    rest_ok(api, "DELETE %s", operations[2]);
    rest_ok(api, "DELETE %s", operations[0]);
    REQUIRE_SHAPE(rest_ok(api, "%s", running), "{'operations':[{'phase':'queued'},{'phase':'copying'}]}");
    rest_ok(api, "DELETE %s", operations[1]);
    assert_string_equal(end_of(api, operations[3]), "done");
    stock_verify_at(api, "t", "d", ROWS, "a1");
    stock_verify_at(api, "t", "e", ROWS + 1, "a2");
}

static void test_the_target_of_a_waiting_move_cannot_be_forgotten(void **state)
{
    struct scene *scene = stock_start(state, "--max-moves 1");
    struct rest *api = scene->api;
    struct instance *target = cluster_agent(scene->cluster, "target", BUILTIN);
    instance_await_agent(scene->directory, target, true);
    stock_fill(api, "t", "b", ROWS);
    stock_fill(api, "t", "z", 1);
    const char *first = given_operation(api, "PUT " TABLE "/keys/b" CRAWLING " {'agent':'a2'}");
    const char *waiting =
        given_operation(api, "POST " TABLE "/partitions/2/move?wait=false {'agent':'target'}");
    instance_stop(target);
    instance_await_agent(scene->directory, target, false);
    /* The next new agent would take its place in the map, and get the rows. */
    rest_refused(api, 409, "conflict", "still holds", "DELETE /v1/agents/target");
    rest_ok(api, "DELETE %s", waiting);
    rest_ok(api, "DELETE /v1/agents/target");
    rest_ok(api, "DELETE %s", first);
    stock_verify_at(api, "t", "z", 1, "a3");
}

static void all_conflict(struct rest *api, const char *const *requests)
{
    for (; *requests; requests++)
        rest_refused(api, 409, "conflict", "operation", "%s", *requests);
}

static void test_what_conflicts_with_a_moving_key(void **state)
{
    struct rest *api = stock_start(state, "")->api;
    stock_fill(api, "t", "b", ROWS);
    stock_fill(api, "t", "c", 1);
    const char *operation = given_operation(api, "PUT " TABLE "/keys/b" CRAWLING " {'agent':'a2'}");
    all_conflict(api, (const char *[]){
                          "PUT " TABLE "/keys/b {'agent':'a3'}",
                          "DELETE " TABLE "/keys/b",
                          "POST " TABLE "/move {'keys':['c','b'],'agent':'a3'}",
                          "POST " TABLE "/import key,partition\nb,0",
                          "POST " TABLE "/move {'from':'a','to':'c','agent':'a3'}",
                          "POST " TABLE "/partitions/0/move {'agent':'a3'}",
                          "POST " TABLE "/partitions/1/move {'agent':'a3'}",
                          "POST " TABLE "/partitions/0/split {'at':'b'}",
                          "POST " TABLE "/partitions/2/merge {'with':1}",
                          NULL,
                      });
    given_pin(api, "t", "c", 1);
    rest_ok(api, "POST " TABLE "/partitions/2/move {'agent':'a1'}");
    REQUIRE_SHAPE(rest_ok(api, "DELETE %s", operation), "{'state':'cancelled'}");
    stock_verify_at(api, "t", "b", ROWS, "a1");
    stock_verify_at(api, "t", "c", 1, "a2");
}

static void test_what_conflicts_with_a_moving_partition(void **state)
{
    struct scene *scene = stock_start(state, "");
    struct rest *api = scene->api;
    stock_fill(api, "t", "b", ROWS);
    stock_fill(api, "t", "c", 1);
    given_pin(api, "t", "c", 1);
    const char *operation =
        given_operation(api, "POST " TABLE "/partitions/0/move" CRAWLING " {'agent':'a2'}");
    all_conflict(api, (const char *[]){
                          "PUT " TABLE "/keys/b {'agent':'a3'}",
                          "PUT " TABLE "/keys/z {'partition':0}",
                          "DELETE " TABLE "/keys/c",
                          "POST " TABLE "/import key,partition\nz,0",
                          "POST " TABLE "/move {'from':'g','to':'j','agent':'a3'}",
                          "POST " TABLE "/partitions/0/move {'agent':'a3'}",
                          "POST " TABLE "/partitions/0/split {'at':'b'}",
                          "POST " TABLE "/partitions/2/merge {'with':0}",
                          NULL,
                      });
    /* A key that lies in the moving span, but belongs elsewhere, is free to leave the target and come back.
     */
    given_pin(api, "t", "c", 2);
    given_pin(api, "t", "c", 1);
    rest_ok(api, "DELETE %s", operation);
    stock_verify_at(api, "t", "b", ROWS, "a1");
    stock_verify_at(api, "t", "c", 1, "a2");
    given_pin(api, "t", "c", 2);
    WAIT_UNTIL(!stock_is_on(scene->agents[1]));
    stock_verify_at(api, "t", "c", 1, "a3");
}

static void test_dropping_the_table_ends_its_moves(void **state)
{
    struct scene *scene = stock_start(state, "--max-moves 1");
    struct rest *api = scene->api;
    stock_fill(api, "t", "b", ROWS);
    given_table(api, "u", "{'scheme':'hash','partitions':1,'replicas':1}");
    stock_fill(api, "u", "k", 1);
    const char *away = g_str_equal(owner_of(api, "u", "k"), "a1") ? "a2" : "a1";
    const char *doomed = given_operation(api, "PUT " TABLE "/keys/b" CRAWLING " {'agent':'a2'}");
    const char *waiting = given_operation(api, "PUT /v1/tables/u/keys/k?wait=false {'agent':'%s'}", away);
    WAIT_UNTIL(stock_is_on(scene->agents[1]));
    rest_ok(api, "DELETE " TABLE "?confirm=t");
    assert_string_equal(end_of(api, doomed), "failed");
    assert_string_equal(end_of(api, waiting), "done");
    WAIT_UNTIL(!stock_is_on(scene->agents[0]) && !stock_is_on(scene->agents[1]));
    stock_verify_at(api, "u", "k", 1, away);
}

int main(int argc G_GNUC_UNUSED, char **argv)
{
    const struct CMUnitTest tests[] = {
        SCENE_TEST(test_progress_and_cancel),
        SCENE_TEST(test_a_rate_holds_the_copy_back),
        SCENE_TEST(test_moves_beyond_the_cap_wait_in_order),
        SCENE_TEST(test_the_target_of_a_waiting_move_cannot_be_forgotten),
        SCENE_TEST(test_what_conflicts_with_a_moving_key),
        SCENE_TEST(test_what_conflicts_with_a_moving_partition),
        SCENE_TEST(test_dropping_the_table_ends_its_moves),
    };
    return scenes_run(tests, G_N_ELEMENTS(tests), 1, argv);
}
