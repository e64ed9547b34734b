/* Rebalances and drains as operations, and what holds automatic work back. */
#include "tests/support/check.h"
#include "tests/support/crew.h"
#include "tests/support/plans.h"

static bool order(struct desk *desk, command_decide *decide, const char *agent, bool on)
{
    return desk_commit(desk, (struct command){decide, .name = slice_text(agent), .confirmed = on}, NULL);
}

static uint64_t goal_start(struct desk *desk, command_decide *decide, const char *agent)
{
    if (!order(desk, decide, agent, false))
        fail_msg("%s", desk->error.message);
    return desk->outcome.operation;
}

static struct goals goals_at(const struct desk *desk)
{
    g_autoptr(GPtrArray) running = ledger_list(desk->ledger, LEDGER_RUNNING);
    return goals_read(desk->map, running);
}

static size_t planned_count(const struct desk *desk)
{
    AUTO_GOALS goals = goals_at(desk);
    return json_array_size(goals.planned);
}

/* Plans for the goals, and starts what there is room for. */
static void goals_step(struct desk *desk)
{
    AUTO_GOALS goals = goals_at(desk);
    g_autoptr(Plan) plan = plan_balance(
        &(struct brief){desk->map, NULL, goals.rebalance ? SCOPE_REQUESTED : SCOPE_VACATE, goals.leaving});
    uint64_t last = ledger_last_operation(desk->ledger);
    bool open = plan->moves->len || planned_count(desk) || (goals.rebalance && plan->passing);
    plans_steer(desk, &(struct agenda){plan, .settled = open ? 0 : last, .known = last});
}

static void goals_run(struct desk *desk)
{
    for (uint64_t version = 0; version != desk->map->mark.version;) {
        version = desk->map->mark.version;
        crew_finish(desk);
        crew_repair(desk, "");
        goals_step(desk);
    }
}

static const char *field_of(const struct desk *desk, uint64_t id, const char *name)
{
    g_autoptr(json_t) operation = ledger_operation(desk->ledger, id, &(bool){false});
    json_t *field = json_object_get(operation, name);
    return json_is_integer(field) ? textf("%lld", json_integer_value(field))
                                  : text_keep(text_of(operation, name));
}

static uint32_t held_by(const struct desk *desk, char agent)
{
    g_autofree uint32_t *copies = map_count_copies(desk->map);
    return copies[agent - 'a'];
}

static void a_drain_that_leaves_too_few_is_refused(void **state)
{
    (void)state;
    AUTO_DESK desk;
    crew_open(&desk, "----");
    assert_true(desk_create(&desk, "t", "{'partitions':8}"));
    assert_refused(&desk, order(&desk, decide_drain, "z", false), ERR_NOT_FOUND, "no agent");
    crew_stop(&desk, 'd');
    assert_refused(&desk, order(&desk, decide_drain, "a", false), ERR_NO_AGENTS, "only 2 live agents");
    crew_start(&desk, 'd', false);
    uint64_t drain = goal_start(&desk, decide_drain, "a");
    assert_int_equal(goal_start(&desk, decide_drain, "a"), drain);
    assert_refused(&desk, order(&desk, decide_drain, "b", false), ERR_NO_AGENTS, "keeps 3 copies");
    assert_false(desk.map->agents->at[1].cordoned);
    assert_refused(&desk, order(&desk, decide_cordon, "a", false), ERR_CONFLICT, "being drained");
    assert_refused(&desk, order(&desk, decide_forget_agent, "a", false), ERR_CONFLICT, "running");
    goals_run(&desk);
    assert_stage(&desk, drain, "done");
    assert_string_equal(field_of(&desk, drain, "steps_done"), field_of(&desk, drain, "steps_total"));
    assert_int_equal(held_by(&desk, 'a'), 0);
    crew_stop(&desk, 'a');
    assert_true(order(&desk, decide_forget_agent, "a", false));
}

