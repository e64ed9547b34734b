/* An agent's side of load figures: the sketch, the middles, the trend, the accounts and the census. */
#include <math.h>

#include "agent/load/accounts.h"
#include "agent/load/halves.h"
#include "agent/load/sketch.h"
#include "agent/load/trend.h"
#include "common/bytes/bytes.h"
#include "tests/support/crew.h"
#include "tests/support/files.h"
#include "tests/support/shape.h"
#include "tests/support/stock.h"

#define SEEDS 30
#define PREFIX "a-long-shared-prefix-"

static void the_sketch_keeps_every_heavy_key(void **state)
{
    (void)state;
    enum { KEYS = 5000 };
    g_autofree struct sketch *sketch = g_new0(struct sketch, 1);
    for (uint32_t seed = 0; seed < SEEDS; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        double truth[KEYS] = {0}, found[KEYS] = {0}, total = 0;
        for (unsigned i = 0; i < 10000; i++) {
            uint32_t key = (uint32_t)pow(KEYS, g_rand_double(random)) - 1, half = key / 2;
            double weight = g_rand_int_range(random, 1, 5);
            sketch_add(sketch, key % 2, slice_of(&half, sizeof half), weight);
            truth[key] += weight;
            total += weight;
        }
        const struct heavy *heavy[SKETCH_SLOTS];
        assert_int_equal(sketch_take(sketch, heavy), SKETCH_SLOTS);
        for (size_t i = 0; i < SKETCH_SLOTS; i++) {
            found[*(const uint32_t *)heavy[i]->key.data * 2 + heavy[i]->scope] = heavy[i]->weight;
            assert_true(!i || heavy[i]->weight <= heavy[i - 1]->weight);
        }
        for (size_t key = 0; key < KEYS; key++)
            if (found[key] > truth[key] || found[key] < truth[key] - total / SKETCH_SLOTS)
                fail_msg("seed %u: key %zu weighs %g, not %g", seed, key, truth[key], found[key]);
    }
    sketch_clear(sketch);
}

static void no_bound_shares_better_than_the_middle(void **state)
{
    (void)state;
    AUTO_DESK desk;
    desk_open(&desk, 1);
    assert_true(desk_create(&desk, "t", "{'scheme':'range'}"));
    assert_true(desk_key(&desk, decide_pin, "t", "z", "{'partition':0}"));
    for (uint32_t seed = 0; seed < 100 * SEEDS; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        g_autoptr(GArray) points = points_new();
        /* A split leaves the pinned key in the lower part. */
        static const char keys[] = "zabcdef";
        double weights[sizeof keys] = {0}, total = 0, below = 0, best = 0, chosen = 0;
        for (int left = g_rand_int_range(random, 0, 10); left--;) {
            int key = g_rand_int_range(random, 0, sizeof keys - 1);
            double weight = 1 << g_rand_int_range(random, 0, 10);
            points_add(points, desk_table(&desk, "t"), slice_of(&keys[key], 1), weight);
            weights[key] += weight;
            total += weight;
        }
        g_autoptr(GBytes) middle = points_halve(points);
        for (size_t key = 0; keys[key]; key++) {
            best = MAX(best, MIN(below, total - below));
            if (middle && slice_equal(bytes_slice(middle), slice_of(&keys[key], 1)))
                chosen = MIN(below, total - below);
            below += weights[key];
        }
        if (chosen != best || (middle && best == 0))
            fail_msg("seed %u: the lesser part has %g, and could have %g", seed, chosen, best);
    }
}

enum pattern { RISING, WHOLE_SECONDS, RANDOM, ONE_NEW_KEY, REWRITTEN_IN_ORDER };

static bool is_ever_appending(enum pattern pattern, uint32_t seed)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    struct trend trend = {0};
    uint8_t room[8];
    bool ever = false;
    trend_raise(&trend, bound_of_number(pattern == REWRITTEN_IN_ORDER ? UINT32_MAX : 0, room));
    for (unsigned round = 1, most = 2 << seed % 8; round <= 30; round++) {
        for (int i = 0, count = g_rand_int_range(random, 1, (int)most + 1); i < count; i++) {
            uint64_t key = pattern == RANDOM          ? g_rand_int(random)
                           : pattern == ONE_NEW_KEY   ? 1 + (round > 10)
                           : pattern == WHOLE_SECONDS ? round + (i > count * 3 / 4)
                                                      : round * 1000 + i + g_rand_int_range(random, 0, 50);
            trend_raise(&trend, bound_of_number(key, room));
            trend_sample(&trend, bound_of_number(key, room));
        }
        ever |= trend_is_appending(&trend);
    }
    trend_forget(&trend);
    return ever;
}

static void only_rising_keys_are_appending(void **state)
{
    (void)state;
    for (uint32_t seed = 0; seed < 10 * SEEDS; seed++)
        for (enum pattern pattern = RISING; pattern <= REWRITTEN_IN_ORDER; pattern++)
            if (is_ever_appending(pattern, seed) != (pattern <= WHOLE_SECONDS))
                fail_msg("seed %u, pattern %d", seed, pattern);
}

