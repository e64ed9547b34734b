/* Where a table's copies go, and changing how many there are. */
#include "directory/ops/import.h"
#include "directory/plan/balance.h"
#include "directory/plan/copies.h"
#include "tests/support/crew.h"

static void assert_redundancy(const struct desk *desk, const char *expected)
{
    struct redundancy copies = desk_table(desk, "t")->def.copies;
    g_autofree char *text =
        g_strdup_printf("%u %u %u", copies.replicas, copies.min_in_sync, copies.min_wanted);
    assert_string_equal(text, expected);
}

static void counts_are_checked_and_never_lowered(void **state)
{
    (void)state;
    AUTO_DESK desk;
    crew_open(&desk, "--");
    assert_refused(&desk, desk_create(&desk, "t", "{}"), ERR_NO_AGENTS, "3 copies need 3 live agents");
    assert_refused(&desk, desk_create(&desk, "t", "{'replicas':8}"), ERR_BAD_REQUEST, "replicas");
    assert_refused(&desk, desk_create(&desk, "t", "{'replicas':2,'min_in_sync':3}"), ERR_BAD_REQUEST,
                   "more than");
    assert_refused(&desk, desk_create(&desk, "t", "{'store':'none','replicas':2}"), ERR_UNSUPPORTED,
                   "must be 1");
    for (int again = 0; again < 2; again++)
        assert_true(desk_create(&desk, "t", "{'replicas':2}"));
    assert_redundancy(&desk, "2 2 2");
    assert_refused(&desk, desk_create(&desk, "t", "{'replicas':2,'min_in_sync':1}"), ERR_CONFLICT, "another");
    assert_true(desk_create(&desk, "one", "{'replicas':1}"));
    assert_int_equal(desk_table(&desk, "one")->def.copies.min_in_sync, 1);
}

static unsigned zones_in(const char *zones, const struct partition *partition)
{
    unsigned count = 0;
    bool seen[UINT8_MAX + 1] = {0};
    for (unsigned i = 0; i < (partition ? partition_synced(partition) : strlen(zones)); i++) {
        uint8_t zone = zones[partition ? partition_copy(partition, i) : i];
        count += zone == '-' || !seen[zone];
        seen[zone] = true;
    }
    return count;
}

static void copies_take_as_many_zones_as_they_can(void **state)
{
    (void)state;
    for (unsigned seed = 0; seed < 200; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        char zones[13] = "";
        unsigned agents = g_rand_int_range(random, 1, 13);
        unsigned replicas = 1 + g_rand_int(random) % MIN(agents, REPLICAS_MAX);
        for (unsigned i = 0; i < agents; i++)
            zones[i] = "0123-"[g_rand_int(random) % (1 + seed % 5)];
        AUTO_DESK desk;
        crew_open(&desk, zones);
        g_autofree char *body = g_strdup_printf("{'partitions':50,'replicas':%u}", replicas);
        assert_true(desk_create(&desk, "t", body));
        const struct partition *partition;
        PAGED_EACH (partition, desk_table(&desk, "t")->partitions)
            if (partition_synced(partition) != replicas ||
                zones_in(zones, partition) != MIN(replicas, zones_in(zones, NULL)))
                fail_msg("seed %u: %s in zones %s", seed, crew_copies(&desk, partition->id), zones);
        assert_false(crew_repair(&desk, ""));
    }
}

static void copies_follow_weight(void **state)
{
    (void)state;
    for (unsigned seed = 0; seed < 100; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        AUTO_DESK desk;
        desk_open(&desk, 0);
        uint32_t agents = g_rand_int_range(random, 6, 13), count = g_rand_int_range(random, 1, 400);
        uint32_t weights[12], total = 0, copies[12] = {0};
        for (uint32_t i = 0; i < agents; i++) {
            total += weights[i] = seed % 2 ? WEIGHT_UNIT : (uint32_t)g_rand_int_range(random, 1000, 2000);
            desk_agent(&desk, (char[]){(char)('a' + i), 0}, weights[i]);
        }
        struct partition partitions[400];
        plan_table(desk.map, &(struct definition){.copies = {3}}, count, partitions);
        for (uint32_t i = 0; i < 3 * count; i++)
            copies[partition_copy(&partitions[i / 3], i % 3)]++;
        for (uint32_t i = 0; i < agents; i++)
            if (ABS(copies[i] - 3.0 * count * weights[i] / total) > 2)
                fail_msg("seed %u: agent %u has %u copies of %u partitions", seed, i, copies[i], count);
    }
}

