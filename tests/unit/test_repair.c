/* Replacing copies that are lost, and dropping those that are spare. */
#include "directory/plan/copies.h"
#include "directory/warden/absence.h"
#include "tests/support/crew.h"

static void repair_fully(struct desk *desk, const char *overdue)
{
    while (crew_repair(desk, overdue))
        crew_finish(desk);
}

static void copies_are_dropped_only_where_that_is_safe(void **state)
{
    (void)state;
    static const struct {
        const char *zones, *before, *down, *overdue, *after;
    } cases[] = {
        {"----", "ab/c", "c", "", "ab/c"},  {"----", "ab/c", "c", "c", "abd"},
        {"---", "ab/c", "c", "c", "ab"},    {"---", "a/bc", "bc", "bc", "a/bc"},
        {"----", "a/bc", "bc", "bc", "ad"}, {"----", "ab/c", "ac", "ac", "ab/c"},
        {"---", "ab/c", "", "c", "abc"},    {"----", "a/b", "", "", "a/b"},
        {"01012", "ab", "", "", "abe"},     {"01123", "abcd/e", "", "", "acd"},
        {"01123", "abcd", "d", "", "abc"},  {"----", "abcd", "a", "", "abcd"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        AUTO_DESK desk;
        crew_open(&desk, cases[i].zones);
        crew_table(&desk, 3, cases[i].before);
        for (const char *agent = cases[i].down; *agent; agent++)
            crew_stop(&desk, *agent);
        repair_fully(&desk, cases[i].overdue);
        if (!g_str_equal(crew_copies(&desk, 0), cases[i].after) || desk.outcome.unfinished)
            fail_msg("case %zu: %s", i, crew_copies(&desk, 0));
    }
}

static void the_fewest_copies_go_first_and_users_are_not_overrun(void **state)
{
    (void)state;
    AUTO_DESK desk;
    crew_open(&desk, "---");
    crew_table(&desk, 3, "ab ab ab ab ab a");
    assert_true(desk_partition(&desk, decide_move, "t", 0, "{'agent':'b'}"));
    assert_true(crew_repair(&desk, ""));
    assert_int_equal(ledger_last_operation(desk.ledger), 5);
    assert_int_equal(crew_transfer(&desk, 2)->partition, 5);
    assert_int_equal(crew_transfer(&desk, 3)->partition, 1);
    assert_false(crew_repair(&desk, ""));
    assert_true(desk.outcome.unfinished);
    assert_refused(&desk, desk_partition(&desk, decide_split, "t", 5, "{}"), ERR_CONFLICT, "operation 2");
    crew_report(&desk, 2, 'a', "drained");
    assert_true(crew_repair(&desk, ""));
    assert_int_equal(ledger_last_operation(desk.ledger), 6);
}

/* Copying to `bad` fails at once. */
static void repair_for(struct desk *desk, unsigned seconds, char bad)
{
    for (; seconds; seconds--, desk->wall_ms += 1000) {
        uint64_t id = ledger_last_operation(desk->ledger);
        crew_repair(desk, "");
        while (id++ < ledger_last_operation(desk->ledger))
            crew_report(desk, id, 'a', crew_transfer(desk, id)->agent == bad - 'a' ? "failed" : "drained");
    }
}

static void a_failing_repair_backs_off_or_goes_elsewhere(void **state)
{
    (void)state;
    AUTO_DESK desk;
    crew_open(&desk, "----");
    crew_table(&desk, 3, "ab ab ab ab ab ab ab ab ab");
    crew_stop(&desk, 'd');
    repair_for(&desk, 1800, 'c');
    assert_in_range(ledger_last_operation(desk.ledger), 10, 100);
    crew_start(&desk, 'd', false);
    repair_for(&desk, 1800, 'c');
    for (uint32_t i = 0; i < 9; i++)
        assert_copies(&desk, i, "abd");
}

static void one_failure_does_not_cost_a_zone(void **state)
{
    (void)state;
    AUTO_DESK desk;
    crew_open(&desk, "0120");
    crew_table(&desk, 3, "ab ab ab ab ab ab");
    repair_for(&desk, 10, 'c');
    repair_for(&desk, 60, 0);
    for (uint32_t i = 0; i < 6; i++)
        assert_copies(&desk, i, "abc");
}

static void a_lost_agent_is_replaced_evenly(void **state)
{
    (void)state;
    AUTO_DESK desk;
    crew_open(&desk, "------");
    assert_true(desk_create(&desk, "t", "{'partitions':300}"));
    assert_true(crew_tell(&desk, 'a', "'leaving':true"));
    crew_stop(&desk, 'a');
    repair_fully(&desk, "a");
    assert_int_equal(ledger_last_operation(desk.ledger), 150);
    g_autofree uint32_t *copies = map_count_copies(desk.map);
    for (size_t slot = 1; slot < 6; slot++)
        assert_in_range(copies[slot], 178, 182);
    assert_true(plan_all_synced(desk_table(&desk, "t"), 3));
}

/* Returns the overdue agent or '-', in upper case or as '!' if it is time to look. */
static char observe(struct absence *absence, const struct desk *desk, bool stale, int64_t now_ms)
{
    bool changed = absence_observe(absence, desk->map, stale, now_ms);
    g_autofree const char **ids = absence_overdue(absence, now_ms);
    return (char)(*ids ? (changed ? g_ascii_toupper(**ids) : **ids) : changed ? '!' : '-');
}

static void absence_counts_while_down_or_behind(void **state)
{
    (void)state;
    AUTO_DESK desk;
    __attribute__((cleanup(absence_clear))) struct absence absence;
    absence_init(&absence, 100);
    crew_open(&desk, "---");
    crew_table(&desk, 3, "abc");
    assert_int_equal(observe(&absence, &desk, false, 0), '!');
    assert_true(desk_key(&desk, decide_pin, "t", "k", "{'partition':0}"));
    assert_int_equal(observe(&absence, &desk, false, 1000), '-');

    crew_set(&desk, 0, "ab/c");
    assert_int_equal(observe(&absence, &desk, false, 1000), '!');
    assert_int_equal(observe(&absence, &desk, false, 1099), '-');
    assert_int_equal(observe(&absence, &desk, false, 1100), 'C');
    assert_int_equal(observe(&absence, &desk, false, 1200), 'c');
    assert_int_equal(observe(&absence, &desk, true, 1300), '-');
    crew_stop(&desk, 'c');
    assert_int_equal(observe(&absence, &desk, false, 2000), '!');

    /* Its first return starts the time again; the next does not. */
    crew_start(&desk, 'c', false);
    assert_int_equal(observe(&absence, &desk, false, 2100), '!');
    crew_stop(&desk, 'c');
    assert_int_equal(observe(&absence, &desk, false, 2150), '!');
    crew_start(&desk, 'c', false);
    assert_int_equal(observe(&absence, &desk, false, 2200), 'C');
    crew_set(&desk, 0, "abc");
    assert_int_equal(observe(&absence, &desk, false, 2300), '!');
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(copies_are_dropped_only_where_that_is_safe),
        cmocka_unit_test(the_fewest_copies_go_first_and_users_are_not_overrun),
        cmocka_unit_test(a_failing_repair_backs_off_or_goes_elsewhere),
        cmocka_unit_test(one_failure_does_not_cost_a_zone),
        cmocka_unit_test(a_lost_agent_is_replaced_evenly),
        cmocka_unit_test(absence_counts_while_down_or_behind),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
