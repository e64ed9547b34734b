/* Moves between replicated partitions, and what failures do to them. */
#include "tests/support/crew.h"

static uint64_t move(struct desk *desk, uint32_t partition, char agent)
{
    assert_true(desk_partition(desk, decide_move, "t", partition, "{'agent':'%c'}", agent));
    return desk->outcome.operation;
}

static void a_hand_over_keeps_the_count_and_the_zones(void **state)
{
    (void)state;
    static const struct {
        const char *zones, *before;
        char to;
        const char *after;
    } cases[] = {
        {"----", "ab/c", 'b', "ba/c"}, {"----", "abc", 'd', "dbc"}, {"----", "ab/c", 'd', "dab"},
        {"0121", "abc", 'd', "dac"},   {"0010", "abc", 'd', "dbc"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        AUTO_DESK desk;
        crew_open(&desk, cases[i].zones);
        crew_table(&desk, 3, cases[i].before);
        uint64_t id = move(&desk, 0, cases[i].to);
        assert_stage(&desk, id, "copying a");
        crew_report(&desk, id, 'a', "drained");
        assert_stage(&desk, id, "done");
        assert_copies(&desk, 0, cases[i].after);
    }
}

static void keys_that_need_no_copying_still_begin_a_term(void **state)
{
    (void)state;
    for (int way = 0; way < 4; way++) {
        AUTO_DESK desk;
        crew_open(&desk, "----");
        crew_table(&desk, 3, "abc ab/d");
        uint64_t version = desk.map->mark.version;
        assert_true(way == 0   ? desk_key(&desk, decide_pin, "t", "0", "{'partition':1}")
                    : way == 1 ? desk_partition(&desk, decide_merge, "t", 1, "{'with':0}")
                    : way == 2
                        ? desk_partition(&desk, decide_move_range, "t", 0, "{'from':'0','partition':1}")
                        : desk_import(&desk, "t", "key,partition\n0,1\n"));
        uint64_t id = desk.outcome.operation;
        if (desk.outcome.needs_driving)
            crew_tend(&desk);
        assert_stage(&desk, id, "done");
        assert_int_equal(desk_place(&desk, "t", "0"), 1);
        assert_copies(&desk, 1, "ab");
        assert_true(table_partition(desk_table(&desk, "t"), 1)->term > version);
    }
}

/* Both a and b are sources, although the keys of a stay with it. */
static uint64_t gather(struct desk *desk)
{
    crew_open(desk, "----");
    crew_table(desk, 3, "abc bcd abc");
    assert_true(desk_partition(desk, decide_move_range, "t", 0, "{'to':'2','partition':2}"));
    assert_stage(desk, desk->outcome.operation, "copying ab");
    return desk->outcome.operation;
}

static void sources_pause_only_once_all_are_ready(void **state)
{
    (void)state;
    AUTO_DESK desk;
    uint64_t id = gather(&desk);
    crew_report(&desk, id, 'a', "ready");
    crew_report(&desk, id, 'a', "copying");
    assert_false(desk.frame.len || crew_transfer(&desk, id)->closing);
    crew_report(&desk, id, 'b', "ready");
    assert_true(crew_transfer(&desk, id)->closing);
    crew_report(&desk, id, 'b', "drained");
    crew_report(&desk, id, 'b', "ready");
    assert_stage(&desk, id, "closing ab");
    uint64_t attempt = crew_transfer(&desk, id)->attempt;
    crew_report(&desk, id, 'a', "drained");
    assert_stage(&desk, id, "done");
    assert_int_equal(desk_place(&desk, "t", "1"), 2);
    assert_int_equal(desk.map->agents->at[1].floor, attempt);
}

static void a_source_that_is_ready_but_never_drains_fails_the_move(void **state)
{
    (void)state;
    AUTO_DESK desk;
    uint64_t id = gather(&desk);
    crew_report(&desk, id, 'a', "ready");
    desk.wall_ms += 29000;
    crew_report(&desk, id, 'b', "drained");
    desk.wall_ms += 29000;
    assert_false(crew_tend(&desk));
    desk.wall_ms += 2000;
    crew_tend(&desk);
    assert_stage(&desk, id, "failed");
}

static void a_change_of_copies_restarts_the_attempt_for_free(void **state)
{
    (void)state;
    AUTO_DESK desk;
    uint64_t id = gather(&desk);
    crew_report(&desk, id, 'a', "ready");
    crew_tell(&desk, 'd', "'views':{'c':{'b':500},'d':{'b':500}}");
    assert_int_equal(crew_transfer(&desk, id)->attempt, 0);
    crew_tell(&desk, 'a', "'views':{'a':{'b':500},'c':{'b':500}}");
    assert_stage(&desk, id, "copying ac");
    for (int i = 0; i < 20; i++) {
        crew_set(&desk, 2, i % 2 ? "ac" : "a/c");
        assert_int_equal(crew_transfer(&desk, id)->attempt, desk.map->mark.version);
    }
    /* A new term with the same copies in sync is no change. */
    crew_set(&desk, 2, "ac/d");
    assert_int_equal(crew_transfer(&desk, id)->attempt, desk.map->mark.version - 1);
    for (int i = 0; i < 6; i++) {
        assert_stage(&desk, id, "copying ac");
        crew_report(&desk, id, 'c', "broken");
    }
    assert_stage(&desk, id, "failed");
}

static void a_failover_may_finish_a_hand_over(void **state)
{
    (void)state;
    AUTO_DESK desk;
    crew_open(&desk, "---");
    crew_table(&desk, 3, "abc");
    uint64_t id = move(&desk, 0, 'b');
    crew_tell(&desk, 'b', "'views':{'b':{'a':500},'c':{'a':500}}");
    assert_int_equal(crew_transfer(&desk, id)->attempt, 0);
    crew_tend(&desk);
    assert_stage(&desk, id, "done");
    assert_copies(&desk, 0, "bc/a");
}

static void a_receiver_that_is_behind_must_catch_up_first(void **state)
{
    (void)state;
    AUTO_DESK desk;
    crew_open(&desk, "---");
    crew_table(&desk, 3, "abc ab/c");
    uint64_t first = move(&desk, 0, 'c'), second = move(&desk, 1, 'c');
    crew_set(&desk, 0, "ab/c");
    for (int i = 0; i < 3; i++, desk.wall_ms += 60000)
        assert_int_equal(crew_tend(&desk), i == 0);
    assert_stage(&desk, first, "queued");
    crew_set(&desk, 0, "abc");
    assert_stage(&desk, first, "copying a");
    crew_stop(&desk, 'c');
    crew_tend(&desk);
    assert_stage(&desk, second, "failed");
    crew_report(&desk, first, 'a', "drained");
    assert_copies(&desk, 0, "abc");
}

static void a_wiped_receiver_starts_again(void **state)
{
    (void)state;
    AUTO_DESK desk;
    crew_open(&desk, "----");
    crew_table(&desk, 2, "ab ab");
    uint64_t hit = move(&desk, 0, 'c'), spared = move(&desk, 1, 'd');
    crew_start(&desk, 'c', true);
    assert_int_equal(crew_transfer(&desk, hit)->attempt, desk.map->mark.version);
    assert_int_equal(crew_transfer(&desk, spared)->attempt, desk.map->mark.version - 1);
}

static void no_key_is_unmapped_while_a_copy_is_behind(void **state)
{
    (void)state;
    AUTO_DESK desk;
    crew_open(&desk, "----");
    assert_true(desk_create(&desk, "t", "{'scheme':'list','lists':[['k']]}"));
    crew_set(&desk, 0, "ab/c");
    assert_refused(&desk, desk_key(&desk, decide_unpin, "t", "k", NULL), ERR_CONFLICT, "is behind");
    crew_set(&desk, 0, "abc");
    assert_true(desk_key(&desk, decide_unpin, "t", "k", NULL));
    uint64_t id = desk.outcome.operation;
    assert_stage(&desk, id, "copying abcd");
    crew_set(&desk, 0, "ab/c");
    crew_finish(&desk);
    assert_stage(&desk, id, "queued");
}

static void something_happens(struct desk *desk, GRand *random)
{
    const struct table *table = desk_table(desk, "t");
    uint32_t p = g_rand_int(random) % table->next_partition, q = g_rand_int(random) % table->next_partition;
    char a = (char)('a' + g_rand_int(random) % 5), b = (char)('a' + g_rand_int(random) % 5);
    unsigned long long version = desk->map->mark.version - g_rand_int(random) % 3;
    uint64_t id = ledger_last_operation(desk->ledger) - g_rand_int(random) % 3;
    g_autofree char *text = NULL;
    switch (g_rand_int(random) % 20) {
    case 0:
        desk_partition(desk, decide_move, "t", p, "{'agent':'%c'}", a);
        break;
    case 1:
        if (a < b)
            desk_partition(desk, decide_split, "t", p, "{}");
        else
            desk_partition(desk, decide_merge, "t", p, "{'with':%u}", q);
        break;
    case 2:
        desk_partition(desk, decide_move_range, "t", 0, "{'from':'%u','to':'%u','agent':'%c'}", p, q, a);
        break;
    case 3:
        text = g_strdup_printf("key,agent\n%u,%c\n%ux,%c\n", p, a, q, b);
        desk_import(desk, "t", text);
        break;
    case 4:
        crew_tell(desk, a, "'version':%llu,'views':{'%c':{'%c':3000}}", version, a, b);
        break;
    case 5:
        crew_tell(desk, a, "'version':%llu,'leaving':true", version);
        break;
    case 6:
        crew_stop(desk, a);
        break;
    case 7:
    case 8:
        crew_start(desk, a, p == q);
        break;
    case 9:
        crew_repair(desk, (char[]){a, 0});
        break;
    case 10:
        desk->wall_ms += 5000;
        crew_tend(desk);
        break;
    case 11:
        desk_partition(desk, decide_change_table, "t", 0, "{'replicas':%u}", 2 + p % 3);
        break;
    case 12:
    case 13:
    case 14:
        crew_tell(desk, a, "'joined':[{'agent':'%c','version':%llu}]", b, version);
        break;
    default:
        if (id - 1 < ledger_last_operation(desk->ledger) && crew_transfer(desk, id))
            crew_report(desk, id, a, p % 3 ? "drained" : q % 3 ? "ready" : "broken");
    }
}

struct check {
    const struct table *before;
    const struct transfer *transfer;
    uint64_t version;
    bool ok;
};

static bool same_set(const struct check *check, const struct partition *now)
{
    const struct partition *old = table_partition(check->before, now->id);
    bool same = old->leader == now->leader;
    for (uint16_t slot = 0; slot < 5; slot++)
        same = same && partition_in_sync(old, slot) == partition_in_sync(now, slot);
    return same;
}

static void leg_check(struct leg leg, void *context)
{
    struct check *check = context;
    check->ok &=
        check->transfer->attempt == check->version || (same_set(check, leg.from) && same_set(check, leg.to));
    for (uint16_t slot = 0; slot < 5; slot++)
        check->ok &= !leg_feeds(leg, slot) || partition_standing(leg.from, slot) != COPY_BEHIND;
}

static void no_attempt_outlives_its_copies_and_every_operation_ends(void **state)
{
    (void)state;
    for (unsigned seed = 0; seed < 150; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        AUTO_DESK desk;
        crew_open(&desk, "0011-");
        crew_table(&desk, 3, "ace bde cae dbe");
        for (unsigned step = 0; step < 400; step++) {
            AUTO_MAP before = shared_ref(desk.map);
            something_happens(&desk, random);
            const struct table *table = desk_table(&desk, "t");
            struct check check = {map_table_by_id(before, table->id), .version = desk.map->mark.version,
                                  true};
            for (uint32_t i = 0; i < table_transfer_count(table); i++)
                if ((check.transfer = table->transfers->at[i])->attempt)
                    transfer_legs(table, check.transfer, leg_check, &check);
            if (!check.ok)
                fail_msg("seed %u, step %u", seed, step);
        }
        for (unsigned minute = 0; minute < 60; minute++, desk.wall_ms += 60000)
            crew_tend(&desk);
        g_autoptr(GPtrArray) running = ledger_list(desk.ledger, LEDGER_RUNNING);
        if (running->len || table_transfer_count(desk_table(&desk, "t")))
            fail_msg("seed %u: an operation never ended", seed);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_hand_over_keeps_the_count_and_the_zones),
        cmocka_unit_test(keys_that_need_no_copying_still_begin_a_term),
        cmocka_unit_test(sources_pause_only_once_all_are_ready),
        cmocka_unit_test(a_source_that_is_ready_but_never_drains_fails_the_move),
        cmocka_unit_test(a_change_of_copies_restarts_the_attempt_for_free),
        cmocka_unit_test(a_failover_may_finish_a_hand_over),
        cmocka_unit_test(a_receiver_that_is_behind_must_catch_up_first),
        cmocka_unit_test(a_wiped_receiver_starts_again),
        cmocka_unit_test(no_key_is_unmapped_while_a_copy_is_behind),
        cmocka_unit_test(no_attempt_outlives_its_copies_and_every_operation_ends),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
