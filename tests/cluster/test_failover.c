/* Agents of a replicated table that are killed, frozen, cut off or stopped. */
#include "tests/support/churn.h"
#include "tests/support/copies.h"
#include "tests/support/deposed.h"
#include "tests/support/znodes.h"

#define ROWS 50
#define ROW "/v1/tables/t/rows/b/a"
#define PROMOTE "POST /v1/tables/t/partitions/0/promote "
/* Longer than a group that is not the largest possible waits before it goes on alone. */
#define EVICTION_MS 3000

static const char *const keys[] = {"b", "j", "s", NULL};

enum fault { KILLED, FROZEN, ISOLATED, PARTED_FROM_AGENTS };

static void fault_begin(struct scene *scene, struct instance *agent, enum fault fault)
{
    if (fault == KILLED)
        instance_kill(agent);
    else if (fault == FROZEN)
        instance_freeze(agent);
    else if (fault == ISOLATED)
        network_isolate(scene->network, agent, PROXY_BAR_SILENT);
    else
        scene_part_from_agents(scene, agent);
}

static void fault_end(struct scene *scene, struct instance *agent, enum fault fault)
{
    if (fault == KILLED) {
        znodes_expire(scene, agent);
        instance_restart(agent);
    } else if (fault == FROZEN) {
        instance_thaw(agent);
    } else {
        network_heal(scene->network);
    }
}

/* Each victim leads some partitions and follows the others. The second has just taken over from the first. */
static void leaders_fail(struct scene *scene, enum fault fault)
{
    copies_start(scene, 3, "", THREE_PARTITIONS)->indirect = true;
    GPtrArray *ways = scene_ways(scene, "t");
    struct churn *churn = churn_start(scene, "t", keys, CHURN_RETRYING);
    for (unsigned round = 0; round < ways->len; round++) {
        churn_await(churn, 10);
        stock_fill(scene->api, "t", "b", ROWS + round);
        struct instance *victim = copy_at(scene, "b", "leader");
        int64_t epoch = int_at(copies_of(scene, "b"), "epoch");
        fault_begin(scene, victim, fault);
        /* One request is enough: it waits, and is sent on. */
        way_expect(ways->pdata[round], 200, ask_once(textf("during-%u", round), ask_put("c", "", "during")));
        assert_true(int_at(copies_of(scene, "b"), "epoch") > epoch);
        for (const char *const *key = keys; *key; key++)
            WAIT_UNTIL(copy_standing(scene, *key, victim) == COPY_BEHIND);
        stock_verify(scene->api, "t", "b", ROWS + round);
        churn_await(churn, 10);
        fault_end(scene, victim, fault);
        copies_await(scene, "healthy");
    }
    for (const char *const *key = keys; *key; key++)
        copies_verify(scene, *key, key == keys ? ROWS + ways->len - 1 : 0);
    churn_verify(churn, scene->api);
}

static void test_a_leader_is_killed(void **state)
{
    leaders_fail(scene_empty(state), KILLED);
}

static void test_a_leader_is_frozen(void **state)
{
    leaders_fail(scene_empty(state), FROZEN);
}

static void test_a_leader_is_cut_off_from_everything(void **state)
{
    leaders_fail(scene_wired(state), ISOLATED);
}

/* Its session lives on, so only the heartbeats can tell. */
static void test_a_leader_is_cut_off_from_its_followers(void **state)
{
    leaders_fail(scene_wired(state), PARTED_FROM_AGENTS);
}

static void test_a_deposed_leader_serves_nothing_stale(void **state)
{
    struct scene *scene = copies_start(scene_wired(state), 3, "", ONE_PARTITION);
    for (int frozen = 0; frozen < 2; frozen++) {
        rest_ok(scene->api, "PUT " ROW " ['old']");
        struct instance *old = copy_at(scene, "b", "leader");
        if (frozen)
            instance_freeze(old);
        network_isolate(scene->network, old, PROXY_BAR_SILENT);
        WAIT_UNTIL(copy_at(scene, "b", "leader") != old);
        rest_ok(scene->api, "PUT " ROW " ['new']");
        struct deposed deposed = deposed_ask(scene, old, "b");
        instance_thaw(old);
        /* Time to give a wrong answer, before it can learn the truth. */
        g_usleep(300000);
        network_heal(scene->network);
        deposed_require_refusals(&deposed);
        copy_lead(scene, "b", old);
        REQUIRE_SHAPE(rest_ok(old->api, "GET " ROW), "['new']");
    }
}

static void follower_is_cut_off(void **state, bool from_both)
{
    struct scene *scene = copies_start(scene_wired(state), 3, "", ONE_PARTITION);
    scene->indirect = true;
    struct instance *leader = copy_at(scene, "b", "leader"), *healthy = copy_at(scene, "b", "followers.0"),
                    *cut = copy_at(scene, "b", "followers.1");
    struct churn *churn = churn_start(scene, "t", keys, CHURN_STRICT);
    churn_await(churn, 10);
    int64_t epoch = int_at(copies_of(scene, "b"), "epoch");
    /* It still reaches the directory, and tells it that the others are silent. */
    if (from_both)
        scene_part_from_agents(scene, cut);
    else
        network_part(scene->network, cut, leader, PROXY_BAR_SILENT);
    WAIT_UNTIL(copy_standing(scene, "b", cut) == COPY_BEHIND);
    REQUIRE_FOR(
        from_both ? EVICTION_MS : 0,
        shape_matches(copies_of(scene, "b"), "{'leader':'%s','followers':['%s']}", leader->id, healthy->id));
    churn_await(churn, 10);
    network_heal(scene->network);
    copies_await(scene, "healthy");
    assert_int_equal(int_at(copies_of(scene, "b"), "epoch"), epoch);
    copy_lead(scene, "b", cut);
    churn_verify(churn, scene->api);
}

