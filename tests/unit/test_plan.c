/* Placement, repair, assignment, split points and the grace period. */
#include "directory/plan/balance.h"
#include "directory/warden/grace.h"
#include "tests/support/desk.h"

static void placement_follows_weight(void **state)
{
    (void)state;
    for (unsigned seed = 0; seed < 60; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        AUTO_DESK desk;
        desk_open(&desk, 0);
        uint32_t agents = (uint32_t)g_rand_int_range(random, 1, 12), weights[12], total = 0, counts[12] = {0};
        for (uint32_t i = 0; i < agents; i++) {
            total += weights[i] = seed % 2 ? WEIGHT_UNIT : (uint32_t)g_rand_int_range(random, 500, 4000);
            desk_agent(&desk, (char[]){(char)('a' + i), 0}, weights[i]);
        }
        struct partition partitions[500];
        uint32_t count = (uint32_t)g_rand_int_range(random, 1, 500);
        plan_table(desk.map, &(struct definition){.copies = {1}}, count, partitions);
        for (uint32_t i = 0; i < count; i++)
            counts[partitions[i].leader]++;
        for (uint32_t i = 0; i < agents; i++)
            if (ABS(counts[i] - (double)count * weights[i] / total) >= 1)
                fail_msg("seed %u: agent %u has %u of %u", seed, i, counts[i], count);
    }
}

static void small_tables_share_the_agents(void **state)
{
    (void)state;
    AUTO_DESK desk;
    desk_open(&desk, 3);
    for (unsigned i = 0; i < 6; i++) {
        const char name[] = {(char)('a' + i), 0};
        assert_true(desk_create(&desk, name, "{'partitions':1}"));
        assert_int_equal(desk_leader(&desk, name, 0)[1], '1' + i % 3);
    }
}

static void repair_moves_only_what_is_lost(void **state)
{
    (void)state;
    AUTO_DESK desk;
    desk_open(&desk, 4);
    assert_true(desk_create(&desk, "t", "{'partitions':9001}"));
    AUTO_MAP before = shared_ref(desk.map);
    struct command failover = {decide_failover, .prepared = (const char *[]){"a2", "a3", "gone", NULL}};
    desk_agent(&desk, "a2", 0);
    unsigned commits = 0;
    while (desk_commit(&desk, failover, NULL) && desk.outcome.operation)
        commits++;
    assert_int_equal(commits, 3);

    uint32_t counts[4] = {0};
    table_count_copies(desk_table(&desk, "t"), counts);
    assert_int_equal(counts[1], 0);
    for (size_t slot = 0; slot < 4; slot += 1 + !slot)
        assert_in_range(counts[slot], 3000, 3001);
    const struct partition *old;
    PAGED_EACH (old, map_table(before, slice_text("t"))->partitions)
        assert_int_equal(table_partition(desk_table(&desk, "t"), old->id)->epoch != old->epoch,
                         old->leader == 1);
}

static void assert_assigns(struct desk *desk, const char *table, const char *expected)
{
    static unsigned serial;
    for (; *expected; expected++) {
        g_autofree char *key = g_strdup_printf("new%u", serial++);
        assert_true(desk_key(desk, decide_assign, table, key, NULL));
        assert_int_equal(desk_place(desk, table, key), *expected - '0');
    }
}

static void assignment_policies(void **state)
{
    (void)state;
    AUTO_DESK desk;
    desk_open(&desk, 3);
    assert_true(desk_create(&desk, "least", "{'scheme':'directory'}"));
    assert_true(desk_create(&desk, "turns", "{'scheme':'directory','assign':'round_robin'}"));
    assert_true(desk_import(&desk, "least", "key,partition\na,0\nb,0\nc,1\n"));
    assert_true(desk_import(&desk, "turns", "key,partition\na,0\nb,0\nc,1\n"));
    assert_assigns(&desk, "least", "212012");
    assert_assigns(&desk, "turns", "012012");
    desk_agent(&desk, "a1", 0);
    assert_assigns(&desk, "least", "1212");
    assert_assigns(&desk, "turns", "1212");
    desk_agent(&desk, "a2", 0);
    desk_agent(&desk, "a3", 0);
    assert_refused(&desk, desk_key(&desk, decide_assign, "least", "x", NULL), ERR_NO_AGENTS, "live agent");
}