static void a_dead_agents_partitions_spread_over_the_rest(void **state)
{
    (void)state;
    for (const char *const *zones = (const char *const[]){"------", "---------", "001122", NULL}; *zones;
         zones++) {
        for (unsigned dead = 0; (*zones)[dead]; dead++) {
            AUTO_DESK desk;
            crew_open(&desk, *zones);
            assert_true(desk_create(&desk, "t", "{'partitions':720}"));
            g_autoptr(GString) views = g_string_new(NULL);
            unsigned agents = strlen(*zones), heirs = agents - (**zones == '-' ? 1 : 2), each = 720 / agents;
            for (unsigned i = 0; i < agents; i++)
                if (i != dead)
                    g_string_append_printf(views, ",'%c':{'%c':500}", 'a' + i, 'a' + dead);
            for (unsigned i = 0; i < agents; i++)
                if (i != dead)
                    crew_tell(&desk, (char)('a' + i), "'views':{%s}", views->str + 1);
            g_autofree uint32_t *leads = plan_count_leads(desk.map);
            for (unsigned i = 0; i < agents; i++)
                assert_in_range(leads[i], i == dead ? 0 : each, i == dead ? 0 : each + each / heirs * 3 / 2);
        }
    }
}

static void every_new_partition_gets_a_full_set(void **state)
{
    (void)state;
    for (int way = 0; way < 6; way++) {
        AUTO_DESK desk;
        bool enough = way < 3;
        crew_open(&desk, "0012");
        crew_table(&desk, 3, "acd");
        for (const char *agent = enough ? "" : "cd"; *agent; agent++)
            crew_stop(&desk, *agent);
        bool ok = way % 3 == 0 ? desk_key(&desk, decide_pin, "t", "k", "{'agent':'b'}")
                  : way % 3 == 1
                      ? desk_import(&desk, "t", "key,agent\nk,b\n")
                      : desk_partition(&desk, decide_move_range, "t", 0, "{'from':'k','agent':'b'}");
        assert_int_equal(ok, enough);
        assert_true(ok || desk.error.code == ERR_NO_AGENTS);
        assert_copies(&desk, 1, enough ? "bcd" : "");
    }
}

static void an_import_is_planned_again_if_a_new_follower_has_gone(void **state)
{
    (void)state;
    AUTO_DESK desk;
    crew_open(&desk, "0012");
    crew_table(&desk, 3, "acd");
    __attribute__((cleanup(import_clear))) struct import import;
    assert_true(import_read(&import, desk.map, slice_text("t"), slice_text("key,agent\nk,b\n"),
                            &(struct pinfile_options){0}, &desk.error));
    assert_true(import_plan(&import, desk.map, &desk.error));
    crew_stop(&desk, 'd');
    assert_false(desk_commit(&desk, (struct command){decide_import, .prepared = &import}, &import.change));
    assert_true(import.outdated);
}

static void a_split_keeps_the_copies(void **state)
{
    (void)state;
    AUTO_DESK desk;
    crew_open(&desk, "----");
    crew_table(&desk, 3, "db/a");
    assert_true(desk_partition(&desk, decide_split, "t", 0, "{}"));
    assert_copies(&desk, 1, "db/a");
}

static bool change(struct desk *desk, const char *body)
{
    return desk_partition(desk, decide_change_table, "t", 0, "%s", body);
}

static void a_higher_minimum_waits_for_the_copies(void **state)
{
    (void)state;
    AUTO_DESK desk;
    crew_open(&desk, "-----");
    crew_table(&desk, 1, "a b");
    assert_refused(&desk, change(&desk, "{}"), ERR_BAD_REQUEST, "give");
    assert_refused(&desk, change(&desk, "{'replicas':6}"), ERR_NO_AGENTS, "are 5");
    assert_refused(&desk, change(&desk, "{'min_in_sync':2}"), ERR_BAD_REQUEST, "more than");
    assert_true(change(&desk, "{'replicas':3}"));
    assert_redundancy(&desk, "3 1 2");
    assert_true(change(&desk, "{'replicas':5,'min_in_sync':3}"));
    assert_redundancy(&desk, "5 1 3");
    while (crew_repair(&desk, ""))
        crew_finish(&desk);
    assert_redundancy(&desk, "5 3 3");
    assert_copies(&desk, 1, "bacde");

    assert_true(change(&desk, "{'replicas':4}"));
    assert_redundancy(&desk, "4 3 3");
    assert_true(change(&desk, "{'replicas':4}"));
    assert_int_equal(desk.frame.len, 0);
    assert_true(change(&desk, "{'replicas':2}"));
    assert_redundancy(&desk, "2 2 2");
    /* The way out when too few are left to take writes. */
    for (const char *agent = "bcde"; *agent; agent++)
        crew_stop(&desk, *agent);
    assert_true(change(&desk, "{'replicas':2,'min_in_sync':1}"));
    assert_redundancy(&desk, "2 1 1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(counts_are_checked_and_never_lowered),
        cmocka_unit_test(copies_take_as_many_zones_as_they_can),
        cmocka_unit_test(copies_follow_weight),
        cmocka_unit_test(a_dead_agents_partitions_spread_over_the_rest),
        cmocka_unit_test(every_new_partition_gets_a_full_set),
        cmocka_unit_test(an_import_is_planned_again_if_a_new_follower_has_gone),
        cmocka_unit_test(a_split_keeps_the_copies),
        cmocka_unit_test(a_higher_minimum_waits_for_the_copies),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
