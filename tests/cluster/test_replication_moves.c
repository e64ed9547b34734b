/* Every operation on a replicated table, under traffic that must see no error. */
#include <inttypes.h>

#include "tests/support/churn.h"
#include "tests/support/copies.h"
#include "tests/support/znodes.h"

#define TABLE "/v1/tables/t"
#define ROWS 20
/* With the rate, a copy that takes about two seconds. */
#define MANY_ROWS 1000
#define SLOWLY "?wait=false&rate=500000"

static const char *const keys[] = {"b", "f", "j", "n", "s", "w", NULL};

static void every_operation(void **state, size_t agent_count)
{
    /* A request, and then the digit of each key's leader. */
    const char *steps[][2] = {
        {"PUT " TABLE "/keys/b {'partition':1}", "212233"},
        {"PUT " TABLE "/keys/b {'agent':'a3'}", "312233"},
        {"POST " TABLE "/move {'keys':['f','j','s','absent'],'agent':'a3'}", "333233"},
        {"DELETE " TABLE "/keys/b", "133233"},
        {"POST " TABLE "/import key,agent\nf,a1\nj,a2\ns,a1\nw,a2\nabsent,a1", "112212"},
        {"DELETE " TABLE "/keys/w", "112213"},
        {"POST " TABLE "/partitions/1/split {'at':'n'}", "112213"},
        {"POST " TABLE "/partitions/3/move {'agent':'a1'}", "112113"},
        {"POST " TABLE "/partitions/2/move {'agent':'a2'}", "112112"},
        {"POST " TABLE "/partitions/2/merge {'with':3}", "112212"},
        {"POST " TABLE "/partitions/0/merge {'with':1}", "111212"},
        {"POST " TABLE "/move {'from':'m','to':'o','agent':'a3'}", "111312"},
        {"POST " TABLE "/move {'from':null,'to':'c','partition':2}", "211312"},
        {"POST " TABLE "/partitions/0/move {'agent':'a3'}", "233332"},
        {"POST " TABLE "/move {'keys':['b','f','j','n','s','w'],'partition':2}", "222222"},
    };
    struct scene *scene = copies_start(scene_empty(state), agent_count, "", THREE_PARTITIONS);
    struct rest *api = scene->api;
    for (size_t i = 0; keys[i]; i++) {
        copy_lead(scene, keys[i], scene->agents[i / 2]);
        stock_fill(api, "t", keys[i], ROWS);
    }
    struct churn *churn = churn_start(scene, "t", keys, CHURN_STRICT);
    for (size_t step = 0; step < G_N_ELEMENTS(steps); step++) {
        churn_await(churn, 3);
        REQUIRE_SHAPE(rest_ok(api, "%s", steps[step][0]), "{'state':'done'}");
        for (size_t i = 0; keys[i]; i++) {
            stock_verify_at(api, "t", keys[i], ROWS, textf("a%c", steps[step][1][i]));
            /* No operation may leave a key with fewer copies, even for a moment. */
            assert_true(length_at(copies_of(scene, keys[i]), "followers") >= 2);
        }
    }
    copies_await_freed(scene, "b");
    for (size_t i = 0; keys[i]; i++)
        copies_verify(scene, keys[i], ROWS);
    churn_verify(churn, api);
}

static void test_every_operation_where_each_agent_has_every_row(void **state)
{
    every_operation(state, 3);
}

static void test_every_operation_on_five_agents(void **state)
{
    every_operation(state, 5);
}

static int64_t rows_copied(struct rest *api, const char *request)
{
    int64_t operation = int_at(rest_ok(api, "%s", request), "operation");
    REQUIRE_SHAPE(rest_ok(api, "GET /v1/operations/%" PRId64, operation), "{'state':'done'}");
    return json_integer_value(value_at(api->json, "progress.rows"));
}

static void test_a_move_to_a_holder_copies_nothing(void **state)
{
    /* At this rate, a copy would outlast the test. */
    struct scene *scene = copies_start(scene_empty(state), 3, "--move-rate 2000", THREE_PARTITIONS);
    struct rest *api = scene->api;
    stock_fill(api, "t", "b", MANY_ROWS);
    const char *requests[] = {
        textf("POST " TABLE "/partitions/0/move {'agent':'%s'}", copy_at(scene, "b", "followers.0")->id),
        "PUT " TABLE "/keys/b {'partition':1}",
        "POST " TABLE "/import key,partition\nb,2",
        "DELETE " TABLE "/keys/b",
        "POST " TABLE "/move {'from':'a','to':'c','partition':2}",
        "POST " TABLE "/partitions/1/merge {'with':2}",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(requests); i++)
        assert_int_equal(rows_copied(api, requests[i]), 0);
    copies_verify(scene, "b", MANY_ROWS);
}

