/* Comparing keys and schemes: the figures, the estimates against exact counts, and the choice. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "directory/cli/analyze/findings.h"
#include "directory/cli/analyze/writeup.h"
#include "directory/cli/view/render.h"
#include "directory/ops/spec.h"
#include "tests/support/check.h"

#define AGENTS 3
#define PARTITIONS 12

/* Keys and queries are separated by spaces. A failure is {"error":MESSAGE}. */
static json_t *analysis(const char *text, const char *keys, const char *queries)
{
    g_auto(GStrv) key_list = g_strsplit(keys, " ", -1);
    g_auto(GStrv) query_list = g_strsplit(queries, " ", -1);
    struct fixtures fixtures;
    struct error error;
    fixtures_init(&fixtures, AGENTS, 256);
    struct survey_request request = {key_list, g_strv_length(key_list), &fixtures};
    g_autoptr(GArray) stated = workload_parse(query_list, g_strv_length(query_list), &error);
    g_autoptr(Survey) survey =
        stated ? survey_take((struct rowfile){slice_text(text)}, &request, &error) : NULL;
    json_t *findings = survey && workload_resolve(stated, survey, &error)
                           ? findings_make(survey, &(struct ranking_terms){stated, ~0U, PARTITIONS}, &error)
                           : NULL;
    fixtures_clear(&fixtures);
    return findings ? findings : json_pack("{s:s}", "error", error.message);
}

static const json_t *key_of(const json_t *findings, const char *key)
{
    size_t i;
    json_t *candidate;
    json_array_foreach (json_object_get(findings, "candidates"), i, candidate)
        if (g_str_equal(json_string_value(json_object_get(candidate, "key")), key))
            return candidate;
    check_fail("no candidate %s in %s", key, json_dumps(findings, 0));
}

static const char *filled(const json_t *object, const char *pattern)
{
    g_autoptr(GString) text = g_string_new(NULL);
    render_sentence(text, pattern, object);
    return text_keep(text->str);
}

static double number_of(const json_t *object, const char *path)
{
    assert_true(json_is_number(render_field(object, path)));
    return json_number_value(render_field(object, path));
}

#define assert_says(object, pattern, expected) assert_string_equal(filled(object, pattern), expected)

