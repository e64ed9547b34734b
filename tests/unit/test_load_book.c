/* A directory's side of load figures: reading reports, the window, and what outlasts a change of the map. */
#include <inttypes.h>
#include <math.h>

#include "common/load/figures.h"
#include "directory/load/book.h"
#include "directory/load/summary.h"
#include "directory/load/window.h"
#include "tests/support/crew.h"
#include "tests/support/shape.h"

#define assert_near(value, expected) assert_float_equal(value, expected, 0.01)

struct office {
    struct desk desk;
    struct book *book;
    struct loads *loads;
    int64_t now_ms;
    int64_t pause_ms;
};

static void office_close(struct office *office)
{
    loads_free(office->loads);
    book_free(office->book);
    desk_close(&office->desk);
}

#define AUTO_OFFICE(name)                                                                                    \
    __attribute__((cleanup(office_close))) struct office name = {.book = book_new(), .now_ms = 100000}

static void follow(struct office *office)
{
    g_autoptr(GArray) shifts = shifts_between(book_map(office->book), office->desk.map);
    book_follow(office->book, office->desk.map, shifts, office->now_ms);
}

/* Follows the map, lets the time pass, and enters a body with ' for ". */
G_GNUC_PRINTF(4, 5)
static bool report(struct office *office, int64_t after_ms, const char *agent, const char *format, ...)
{
    FORMATTED(body, format);
    AUTO_STATEMENT statement = {0};
    follow(office);
    office->now_ms += after_ms;
    if (!statement_read(&statement, office->desk.map, slice_text(agent),
                        slice_text(g_strdelimit(body, "'", '"')), &office->desk.error))
        return false;
    office->pause_ms = book_enter(office->book, &statement, office->now_ms);
    return true;
}

#define TELL(office, after_ms, agent, ...) assert_true(report(office, after_ms, agent, __VA_ARGS__))
#define FIRST(fields) "'partitions':[{'table':'t','partition':0," fields "}]"

static const struct gauge *gauge_since(struct office *office, uint32_t partition, int64_t since_ms)
{
    const struct table *table = desk_table(&office->desk, "t");
    follow(office);
    loads_free(office->loads);
    office->loads = loads_new();
    book_consult(office->book,
                 &(struct book_query){office->desk.map, office->now_ms, since_ms, office->loads}, table,
                 partition);
    return loads_find(office->loads, table->id, partition);
}

static const struct gauge *gauge(struct office *office)
{
    return gauge_since(office, 0, 0);
}

static void a_steady_rate_is_its_own_mean(void **state)
{
    (void)state;
    for (uint32_t seed = 0; seed < 200; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        struct window window = {0};
        for (int64_t now_ms = 0, i = 0, longest_ms = 2 << seed % 14; i < 300; i++) {
            now_ms += g_rand_int_range(random, 1, (int)longest_ms);
            window_add(&window,
                       (struct period){now_ms - g_rand_int_range(random, 1, (int)longest_ms), now_ms, 70, 3});
            struct window_sum sum = window_sum(&window, now_ms - g_rand_int_range(random, 1, 20000), true);
            assert_in_range(sum.covered_ms, 1, WINDOW_MS);
            assert_near(sum.reads * 1000 / sum.covered_ms, 70);
            assert_in_range(window.count, 1, 42);
        }
        window_clear(&window);
    }
}

static void rates_and_sizes_outlast_a_change_of_leader(void **state)
{
    (void)state;
    AUTO_OFFICE(office);
    crew_open(&office.desk, "--");
    crew_table(&office.desk, 2, "ab");
    assert_false(gauge(&office)->timed || gauge(&office)->sized);
    TELL(&office, 1000, "a",
         "{" FIRST("'reads':100,'bytes':7") ",'hot_keys':[{'table':'t','key':'k','rate':40}]}");
    uint64_t before = office.desk.map->mark.version;
    office.now_ms += 700;
    crew_set(&office.desk, 0, "ba");
    TELL(&office, 10, "a", "{'version':%" PRIu64 "," FIRST("'reads':100,'bytes':1") "}", before);
    TELL(&office, 10, "b", "{'version':%" PRIu64 "}", before);
    assert_near(gauge(&office)->reads, 100);
    TELL(&office, 980, "b", "{'period_ms':3000," FIRST("'reads':200") "}");
    assert_near(gauge(&office)->reads, 150);
    assert_near(gauge(&office)->hot_rate, 20);
    assert_true(gauge(&office)->sized && gauge(&office)->bytes == 7);

    /* A follower's reads are added, and its size is not taken. */
    TELL(&office, 0, "a", "{'period_ms':2000," FIRST("'reads':150,'bytes':1") "}");
    TELL(&office, 1000, "b", "{}");
    assert_near(gauge(&office)->reads, 200);
    assert_int_equal(gauge(&office)->bytes, 7);

    TELL(&office, WINDOW_MS, "b", "{}");
    assert_true(gauge(&office)->timed && gauge(&office)->reads == 0 && !gauge(&office)->hot_key);
    office.now_ms += BOOK_BRIEF_MS + 1;
    assert_true(!gauge(&office)->timed && gauge(&office)->sized);
    office.now_ms += BOOK_EXPIRY_MS;
    assert_false(gauge(&office)->sized);
}