static void test_a_move_to_a_new_agent_drops_one_old_copy(void **state)
{
    struct scene *scene = copies_start(scene_empty(state), 5, "", ONE_PARTITION);
    stock_fill(scene->api, "t", "b", ROWS);
    for (int round = 0; round < 2; round++) {
        struct instance *target = copy_lacking(scene, "b");
        assert_int_equal(
            rows_copied(scene->api, textf("POST " TABLE "/partitions/0/move {'agent':'%s'}", target->id)),
            ROWS);
        assert_int_equal(copy_standing(scene, "b", target), COPY_LEADER);
        copies_await_freed(scene, "b");
        copies_verify(scene, "b", ROWS);
    }
}

/* Some are hand-overs, and some bring a copy back to the agent that dropped it in the round before. */
static void test_every_partition_moves_at_once_again_and_again(void **state)
{
    enum { PARTITIONS = 32, AGENTS = 4, ROUNDS = 4 };
    struct scene *scene = copies_start(scene_empty(state), AGENTS, textf("--max-moves %d", PARTITIONS),
                                       textf("{'scheme':'hash','partitions':%d}", PARTITIONS));
    struct rest *api = scene->api;
    for (size_t i = 0; keys[i]; i++)
        stock_fill(api, "t", keys[i], ROWS);
    struct churn *churn = churn_start(scene, "t", keys, CHURN_STRICT);
    for (unsigned round = 0; round < ROUNDS; round++) {
        const char *operations[PARTITIONS];
        g_autoptr(json_t) before = json_incref(partitions_of(api, "t"));
        churn_await(churn, 3);
        for (unsigned i = 0; i < PARTITIONS; i++) {
            unsigned leader = text_at(json_array_get(before, i), "leader")[1] - '1';
            operations[i] =
                given_operation(api, "POST " TABLE "/partitions/%u/move?wait=false {'agent':'a%u'}", i,
                                1 + (leader + 1 + (i + round) % (AGENTS - 1)) % AGENTS);
        }
        for (unsigned i = 0; i < PARTITIONS; i++)
            rest_await(api, operations[i], "{'state':'done'}");
    }
    for (size_t i = 0; keys[i]; i++)
        stock_verify(api, "t", keys[i], ROWS);
    churn_verify(churn, api);
}

enum victim { SOURCE, TARGET };

/* Kills a leader while key b, or its partition, is being copied to an agent that does not have it. */
static void move_meets_failover(void **state, bool whole_partition, enum victim victim)
{
    struct scene *scene = copies_start(scene_empty(state), 5, "", THREE_PARTITIONS);
    struct rest *api = scene->api;
    scene->indirect = true;
    struct instance *source = copy_at(scene, "b", "leader"), *target = copy_lacking(scene, "b");
    copy_lead(scene, "j", target);
    stock_fill(api, "t", "b", MANY_ROWS);
    struct churn *churn = churn_start(scene, "t", keys, CHURN_RETRYING);
    const char *operation =
        whole_partition
            ? given_operation(api, "POST " TABLE "/partitions/0/move" SLOWLY " {'agent':'%s'}", target->id)
            : given_operation(api, "PUT " TABLE "/keys/b" SLOWLY " {'partition':1}");
    WAIT_UNTIL(json_integer_value(value_at(rest_ok(api, "GET %s", operation), "progress.rows")) > 0);
    REQUIRE_SHAPE(api->json, "{'state':'running'}");
    instance_kill(victim == SOURCE ? source : target);

    rest_await(api, operation, "{'state':'done'}");
    if (whole_partition)
        assert_int_equal(copy_standing(scene, "b", target), COPY_LEADER);
    else
        assert_int_equal(partition_of(api, "t", "b"), 1);
    stock_verify(api, "t", "b", MANY_ROWS);
    znodes_expire(scene, victim == SOURCE ? source : target);
    instance_restart(victim == SOURCE ? source : target);
    copies_verify(scene, "b", MANY_ROWS);
    churn_verify(churn, api);
}

static void test_a_key_moves_though_its_source_fails_over(void **state)
{
    move_meets_failover(state, false, SOURCE);
}

static void test_a_key_moves_though_its_target_fails_over(void **state)
{
    move_meets_failover(state, false, TARGET);
}

static void test_a_partition_moves_though_it_fails_over(void **state)
{
    move_meets_failover(state, true, SOURCE);
}

int main(int argc G_GNUC_UNUSED, char **argv)
{
    const struct CMUnitTest tests[] = {
        SCENE_TEST(test_every_operation_where_each_agent_has_every_row),
        SCENE_TEST(test_every_operation_on_five_agents),
        SCENE_TEST(test_a_move_to_a_holder_copies_nothing),
        SCENE_TEST(test_a_move_to_a_new_agent_drops_one_old_copy),
        SCENE_TEST(test_every_partition_moves_at_once_again_and_again),
        SCENE_TEST(test_a_key_moves_though_its_source_fails_over),
        SCENE_TEST(test_a_key_moves_though_its_target_fails_over),
        SCENE_TEST(test_a_partition_moves_though_it_fails_over),
    };
    return scenes_run(tests, G_N_ELEMENTS(tests), 1, argv);
}