static void assignment_reaches_every_partition_of_a_wide_table(void **state)
{
    (void)state;
    AUTO_DESK desk;
    desk_open(&desk, 2);
    assert_true(desk_create(&desk, "t", "{'scheme':'directory','partitions':700}"));
    for (unsigned i = 0; i < 1400; i++) {
        g_autofree char *key = g_strdup_printf("%u", i);
        assert_true(desk_key(&desk, decide_assign, "t", key, NULL));
    }
    const struct partition *partition;
    PAGED_EACH (partition, desk_table(&desk, "t")->partitions)
        assert_int_equal(partition->pin_count, 2);
}

static void split_points(void **state)
{
    (void)state;
    /* A definition, the partition to split, then the last key below the cut and the first above it. */
    static const struct {
        const char *definition;
        uint32_t partition;
        const char *below, *above;
    } cases[] = {
        {"{'scheme':'range','splits':['b','d']}", 1, "bzzz", "c"},
        {"{'scheme':'range','splits':['b','c']}", 1, "bN", "bO"},
        {"{'scheme':'range','splits':['é','ê']}", 1, "éN", "éO"},
        {"{'scheme':'range'}", 0, "N", "O"},
        {"{'scheme':'range','key_type':'int','splits':[10,20]}", 1, "14", "15"},
        {"{'scheme':'range','key_type':'int'}", 0, "-1", "0"},
        {"{'scheme':'range','key_type':'uuid'}", 0, "7fffffff-ffff-ffff-ffff-ffffffffffff",
         "80000000-0000-0000-0000-000000000000"},
        {"{'scheme':'list','lists':[['d','a','c','b']]}", 0, "b", "c"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        AUTO_DESK desk;
        desk_open(&desk, 1);
        assert_true(desk_create(&desk, "t", cases[i].definition));
        assert_true(desk_partition(&desk, decide_split, "t", cases[i].partition, "{}"));
        assert_int_equal(desk_place(&desk, "t", cases[i].below), cases[i].partition);
        assert_int_equal(desk_place(&desk, "t", cases[i].above), desk.outcome.new_partition);
    }
    AUTO_DESK desk;
    desk_open(&desk, 1);
    assert_true(desk_create(&desk, "i", "{'scheme':'range','key_type':'int','splits':[1,2]}"));
    assert_true(desk_create(&desk, "s", "{'scheme':'range','splits':['a','a\\u0000']}"));
    assert_refused(&desk, desk_partition(&desk, decide_split, "i", 1, "{}"), ERR_CONFLICT, "wide enough");
    assert_refused(&desk, desk_partition(&desk, decide_split, "s", 1, "{}"), ERR_CONFLICT, "wide enough");
    assert_refused(&desk, desk_partition(&desk, decide_split, "i", 2, "{'at':2}"), ERR_CONFLICT,
                   "already starts");
    assert_refused(&desk, desk_partition(&desk, decide_split, "i", 2, "{'at':0}"), ERR_CONFLICT,
                   "partition 0, not 2");
}

static unsigned overdue(struct grace *grace, const struct desk *desk, bool stale, int64_t now_ms)
{
    g_autofree const char **ids = grace_observe(grace, desk->map, stale, now_ms);
    return g_strv_length((char **)ids);
}

static void grace_counts_only_while_all_else_is_well(void **state)
{
    (void)state;
    AUTO_DESK desk;
    __attribute__((cleanup(grace_clear))) struct grace grace;
    desk_open(&desk, 2);
    grace_init(&grace, 100);
    desk_agent(&desk, "a1", 0);
    assert_int_equal(overdue(&grace, &desk, false, 0) + overdue(&grace, &desk, false, 99), 0);
    assert_int_equal(overdue(&grace, &desk, false, 100), 1);

    assert_int_equal(overdue(&grace, &desk, true, 200) + overdue(&grace, &desk, false, 900), 0);
    assert_int_equal(overdue(&grace, &desk, false, 1000), 1);

    desk_agent(&desk, "a2", 0);
    assert_int_equal(overdue(&grace, &desk, false, 2000), 0);
    desk_agent(&desk, "a1", WEIGHT_UNIT);
    assert_int_equal(overdue(&grace, &desk, false, 9000), 0);
    assert_int_equal(overdue(&grace, &desk, false, 9100), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(placement_follows_weight),
        cmocka_unit_test(small_tables_share_the_agents),
        cmocka_unit_test(repair_moves_only_what_is_lost),
        cmocka_unit_test(assignment_policies),
        cmocka_unit_test(assignment_reaches_every_partition_of_a_wide_table),
        cmocka_unit_test(split_points),
        cmocka_unit_test(grace_counts_only_while_all_else_is_well),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