static void test_a_cut_off_follower_cannot_evict_the_others(void **state)
{
    follower_is_cut_off(state, true);
}

static void test_of_two_equal_groups_the_leaders_is_kept(void **state)
{
    follower_is_cut_off(state, false);
}

/* Half of the writes have no request id, and so cannot be sent twice. */
static void test_a_rolling_restart_causes_no_error(void **state)
{
    struct scene *scene = copies_start(scene_empty(state), 3, "", THREE_PARTITIONS);
    scene->indirect = true;
    stock_fill(scene->api, "t", "b", ROWS);
    struct churn *churn = churn_start(scene, "t", keys, CHURN_STRICT);
    for (size_t turn = 0; turn < 6; turn++) {
        struct instance *agent = scene->agents[turn % 3];
        instance_stop(agent);
        assert_int_equal(partitions_led(scene->api, "t", agent->id), 0);
        churn_await(churn, 10);
        instance_restart(agent);
        /* In the second round the next one is stopped while this one still catches up. */
        if (turn < scene->agent_count)
            copies_await(scene, "healthy");
    }
    copies_verify(scene, "b", ROWS);
    churn_verify(churn, scene->api);
}

struct loss {
    struct scene *scene;
    struct instance *leader, *follower, *behind;
};

/* Only a copy that lacks ROW runs. */
static struct loss in_sync_copies_lose(void **state)
{
    struct scene *scene = copies_start(scene_empty(state), 3, "", ONE_PARTITION);
    struct loss loss = {scene, copy_at(scene, "b", "leader"), copy_at(scene, "b", "followers.0"),
                        copy_at(scene, "b", "followers.1")};
    stock_fill(scene->api, "t", "b", ROWS);
    instance_stop(loss.behind);
    WAIT_UNTIL(copy_standing(scene, "b", loss.behind) == COPY_BEHIND);
    rest_ok(scene->api, "PUT " ROW " ['missed']");
    rest_refused(scene->api, 409, "conflict", "", PROMOTE "{'agent':'%s','lose_writes':true}",
                 loss.behind->id);

    instance_kill(loss.follower);
    znodes_crash(scene, loss.leader);
    znodes_expire(scene, loss.follower);
    instance_restart(loss.behind);
    instance_await_agent(scene->directory, loss.behind, true);
    copies_await(scene, "unavailable");
    return loss;
}

static void test_a_partition_is_unavailable_until_an_in_sync_copy_returns(void **state)
{
    struct loss loss = in_sync_copies_lose(state);
    struct scene *scene = loss.scene;
    struct way *library = scene_ways(scene, "t")->pdata[WAY_LIBRARY];
    struct partdir_call call = {sizeof call, .timeout_ms = EVICTION_MS, .allow_stale = true};
    struct partdir_value value;
    assert_int_equal(partdir_get(library->handle, "b", 1, "a", 1, &call, &value), PARTDIR_UNAVAILABLE);
    assert_int_equal(copy_standing(scene, "b", loss.behind), COPY_BEHIND);

    instance_restart(loss.follower);
    copies_await(scene, "degraded");
    REQUIRE_SHAPE(rest_ok(scene->api, "GET " ROW), "['missed']");
    stock_verify(scene->api, "t", "b", ROWS);
}

static void test_promoting_a_copy_that_is_behind(void **state)
{
    struct loss loss = in_sync_copies_lose(state);
    struct scene *scene = loss.scene;
    struct rest *api = scene->api;
    rest_refused(api, 400, "bad_request", "lose_writes", PROMOTE "{'agent':'%s'}", loss.behind->id);
    REQUIRE_SHAPE(copies_of(scene, "b"), "{'state':'unavailable'}");
    rest_ok(api, PROMOTE "{'agent':'%s','lose_writes':true}", loss.behind->id);
    stock_verify_at(api, "t", "b", ROWS, loss.behind->id);

    /* The write is lost for good: the copies that have it must not bring it back. */
    instance_restart(loss.leader);
    instance_restart(loss.follower);
    for (size_t i = 0; i < scene->agent_count; i++) {
        copy_lead(scene, "b", scene->agents[i]);
        assert_int_equal(rest_try(api, "GET " ROW), 404);
        stock_verify(api, "t", "b", ROWS);
    }
}

int main(int argc G_GNUC_UNUSED, char **argv)
{
    const struct CMUnitTest tests[] = {
        SCENE_TEST(test_a_leader_is_killed),
        SCENE_TEST(test_a_leader_is_frozen),
        SCENE_TEST(test_a_leader_is_cut_off_from_everything),
        SCENE_TEST(test_a_leader_is_cut_off_from_its_followers),
        SCENE_TEST(test_a_deposed_leader_serves_nothing_stale),
        SCENE_TEST(test_a_cut_off_follower_cannot_evict_the_others),
        SCENE_TEST(test_of_two_equal_groups_the_leaders_is_kept),
        SCENE_TEST(test_a_rolling_restart_causes_no_error),
        SCENE_TEST(test_a_partition_is_unavailable_until_an_in_sync_copy_returns),
        SCENE_TEST(test_promoting_a_copy_that_is_behind),
    };
    return scenes_run(tests, G_N_ELEMENTS(tests), 1, argv);
}