/* Agent a, which leads partition 0 of table t and follows partition 1, from time 0. */
struct bench {
    struct desk desk;
    struct meter *meter;
    struct accounts *accounts;
    json_t *report;
};

static void bench_open(struct bench *bench)
{
    crew_open(&bench->desk, "--");
    crew_table(&bench->desk, 2, "ab ba");
    bench->meter = meter_new();
    bench->accounts = accounts_new("a", bench->meter, 0);
    bench->report = NULL;
    accounts_follow(bench->accounts, bench->desk.map, 0);
}

static void bench_close(struct bench *bench)
{
    json_decref(bench->report);
    accounts_free(bench->accounts);
    meter_free(bench->meter);
    desk_close(&bench->desk);
}

static void serve(struct bench *bench, enum row_kind kind, const char *key, enum row_verdict verdict,
                  unsigned times)
{
    struct row_group group = {slice_text(key), &(struct row_op){kind}, 1, verdict};
    struct row_request request = {slice_text("t"), ANY_TABLE, .writing = kind == ROW_PUT, &group, 1};
    while (times--)
        meter_count(bench->meter, bench->desk.map, &request);
}

static json_t *report_at(struct bench *bench, int64_t now_ms)
{
    AUTO_BUF body = {0};
    struct error error;
    accounts_collect(bench->accounts, now_ms);
    accounts_report(bench->accounts, &body, now_ms);
    json_decref(bench->report);
    return bench->report = json_read_object(buf_slice(&body), &error);
}

static void rates_are_of_what_was_answered_here(void **state)
{
    (void)state;
    __attribute__((cleanup(bench_close))) struct bench bench;
    bench_open(&bench);
    serve(&bench, ROW_GET, "0a", ROW_DONE, 6000);
    serve(&bench, ROW_PUT, "0b", ROW_DONE, 2000);
    serve(&bench, ROW_GET, "1", ROW_MOVED, 500);
    json_t *report = report_at(&bench, 2000);
    REQUIRE_SHAPE(report,
                  "{'period_ms':2000,'partitions':[{'reads':3000,'writes':1000,'busy_middle':'MGI='}],"
                  "'hot_keys':[{'key':'0a'},{'key':'0b'}]}");
    assert_in_range(json_number_value(value_at(report, "hot_keys.0.rate")), 2500, 3500);
    assert_false(accounts_have_news(bench.accounts));

    /* Only the quarter of a second for which it has led counts. */
    serve(&bench, ROW_GET, "0a", ROW_DONE, 50);
    serve(&bench, ROW_GET, "1", ROW_DONE, 50);
    crew_set(&bench.desk, 0, "ba");
    crew_set(&bench.desk, 1, "ab");
    accounts_follow(bench.accounts, bench.desk.map, 2750);
    serve(&bench, ROW_GET, "1", ROW_DONE, 25);
    REQUIRE_SHAPE(report_at(&bench, 3000),
                  "{'partitions':[{'partition':1,'reads':100}],'hot_keys':[{'key':'1','rate':100}]}");
}

/* How many partitions were due. Each turns out to have a million rows, which take 100 ms to count. */
static size_t census_fake(struct bench *bench, enum census_kind kind, int64_t now_ms)
{
    accounts_collect(bench->accounts, now_ms);
    struct census *census = accounts_order(bench->accounts, kind, now_ms);
    if (!census)
        return 0;
    size_t count = census->count;
    for (size_t i = 0; i < count; i++) {
        census->orders[i].done = true;
        census->orders[i].size = (struct size){100000000, 1000000};
        census->orders[i].cost_us = 100000;
    }
    accounts_settle(bench->accounts, census, now_ms);
    census_release(census);
    return count;
}

static void a_partition_is_measured_as_often_as_it_changes(void **state)
{
    (void)state;
    __attribute__((cleanup(bench_close))) struct bench bench;
    bench_open(&bench);
    assert_int_equal(census_fake(&bench, CENSUS_FIRST, 0), 1);
    REQUIRE_SHAPE(report_at(&bench, 1000), "{'partitions':[{'partition':0,'rows':1000000}]}");
    serve(&bench, ROW_GET, "0", ROW_DONE, 1);
    assert_int_equal(census_fake(&bench, CENSUS_AGAIN, INT32_MAX), 0);

    serve(&bench, ROW_PUT, "0", ROW_FAILED, 1);
    assert_int_equal(census_fake(&bench, CENSUS_AGAIN, 100000), 0);
    assert_int_equal(census_fake(&bench, CENSUS_AGAIN, 200000), 1);
    serve(&bench, ROW_PUT, "0", ROW_DONE, 70000);
    assert_int_equal(census_fake(&bench, CENSUS_AGAIN, 204000), 0);
    assert_int_equal(census_fake(&bench, CENSUS_AGAIN, 205000), 1);

    assert_true(desk_partition(&bench.desk, decide_split, "t", 0, "{'at':'0m'}"));
    accounts_follow(bench.accounts, bench.desk.map, 206000);
    accounts_retell(bench.accounts);
    REQUIRE_SHAPE(report_at(&bench, 206000), "{'partitions':[]}");
    assert_int_equal(census_fake(&bench, CENSUS_FIRST, 206000), 2);
}

