/* Failover, joining and leaving, lost disks, and promotion. */
#include <inttypes.h>

#include "directory/plan/copies.h"
#include "router/rows/request.h"
#include "tests/support/crew.h"

static void the_best_group_stays_in_sync(void **state)
{
    (void)state;
    /* The copies, an agent that is not live, the reporter and its views, then the copies after. */
    static const struct {
        const char *before;
        char down, reporter;
        const char *views, *after;
    } cases[] = {
        {"abc", 0, 'b', "'b':{'a':500},'c':{'a':400}", "bc/a"},
        {"abc", 0, 'a', "'a':{'c':500},'b':{'c':500}", "ab/c"},
        /* One cut, in either direction, costs the follower its place and not the leader. */
        {"abc", 0, 'b', "'b':{'a':500},'c':{},'a':{}", "ac/b"},
        {"abc", 0, 'c', "'a':{'b':500},'b':{},'c':{}", "ac/b"},
        {"abc", 0, 'b', "'b':{'a':500},'c':{}", "abc"},
        {"abc", 0, 'b', "'a':{},'b':{'c':5000}", "abc"},
        /* One that is cut off waits for the others to act. */
        {"abc", 0, 'a', "'a':{'b':1999,'c':1999}", "abc"},
        {"abc", 0, 'c', "'c':{'a':1999,'b':1999}", "abc"},
        {"abc", 0, 'c', "'c':{'a':2000,'b':2000}", "c/ab"},
        {"ab", 0, 'a', "'a':{'b':500}", "a/b"},
        {"ab", 0, 'b', "'b':{'a':500}", "ab"},
        {"ab", 'a', 'b', "'b':{'a':500}", "b/a"},
        {"abcde", 0, 'a', "'a':{'c':500,'d':500,'e':500},'b':{'c':500,'d':500,'e':500}", "abcde"},
        {"abcde", 0, 'e', "'c':{'a':500,'b':500},'d':{'a':500,'b':500},'e':{'a':500,'b':500}", "cde/ab"},
        {"a/bc", 'a', 'b', "'b':{'a':9000},'c':{'a':9000}", "a/bc"},
        {"ab/c", 0, 'a', "'a':{'c':9000,'z':9000},'z':{}", "ab/c"},
        {"ab", 0, 'z', "'a':{'b':9000}", "ab"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        AUTO_DESK desk;
        crew_open(&desk, "-----");
        crew_table(&desk, 3, cases[i].before);
        if (cases[i].down)
            crew_stop(&desk, cases[i].down);
        bool committed = crew_tell(&desk, cases[i].reporter, "'views':{%s}", cases[i].views);
        if (!g_str_equal(crew_copies(&desk, 0), cases[i].after))
            fail_msg("case %zu: %s", i, crew_copies(&desk, 0));
        assert_int_equal(committed, !g_str_equal(cases[i].before, cases[i].after));
    }
}

static void survivors_hear_each_other(void **state)
{
    (void)state;
    AUTO_DESK desk;
    crew_open(&desk, "-------");
    for (unsigned seed = 0; seed < 20000; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        struct partition before = {0};
        for (int slot = g_rand_int_range(random, 0, 7); slot; slot--)
            partition_set_standing(&before, slot, g_rand_int(random) % 5 ? COPY_FOLLOWER : COPY_BEHIND);
        __attribute__((cleanup(hearing_clear))) struct hearing hearing;
        hearing_init(&hearing, desk.map, partition_copy(&before, seed % partition_synced(&before)));
        for (uint16_t a = 0; a < 7; a++) {
            hearing.known[a] = a == hearing.reporter || g_rand_int(random) % 4;
            for (uint16_t b = 0; hearing.known[a] && b < 7; b++)
                if (a != b && g_rand_int(random) % 6 == 0)
                    hearing_add(&hearing, a, b, g_rand_int_range(random, 300, 3000));
        }
        struct partition after = before;
        uint32_t leads[7] = {1};
        if (!plan_survivors(desk.map, &hearing, &after, leads))
            continue;
        bool ok = partition_copies(&after) == partition_copies(&before) && leads[after.leader] == 1 &&
                  (after.leader == before.leader || !partition_in_sync(&after, before.leader));
        for (unsigned i = 0; i < partition_synced(&after); i++) {
            uint16_t slot = partition_copy(&after, i);
            ok = ok && partition_in_sync(&before, slot) && hearing.known[slot];
            for (unsigned j = 0; j < partition_synced(&after); j++)
                ok = ok && !hearing_lists(&hearing, slot, partition_copy(&after, j));
        }
        if (!ok || plan_survivors(desk.map, &hearing, &after, leads))
            fail_msg("seed %u", seed);
    }
}

static void ten_thousand_partitions_fail_over_in_one_commit(void **state)
{
    (void)state;
    AUTO_DESK desk;
    crew_open(&desk, "---");
    assert_true(desk_create(&desk, "t", "{'partitions':9000}"));
    assert_true(desk_create(&desk, "u", "{'partitions':1000}"));
    g_autoptr(GPtrArray) before = ledger_list(desk.ledger, LEDGER_HISTORY);
    assert_true(crew_tell(&desk, 'b', "'views':{'b':{'a':500},'c':{'a':500}}"));
    g_autoptr(GPtrArray) after = ledger_list(desk.ledger, LEDGER_HISTORY);
    assert_int_equal(after->len, before->len + 1);
    assert_int_equal(ledger_last_operation(desk.ledger), 0);
    g_autofree uint32_t *leads = plan_count_leads(desk.map);
    assert_int_equal(leads[1], 5000);
    assert_int_equal(leads[2], 5000);
    assert_false(crew_tell(&desk, 'c', "'views':{'b':{'a':500},'c':{'a':500}}"));
}

static void a_report_leaves_later_terms_alone(void **state)
{
    (void)state;
    AUTO_DESK desk;
    crew_open(&desk, "---");
    crew_table(&desk, 3, "abc abc");
    crew_tell(&desk, 'b', "'version':%" PRIu64 ",'views':{'b':{'a':500},'c':{'a':500}}",
              desk.map->mark.version - 1);
    assert_copies(&desk, 0, "bc/a");
    assert_copies(&desk, 1, "abc");
}

#define ENTRY "[{'agent':'c','version':%" PRIu64 "}]"

static void only_the_leader_of_that_term_lets_a_copy_join(void **state)
{
    (void)state;
    AUTO_DESK desk;
    crew_open(&desk, "---");
    crew_table(&desk, 3, "ab/c ba/c ab ab/c");
    uint64_t version = desk.map->mark.version;
    assert_true(crew_tell(&desk, 'a', "'joined':" ENTRY, version - 1));
    assert_copies(&desk, 0, "abc");
    assert_copies(&desk, 1, "ba/c");
    assert_copies(&desk, 2, "ab");
    assert_copies(&desk, 3, "ab/c");

    /* After a void, the join that it takes back may still arrive. */
    assert_true(crew_tell(&desk, 'a', "'void':" ENTRY, version));
    assert_false(crew_tell(&desk, 'a', "'void':" ENTRY ",'joined':" ENTRY, version, version));
    assert_true(crew_tell(&desk, 'b', "'void':[{'version':%" PRIu64 "}],'joined':" ENTRY, version, version));
    assert_copies(&desk, 1, "ba/c");
    assert_copies(&desk, 3, "ab/c");
    assert_int_equal(table_partition(desk_table(&desk, "t"), 1)->term, desk.map->mark.version);
    assert_refused(&desk, desk_partition(&desk, decide_copies, "t", 0, "{'agent':'a','joined':7}"),
                   ERR_BAD_REQUEST, "array");
    assert_refused(&desk, desk_partition(&desk, decide_copies, "t", 0, "{'agent':'a','views':{'a':1}}"),
                   ERR_BAD_REQUEST, "object");
}

static void a_stopping_agent_hands_over_to_those_it_hears(void **state)
{
    (void)state;
    AUTO_DESK desk;
    crew_open(&desk, "----");
    crew_table(&desk, 3, "adb ba a/b ad ca");
    crew_stop(&desk, 'd');
    assert_true(crew_tell(&desk, 'a', "'leaving':true,'views':{'a':{'c':500}}"));
    assert_copies(&desk, 0, "bd/a");
    assert_copies(&desk, 1, "b/a");
    assert_copies(&desk, 2, "a/b");
    assert_copies(&desk, 3, "ad");
    assert_copies(&desk, 4, "ca");
}

static bool is_live(const struct desk *desk, char agent)
{
    return map_agent(desk->map, agent - 'a')->owner.live;
}

static void a_wiped_agent_is_new_once_others_have_its_rows(void **state)
{
    (void)state;
    AUTO_DESK desk;
    crew_open(&desk, "---");
    crew_table(&desk, 3, "abc ab/c c/a");
    crew_stop(&desk, 'b');
    crew_start(&desk, 'a', true);
    assert_false(is_live(&desk, 'a') || membership_differs(desk.map, desk.registered));
    assert_copies(&desk, 0, "abc");
    crew_start(&desk, 'b', true);
    assert_false(is_live(&desk, 'a') || is_live(&desk, 'b'));

    crew_start(&desk, 'b', false);
    assert_true(is_live(&desk, 'a') && is_live(&desk, 'b'));
    assert_copies(&desk, 0, "cb");
    assert_copies(&desk, 1, "b/c");
    assert_copies(&desk, 2, "c");

    crew_start(&desk, 'b', true);
    crew_set(&desk, 1, "bc");
    assert_true(membership_differs(desk.map, desk.registered));
}

static bool agent_command(struct desk *desk, command_decide *decide, const char *agent)
{
    return desk_partition(desk, decide, agent, 0, "{'lose_rows':true}");
}

static void the_last_copy_is_given_up_only_on_request(void **state)
{
    (void)state;
    AUTO_DESK desk;
    crew_open(&desk, "---");
    crew_table(&desk, 3, "a/bc a ab b/a");
    assert_refused(&desk, desk_partition(&desk, decide_promote, "t", 0, "{'agent':'b','lose_writes':true}"),
                   ERR_CONFLICT, "live copy in sync");
    crew_start(&desk, 'a', true);
    crew_stop(&desk, 'c');
    assert_refused(&desk, agent_command(&desk, decide_reset_agent, "a"), ERR_CONFLICT, "promote");
    assert_refused(&desk, desk_partition(&desk, decide_promote, "t", 0, "{'agent':'b'}"), ERR_BAD_REQUEST,
                   "loses every write");
    assert_refused(&desk, desk_partition(&desk, decide_promote, "t", 0, "{'agent':'c'}"), ERR_CONFLICT,
                   "not live");
    assert_refused(&desk, desk_partition(&desk, decide_promote, "t", 1, "{'agent':'b'}"), ERR_CONFLICT,
                   "no copy");
    assert_true(desk_partition(&desk, decide_promote, "t", 0, "{'agent':'b','lose_writes':true}"));
    assert_copies(&desk, 0, "b");

    assert_true(agent_command(&desk, decide_reset_agent, "a"));
    assert_true(is_live(&desk, 'a'));
    assert_copies(&desk, 1, "a");
    assert_copies(&desk, 2, "b");
    assert_copies(&desk, 3, "b");
}

static void forgetting_drops_copies_that_are_not_needed(void **state)
{
    (void)state;
    AUTO_DESK desk;
    crew_open(&desk, "---");
    crew_table(&desk, 3, "a/c ba/c");
    crew_stop(&desk, 'a');
    crew_stop(&desk, 'c');
    assert_refused(&desk, agent_command(&desk, decide_forget_agent, "a"), ERR_CONFLICT, "still holds");
    assert_refused(&desk, agent_command(&desk, decide_forget_agent, "c"), ERR_CONFLICT, "only other copy");
    crew_start(&desk, 'a', false);
    assert_true(agent_command(&desk, decide_forget_agent, "c"));
    assert_copies(&desk, 0, "a");
    assert_copies(&desk, 1, "ba");
}

static void states_count_live_copies_in_sync(void **state)
{
    (void)state;
    AUTO_DESK desk;
    crew_open(&desk, "----");
    crew_table(&desk, 3, "abc abd a/bc d/ab");
    crew_stop(&desk, 'd');
    const struct table *table = desk_table(&desk, "t");
    for (enum health health = 0; health < HEALTH_COUNT; health++)
        assert_int_equal(plan_health(desk.map, table, table_partition(table, health)), health);

    struct row_group groups[] = {{slice_text("2")}, {slice_text("3")}};
    struct row_request rows = {slice_text("t"), ANY_TABLE, .groups = groups, .count = 2};
    rows_resolve(desk.map, &rows);
    assert_int_equal(groups[0].verdict, ROW_MOVED);
    assert_refused(&desk, row_group_error(&groups[1], &desk.error), ERR_UNAVAILABLE, "partdir promote t 3");
    row_request_clear(&rows);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_best_group_stays_in_sync),
        cmocka_unit_test(survivors_hear_each_other),
        cmocka_unit_test(ten_thousand_partitions_fail_over_in_one_commit),
        cmocka_unit_test(a_report_leaves_later_terms_alone),
        cmocka_unit_test(only_the_leader_of_that_term_lets_a_copy_join),
        cmocka_unit_test(a_stopping_agent_hands_over_to_those_it_hears),
        cmocka_unit_test(a_wiped_agent_is_new_once_others_have_its_rows),
        cmocka_unit_test(the_last_copy_is_given_up_only_on_request),
        cmocka_unit_test(forgetting_drops_copies_that_are_not_needed),
        cmocka_unit_test(states_count_live_copies_in_sync),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
