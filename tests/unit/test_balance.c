/* The planner's counts and rules, on many seeded shapes. */
#include "tests/support/check.h"
#include "tests/support/plans.h"

static unsigned pick(GRand *random, unsigned from, unsigned to)
{
    return (unsigned)g_rand_int_range(random, (int)from, (int)to + 1);
}

static bool is_settled(const struct desk *desk, enum scope scope)
{
    g_autoptr(Plan) plan = plans_make(desk, NULL, scope);
    return !plan->moves->len;
}

/* Returns how many copies they have. */
static unsigned tables_add(struct desk *desk, GRand *random, unsigned tables, unsigned replicas_min,
                           unsigned replicas_max)
{
    unsigned copies = 0;
    while (tables--) {
        unsigned partitions = pick(random, 1, 1U << pick(random, 1, 9)),
                 replicas = pick(random, replicas_min, replicas_max);
        plans_table(desk, "{'partitions':%u,'replicas':%u}", partitions, replicas);
        copies += partitions * replicas;
    }
    return copies;
}

static void settle(struct desk *desk)
{
    g_autoptr(Plan) plan = plans_make(desk, NULL, SCOPE_AUTOMATIC);
    plans_apply(desk, plan);
}

static void a_new_agent_gets_the_fewest_copies_that_even_things_out(void **state)
{
    (void)state;
    for (unsigned seed = 0; seed < plans_seeds(600); seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        AUTO_DESK desk;
        desk_open(&desk, 0);
        unsigned agents = pick(random, 1, seed % 4 ? 8 : 40), tables = seed % 2 ? 1 : pick(random, 2, 12);
        for (unsigned i = 0; i < agents; i++)
            plans_agent(&desk, NULL, 1, NULL);
        bool mixed = seed % 6 == 0;
        unsigned replicas = pick(random, 1, MIN(agents, 5));
        unsigned copies = tables_add(&desk, random, tables, mixed ? 1 : replicas, replicas);
        CHECK(tables > 1 || is_settled(&desk, SCOPE_REQUESTED));
        settle(&desk);
        for (unsigned grown = agents + 1; grown <= agents + 3; grown++) {
            plans_agent(&desk, NULL, 1, NULL);
            g_autoptr(Plan) plan = plans_make(&desk, NULL, SCOPE_AUTOMATIC);
            plans_apply(&desk, plan);
            unsigned least = copies / grown;
            CHECK(plans_copied(plan) <= (tables == 1 ? least : MAX(least + 1, least * 105 / 100)));
            CHECK(plans_spread(&desk, NULL, COPIES) <= 1);
            /* A sole copy is a lead too, and hand-overs in other tables cannot always make up for that. */
            CHECK(plans_spread(&desk, NULL, LEADS) <= 1U + mixed);
            CHECK(is_settled(&desk, SCOPE_AUTOMATIC) && is_settled(&desk, SCOPE_REQUESTED));
            const struct table *table;
            PAGED_EACH (table, desk.map->tables)
                CHECK(plans_spread(&desk, table, COPIES) <= 3);
        }
    }
}

static unsigned zones_short(const struct desk *desk, unsigned zones)
{
    unsigned count = 0;
    const struct table *table;
    const struct partition *partition;
    PAGED_EACH (table, desk->map->tables) {
        PAGED_EACH (partition, table->partitions) {
            g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
            for (unsigned i = 0; i < partition_copies(partition); i++)
                g_hash_table_add(seen,
                                 (void *)map_agent(desk->map, partition_copy(partition, i))->owner.zone);
            count += g_hash_table_size(seen) != MIN(zones, table->def.copies.replicas);
        }
    }
    return count;
}

static void a_new_agent_in_a_zone_takes_from_that_zone(void **state)
{
    (void)state;
    for (unsigned seed = 0; seed < plans_seeds(100); seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        AUTO_DESK desk;
        desk_open(&desk, 0);
        unsigned each = pick(random, 1, 6), partitions = pick(random, 1, 400);
        for (unsigned i = 0; i < 3 * each; i++)
            plans_agent(&desk, textf("z%u", i % 3), 1, NULL);
        plans_table(&desk, "{'partitions':%u}", partitions);
        for (unsigned zone = 0; zone < 3; zone++) {
            CHECK(is_settled(&desk, SCOPE_AUTOMATIC));
            plans_agent(&desk, textf("z%u", zone), 1, NULL);
            g_autoptr(Plan) plan = plans_make(&desk, NULL, SCOPE_AUTOMATIC);
            plans_apply(&desk, plan);
            CHECK(plans_copied(plan) == partitions / (each + 1) && !zones_short(&desk, 3));
            CHECK(plans_spread(&desk, NULL, LEADS) <= 1);
        }
        CHECK(plans_spread(&desk, NULL, COPIES) <= 1);
    }
}

