/* The directory, the source or the target dying or freezing during a move, under writes. */
#include "tests/support/rig.h"
#include "tests/support/znodes.h"

#define FREEZE_US 200000
#define RANDOM_ROUNDS 9

enum victim { DIRECTORY, SOURCE, TARGET, VICTIM_COUNT };

static struct instance *victim_of(const struct rig *rig, enum victim victim)
{
    return victim == DIRECTORY ? rig->scene->directory : victim == SOURCE ? rig->source : rig->target;
}

static void restart(struct rig *rig, struct instance *victim)
{
    if (victim->id)
        znodes_expire(rig->scene, victim);
    instance_restart(victim);
}

static void kill_and_restart(struct rig *rig, struct instance *victim)
{
    instance_kill(victim);
    rig_release(rig);
    restart(rig, victim);
}

static void freeze_and_thaw(struct rig *rig, struct instance *victim)
{
    instance_freeze(victim);
    rig_release(rig);
    g_usleep(FREEZE_US);
    instance_thaw(victim);
}

static void each_step(struct rig *rig, enum victim victim, void (*strike)(struct rig *, struct instance *),
                      struct churn *churn)
{
    for (enum rig_step step = 0; step < RIG_STEP_COUNT; step++) {
        rig_move_until(rig, step);
        strike(rig, victim_of(rig, victim));
        const char *state = rig_settle(rig);
        assert_true(g_str_equal(state, "done") || g_str_equal(state, "failed"));
        churn_await(churn, 5);
    }
}

static void killed_at_each_step(void **state, enum victim victim, enum rig_load load)
{
    struct rig *rig = rig_start(state, load);
    struct churn *churn = churn_start(rig->scene, "t", rig_keys, CHURN_RETRYING);
    each_step(rig, victim, kill_and_restart, churn);
    churn_verify(churn, rig->scene->api);
}

static void test_the_directory_is_killed_at_each_step(void **state)
{
    killed_at_each_step(state, DIRECTORY, RIG_KEYS);
}

static void test_the_source_is_killed_at_each_step(void **state)
{
    killed_at_each_step(state, SOURCE, RIG_PARTITION);
}

static void test_the_target_is_killed_at_each_step(void **state)
{
    killed_at_each_step(state, TARGET, RIG_PARTITION);
}

static void test_each_is_frozen_at_each_step(void **state)
{
    struct rig *rig = rig_start(state, RIG_KEYS);
    struct churn *churn = churn_start(rig->scene, "t", rig_keys, CHURN_RETRYING);
    for (enum victim victim = 0; victim < VICTIM_COUNT; victim++)
        each_step(rig, victim, freeze_and_thaw, churn);
    churn_verify(churn, rig->scene->api);
}

/* These fall between the steps too, such as while the copies are compared or the old one is deleted. */
static void test_agents_are_killed_at_random_moments(void **state)
{
    struct rig *rig = rig_start(state, RIG_KEYS);
    struct churn *churn = churn_start(rig->scene, "t", rig_keys, CHURN_RETRYING);
    int64_t start_ms = clock_ms();
    rig_move(rig);
    assert_string_equal(end_of(rig->scene->api, rig->operation), "done");
    double move_us = 1000.0 * (double)(clock_ms() - start_ms);

    GRand *random = scene_defer(rig->scene, (GDestroyNotify)g_rand_free, g_rand_new_with_seed(1));
    for (int round = 0; round < RANDOM_ROUNDS; round++) {
        rig_move(rig);
        g_usleep((gulong)g_rand_double_range(random, 0, move_us));
        if (round % 3 == 2)
            instance_kill(rig->source);
        kill_and_restart(rig, round % 3 ? rig->target : rig->source);
        if (round % 3 == 2)
            restart(rig, rig->source);
        rig_settle(rig);
        churn_await(churn, 5);
    }
    churn_verify(churn, rig->scene->api);
}

static void test_another_directory_switches_for_a_frozen_one(void **state)
{
    struct rig *rig = rig_start(state, RIG_PARTITION);
    struct scene *scene = rig->scene;
    struct churn *churn = churn_start(scene, "t", rig_keys, CHURN_STRICT | CHURN_NO_DIRECTORY);
    rig_move_until(rig, RIG_READY);
    instance_freeze(scene->directory);
    /* The report now waits in the frozen directory's socket, until the rows have moved there and back. */
    rig_release(rig);
    scene->api = cluster_directory(scene->cluster, rig_directory_flags(rig))->api;
    assert_string_equal(rig_settle(rig), "done");
    rest_ok(scene->api, "POST /v1/tables/t/partitions/0/move {'agent':'a1'}");
    instance_thaw(scene->directory);
    WAIT_UNTIL(rest_try(scene->directory->api, "PUT /v1/tables/u {'scheme':'hash','replicas':1}") == 200);
    assert_string_equal(leader_of(scene->directory->api, "t", 0), "a1");
    churn_verify(churn, scene->api);
}

