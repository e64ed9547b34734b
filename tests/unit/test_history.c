/* The linearizability checker: histories that it must refuse, and agreement with a search by brute force. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "tests/support/history.h"

/* A value's version is ten times the value. */
#define GET(from, to, value)                                                                                 \
    {                                                                                                        \
        HISTORY_GET, HISTORY_DONE, from, to, value, 10 * (value)                                             \
    }
#define STALE(from, to, value)                                                                               \
    {                                                                                                        \
        HISTORY_STALE_GET, HISTORY_DONE, from, to, value                                                     \
    }
#define PUT_IF(outcome, from, to, value, condition)                                                          \
    {                                                                                                        \
        HISTORY_PUT, HISTORY_##outcome, from, to, value, HISTORY_##outcome ? 0 : 10 * (value), condition     \
    }
#define PUT(outcome, from, to, value) PUT_IF(outcome, from, to, value, 0)
#define DELETE(outcome, from, to)                                                                            \
    {                                                                                                        \
        HISTORY_DELETE, HISTORY_##outcome, from, to                                                          \
    }

#define NO_ORDER "no order"
#define SMALL 7

static char *report_on(const struct history_call *calls, size_t count)
{
    g_autoptr(History) history = history_new();
    history_add(history, "other", (struct history_call)PUT(DONE, 0, 1, 1));
    for (size_t i = 0; i < count; i++)
        history_add(history, "k", calls[i]);
    return history_check(history);
}

#define EXPECT(words, ...)                                                                                   \
    do {                                                                                                     \
        const struct history_call calls[] = {__VA_ARGS__};                                                   \
        g_autofree char *report = report_on(calls, G_N_ELEMENTS(calls));                                     \
        if (!strstr(report ? report : "fine", words))                                                        \
            fail_msg("expected \"%s\", got %s", words, report ? report : "no report");                       \
    } while (0)

static void lost_and_old_values_are_found(void **state G_GNUC_UNUSED)
{
    EXPECT("fine", PUT(DONE, 1, 4, 1), GET(2, 3, 0), GET(2, 3, 1), DELETE(DONE, 5, 6), GET(7, 8, 0));
    EXPECT("> [3, 4] get absent", PUT(DONE, 1, 2, 1), GET(3, 4, 0));
    EXPECT("see [1, 2] put 1", PUT(DONE, 1, 2, 1), PUT(DONE, 3, 4, 2), GET(5, 6, 1));
    EXPECT(NO_ORDER, PUT(DONE, 1, 2, 1), PUT(DONE, 3, 9, 2), GET(4, 5, 2), GET(6, 7, 1));
    EXPECT(NO_ORDER, PUT(DONE, 1, 2, 1), DELETE(DONE, 3, 4), GET(5, 6, 1));
    EXPECT("nobody wrote", GET(1, 2, 1));
    EXPECT("refused", PUT(NOT_APPLIED, 1, 2, 1), GET(3, 4, 1));
    EXPECT("not been called", GET(1, 2, 1), PUT(DONE, 3, 4, 1));
    EXPECT("two puts", PUT(DONE, 1, 2, 1), PUT(DONE, 3, 4, 1));
}

static void an_unknown_write_takes_effect_at_most_once(void **state G_GNUC_UNUSED)
{
    EXPECT("fine", PUT(UNKNOWN, 1, 2, 2), PUT(DONE, 3, 4, 1), GET(5, 6, 1), GET(7, 8, 2));
    EXPECT(NO_ORDER, PUT(UNKNOWN, 1, 2, 1), GET(3, 4, 1), GET(5, 6, 0));
    EXPECT("fine", DELETE(UNKNOWN, 1, 2), PUT(DONE, 3, 4, 1), GET(5, 6, 0));
    EXPECT(NO_ORDER, DELETE(UNKNOWN, 1, 2), PUT(DONE, 3, 4, 1), GET(5, 6, 0), PUT(DONE, 7, 8, 2),
           GET(9, 9, 0));
}

static void conditions_and_versions_are_checked(void **state G_GNUC_UNUSED)
{
    EXPECT(NO_ORDER, PUT(DONE, 1, 2, 1), PUT_IF(DONE, 3, 6, 2, 10), PUT_IF(DONE, 3, 6, 3, 10));
    EXPECT(NO_ORDER, PUT(DONE, 1, 2, 1), PUT_IF(CONDITION_FAILED, 3, 4, 2, 10));
    EXPECT("fine", PUT(DONE, 1, 2, 1), PUT(UNKNOWN, 1, 2, 3), PUT_IF(CONDITION_FAILED, 3, 4, 2, 10));
    EXPECT(NO_ORDER, PUT(DONE, 1, 2, 1), PUT_IF(DONE, 3, 4, 2, HISTORY_IF_ABSENT));
    EXPECT(NO_ORDER, PUT(DONE, 1, 2, 2), PUT(DONE, 3, 4, 1));
    EXPECT("two versions", PUT(DONE, 1, 2, 1), {HISTORY_GET, HISTORY_DONE, 3, 4, 1, 11});
}

static void stale_reads_show_only_what_was_applied(void **state G_GNUC_UNUSED)
{
    EXPECT("fine", PUT(DONE, 1, 2, 1), PUT(DONE, 3, 4, 2), STALE(5, 6, 1), STALE(7, 8, 0));
    EXPECT("refused", PUT_IF(CONDITION_FAILED, 1, 2, 1, 70), STALE(3, 4, 1));
    EXPECT(NO_ORDER, PUT(DONE, 1, 2, 1), PUT(UNKNOWN, 3, 4, 2), STALE(5, 6, 2), GET(7, 8, 1));
}