/* Whatever the shape and the load, the rules hold afterwards and a second plan is empty. */
static void any_cluster_comes_to_rest(void **state)
{
    (void)state;
    for (unsigned seed = 0; seed < plans_seeds(400); seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        AUTO_DESK desk;
        desk_open(&desk, 0);
        unsigned zones = pick(random, 1, 5), agents = pick(random, MAX(zones, 3), 14),
                 first = pick(random, 3, agents);
        for (unsigned i = 0; i < agents; i++) {
            plans_agent(&desk, textf("z%u", i < zones ? i : pick(random, 0, zones - 1)),
                        seed % 3 ? 1 : pick(random, 2, 12) / 4.0, NULL);
            if (i + 1 == first)
                tables_add(&desk, random, pick(random, 1, 6), 1, 3);
        }
        g_autoptr(Loads) loads = plans_idle(&desk);
        const struct table *table;
        const struct partition *partition;
        PAGED_EACH (table, seed % 4 ? desk.map->tables : NULL) {
            PAGED_EACH (partition, table->partitions) {
                struct gauge *gauge = loads_add(loads, table->id, partition->id);
                gauge->reads = seed % 4 == 1 ? 0 : 1e4 / pick(random, 1, 300);
                gauge->bytes = seed % 4 == 2 ? 0 : (1U << 30) / pick(random, 1, 50);
            }
        }
        g_autoptr(Plan) plan = plans_make(&desk, loads, SCOPE_REQUESTED);
        plans_apply(&desk, plan);
        g_autoptr(Plan) next = plans_make(&desk, loads, SCOPE_REQUESTED);
        CHECK(!next->moves->len && !zones_short(&desk, zones));
        CHECK(ABS(next->before.heft[LEADS] - plan->after.heft[LEADS]) < 1e-6 &&
              next->before.count[COPIES] == plan->after.count[COPIES]);
    }
}

static void shares_follow_weight(void **state)
{
    (void)state;
    for (unsigned seed = 0; seed < plans_seeds(60); seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        AUTO_DESK desk;
        desk_open(&desk, 0);
        double total = 0, weights[10];
        unsigned replicas = pick(random, 1, 3), partitions = pick(random, 50, 500);
        for (unsigned i = 0; i < 10; i++) {
            total += weights[i] = pick(random, 4, 12) / 4.0;
            plans_agent(&desk, NULL, weights[i], NULL);
            if (i == 3)
                plans_table(&desk, "{'partitions':%u,'replicas':%u}", partitions, replicas);
        }
        settle(&desk);
        g_autofree uint32_t *copies = map_count_copies(desk.map);
        for (unsigned i = 0; i < 10; i++)
            CHECK(ABS(copies[i] - partitions * replicas * weights[i] / total) < 2);
    }
}

static void a_drain_moves_only_the_agents_own_copies(void **state)
{
    (void)state;
    for (unsigned seed = 0; seed < plans_seeds(200); seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        AUTO_DESK desk;
        desk_open(&desk, 0);
        unsigned agents = pick(random, 4, 12), slot = pick(random, 0, agents - 1);
        for (unsigned i = 0; i < agents; i++)
            plans_agent(&desk, NULL, 1, NULL);
        tables_add(&desk, random, seed % 2 ? 1 : 4, 1, 3);
        settle(&desk);
        g_autofree uint32_t *before = map_count_copies(desk.map);
        bool leaving[12] = {0};
        leaving[slot] = true;
        g_autoptr(Plan) plan =
            plan_balance(&(struct brief){desk.map, .scope = SCOPE_VACATE, .leaving = leaving});
        plans_apply(&desk, plan);
        assert_true(desk_commit(
            &desk, (struct command){decide_cordon, .name = slice_text(textf("n%u", slot)), .confirmed = true},
            NULL));
        g_autofree uint32_t *after = map_count_copies(desk.map);
        CHECK(!after[slot] && !plan->stranded && plans_copied(plan) == before[slot]);
        CHECK(plans_spread(&desk, NULL, COPIES) <= 2);
    }
}

