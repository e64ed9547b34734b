/* Balancing by load: hand-overs, splits, hot keys and the pace, with keys whose rates are known. */
#include <math.h>

#include "common/bytes/bytes.h"
#include "directory/warden/pace.h"
#include "tests/support/check.h"
#include "tests/support/crew.h"
#include "tests/support/plans.h"

#define KEYS 2000
#define TRAFFIC 30000

/* The rates of the keys "k0000" and so on, in table t. */
struct demand_curve {
    double rates[KEYS];
    double noise; /* each partition's rate is off by up to this much */
    GRand *random;
};

static struct demand_curve zipf(double exponent, GRand *random)
{
    struct demand_curve curve = {.random = random};
    double sum = 0;
    for (unsigned i = 0; i < KEYS; i++)
        sum += curve.rates[i] = pow(i + 1, -exponent);
    for (unsigned i = 0; i < KEYS; i++)
        curve.rates[i] *= TRAFFIC / sum;
    return curve;
}

struct placed_key {
    char text[8];
    uint8_t position[8];
    size_t len;
    double rate;
    struct placement place;
};

static int position_compare(const void *left, const void *right)
{
    const struct placed_key *a = left, *b = right;
    return memcmp(a->position, b->position, sizeof a->position);
}

/* What honest agents would report. */
static struct loads *loads_of(const struct desk *desk, const struct demand_curve *curve)
{
    const struct table *table = desk_table(desk, "t");
    struct placed_key keys[KEYS] = {0};
    struct loads *loads = plans_idle(desk);
    g_autofree double *below = g_new0(double, table->next_partition);
    for (unsigned i = 0; i < KEYS; i++) {
        struct placed_key *key = &keys[i];
        g_snprintf(key->text, sizeof key->text, "k%04u", i);
        struct slice position = table_position(table, slice_text(key->text), key->position);
        memmove(key->position, position.data, key->len = position.len);
        key->place = table_place(table, slice_text(key->text));
        struct gauge *gauge = loads_add(loads, table->id, key->place.partition);
        gauge->reads += key->rate = curve->rates[i];
        if (key->rate > gauge->hot_rate) {
            g_bytes_unref(gauge->hot_key);
            gauge->hot_key = g_bytes_new(key->text, strlen(key->text));
            gauge->hot_rate = key->rate;
        }
    }
    qsort(keys, KEYS, sizeof *keys, position_compare);
    for (const struct placed_key *key = keys; key < keys + KEYS; key++) {
        struct gauge *gauge = loads_add(loads, table->id, key->place.partition);
        double *sum = &below[key->place.partition];
        if (!gauge->busy_middle && *sum && *sum + key->rate / 2 >= gauge->reads / 2)
            gauge->busy_middle = g_bytes_new(key->position, key->len);
        *sum += key->rate;
    }
    const struct partition *partition;
    PAGED_EACH (partition, table->partitions)
        loads_add(loads, table->id, partition->id)->reads *=
            1 + curve->noise * g_rand_double_range(curve->random, -1, 1);
    return loads;
}

static struct plan *plan_for(const struct desk *desk, const struct demand_curve *curve, bool eager)
{
    g_autoptr(Loads) loads = loads_of(desk, curve);
    return plan_balance(&(struct brief){desk->map, loads, SCOPE_AUTOMATIC, .eager = eager});
}

/* Plans and acts until a plan is empty, and returns that one. */
static struct plan *balance(struct desk *desk, const struct demand_curve *curve, unsigned *rounds,
                            unsigned *copied)
{
    for (*rounds = *copied = 0;; ++*rounds) {
        g_autoptr(Plan) plan = plan_for(desk, curve, *rounds);
        if (!plan->moves->len || *rounds == 20)
            return g_steal_pointer(&plan);
        *copied += plans_copied(plan);
        plans_enact(desk, plan);
    }
}

static void crew_hire(struct desk *desk, unsigned agents, const char *table)
{
    g_autofree char *zones = g_strnfill(agents, '-');
    crew_open(desk, zones);
    assert_true(desk_create(desk, "t", table));
}

static void zipf_load_is_evened_out_and_then_noise_moves_nothing(void **state)
{
    (void)state;
    for (unsigned seed = 0; seed < plans_seeds(40); seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        unsigned agents = g_rand_int_range(random, 3, 13), rounds, copied;
        AUTO_DESK desk;
        crew_hire(&desk, agents,
                  seed % 4 == 3 ? textf("{'scheme':'range','replicas':%u}", 1 + seed % 3)
                                : textf("{'partitions':%d,'replicas':%u}",
                                        1 << g_rand_int_range(random, 0, 9), 1 + seed % 3));
        struct demand_curve curve = zipf(0.99, random);
        g_autoptr(Plan) last = balance(&desk, &curve, &rounds, &copied);
        double bound = MAX(1, curve.rates[0] * agents / TRAFFIC);
        CHECK(rounds <= 14 && last->before.heft[LEADS] <= 1.1 * bound);
        CHECK(last->hot_spots->len == (bound > 1.08));

        struct pace pace;
        pace_init(&pace, 10000, 0);
        curve.noise = 0.1;
        for (int64_t now_ms = 0; now_ms < 60000; now_ms += 2000) {
            g_autoptr(Plan) plan = plan_for(&desk, &curve, false);
            CHECK(!pace_approves(&pace, plan, now_ms));
        }
        pace_clear(&pace);
    }
}