static void a_drain_waits_for_an_agent_and_says_so(void **state)
{
    (void)state;
    for (int returns = 0; returns < 2; returns++) {
        AUTO_DESK desk;
        crew_open(&desk, "----");
        crew_table(&desk, 3, "abc bca bca bca");
        uint64_t drain = goal_start(&desk, decide_drain, "a");
        assert_refused(&desk, order(&desk, decide_drain, "d", false), ERR_NO_AGENTS,
                       "\"a\" is being drained");
        goals_step(&desk);
        crew_stop(&desk, 'd');
        goals_run(&desk);
        assert_stage(&desk, drain, "running");
        assert_non_null(strstr(field_of(&desk, drain, "waiting"), "only 2 live agents"));
        assert_copies(&desk, 0, "abc");
        if (returns)
            crew_start(&desk, 'd', false);
        else
            desk.wall_ms += 600001;
        goals_run(&desk);
        assert_stage(&desk, drain, returns ? "done" : "failed");
        assert_int_equal(held_by(&desk, 'a'), returns ? 0 : 4);
    }
}

static void a_drain_never_lowers_the_count_of_copies(void **state)
{
    (void)state;
    AUTO_DESK desk;
    crew_open(&desk, "-----");
    crew_table(&desk, 3, "ab/e ba/e bc/a");
    crew_stop(&desk, 'e');
    uint64_t drain = goal_start(&desk, decide_drain, "a");
    goals_step(&desk);
    crew_finish(&desk);
    for (uint32_t id = 0; id < 2; id++)
        assert_int_equal(partition_synced(table_partition(desk_table(&desk, "t"), id)), 3);
    crew_stop(&desk, 'a');
    for (const char *agent = "bcd"; *agent; agent++)
        crew_tell(&desk, *agent, "'views':{'b':{'a':9000},'c':{'a':9000},'d':{'a':9000}}");
    goals_run(&desk);
    assert_stage(&desk, drain, "done");
    for (uint32_t id = 0; id < 3; id++)
        assert_int_equal(partition_synced(table_partition(desk_table(&desk, "t"), id)), 3);
    assert_int_equal(held_by(&desk, 'a') + held_by(&desk, 'e'), 0);
}

static void a_long_copy_that_fails_is_made_again(void **state)
{
    (void)state;
    AUTO_DESK desk;
    crew_open(&desk, "---");
    crew_table(&desk, 1, "a");
    uint64_t drain = goal_start(&desk, decide_drain, "a");
    for (goals_step(&desk); desk.wall_ms < 2 * GOAL_STALL_MS; desk.wall_ms += 20000) {
        crew_report(&desk, drain + 1, 'a', "copying");
        goals_step(&desk);
    }
    crew_stop(&desk, 'b');
    goals_run(&desk);
    assert_stage(&desk, drain + 1, "failed");
    assert_stage(&desk, drain, "done");
}

static void the_drain_of_a_dead_agent_lasts_until_its_copies_are_made(void **state)
{
    (void)state;
    AUTO_DESK desk;
    crew_open(&desk, "-----");
    crew_table(&desk, 3, "bc/a bc/a bc/a bc/a bc/a bc/a bc/a bc");
    crew_stop(&desk, 'a');
    assert_true(order(&desk, decide_pause, "", true));
    goal_start(&desk, decide_drain, "e");
    assert_false(crew_repair(&desk, "a"));
    uint64_t drain = goal_start(&desk, decide_drain, "a");
    crew_repair(&desk, "");
    crew_finish(&desk);
    goals_step(&desk);
    assert_stage(&desk, drain, "running");
    goals_run(&desk);
    assert_stage(&desk, drain, "done");
    assert_int_equal(held_by(&desk, 'd'), 8);
}

static void a_rebalance_waits_for_copies_that_are_catching_up(void **state)
{
    (void)state;
    AUTO_DESK desk;
    crew_open(&desk, "---");
    crew_table(&desk, 2, "a/b a/b a/b");
    uint64_t rebalance = goal_start(&desk, decide_rebalance, "");
    goals_run(&desk);
    assert_stage(&desk, rebalance, "running");
    for (uint32_t id = 0; id < 3; id++)
        crew_set(&desk, id, "ab");
    goals_run(&desk);
    assert_stage(&desk, rebalance, "done");
    assert_int_equal(held_by(&desk, 'c'), 2);
}