static unsigned copies_on(const struct desk *desk, const char *table, unsigned slots)
{
    uint32_t counts[8] = {0}, sum = 0;
    table_count_copies(desk_table(desk, table), counts);
    for (unsigned slot = 0; slot < 8; slot++)
        sum += slots >> slot & 1 ? counts[slot] : 0;
    return sum;
}

static void labels_restrict_tables_and_partitions(void **state)
{
    (void)state;
    AUTO_DESK desk;
    desk_open(&desk, 0);
    for (unsigned i = 0; i < 6; i++)
        plans_agent(&desk, i % 3 ? "b" : "a", 1, i < 3 ? "disk=ssd,region=eu" : "region=us");
    plans_table(&desk, "{'partitions':30,'replicas':2,'labels':{'region':'eu'}}");
    plans_table(&desk, "{'partitions':30,'replicas':1}");
    assert_int_equal(copies_on(&desk, "t0", 07), 60);
    assert_true(is_settled(&desk, SCOPE_REQUESTED));
    assert_refused(&desk, desk_create(&desk, "x", "{'labels':{'region':'eu','zone':'b'}}"), ERR_NO_AGENTS,
                   "labels region=eu,zone=b, but there are 2");
    assert_refused(&desk, desk_create(&desk, "x", "{'labels':{'region':7}}"), ERR_BAD_REQUEST, "string");
    assert_refused(&desk, desk_create(&desk, "x", "{'labels':{'a,b':'c'}}"), ERR_BAD_REQUEST, "not valid");
    assert_refused(&desk, desk_partition(&desk, decide_move, "t0", 0, "{'agent':'n4'}"), ERR_CONFLICT,
                   "lacks the labels region=eu");
    assert_refused(&desk, desk_key(&desk, decide_pin, "t0", "k", "{'agent':'n4'}"), ERR_CONFLICT,
                   "lacks the labels");
    assert_refused(&desk, desk_import(&desk, "t0", "key,agent\nk,n4\n"), ERR_CONFLICT, "lacks the labels");
    assert_refused(&desk, desk_partition(&desk, decide_rules, "t0", 0, "{'labels':{'region':'us'}}"),
                   ERR_NO_AGENTS, "are 0");

    for (uint32_t id = 0; id < 12; id++)
        assert_true(desk_partition(&desk, decide_rules, "t1", id, "{'labels':{'region':'us','zone':'a'}}"));
    assert_refused(&desk, desk_partition(&desk, decide_merge, "t1", 20, "{'with':3}"), ERR_CONFLICT,
                   "asks for the labels");
    assert_refused(&desk, desk_partition(&desk, decide_change_table, "t1", 0, "{'replicas':2}"),
                   ERR_NO_AGENTS, "is 1");
    assert_true(desk_partition(&desk, decide_split, "t1", 3, "{}"));
    assert_true(desk_partition(&desk, decide_change_table, "t0", 0, "{'labels':{'region':'us'}}"));
    g_autoptr(Plan) plan = plans_make(&desk, NULL, SCOPE_AUTOMATIC);
    plans_apply(&desk, plan);
    assert_true(plans_count_for(plan, REASON_LABELS) >= 70);
    assert_int_equal(copies_on(&desk, "t0", 070), 60);
    assert_int_equal(copies_on(&desk, "t1", 010), 13);
    assert_string_equal(desk_leader(&desk, "t1", 30), "n3");
    assert_true(is_settled(&desk, SCOPE_REQUESTED));
}

static void only_a_request_undoes_an_operators_choice_and_only_if_it_must(void **state)
{
    (void)state;
    AUTO_DESK desk;
    desk_open(&desk, 3);
    assert_true(desk_create(&desk, "t", "{'partitions':12}"));
    for (uint32_t id = 0; id < 4; id++)
        assert_true(desk_partition(&desk, decide_move, "t", id, "{'agent':'a1'}"));
    g_autoptr(Plan) around = plans_make(&desk, NULL, SCOPE_REQUESTED);
    plans_apply(&desk, around);
    assert_int_equal(around->moves->len, 2);
    for (uint32_t id = 0; id < 12; id++)
        assert_int_equal(g_str_equal(desk_leader(&desk, "t", id), "a1"), id < 4);

    for (uint32_t id = 4; id < 12; id++)
        assert_true(desk_partition(&desk, decide_move, "t", id, "{'agent':'a1'}"));
    assert_true(is_settled(&desk, SCOPE_AUTOMATIC));
    g_autoptr(Plan) asked = plans_make(&desk, NULL, SCOPE_REQUESTED);
    assert_int_equal(asked->moves->len, 8);

    /* They go back to an agent that was down. */
    desk_agent(&desk, "a1", 0);
    assert_true(desk_commit(
        &desk, (struct command){decide_failover, .prepared = (const char *[]){"a1", NULL}}, NULL));
    assert_true(is_settled(&desk, SCOPE_AUTOMATIC));
    desk_agent(&desk, "a1", WEIGHT_UNIT);
    g_autoptr(Plan) back = plans_make(&desk, NULL, SCOPE_AUTOMATIC);
    assert_int_equal(plans_count_for(back, REASON_HOME), 12);
    plans_apply(&desk, back);

    assert_true(desk_partition(&desk, decide_release, "t", 0, "{}"));
    assert_true(desk_partition(&desk, decide_change_table, "t", 0, "{'auto_balance':false}"));
    assert_true(is_settled(&desk, SCOPE_AUTOMATIC));
    assert_true(desk_partition(&desk, decide_change_table, "t", 0, "{'auto_balance':true}"));
    settle(&desk);
    assert_int_equal(plans_spread(&desk, NULL, LEADS), 0);
}