static void traffic_is_handed_over_before_anything_is_copied(void **state)
{
    (void)state;
    for (unsigned seed = 0; seed < plans_seeds(20); seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        unsigned rounds, copied;
        AUTO_DESK desk;
        crew_hire(&desk, 4 + seed % 3, textf("{'partitions':%u}", 100 + seed));
        struct demand_curve curve = zipf(0.99, random);
        g_autoptr(Plan) last = balance(&desk, &curve, &rounds, &copied);
        CHECK(rounds == 1 && !copied && last->before.heft[LEADS] < 1.05);
    }
}

static void a_hot_key_gets_a_partition_and_is_then_reported(void **state)
{
    (void)state;
    for (const char *const *scheme = (const char *const[]){"hash", "directory", NULL}; *scheme; scheme++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(1);
        unsigned rounds, copied;
        AUTO_DESK desk;
        crew_hire(&desk, 3, textf("{'scheme':'%s','partitions':6}", *scheme));
        for (unsigned i = 0; i < KEYS; i++)
            assert_true(desk_key(&desk, decide_assign, "t", textf("k%04u", i), NULL));
        struct demand_curve curve = zipf(0, random);
        curve.rates[7] = 2 * TRAFFIC;
        g_autoptr(Plan) last = balance(&desk, &curve, &rounds, &copied);
        const struct partition *solo =
            table_partition(desk_table(&desk, "t"), desk_place(&desk, "t", "k0007"));
        assert_true(solo->rules.solo && solo->pin_count == 1 && !solo->span_count && !copied);
        assert_int_equal(last->hot_spots->len, 1);
        const struct hot_spot *spot = (const struct hot_spot *)last->hot_spots->data;
        assert_true(spot->cause == CAUSE_KEY && slice_equal(bytes_slice(spot->key), slice_text("k0007")));
        assert_true(last->before.heft[LEADS] < 2.01);
        assert_true(desk_key(&desk, decide_assign, "t", "new", NULL));
        assert_int_not_equal(desk_place(&desk, "t", "new"), desk_place(&desk, "t", "k0007"));
    }
}

/* Gives partition 0 this gauge, and the others none. */
static struct plan *plan_with(const struct desk *desk, struct gauge gauge)
{
    g_autoptr(Loads) loads = plans_idle(desk);
    gauge.timed = gauge.sized = true;
    *loads_add(loads, desk_table(desk, "t")->id, 0) = gauge;
    return plans_make(desk, loads, SCOPE_AUTOMATIC);
}

static void what_no_split_can_cure_is_named(void **state)
{
    (void)state;
    static const struct {
        const char *table;
        bool appending, chosen;
        enum cause cause;
    } cases[] = {{"{'scheme':'range'}", true, false, CAUSE_APPENDING},
                 {"{'scheme':'range'}", false, true, CAUSE_CHOSEN},
                 {"{'scheme':'range','auto_balance':false}", false, false, CAUSE_MANUAL},
                 {"{'scheme':'modulo','partitions':1}", false, false, CAUSE_FIXED}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        AUTO_DESK desk;
        crew_hire(&desk, 3, cases[i].table);
        assert_true(!cases[i].chosen || desk_partition(&desk, decide_move, "t", 0, "{'agent':'a'}"));
        g_autoptr(Plan) plan = plan_with(&desk, (struct gauge){.writes = 5000,
                                                               .appending = cases[i].appending,
                                                               .busy_middle = g_bytes_new("m", 1)});
        assert_int_equal(plan->moves->len, 0);
        assert_int_equal(plan->hot_spots->len, 1);
        assert_int_equal(((const struct hot_spot *)plan->hot_spots->data)->cause, cases[i].cause);
    }
}

static void a_partition_that_labels_confine_is_not_split(void **state)
{
    (void)state;
    AUTO_DESK desk;
    crew_open(&desk, "0123");
    assert_true(desk_create(&desk, "t", "{'scheme':'range','replicas':1,'labels':{'zone':'2'}}"));
    g_autoptr(Plan) plan =
        plan_with(&desk, (struct gauge){.reads = 5000, .busy_middle = g_bytes_new("m", 1)});
    assert_int_equal(plan->moves->len, 0);
    assert_int_equal(((const struct hot_spot *)plan->hot_spots->data)->cause, CAUSE_CONFINED);
}