static void a_frozen_planners_plan_does_not_commit(void **state)
{
    (void)state;
    AUTO_DESK desk;
    crew_open(&desk, "--");
    crew_table(&desk, 1, "a a a a");
    g_autoptr(Plan) old = plans_make(&desk, NULL, SCOPE_AUTOMATIC);
    g_autoptr(Plan) other = plans_make(&desk, NULL, SCOPE_AUTOMATIC);
    g_array_set_size(other->moves, 1);
    plans_enact(&desk, other);
    struct agenda agenda = {old, .automatic = true};
    plans_steer(&desk, &agenda);
    assert_int_equal(agenda.next, 2);
    assert_int_equal(desk.frame.len, 0);
}

static void a_cordoned_agent_keeps_what_it_has_and_gets_no_more(void **state)
{
    (void)state;
    AUTO_DESK desk;
    crew_open(&desk, "----");
    crew_table(&desk, 2, "ab ab ab ab ab ab c");
    assert_true(order(&desk, decide_cordon, "a", true) && order(&desk, decide_cordon, "d", true));
    assert_refused(&desk, desk_partition(&desk, decide_move, "t", 0, "{'agent':'d'}"), ERR_CONFLICT,
                   "cordoned");
    assert_refused(&desk, desk_create(&desk, "u", "{}"), ERR_NO_AGENTS, "not cordoned, but there are 2");
    goal_start(&desk, decide_rebalance, "");
    goals_run(&desk);
    assert_true(desk_create(&desk, "u", "{'replicas':2,'partitions':9}"));
    assert_int_equal(held_by(&desk, 'a'), 6);
    assert_int_equal(held_by(&desk, 'd'), 0);
    assert_int_equal(held_by(&desk, 'b'), held_by(&desk, 'c'));
}

static void cancelling_a_goal_cancels_its_moves(void **state)
{
    (void)state;
    AUTO_DESK desk;
    crew_open(&desk, "---");
    crew_table(&desk, 1, "a a a a a a a a a");
    uint64_t rebalance = goal_start(&desk, decide_rebalance, "");
    goals_step(&desk);
    assert_int_equal(planned_count(&desk), 4);
    assert_string_equal(field_of(&desk, rebalance, "steps_total"), "6");
    assert_true(desk_commit(&desk, (struct command){decide_cancel, .id = rebalance}, NULL));
    assert_int_equal(planned_count(&desk) + table_transfer_count(desk_table(&desk, "t")), 0);
    assert_int_equal(held_by(&desk, 'a'), 9);
}

static void automatic_moves_give_way_to_people_and_to_a_pause(void **state)
{
    (void)state;
    AUTO_DESK desk;
    crew_open(&desk, "---");
    crew_table(&desk, 1, "a a a a a a");
    g_autoptr(Plan) plan = plans_make(&desk, NULL, SCOPE_AUTOMATIC);
    struct agenda agenda = {plan, .automatic = true};
    plans_steer(&desk, &agenda);
    assert_int_equal(planned_count(&desk), 1);
    assert_true(desk_partition(&desk, decide_split, "t", crew_transfer(&desk, 1)->partition, "{}"));
    assert_stage(&desk, 1, "cancelled");
    assert_stage(&desk, 2, "done");

    /* An operator's word since the plan was made counts too. */
    assert_true(desk_partition(&desk, decide_move, "t", plan_move(plan, 1)->partition, "{'agent':'a'}"));
    plans_steer(&desk, &agenda);
    assert_int_equal(crew_transfer(&desk, 3)->partition, plan_move(plan, 2)->partition);
    assert_true(order(&desk, decide_pause, "", true));
    assert_stage(&desk, 3, "cancelled");
    plans_steer(&desk, &agenda);
    assert_int_equal(planned_count(&desk), 0);

    assert_true(desk_partition(&desk, decide_change_table, "t", 0, "{'replicas':2}"));
    assert_false(crew_repair(&desk, ""));
    assert_true(order(&desk, decide_pause, "", false));
    assert_true(crew_repair(&desk, ""));
}