static void only_what_was_measured_since_counts(void **state)
{
    (void)state;
    AUTO_OFFICE(office);
    crew_open(&office.desk, "-");
    crew_table(&office.desk, 1, "a a");
    TELL(&office, 1000, "a", "{" FIRST("'writes':900") "}");
    int64_t since_ms = office.now_ms + 500;
    TELL(&office, 1000, "a", "{" FIRST("'writes':500") "}");
    assert_false(gauge_since(&office, 0, since_ms)->timed);
    assert_true(gauge_since(&office, 1, since_ms)->timed);
    TELL(&office, 1000, "a", "{" FIRST("'writes':100") "}");
    assert_near(gauge_since(&office, 0, since_ms)->writes, 100);
    assert_near(gauge(&office)->writes, 500);
}

static void a_users_slow_report_counts_as_it_is(void **state)
{
    (void)state;
    AUTO_OFFICE(office);
    desk_open(&office.desk, 1);
    assert_true(desk_create(&office.desk, "t", "{'scheme':'range'}"));
    TELL(&office, 0, "a1", "{" FIRST("'reads':5") "}");
    TELL(&office, 30000, "a1", "{" FIRST("'reads':9") "}");
    int64_t sent_ms = office.now_ms;
    office.now_ms += 60000;
    assert_near(gauge_since(&office, 0, sent_ms - 1)->reads, 9);
    assert_false(gauge_since(&office, 0, sent_ms)->timed);
}

static void a_size_ends_when_keys_move_but_not_when_they_are_assigned(void **state)
{
    (void)state;
    AUTO_OFFICE(office);
    struct desk *desk = &office.desk;
    desk_open(desk, 1);
    assert_true(desk_create(desk, "t", "{'scheme':'directory','partitions':2}"));
    TELL(&office, 1000, "a1", "{" FIRST("'bytes':5") "}");
    assert_true(desk_key(desk, decide_pin, "t", "k", "{'partition':0}"));
    assert_true(gauge(&office)->sized);
    uint64_t before = desk->map->mark.version;
    assert_true(desk_key(desk, decide_pin, "t", "k", "{'partition':1}"));
    TELL(&office, 1000, "a1", "{'version':%" PRIu64 "," FIRST("'bytes':5") "}", before);
    assert_false(gauge(&office)->sized || gauge(&office)->timed);
}

static void a_split_or_merge_ends_only_the_sizes_that_it_changes(void **state)
{
    (void)state;
    AUTO_OFFICE(office);
    desk_open(&office.desk, 1);
    assert_true(desk_create(&office.desk, "t", "{'scheme':'range','splits':['m']}"));
    static const char sizes[] = "{'partitions':[{'table':'t','partition':0,'bytes':1,'size_middle':'eg=='},"
                                "{'table':'t','partition':1,'bytes':1,'size_middle':'eg=='}]}";
    TELL(&office, 1000, "a1", "%s", sizes);
    assert_null(gauge(&office)->size_middle);
    assert_non_null(gauge_since(&office, 1, 0)->size_middle);
    assert_true(desk_partition(&office.desk, decide_split, "t", 0, "{'at':'f'}"));
    assert_true(!gauge(&office)->sized && gauge_since(&office, 1, 0)->sized);
    TELL(&office, 1000, "a1", "%s", sizes);
    assert_true(desk_partition(&office.desk, decide_merge, "t", 1, "{'with':2}"));
    assert_true(gauge(&office)->sized && !gauge_since(&office, 1, 0)->sized &&
                !gauge_since(&office, 2, 0)->sized);
}