static void rows_of_one_batch_must_agree(void **state G_GNUC_UNUSED)
{
    EXPECT("fine", PUT(DONE, 1, 2, 1), STALE(3, 4, history_agreed((uint64_t[]){1, 1}, 2)));
    EXPECT("torn", PUT(DONE, 1, 2, 1), STALE(3, 4, history_agreed((uint64_t[]){1, HISTORY_ABSENT}, 2)));
}

/* Makes calls on a true register, each overlapping about `spread` others. Times are 4 apart. */
static void calls_invent(GRand *random, struct history_call *calls, int count, int spread)
{
    uint64_t value = HISTORY_ABSENT;
    for (int i = 0; i < count; i++) {
        static const enum history_verb verbs[] = {HISTORY_GET, HISTORY_PUT, HISTORY_PUT, HISTORY_DELETE};
        struct history_call *call = &calls[i];
        *call = (struct history_call){verbs[g_rand_int_range(random, 0, 4)], HISTORY_DONE,
                                      4 * i - g_rand_int_range(random, 0, 4 * spread),
                                      4 * i + g_rand_int_range(random, 0, 4 * spread), value};
        if (call->verb != HISTORY_GET) {
            call->value = call->verb == HISTORY_PUT ? i + 1 : HISTORY_ABSENT;
            const struct history_call *seen = &calls[MAX(0, i - g_rand_int_range(random, 1, 3))];
            if (g_rand_boolean(random))
                call->if_version = seen->version ? seen->version : HISTORY_IF_ABSENT;
            bool holds = !call->if_version || call->if_version == (value ? 10 * value : HISTORY_IF_ABSENT);
            bool unknown = g_rand_int_range(random, 0, 4) == 0;
            call->outcome = unknown ? HISTORY_UNKNOWN : holds ? HISTORY_DONE : HISTORY_CONDITION_FAILED;
            if (holds && (!unknown || g_rand_boolean(random)))
                value = call->value;
        }
        call->version = call->outcome == HISTORY_DONE ? 10 * call->value : 0;
    }
}

static bool version_is_known(const struct history_call *calls, uint64_t value)
{
    for (int i = 0; i < SMALL; i++)
        if (calls[i].value == value && calls[i].version)
            return true;
    return false;
}

/* Tries every order of the calls in `left`. */
static bool order_exists(const struct history_call *calls, unsigned left, uint64_t value, uint64_t highest)
{
    int64_t first_return = INT64_MAX;
    for (int i = 0; i < SMALL; i++)
        if (left >> i & 1 && calls[i].outcome != HISTORY_UNKNOWN)
            first_return = MIN(first_return, calls[i].returned);
    for (int i = 0; i < SMALL && first_return != INT64_MAX; i++) {
        const struct history_call *call = &calls[i];
        if (!(left >> i & 1) || call->called > first_return)
            continue;
        bool holds = !call->if_version || call->if_version == (value ? 10 * value : HISTORY_IF_ABSENT);
        bool ranked = call->verb == HISTORY_PUT && version_is_known(calls, call->value);
        unsigned rest = left & ~(1U << i);
        if (call->verb == HISTORY_GET || call->outcome == HISTORY_CONDITION_FAILED) {
            if ((call->verb == HISTORY_GET ? call->value == value : !holds) &&
                order_exists(calls, rest, value, highest))
                return true;
        } else if (holds && (!ranked || call->value > highest) &&
                   order_exists(calls, rest, call->value, ranked ? call->value : highest)) {
            return true;
        }
    }
    return first_return == INT64_MAX;
}

static void it_agrees_with_brute_force(void **state G_GNUC_UNUSED)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    int rounds = 50000, refused = 0;
    for (int round = 0; round < rounds; round++) {
        struct history_call calls[SMALL];
        calls_invent(random, calls, SMALL, 1 + round % 3);
        for (int moved = 0; moved < 2; moved++) {
            struct history_call *call = &calls[g_rand_int_range(random, 0, SMALL)];
            call->called = g_rand_int_range(random, 0, 4 * SMALL);
            call->returned = call->called + 2;
        }
        g_autofree char *report = report_on(calls, SMALL);
        if (order_exists(calls, (1 << SMALL) - 1, HISTORY_ABSENT, 0) != !report)
            fail_msg("round %d: %s", round, report ? report : "wrongly accepted");
        refused += report != NULL;
    }
    assert_in_range(refused, rounds / 10, rounds * 9 / 10);
}

static void long_histories_with_many_unknowns_are_checked(void **state G_GNUC_UNUSED)
{
    int count = 100000;
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    g_autofree struct history_call *calls = g_new(struct history_call, count + 2);
    calls_invent(random, calls, count, 4);
    assert_null(report_on(calls, count));
    calls[count] = (struct history_call)PUT(DONE, 5 * count, 5 * count, count + 1);
    calls[count + 1] = (struct history_call)PUT_IF(DONE, 6 * count, 6 * count, count + 2, 10);
    g_autofree char *report = report_on(calls, count + 2);
    assert_non_null(report);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lost_and_old_values_are_found),
        cmocka_unit_test(an_unknown_write_takes_effect_at_most_once),
        cmocka_unit_test(conditions_and_versions_are_checked),
        cmocka_unit_test(stale_reads_show_only_what_was_applied),
        cmocka_unit_test(rows_of_one_batch_must_agree),
        cmocka_unit_test(it_agrees_with_brute_force),
        cmocka_unit_test(long_histories_with_many_unknowns_are_checked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