static void test_the_source_goes_on_without_a_frozen_target(void **state)
{
    struct rig *rig = rig_start(state, RIG_PARTITION);
    struct rest *api = rig->scene->api;
    rig_move_until(rig, RIG_READY);
    instance_freeze(rig->target);
    api->header = "Idempotency-Key: unconfirmed";
    rest_ok(api, "PUT /v1/tables/t/rows/ant/a [1]");
    rest_ok(api, "PUT /v1/tables/t/rows/ant/a [2]");
    /* The first attempt's report arrives late, and the target has neither write. */
    rig_release(rig);
    instance_thaw(rig->target);
    rig_settle(rig);
    REQUIRE_SHAPE(rest_ok(api, "GET /v1/tables/t/rows/ant/a"), "[2]");
}

static void test_a_target_that_lost_its_copy_is_not_switched_to(void **state)
{
    struct rig *rig = rig_start(state, RIG_PARTITION);
    rig_move_until(rig, RIG_READY);
    instance_stop(rig->target);
    instance_await_agent(rig->scene->directory, rig->target, false);
    rig->target->data = textf("%s-replaced", rig->target->data);
    instance_restart(rig->target);
    /* The report on the copy that is lost now arrives. Only a new copy can make the stocks whole. */
    rig_release(rig);
    assert_string_equal(rig_settle(rig), "done");
}

static void test_abort_remove_the_target_and_move_again(void **state)
{
    struct rig *rig = rig_start(state, RIG_KEYS);
    struct scene *scene = rig->scene;
    struct churn *churn = churn_start(scene, "t", rig_keys, CHURN_RETRYING);
    rig_move_until(rig, RIG_READY);
    instance_kill(rig->target);
    rest_ok(scene->api, "DELETE %s", rig->operation);
    rig_release(rig);
    assert_string_equal(rig_settle(rig), "cancelled");
    znodes_expire(scene, rig->target);
    rest_ok(scene->api, "DELETE /v1/agents/a2");

    rest_ok(scene->api, "POST /v1/tables/t/move {'keys':['ant','bee','cat'],'agent':'a3'}");
    WAIT_UNTIL(!stock_is_on(rig->source));
    churn_verify(churn, scene->api);
}

/* Both in one test, as each takes half a minute. */
static void test_moves_fail_when_an_agent_stays_down(void **state)
{
    struct scene *scene = stock_start(state, "");
    struct rest *api = scene->api;
    stock_fill(api, "t", "b", 100);
    stock_fill(api, "t", "j", 100);
    const char *to_dead = given_operation(api, "PUT /v1/tables/t/keys/b?wait=false&rate=2000 {'agent':'a2'}");
    const char *from_dead =
        given_operation(api, "PUT /v1/tables/t/keys/j?wait=false&rate=2000 {'agent':'a3'}");
    WAIT_UNTIL(stock_is_on(scene->agents[2]));
    instance_kill(scene->agents[1]);
    stock_fill(api, "t", "b", 101);
    assert_string_equal(end_of(api, to_dead), "failed");
    assert_non_null(strstr(text_at(api->json, "error"), "a2"));
    assert_string_equal(end_of(api, from_dead), "failed");
    WAIT_UNTIL(!stock_is_on(scene->agents[2]));

    instance_restart(scene->agents[1]);
    stock_verify_at(api, "t", "b", 101, "a1");
    stock_verify_at(api, "t", "j", 100, "a2");
}

int main(int argc G_GNUC_UNUSED, char **argv)
{
    const struct CMUnitTest tests[] = {
        SCENE_TEST(test_the_directory_is_killed_at_each_step),
        SCENE_TEST(test_the_source_is_killed_at_each_step),
        SCENE_TEST(test_the_target_is_killed_at_each_step),
        SCENE_TEST(test_each_is_frozen_at_each_step),
        SCENE_TEST(test_agents_are_killed_at_random_moments),
        SCENE_TEST(test_another_directory_switches_for_a_frozen_one),
        SCENE_TEST(test_the_source_goes_on_without_a_frozen_target),
        SCENE_TEST(test_a_target_that_lost_its_copy_is_not_switched_to),
        SCENE_TEST(test_abort_remove_the_target_and_move_again),
        SCENE_TEST(test_moves_fail_when_an_agent_stays_down),
    };
    return scenes_run(tests, G_N_ELEMENTS(tests), 1, argv);
}
