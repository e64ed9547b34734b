/* Each kind of move takes its rows along, and no others. */
#include "tests/support/stock.h"

#define ROWS 20

/* Two for each partition of table t. */
static const char *const keys[] = {"b", "f", "j", "n", "s", "w"};

static struct scene *filled_start(void **state)
{
    struct scene *scene = stock_start(state, "");
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        stock_fill(scene->api, "t", keys[i], ROWS);
    return scene;
}

/* `owners` has the digit of each key's agent. An agent without a key must come to have no row. */
static void owners_require(struct scene *scene, const char *owners)
{
    for (int i = 0; i < (int)scene->agent_count; i++)
        WAIT_UNTIL(stock_is_on(scene->agents[i]) == (strchr(owners, '1' + i) != NULL));
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        stock_verify_at(scene->api, "t", keys[i], ROWS, textf("a%c", owners[i]));
}

/* Each move is a request, and the owners after it. */
static void moves_run(void **state, const char *(*moves)[2], size_t count)
{
    struct scene *scene = filled_start(state);
    for (size_t i = 0; i < count; i++) {
        REQUIRE_SHAPE(rest_ok(scene->api, "%s", moves[i][0]), "{'state':'done'}");
        owners_require(scene, moves[i][1]);
    }
}

#define TABLE "/v1/tables/t"

static void test_keys_sets_and_unpinning(void **state)
{
    const char *moves[][2] = {
        {"PUT " TABLE "/keys/b {'agent':'a2'}", "212233"},
        {"PUT " TABLE "/keys/b {'partition':2}", "312233"},
        {"PUT " TABLE "/keys/f {'partition':0}", "312233"},
        {"POST " TABLE "/move {'keys':['f','j','s','absent'],'agent':'a3'}", "333233"},
        {"DELETE " TABLE "/keys/b", "133233"},
        {"POST " TABLE "/move {'keys':['n','s','w','f','j'],'partition':0}", "111111"},
        {"DELETE " TABLE "/keys/w", "111113"},
    };
    moves_run(state, moves, G_N_ELEMENTS(moves));
}

static void test_partitions_splits_and_merges(void **state)
{
    const char *moves[][2] = {
        {"POST " TABLE "/partitions/0/move {'agent':'a3'}", "332233"},
        {"POST " TABLE "/partitions/1/split {'at':'n'}", "332233"},
        {"POST " TABLE "/partitions/3/move {'agent':'a1'}", "332133"},
        {"POST " TABLE "/partitions/0/merge {'with':2}", "332133"},
        {"POST " TABLE "/partitions/1/merge {'with':0}", "222122"},
        {"POST " TABLE "/partitions/3/merge {'with':1}", "111111"},
        {"PUT " TABLE "/keys/j {'agent':'a2'}", "112111"},
    };
    moves_run(state, moves, G_N_ELEMENTS(moves));
}

static void test_ranges(void **state)
{
    const char *moves[][2] = {
        {"POST " TABLE "/move {'from':'f','to':'n','agent':'a3'}", "133233"},
        {"POST " TABLE "/move {'from':null,'to':'g','partition':1}", "223233"},
        {"POST " TABLE "/move {'from':'w','to':null,'agent':'a1'}", "223231"},
        {"POST " TABLE "/move {'from':null,'to':null,'agent':'a2'}", "222222"},
    };
    moves_run(state, moves, G_N_ELEMENTS(moves));
}

static void test_an_import_between_several_agents(void **state)
{
    const char *moves[][2] = {
        {"POST " TABLE "/import key,agent\nb,a2\nf,a3\nj,a1\nn,a3\ns,a1\nw,a2\nabsent,a1", "231312"},
        {"POST " TABLE "/import key,partition\nb,0\nf,2\nj,1\nn,0\ns,1\nw,0", "132121"},
        {"POST " TABLE "/import key,partition\nb,1\nf,1\nn,1\nw,1", "222222"},
    };
    moves_run(state, moves, G_N_ELEMENTS(moves));
}

static void test_pins_into_and_out_of_a_span_that_moves(void **state)
{
    const char *moves[][2] = {
        {"PUT " TABLE "/keys/b {'partition':1}", "212233"},
        {"PUT " TABLE "/keys/s {'partition':0}", "212213"},
        /* The target already has b, inside the span that it clears and receives. */
        {"POST " TABLE "/partitions/0/move {'agent':'a2'}", "222223"},
        /* The source keeps b, inside the span that it deletes. */
        {"POST " TABLE "/partitions/0/move {'agent':'a3'}", "232233"},
        {"POST " TABLE "/move {'from':'a','to':'z','agent':'a1'}", "211131"},
        {"DELETE " TABLE "/keys/b", "111131"},
    };
    moves_run(state, moves, G_N_ELEMENTS(moves));
}