static void a_big_partition_is_split_at_the_middle_of_its_bytes(void **state)
{
    (void)state;
    AUTO_DESK desk;
    crew_hire(&desk, 3, "{'scheme':'range','split_bytes':2000000}");
    g_autoptr(Plan) small =
        plan_with(&desk, (struct gauge){.bytes = 2000000, .size_middle = g_bytes_new("q", 1)});
    g_autoptr(Plan) one_key = plan_with(&desk, (struct gauge){.bytes = 2000001});
    g_autoptr(Plan) big =
        plan_with(&desk, (struct gauge){.bytes = 2000001, .size_middle = g_bytes_new("q", 1)});
    assert_int_equal(small->moves->len + one_key->moves->len, 0);
    assert_int_equal(((const struct hot_spot *)one_key->hot_spots->data)->cause, CAUSE_LARGE_KEY);
    plans_enact(&desk, big);
    assert_int_equal(desk_place(&desk, "t", "pz"), 0);
    assert_int_equal(desk_place(&desk, "t", "q"), 1);
    /* The same plan again finds its bound gone. */
    plans_enact(&desk, big);
    assert_int_equal(desk_table(&desk, "t")->partition_count, 2);
}

static void bytes_are_evened_out_only_when_all_are_known(void **state)
{
    (void)state;
    AUTO_DESK desk;
    crew_hire(&desk, 4, "{'partitions':40,'replicas':1}");
    g_autoptr(Loads) loads = plans_idle(&desk);
    for (uint32_t id = 0; id < 40; id++)
        loads_add(loads, 0, id)->bytes = (id % 4 ? 100 : 300) << 20;
    g_autoptr(Plan) plan = plans_make(&desk, loads, SCOPE_AUTOMATIC);
    assert_true(plan->before.heft[COPIES] == 2 && plan->after.heft[COPIES] <= 1.1);
    assert_in_range(plan->moves->len, 5, 6);
    loads_add(loads, 0, 7)->sized = false;
    g_autoptr(Plan) unsure = plans_make(&desk, loads, SCOPE_AUTOMATIC);
    assert_int_equal(unsure->moves->len, 0);
}

/* The seconds until the pace approves of a plan that it sees each second. */
static int64_t seconds_to_approve(struct pace *pace, const struct plan *plan, int64_t *now_ms)
{
    int64_t start_ms = *now_ms;
    while (!pace_approves(pace, plan, *now_ms))
        *now_ms += 1000;
    return (*now_ms - start_ms) / 1000;
}

static void the_pace_waits_backs_off_and_keeps_a_budget(void **state)
{
    (void)state;
    AUTO_DESK desk;
    crew_hire(&desk, 3, "{'scheme':'range'}");
    g_autoptr(Plan) hot = plan_with(&desk, (struct gauge){.reads = 5000, .busy_middle = g_bytes_new("m", 1)});
    g_autoptr(Plan) calm = plan_with(&desk, (struct gauge){0});
    __attribute__((cleanup(pace_clear))) struct pace pace;
    pace_init(&pace, 10000, 1000);
    int64_t now_ms = 0;
    for (; now_ms < 100000; now_ms += 1000)
        assert_false(pace_approves(&pace, now_ms % 9000 ? hot : calm, now_ms));
    for (const int *wait = (const int[]){10, 10, 20, 40, 80, 160, 320, 320, 0}; *wait; wait++) {
        assert_int_equal(seconds_to_approve(&pace, hot, &now_ms), *wait);
        assert_int_equal(seconds_to_approve(&pace, hot, &now_ms), 0);
        assert_false(pace_approves(&pace, calm, now_ms));
    }
    now_ms += 3600000;
    assert_int_equal(seconds_to_approve(&pace, hot, &now_ms), 10);

    assert_int_equal(pace_allowance(&pace, desk.map, now_ms), 3000);
    pace_spend(&pace, 4500);
    assert_int_equal(pace_allowance(&pace, desk.map, now_ms + 1800000), 0);
    assert_int_equal(pace_allowance(&pace, desk.map, now_ms + 99000000), 3000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(zipf_load_is_evened_out_and_then_noise_moves_nothing),
        cmocka_unit_test(traffic_is_handed_over_before_anything_is_copied),
        cmocka_unit_test(a_hot_key_gets_a_partition_and_is_then_reported),
        cmocka_unit_test(what_no_split_can_cure_is_named),
        cmocka_unit_test(a_partition_that_labels_confine_is_not_split),
        cmocka_unit_test(a_big_partition_is_split_at_the_middle_of_its_bytes),
        cmocka_unit_test(bytes_are_evened_out_only_when_all_are_known),
        cmocka_unit_test(the_pace_waits_backs_off_and_keeps_a_budget),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