/* Gives each key from `from` to `to` one row of half noise, and returns their bytes. */
static uint64_t storage_fill(struct storage *storage, const struct table *table, unsigned from, unsigned to)
{
    AUTO_BUF batch = {0};
    AUTO_BUF key = {0};
    struct error error;
    uint8_t value[1000] = {KIND_ROW, 1};
    uint64_t bytes = 0;
    for (unsigned i = from; i < to; i++) {
        char text[48];
        key.len = batch.len = 0;
        layout_key(&key, table, slice_of(text, g_snprintf(text, sizeof text, PREFIX "%07u", i)));
        buf_add_byte(&key, KIND_ROW);
        noise_fill(value + 2, sizeof value / 2, i + 1);
        record_put(&batch, RECORD_PUT, buf_slice(&key), slice_of(value, sizeof value));
        assert_true(storage_write(storage, buf_slice(&batch), false, &error));
        bytes += batch.len;
    }
    return bytes;
}

static void a_large_partition_is_estimated_from_a_part(void **state)
{
    (void)state;
    enum { ON_DISK = 80000, ROWS = 85000 };
    AUTO_DESK desk;
    struct error error;
    crew_open(&desk, "-");
    assert_true(desk_create(&desk, "t",
                            "{'scheme':'range','replicas':1,'splits':['" PREFIX "002','" PREFIX "0021']}"));
    assert_true(desk_partition(&desk, decide_merge, "t", 0, "{'with':2}"));
    const struct table *table = desk_table(&desk, "t");
    const char *folder = scratch_make();
    struct storage *storage = storage_open(textf("%s/rows", folder), layout_expired, &error);
    uint64_t bytes = storage_fill(storage, table, 0, ON_DISK);
    storage_compact(storage, slice_of("", 1), slice_text("\xff"));
    bytes += storage_fill(storage, table, ON_DISK, ROWS);

    struct census *census = g_new0(struct census, 1);
    *census = (struct census){shared_ref(desk.map), .allowance_us = 1000, .count = 1, {{table->id, 0}}};
    census_run(census, storage);
    const struct size *size = &census->orders->size;
    assert_true(census->orders->done && census->allowance_us < 0);
    assert_in_range(size->scanned, 1, bytes / 3);
    assert_in_range(size->bytes, bytes * 95 / 100, bytes * 105 / 100);
    assert_in_range(size->rows, ROWS * 95 / 100, ROWS * 105 / 100);
    assert_true(slice_compare(bytes_slice(size->middle), slice_text(PREFIX "0038")) > 0);
    assert_true(slice_compare(bytes_slice(size->middle), slice_text(PREFIX "0047")) < 0);
    assert_true(slice_equal(bytes_slice(size->highest), slice_text(PREFIX "0084999")));
    census_release(census);
    storage_close(storage);
    scratch_remove(folder);
}

static void pinned_keys_are_counted_where_they_belong(void **state)
{
    (void)state;
    enum { ROWS = 20000 };
    AUTO_DESK desk;
    struct error error;
    desk_open(&desk, 1);
    assert_true(desk_create(&desk, "t", "{'scheme':'directory','partitions':2}"));
    g_autoptr(GString) pins = g_string_new("key,partition\n");
    for (unsigned i = 0; i < ROWS; i++)
        g_string_append_printf(pins, PREFIX "%07u,%d\n", i, i % 10 == 0);
    assert_true(desk_import(&desk, "t", pins->str));
    const struct table *table = desk_table(&desk, "t");
    assert_true(extent_is_whole_table(table_partition(table, 0)));
    const char *folder = scratch_make();
    struct storage *storage = storage_open(textf("%s/rows", folder), layout_expired, &error);
    uint64_t bytes = storage_fill(storage, table, 0, ROWS);

    struct census *census = g_new0(struct census, 1);
    *census = (struct census){shared_ref(desk.map), INT32_MAX, 2, {{table->id, 0}, {table->id, 1}}};
    census_run(census, storage);
    assert_int_equal(census->orders[0].size.rows, ROWS - ROWS / 10);
    assert_int_equal(census->orders[1].size.bytes, bytes / 10);
    assert_int_equal(census->orders[1].size.scanned, bytes / 10);
    census_release(census);
    storage_close(storage);
    scratch_remove(folder);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_sketch_keeps_every_heavy_key),
        cmocka_unit_test(no_bound_shares_better_than_the_middle),
        cmocka_unit_test(only_rising_keys_are_appending),
        cmocka_unit_test(rates_are_of_what_was_answered_here),
        cmocka_unit_test(a_partition_is_measured_as_often_as_it_changes),
        cmocka_unit_test(a_large_partition_is_estimated_from_a_part),
        cmocka_unit_test(pinned_keys_are_counted_where_they_belong),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