static void bad_reports_are_refused(void **state)
{
    (void)state;
    static const struct {
        const char *body;
        enum error_code code;
        const char *words;
    } cases[] = {
        {"[]", ERR_BAD_JSON, "object"},
        {"{'load':1}", ERR_BAD_REQUEST, "unknown field"},
        {"{'partitions':{}}", ERR_BAD_REQUEST, "array"},
        {"{'partitions':[1]}", ERR_BAD_REQUEST, "partitions[0]: expected an object"},
        {"{'partitions':[{'table':'t'}]}", ERR_BAD_REQUEST, "give \"partition\""},
        {"{'partitions':[{'table':'gone','partition':0,'read':1}]}", ERR_BAD_REQUEST, "unknown field"},
        {"{" FIRST("'reads':-0.5") "}", ERR_BAD_REQUEST, "reads"},
        {"{" FIRST("'reads':'1'") "}", ERR_BAD_REQUEST, "reads"},
        {"{" FIRST("'writes':1e300") "}", ERR_BAD_REQUEST, "writes"},
        {"{" FIRST("'writes':1e999") "}", ERR_BAD_JSON, "overflow"},
        {"{" FIRST("'writes':NaN") "}", ERR_BAD_JSON, "malformed"},
        {"{" FIRST("'bytes':-1") "}", ERR_BAD_REQUEST, "bytes"},
        {"{" FIRST("'rows':1.5") "}", ERR_BAD_REQUEST, "rows"},
        {"{" FIRST("'appending':1") "}", ERR_BAD_REQUEST, "appending"},
        {"{" FIRST("'busy_middle':'!'") "}", ERR_BAD_REQUEST, "base64"},
        {"{" FIRST("'rows':1},{'table':'t','partition':0") "}", ERR_BAD_REQUEST, "twice"},
        {"{'hot_keys':[{'table':'t','key':1}]}", ERR_BAD_REQUEST, "give \"rate\""},
        {"{'hot_keys':[{'table':'t','key':'x','rate':1}]}", ERR_BAD_KEY, "hot_keys[0]"},
        {"{'hot_keys':[{'table':'t','key':1,'rate':1},{'table':'t','key':'1','rate':1}]}", ERR_BAD_REQUEST,
         "twice"},
        {"{'period_ms':0}", ERR_BAD_REQUEST, "period_ms"},
    };
    AUTO_OFFICE(office);
    desk_open(&office.desk, 1);
    assert_true(desk_create(&office.desk, "t", "{'scheme':'range','key_type':'int'}"));
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_refused(&office.desk, report(&office, 1, "a1", "%s", cases[i].body), cases[i].code,
                       cases[i].words);
    g_autoptr(GString) many = g_string_new("0");
    for (size_t i = 0; i < LOAD_KEYS_MAX; i++)
        g_string_append(many, ",0");
    assert_refused(&office.desk, report(&office, 1, "a1", "{'hot_keys':[%s]}", many->str), ERR_TOO_LARGE,
                   "at most");
    assert_false(gauge(&office)->timed);

    /* Whatever a damaged report turns into, the figures stay sound. */
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (unsigned i = 0; i < 20000; i++) {
        char body[] = "{'period_ms':1000," FIRST(
            "'reads':1234.5,'bytes':100,'busy_middle':'gAAAAAAAAAE='") ",'hot_keys':[{'table':'t','key':1234,"
                                                                       "'rate':1000}]}";
        static const char damage[] = "-0e9.'{}[], ";
        body[g_rand_int_range(random, 0, sizeof body - 1)] =
            damage[g_rand_int_range(random, 0, sizeof damage - 1)];
        report(&office, g_rand_int_range(random, 0, 100), "a1", "%s", body);
        const struct gauge *now = gauge(&office);
        assert_true(isfinite(now->reads) && now->reads >= 0 && isfinite(now->hot_rate));
    }
}

static void many_figures_slow_the_reports(void **state)
{
    (void)state;
    AUTO_OFFICE(office);
    desk_open(&office.desk, 1);
    assert_true(desk_create(&office.desk, "t", "{'scheme':'hash','partitions':50000}"));
    g_autoptr(GString) items = g_string_new(NULL);
    for (unsigned i = 0; i < 50000; i++)
        g_string_append_printf(items, "%s{'table':'t','partition':%u}", i ? "," : "", i);
    TELL(&office, 1000, "a1", "{'partitions':[%s]}", items->str);
    assert_in_range(office.pause_ms, 2 * LOAD_PAUSE_MIN_MS, LOAD_PAUSE_MAX_MS);
    TELL(&office, 1000, "a1", "{}");
    assert_int_equal(office.pause_ms, LOAD_PAUSE_MIN_MS);
}

static void skew_respects_weights(void **state)
{
    (void)state;
    AUTO_DESK desk;
    desk_open(&desk, 1);
    desk_agent(&desk, "a2", 3 * WEIGHT_UNIT);
    assert_true(desk_create(&desk, "t", "{'scheme':'hash','partitions':4}"));
    g_autoptr(Loads) loads = loads_new();
    for (uint32_t id = 0; id < 4; id++)
        *loads_add(loads, desk_table(&desk, "t")->id, id) =
            (struct gauge){10, 0, g_str_equal(desk_leader(&desk, "t", id), "a1") ? 3 : 1, 0, true, true};
    AUTO_BUF out = {0};
    g_autoptr(GArray) keys = key_figures_new();
    summary_render(&out, &(struct summary_query){desk.map, NULL, FIGURE_BYTES, 1}, loads, keys);
    g_autoptr(json_t) summary = json_read_object(buf_slice(&out), &desk.error);
    REQUIRE_SHAPE(summary, "{'skew':[{'traffic':1,'bytes':2}],'partitions':[{'leader':'a1'}]}");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_steady_rate_is_its_own_mean),
        cmocka_unit_test(rates_and_sizes_outlast_a_change_of_leader),
        cmocka_unit_test(only_what_was_measured_since_counts),
        cmocka_unit_test(a_users_slow_report_counts_as_it_is),
        cmocka_unit_test(a_size_ends_when_keys_move_but_not_when_they_are_assigned),
        cmocka_unit_test(a_split_or_merge_ends_only_the_sizes_that_it_changes),
        cmocka_unit_test(bad_reports_are_refused),
        cmocka_unit_test(many_figures_slow_the_reports),
        cmocka_unit_test(skew_respects_weights),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
