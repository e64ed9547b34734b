/* Keys, hashes and schemes, against answers published by the systems they match. */
#include "tests/support/desk.h"

#define BYTES(literal) slice_of(literal, sizeof(literal) - 1)

static void kafka_answers(void **state)
{
    (void)state;
    /* From Kafka's UtilsTest and librdkafka's rdmurmur2.c, before the sign bit is masked. */
    static const struct {
        const char *key;
        int64_t hash;
    } cases[] = {
        {"21", -973932308},
        {"foobar", -790332482},
        {"a-little-bit-long-string", -985981536},
        {"a-little-bit-longer-string", -1486304829},
        {"lkjh234lh9fiuh90y23oiuhsafujhadof229phr9h19h89h8", -58897971},
        {"abc", 479470107},
        {"kafka", 0xd067cf64},
        {"giberish123456789", 0x8f552b0c},
        {"1234", 0x9fc97b14},
        {&"1234"[1], 0xe7c009ca},
        {&"1234"[2], 0x873930da},
        {&"1234"[3], 0x5a4b5ca1},
        {"", 0x106e08d9},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_int_equal(hash_text(HASH_KAFKA, slice_text(cases[i].key)), cases[i].hash & INT32_MAX);

    /* From kafka-python's partitioner tests. */
    AUTO_DESK desk;
    desk_open(&desk, 1);
    assert_true(desk_create(&desk, "t", "{'scheme':'modulo','partitions':1000,'hash':'kafka'}"));
    assert_int_equal(desk_place(&desk, "t", "a"), 524);
    assert_int_equal(desk_place(&desk, "t", "ab"), 434);
    assert_int_equal(desk_place(&desk, "t", "123456789"), 566);
    assert_int_equal(table_place(desk_table(&desk, "t"), BYTES("\0 ")).partition, 742);
}

static void redis_answers(void **state)
{
    (void)state;
    /* From go-redis's hashtag tests. */
    assert_int_equal(hash_text(HASH_REDIS, BYTES("123456789")), 12739);
    assert_int_equal(hash_text(HASH_REDIS, BYTES("\x53\x99\x86\x76\xe5\xd6\xf4\x4b\x8c\x25\xd7\xd7")), 5463);
    assert_int_equal(hash_text(HASH_REDIS, BYTES("{}foo")), 9500);
    assert_int_equal(hash_text(HASH_REDIS, BYTES("foo{}")), 5542);
    assert_int_equal(hash_text(HASH_REDIS, BYTES("foo{}{bar}")), 8363);
    assert_int_equal(hash_text(HASH_REDIS, BYTES("foo")), 12182);
    static const char *const same[][2] = {
        {"foo{bar}", "bar"}, {"{foo}bar", "foo"}, {"foo{{bar}}zap", "{bar"}, {"foo{bar}{zap}", "bar"}};
    for (size_t i = 0; i < G_N_ELEMENTS(same); i++)
        assert_int_equal(hash_text(HASH_REDIS, slice_text(same[i][0])),
                         hash_text(HASH_REDIS, slice_text(same[i][1])));
}

static void wide_hash_answers(void **state)
{
    (void)state;
    /* From the FNV authors' test_fnv.c, RFC 1321, and xxHash's own sanity check. */
    assert_int_equal(hash_text(HASH_FNV1A, BYTES("")), 0xcbf29ce484222325);
    assert_int_equal(hash_text(HASH_FNV1A, BYTES("a")), 0xaf63dc4c8601ec8c);
    assert_int_equal(hash_text(HASH_FNV1A, BYTES("foobar")), 0x85944171f73967e8);
    assert_int_equal(hash_text(HASH_FNV1A, BYTES("a\0")), 0x089be207b544f1e4);
    assert_int_equal(hash_text(HASH_MD5, BYTES("abc")), 0x900150983cd24fb0);
    assert_int_equal(hash_text(HASH_MD5, BYTES("message digest")), 0xf96b697d7cb7938d);
    assert_int_equal(hash_text(HASH_XXH3, BYTES("")), 0x2d06800538d394c2);
}

static void hash_tables_spread_similar_keys(void **state)
{
    (void)state;
    for (enum hash_kind kind = HASH_XXH3; hash_is_wide(kind); kind++) {
        AUTO_DESK desk;
        desk_open(&desk, 1);
        g_autofree char *body = g_strdup_printf("{'partitions':10,'hash':'%s'}", hash_names[kind]);
        assert_true(desk_create(&desk, "t", body));
        unsigned counts[10] = {0};
        for (unsigned i = 0; i < 10000; i++) {
            g_autofree char *key = g_strdup_printf("user%u", i);
            uint32_t partition = desk_place(&desk, "t", key);
            assert_int_equal(partition, (unsigned __int128)hash_position(kind, slice_text(key)) * 10 >> 64);
            counts[partition]++;
        }
        for (size_t i = 0; i < 10; i++)
            assert_in_range(counts[i], 880, 1120);
    }
}

static void assert_key(enum key_type type, const char *text, const char *canonical)
{
    struct key_room room, text_room;
    struct slice stored;
    assert_int_equal(key_parse(type, slice_text(text), &room, &stored), canonical != NULL);
    if (canonical)
        assert_true(slice_equal(key_text(type, stored, &text_room), slice_text(canonical)));
}

static void typed_keys(void **state)
{
    (void)state;
    static const char *const ints[][2] = {
        {"0", "0"},
        {"-0", "0"},
        {"+007", "7"},
        {"9007199254740993", "9007199254740993"},
        {"9223372036854775807", "9223372036854775807"},
        {"-9223372036854775808", "-9223372036854775808"},
        {"9223372036854775808"},
        {"-9223372036854775809"},
        {"18446744073709551617"},
        {"92233720368547758080"},
        {""},
        {"-"},
        {" 1"},
        {"1 "},
        {"1.0"},
        {"1e3"},
        {"0x1"},
        {"--1"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(ints); i++)
        assert_key(KEY_INT, ints[i][0], ints[i][1]);
    assert_key(KEY_UUID, "123E4567-E89B-12d3-a456-426614174FFF", "123e4567-e89b-12d3-a456-426614174fff");
    assert_key(KEY_UUID, "123e4567e89b12d3a456426614174000", NULL);
    assert_key(KEY_UUID, "123e4567-e89b-12d3-a456-42661417400g", NULL);
    assert_key(KEY_UUID, "123e4567-e89b-12d3-a4564-26614174000", NULL);
    g_autofree char *longest = g_strnfill(PARTDIR_KEY_MAX + 1, 'k');
    assert_key(KEY_STRING, longest, NULL);
    assert_key(KEY_STRING, longest + 1, longest + 1);
}

static void identity_and_int_ranges(void **state)
{
    (void)state;
    AUTO_DESK desk;
    desk_open(&desk, 1);
    assert_true(
        desk_create(&desk, "m", "{'scheme':'modulo','partitions':12,'hash':'identity','key_type':'int'}"));
    assert_int_equal(desk_place(&desk, "m", "25"), 1);
    assert_int_equal(desk_place(&desk, "m", "-1"), 11);
    assert_int_equal(desk_place(&desk, "m", "-9223372036854775808"), 4);
    assert_true(desk_create(&desk, "r", "{'scheme':'range','key_type':'int','splits':[-5,9,'10']}"));
    static const char *const keys[] = {"-6", "-5", "9", "100"};
    for (uint32_t i = 0; i < G_N_ELEMENTS(keys); i++)
        assert_int_equal(desk_place(&desk, "r", keys[i]), i);
}

static int slice_order(const void *a, const void *b)
{
    return slice_compare(*(const struct slice *)a, *(const struct slice *)b);
}

/* Bytes from a tiny alphabet make long shared prefixes, equal heads, and keys that differ by a NUL. */
static void range_search_matches_a_scan(void **state)
{
    (void)state;
    enum { KEYS = 200, LONGEST = 24 };
    for (unsigned seed = 0; seed < 200; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        uint8_t bytes[KEYS][LONGEST];
        struct slice keys[KEYS];
        int32_t fixed = g_rand_int_range(random, 0, 14);
        for (size_t i = 0; i < KEYS; i++) {
            for (int32_t at = 0; at < LONGEST; at++)
                bytes[i][at] =
                    at < fixed && i % 16 ? 'p' : "\0\0\0\0\0\0p\xff"[g_rand_int_range(random, 0, 8)];
            keys[i] = slice_of(bytes[i], (size_t)g_rand_int_range(random, 1, LONGEST));
        }
        qsort(keys, KEYS, sizeof keys[0], slice_order);
        struct span list[KEYS] = {0};
        uint32_t count = 1;
        for (size_t i = seed % 60; i < KEYS - seed % 70; i += 1 + seed % 3)
            if (!slice_equal(keys[i], list[count - 1].from))
                list[count++].from = keys[i];
        struct error error;
        struct spans *spans = spans_new(list, count, false, &error);
        for (size_t i = 0; i < KEYS; i++) {
            uint32_t expected = count - 1;
            while (slice_compare(list[expected].from, keys[i]) > 0)
                expected--;
            if (spans_find(spans, keys[i]) != expected)
                fail_msg("seed %u, key %zu", seed, i);
        }
        shared_unref(spans);
    }
}

static void definitions_are_checked(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"{'scheme':'ring'}", "hash, modulo, range, list or directory"},
        {"{'scheme':'hash','splits':['a']}", "unknown field \"splits\""},
        {"{'partitions':0}", "from 1 to 1000000"},
        {"{'partitions':4.0}", "whole number"},
        {"{'hash':'kafka'}", "only for the modulo"},
        {"{'scheme':'modulo'}", "needs \"partitions\""},
        {"{'scheme':'modulo','partitions':2,'hash':'identity'}", "key_type"},
        {"{'scheme':'range','splits':['b','a']}", "splits[1]"},
        {"{'scheme':'range','splits':['a','a']}", "without repeats"},
        {"{'scheme':'list','lists':[['a'],['b','a']]}", "\"a\" is in lists[0] and lists[1]"},
        {"{'scheme':'list','key_type':'int','lists':[[7],['07']]}", "overlap"},
        {"{'scheme':'list','lists':[['a']],'default':1}", "from 0 to 0"},
    };
    AUTO_DESK desk;
    desk_open(&desk, 1);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_refused(&desk, desk_create(&desk, "t", cases[i][0]), ERR_BAD_REQUEST, cases[i][1]);
    assert_refused(&desk, desk_create(&desk, "t", "{'store':'postgres'}"), ERR_UNSUPPORTED,
                   "needs the scheme");
    assert_refused(&desk, desk_create(&desk, "t", "{'replicas':2}"), ERR_UNSUPPORTED, "must be 1");
    assert_refused(&desk, desk_create(&desk, "t", "{'scheme':'range','splits':[5]}"), ERR_BAD_KEY,
                   "splits[0]");

    assert_true(desk_create(&desk, "t", "{'scheme':'list','lists':[['a','b'],['c']]}"));
    assert_true(
        desk_create(&desk, "t", "{'lists':[['b','a','a'],['c']],'scheme':'list','key_type':'string'}"));
    assert_int_equal(desk.frame.len, 0);
    assert_refused(&desk, desk_create(&desk, "t", "{'scheme':'list','lists':[['a'],['b','c']]}"),
                   ERR_CONFLICT, "another");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(kafka_answers),
        cmocka_unit_test(redis_answers),
        cmocka_unit_test(wide_hash_answers),
        cmocka_unit_test(hash_tables_spread_similar_keys),
        cmocka_unit_test(typed_keys),
        cmocka_unit_test(identity_and_int_ranges),
        cmocka_unit_test(range_search_matches_a_scan),
        cmocka_unit_test(definitions_are_checked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