static void a_type_is_chosen_only_if_it_loses_nothing(void **state G_GNUC_UNUSED)
{
#define UUID "123e4567-e89b-12d3-a456-42661417400"
    static const char *const cases[][2] = {{"7\n-9223372036854775808\n0", "int"},
                                           {"7\n007", "string"},
                                           {"+7", "string"},
                                           {"-0", "string"},
                                           {"1\n9223372036854775808", "string"},
                                           {UUID "a\n" UUID "b", "uuid"},
                                           {UUID "a\n" UUID "B", "string"},
                                           {"1\n" UUID "a", "string"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(json_t) findings = analysis(textf("k\n%s", cases[i][0]), "", "");
        assert_says(findings, "{recommendation.definition.key_type}", cases[i][1]);
    }
}

static void rows_without_a_key_are_counted_by_cause(void **state G_GNUC_UNUSED)
{
    const char *text = textf("{\"n\":1}{\"k\":null}{\"k\":\"\"}{\"k\":[1]}{\"k\":\"%01025d\"}{\"K\":\"%"
                             "01024d\",\"n\":2}{\"k\":7,\"n\":3}",
                             0, 0);
    const char *pattern =
        "{rows} {keyless.missing} {keyless.null} {keyless.empty} {keyless.array} {keyless.too_long}";
    g_autoptr(json_t) found = analysis(text, "", ""), named = analysis(text, "K n+k", "");
    assert_says(key_of(found, "k"), pattern, "2 1 1 1 1 1");
    assert_says(key_of(named, "K"), pattern, "2 1 1 1 1 1");
    assert_says(key_of(named, "n+k"), pattern, "1 5 0 0 0 1");
    assert_says(json_array_get(json_object_get(key_of(named, "n+k"), "heaviest"), 0), "{value}", "3:7");
}

static void fields_are_capped_and_named_as_in_a_load(void **state G_GNUC_UNUSED)
{
    g_autoptr(GString) wide = g_string_new("{\"id\":1,\"ID\":\"x\",\"a+b\":2");
    for (int i = 0; i < SURVEY_NAMES + 10; i++)
        g_string_append_printf(wide, ",\"f%d\":1", i);
    g_string_append(wide, ",\"last\":1}");
    g_autoptr(json_t) all = analysis(wide->str, "", ""), named = analysis(wide->str, "last a+b", "");
    assert_int_equal(json_array_size(json_object_get(all, "candidates")), SURVEY_CANDIDATES);
    assert_int_equal(number_of(all, "fields_left_out"), SURVEY_NAMES - SURVEY_CANDIDATES);
    assert_says(key_of(all, "id"), "{key_type}", "int");
    assert_says(key_of(all, "ID"), "{key_type}", "string");
    assert_says(key_of(named, "last"), "{rows}", "1");
    assert_says(key_of(named, "a+b"), "{fields} {key_type}", "a+b int");
}

static json_t *orders_analysis(const char *keys, const char *queries)
{
    g_autoptr(GRand) rand = g_rand_new_with_seed(1);
    g_autoptr(GString) text = g_string_new("price,id,user,day,late,down,name,cycle,flag\n");
    for (int i = 0; i < 3000; i++)
        g_string_append_printf(text, "%d.5,%d,u%d,2026-01-%02d,%d,%d,n-%d,%d,%d\n",
                               g_rand_int_range(rand, 0, 99999), i, g_rand_int_range(rand, 0, 500),
                               1 + i / 100,
                               i % 50 ? i + g_rand_int_range(rand, 0, 60) : g_rand_int_range(rand, 0, 3000),
                               1000 - i, i, i % 257, i > 2990);
    return analysis(text->str, keys, queries);
}

static void growth_is_seen_through_repeats_and_disorder(void **state G_GNUC_UNUSED)
{
    static const char *const cases[][2] = {
        {"id", "rising yes"},    {"day", "rising yes"}, {"late", "rising yes"}, {"name", "rising yes"},
        {"down", "falling yes"}, {"user", "none no"},   {"cycle", "none no"},   {"flag", "none no"}};
    g_autoptr(json_t) findings = orders_analysis("", "");
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_says(key_of(findings, cases[i][0]), "{trend} {schemes.range.write_hot_spot}", cases[i][1]);
}

static void queries_decide_the_key_and_the_scheme(void **state G_GNUC_UNUSED)
{
    static const char *const cases[][2] = {{"", "hash id"},
                                           {"USER:90 day..:10", "hash user"},
                                           {"cycle..", "range cycle"},
                                           {"id:70 id..", "hash id"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(json_t) findings = orders_analysis("", cases[i][0]);
        assert_says(findings, "{recommendation.scheme} {recommendation.key}", cases[i][1]);
    }
    g_autoptr(json_t) findings = orders_analysis("user+day day price", "user,day:50 user:20% day.. price..");
    const char *pattern =
        "{schemes.hash.queries.all} {schemes.range.queries.all} {schemes.range.queries.some}";
    assert_says(key_of(findings, "user+day"), pattern, "0.5 0.3 0.2");
    assert_says(key_of(findings, "day"), pattern, "0.5 0.35 0.15");
    /* As text, 10.5 is below 9.5. */
    assert_says(key_of(findings, "price"), pattern, "1 1 0");
}

static void bad_requests_name_their_cause(void **state G_GNUC_UNUSED)
{
    static const char *const cases[][3] = {{"c", "", "no field \"c\" (found \"a\", \"b\")"},
                                           {"a+c", "", "no field \"c\""},
                                           {"", "c..", "--query: there is no field \"c\""},
                                           {"", "a:-1", "must be a number"},
                                           {"", "a,,b", "is empty"},
                                           {"", "a:0", "share of 0"},
                                           {"", "a:100 b", "leave nothing"},
                                           {"b", "", "no row has a usable key"},
                                           {"a+a+a+a+a+a+a+a+a", "", "too many"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(json_t) findings = analysis("a,b\n1,\n", cases[i][0], cases[i][1]);
        if (!strstr(filled(findings, "{error}"), cases[i][2]))
            fail_msg("<%s> lacks <%s>", filled(findings, "{error}"), cases[i][2]);
    }
}

static void every_definition_is_one_that_a_directory_accepts(void **state G_GNUC_UNUSED)
{
    for (guint32 seed = 0; seed < 60; seed++) {
        g_autoptr(GRand) rand = g_rand_new_with_seed(seed);
        g_autoptr(GString) text = g_string_new("k\n");
        for (int rows = g_rand_int_range(rand, 1, 300); rows--;) {
            long long value = (long long)pow(2 + seed * seed, g_rand_double(rand)) - 9;
            g_string_append_printf(text, "%s%lld\n", seed % 3 ? "" : "é'",
                                   seed % 3 == 1 ? value * 1000000000000001 : value);
        }
        g_autoptr(json_t) findings = analysis(text->str, "", "");
        const char *name;
        json_t *scheme;
        json_object_foreach (json_object_get(key_of(findings, "k"), "schemes"), name, scheme) {
            struct table_spec spec;
            struct error error;
            if (!spec_parse(slice_text("t"), json_object_get(scheme, "definition"), 0, &spec, &error))
                fail_msg("seed %u, %s: %s", seed, name, error.message);
            assert_int_equal(spec.partitions, number_of(scheme, "partitions"));
            spec_clear(&spec);
        }
        assert_int_equal(number_of(key_of(findings, "k"), "schemes.range.partitions"),
                         MIN(PARTITIONS, number_of(key_of(findings, "k"), "distinct")));
    }
}

static void one_more_agent_takes_the_fewest_partitions(void **state G_GNUC_UNUSED)
{
    struct amount partitions[100];
    for (size_t i = 0; i < G_N_ELEMENTS(partitions); i++)
        partitions[i] = (struct amount){1, 10};
    for (uint32_t agents = 1; agents < 12; agents++) {
        for (uint32_t count = 1; count <= G_N_ELEMENTS(partitions); count++) {
            struct evenness evenness = evenness_measure(partitions, count, agents);
            assert_float_equal(evenness.moved_share * count, floor(count / (agents + 1.0)), 1e-4);
            assert_float_equal(evenness.agents_after.rows * count / (agents + 1),
                               ceil(count / (agents + 1.0)), 1e-4);
        }
    }
    struct evenness uneven = evenness_measure((struct amount[]){{1, 60}, {1, 10}, {1, 20}, {5, 10}}, 4, 2);
    assert_float_equal(uneven.partitions.rows, 2.5, 1e-6);
    assert_float_equal(uneven.agents.bytes, 1.6, 1e-6);
}

static void modulo_shows_ids_that_share_a_factor(void **state G_GNUC_UNUSED)
{
    g_autoptr(GString) text = g_string_new("k\n");
    for (int i = 0; i < 6400; i++)
        g_string_append_printf(text, "%d\n", 64 * i);
    g_autoptr(json_t) findings = analysis(text->str, "", "");
    assert_says(key_of(findings, "k"), "{schemes.modulo.partition_skew.rows}", "64");
    assert_float_equal(number_of(key_of(findings, "k"), "hash_mod_agents_moved"), 0.75, 0.02);
}

static void distinct_is_within_three_percent(void **state G_GNUC_UNUSED)
{
    for (uint64_t seed = 0; seed < 5; seed++) {
        struct distinct distinct = {0};
        for (uint64_t count = 1; count <= 1 << 21; count++) {
            distinct_add(&distinct, XXH3_64bits_withSeed(&count, sizeof count, seed));
            if (!(count & (count - 1)))
                assert_float_equal(distinct_estimate(&distinct) / (double)count, 1, 0.03);
        }
    }
}

/* Row i of `rows`: a few heavy values in a long tail, and one that is heavy only at the end. */
static uint32_t value_draw(GRand *rand, uint32_t i, uint32_t rows, uint32_t values)
{
    if (i > rows - rows / 10)
        return values - 1;
    return (uint32_t)(g_rand_boolean(rand) ? pow(values, g_rand_double(rand)) - 1
                                           : g_rand_int_range(rand, 0, (int)values));
}

static void estimates_agree_with_exact_counts(void **state G_GNUC_UNUSED)
{
    enum { ROWS = 600000, VALUES = 400000 };
    for (guint32 seed = 0; seed < 3; seed++) {
        g_autoptr(GRand) rand = g_rand_new_with_seed(seed);
        g_autofree uint32_t *exact = g_new0(uint32_t, VALUES);
        struct fixtures fixtures;
        fixtures_init(&fixtures, AGENTS, 256);
        struct candidate *candidate = candidate_new(&fixtures);
        /* The long keys run out of text before they run out of entries. */
        int width = seed ? 1 : 200;
        char key[256];
        double distinct = 0;
        for (uint32_t i = 0; i < ROWS; i++) {
            uint32_t value = value_draw(rand, i, ROWS, VALUES);
            distinct += !exact[value]++;
            candidate_add(candidate, slice_of(key, g_snprintf(key, sizeof key, "%0*u", width, value)), 100);
        }
        counts_flush(candidate->counts);
        assert_false(candidate_is_exact(candidate));
        assert_float_equal((double)candidate_distinct(candidate) / distinct, 1, 0.03);

        const struct counted *heaviest[3];
        const uint32_t expected[] = {VALUES - 1, 0, 1};
        assert_int_equal(counts_heaviest(candidate->counts, heaviest, 3), 3);
        for (size_t i = 0; i < 3; i++) {
            assert_true(slice_equal(counts_text(candidate->counts, heaviest[i]),
                                    slice_text(textf("%0*u", width, expected[i]))));
            assert_in_range(heaviest[i]->seen, exact[expected[i]] - 8 * candidate->counts->step,
                            exact[expected[i]]);
        }

        struct trial range = trial_run(candidate, SCHEME_RANGE, PARTITIONS),
                     hash = trial_run(candidate, SCHEME_HASH, 0);
        struct table *ranged = mockup_ranged(candidate->type, json_object_get(range.definition, "splits"));
        double in_range[PARTITIONS] = {0}, in_hash[256] = {0};
        for (uint32_t value = 0; value < VALUES; value++) {
            struct slice text = slice_of(key, g_snprintf(key, sizeof key, "%0*u", width, value));
            in_range[table_place(ranged, text).partition] += exact[value];
            in_hash[XXH3_64bits(text.data, text.len) >> 56] += exact[value];
        }
        for (size_t i = 0; i < PARTITIONS; i++)
            assert_float_equal(range.partitions[i].rows / in_range[i], 1, 0.1);
        for (size_t i = 0; i < 256; i++)
            assert_int_equal(hash.partitions[i].rows, in_hash[i]);
        mockup_free(ranged);
        trial_clear(&range);
        trial_clear(&hash);
        candidate_free(candidate);
        fixtures_clear(&fixtures);
    }
}

static void text_is_safe_and_aligned(void **state G_GNUC_UNUSED)
{
    g_autoptr(json_t) findings = analysis("\x1b[2J{k}\n日本\n日本\nabcde\n\x1b[31m\xc2\x9b\n", "", "");
    g_autoptr(GString) text = g_string_new(NULL);
    writeup_render(text, findings, true);
    assert_null(strpbrk(text->str, "\x1b\x9b"));
    assert_non_null(strstr(text->str, "\n日本              2 "));
    assert_non_null(strstr(text->str, "\nabcde             1 "));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_type_is_chosen_only_if_it_loses_nothing),
        cmocka_unit_test(rows_without_a_key_are_counted_by_cause),
        cmocka_unit_test(fields_are_capped_and_named_as_in_a_load),
        cmocka_unit_test(growth_is_seen_through_repeats_and_disorder),
        cmocka_unit_test(queries_decide_the_key_and_the_scheme),
        cmocka_unit_test(bad_requests_name_their_cause),
        cmocka_unit_test(every_definition_is_one_that_a_directory_accepts),
        cmocka_unit_test(one_more_agent_takes_the_fewest_partitions),
        cmocka_unit_test(modulo_shows_ids_that_share_a_factor),
        cmocka_unit_test(distinct_is_within_three_percent),
        cmocka_unit_test(estimates_agree_with_exact_counts),
        cmocka_unit_test(text_is_safe_and_aligned),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