static void test_unpinning_never_leaves_rows_unmapped(void **state)
{
    struct scene *scene = stock_start(state, "");
    struct rest *api = scene->api;
    given_table(api, "d", "{'scheme':'directory','partitions':3,'replicas':1}");
    stock_fill(api, "d", "k", 1);
    const char *owner = owner_of(api, "d", "k");
    rest_refused(api, 409, "conflict", "unmapped", "DELETE /v1/tables/d/keys/k");
    stock_verify_at(api, "d", "k", 1, owner);

    rest_ok(api, "DELETE /v1/tables/d/rows/k/r000000");
    REQUIRE_SHAPE(rest_ok(api, "DELETE /v1/tables/d/keys/k"), "{'partition':null,'state':'done'}");
    rest_refused(api, 404, "unmapped", "k", "GET /v1/tables/d/rows/k");
    stock_fill(api, "d", "k", 2);
    stock_verify(api, "d", "k", 2);
}

static void test_keys_assigned_to_a_moving_partition_go_with_it(void **state)
{
    struct scene *scene = scene_fill(scene_empty(state), 2, "", BUILTIN);
    struct rest *api = scene->api;
    given_table(api, "d", "{'scheme':'directory','partitions':1,'replicas':1}");
    stock_fill(api, "d", "key", 200);
    const char *operation =
        given_operation(api, "POST /v1/tables/d/partitions/0/move?wait=false&rate=200000 {'agent':'a2'}");
    unsigned assigned = 0;
    /* The new keys fall on both sides of the one that is being copied. */
    do
        stock_fill(scene->agents[assigned % 2]->api, "d", bulk_key(assigned), 1);
    while (++assigned < 2000 && shape_matches(rest_ok(api, "GET %s", operation), "{'state':'running'}"));
    assert_string_equal(end_of(api, operation), "done");
    WAIT_UNTIL(!stock_is_on(scene->agents[0]));
    stock_verify_at(api, "d", "key", 200, "a2");
    while (assigned--)
        stock_verify_at(api, "d", bulk_key(assigned), 1, "a2");
}

static void test_rows_deleted_while_away_do_not_return(void **state)
{
    struct scene *scene = stock_start(state, "");
    struct rest *api = scene->api;
    stock_fill(api, "t", "b", 3);
    given_pin(api, "t", "b", 1);
    rest_ok(api, "DELETE /v1/tables/t/rows/b/r000002");
    given_pin(api, "t", "b", 0);
    stock_verify_at(api, "t", "b", 2, "a1");

    rest_ok(api, "POST " TABLE "/partitions/0/move {'agent':'a3'}");
    rest_ok(api, "DELETE /v1/tables/t/rows/b/r000001");
    rest_ok(api, "DELETE /v1/tables/t/rows/b/r000000");
    rest_ok(api, "POST " TABLE "/partitions/0/move {'agent':'a1'}");
    stock_verify_at(api, "t", "b", 0, "a1");
}

static void test_dry_runs_move_no_rows(void **state)
{
    struct scene *scene = filled_start(state);
    int64_t version = instance_version(scene->directory);
    const char *cases[][2] = {
        {"PUT " TABLE "/keys/b?dry_run=true {'agent':'a2'}",
         "'steps':[{'step':'pin','partition':1,'other':0}]"},
        {"POST " TABLE "/move?dry_run=true {'keys':['b','j'],'agent':'a2'}", "'keys':2,'copied':1"},
        {"POST " TABLE "/move?dry_run=true {'from':'a','to':'c','partition':1}",
         "'steps':[{'step':'move_range','from':'a','to':'c','partition':1}]"},
        {"POST " TABLE "/partitions/0/move?dry_run=true {'agent':'a2'}", "'steps':[{'step':'hand_over'}]"},
        {"POST " TABLE "/import?dry_run=true key,agent\nb,a3\nw,a1\ns,a3", "'keys':3,'copied':2"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        REQUIRE_SHAPE(rest_ok(scene->api, "%s", cases[i][0]), "{'dry_run':true,%s}", cases[i][1]);
    assert_int_equal(instance_version(scene->directory), version);
    owners_require(scene, "112233");
}

int main(int argc G_GNUC_UNUSED, char **argv)
{
    const struct CMUnitTest tests[] = {
        SCENE_TEST(test_keys_sets_and_unpinning),
        SCENE_TEST(test_partitions_splits_and_merges),
        SCENE_TEST(test_ranges),
        SCENE_TEST(test_an_import_between_several_agents),
        SCENE_TEST(test_pins_into_and_out_of_a_span_that_moves),
        SCENE_TEST(test_unpinning_never_leaves_rows_unmapped),
        SCENE_TEST(test_keys_assigned_to_a_moving_partition_go_with_it),
        SCENE_TEST(test_rows_deleted_while_away_do_not_return),
        SCENE_TEST(test_dry_runs_move_no_rows),
    };
    return scenes_run(tests, G_N_ELEMENTS(tests), 1, argv);
}