static void an_operator_who_says_stay_stops_a_move_under_way(void **state)
{
    (void)state;
    for (int way = 0; way < 2; way++) {
        AUTO_DESK desk;
        crew_open(&desk, "--");
        crew_table(&desk, 1, "a a");
        goal_start(&desk, decide_rebalance, "");
        goals_step(&desk);
        uint32_t id = crew_transfer(&desk, 2)->partition;
        assert_true(way ? desk_partition(&desk, decide_move_range, "t", 0, "{'from':'0','agent':'a'}")
                        : desk_partition(&desk, decide_move, "t", id, "{'agent':'a'}"));
        assert_stage(&desk, 2, "cancelled");
        assert_int_equal(table_partition(desk_table(&desk, "t"), id)->rules.home, 1);
    }
}

static void a_repair_goes_before_a_rebalance(void **state)
{
    (void)state;
    AUTO_DESK desk;
    crew_open(&desk, "------");
    crew_table(&desk, 2, "ab ab ab ab ab ab ab ab c");
    goal_start(&desk, decide_rebalance, "");
    goals_step(&desk);
    assert_true(crew_repair(&desk, ""));
    uint64_t repair = ledger_last_operation(desk.ledger);
    assert_stage(&desk, repair, "queued");
    uint64_t copying = 2;
    while (transfer_is_hand_over(desk_table(&desk, "t"), crew_transfer(&desk, copying)))
        copying++;
    assert_true(desk_commit(&desk, (struct command){decide_cancel, .id = copying}, NULL));
    assert_stage(&desk, repair, "copying c");
}

static void the_budget_holds_back_only_copies_for_load(void **state)
{
    (void)state;
    for (int64_t allowance = 0; allowance < 2; allowance++) {
        AUTO_DESK desk;
        crew_open(&desk, "--");
        crew_table(&desk, 1, "a a a b b b");
        g_autoptr(Loads) loads = plans_idle(&desk);
        for (uint32_t id = 0; id < 6; id++)
            loads_add(loads, 0, id)->bytes = (id < 3 ? 300 : 100) << 20;
        g_autoptr(Plan) plan = plans_make(&desk, loads, SCOPE_AUTOMATIC);
        plans_steer(&desk, &(struct agenda){plan, .automatic = true, allowance});
        assert_int_equal(planned_count(&desk), allowance);
        assert_int_equal(desk.outcome.bytes_spent, allowance * 300 << 20);
        g_autoptr(Plan) frugal =
            plan_balance(&(struct brief){plan->map, loads, SCOPE_AUTOMATIC, .frugal = true});
        assert_int_equal(frugal->moves->len, 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_drain_that_leaves_too_few_is_refused),
        cmocka_unit_test(a_drain_waits_for_an_agent_and_says_so),
        cmocka_unit_test(a_drain_never_lowers_the_count_of_copies),
        cmocka_unit_test(a_long_copy_that_fails_is_made_again),
        cmocka_unit_test(the_drain_of_a_dead_agent_lasts_until_its_copies_are_made),
        cmocka_unit_test(a_rebalance_waits_for_copies_that_are_catching_up),
        cmocka_unit_test(a_frozen_planners_plan_does_not_commit),
        cmocka_unit_test(a_cordoned_agent_keeps_what_it_has_and_gets_no_more),
        cmocka_unit_test(cancelling_a_goal_cancels_its_moves),
        cmocka_unit_test(automatic_moves_give_way_to_people_and_to_a_pause),
        cmocka_unit_test(an_operator_who_says_stay_stops_a_move_under_way),
        cmocka_unit_test(a_repair_goes_before_a_rebalance),
        cmocka_unit_test(the_budget_holds_back_only_copies_for_load),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