static void keys_that_were_sent_to_an_agent_stay_there(void **state)
{
    (void)state;
    AUTO_DESK desk;
    desk_open(&desk, 1);
    assert_true(desk_create(&desk, "t", "{'scheme':'directory','partitions':4}"));
    assert_true(desk_key(&desk, decide_pin, "t", "pinned", "{'agent':'a1'}"));
    assert_true(desk_key(&desk, decide_pin, "t", "imported", "{'partition':2}"));
    assert_true(desk_import(&desk, "t", "key,agent\nimported,a1\n"));
    for (unsigned i = 2; i < 6; i++)
        desk_agent(&desk, textf("a%u", i), WEIGHT_UNIT);
    settle(&desk);
    for (uint32_t id = 0; id < 4; id++)
        assert_int_equal(g_str_equal(desk_leader(&desk, "t", id), "a1"),
                         id == desk_place(&desk, "t", "pinned") || id == 2);
}

static void rules_outlast_a_snapshot(void **state)
{
    (void)state;
    AUTO_DESK desk;
    desk_open(&desk, 0);
    for (unsigned i = 0; i < 2; i++)
        plans_agent(&desk, NULL, 1, "a=b,c=d");
    plans_table(
        &desk, "{'partitions':2,'replicas':1,'labels':{'a':'b'},'auto_balance':false,'split_bytes':5000000}");
    assert_true(desk_partition(&desk, decide_rules, "t0", 1, "{'labels':{'c':'d'}}"));
    assert_true(desk_key(&desk, decide_pin, "t0", "k", "{'partition':1}"));
    assert_true(desk_partition(&desk, decide_move, "t0", 1, "{'agent':'n1'}"));
    assert_true(desk_commit(
        &desk, (struct command){decide_cordon, .name = slice_text("n1"), .confirmed = true}, NULL));
    assert_true(desk_commit(&desk, (struct command){decide_pause, .confirmed = true}, NULL));
    AUTO_BUF bytes = {0};
    snapshot_encode(desk.map, &bytes);
    AUTO_MAP map = snapshot_decode(desk.roster, buf_slice(&bytes), 7, &desk.error);
    const struct table *table = map_table_by_id(map, 0);
    struct rules rules = table_partition(table, 1)->rules;
    assert_true(map->paused && map->agents->at[1].cordoned && !map->agents->at[0].cordoned);
    assert_string_equal(map_agent(map, 0)->labels, "a=b,c=d");
    assert_string_equal(table->def.policy.labels, "a=b");
    assert_true(table->def.policy.manual && table->def.policy.split_bytes == 5000000);
    assert_string_equal(rules.labels, "c=d");
    assert_true(rules.home == 2 && rules.keys_chosen && !rules.solo);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_new_agent_gets_the_fewest_copies_that_even_things_out),
        cmocka_unit_test(a_new_agent_in_a_zone_takes_from_that_zone),
        cmocka_unit_test(any_cluster_comes_to_rest),
        cmocka_unit_test(shares_follow_weight),
        cmocka_unit_test(a_drain_moves_only_the_agents_own_copies),
        cmocka_unit_test(labels_restrict_tables_and_partitions),
        cmocka_unit_test(only_a_request_undoes_an_operators_choice_and_only_if_it_must),
        cmocka_unit_test(keys_that_were_sent_to_an_agent_stay_there),
        cmocka_unit_test(rules_outlast_a_snapshot),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
