/* partdir analyze, and whether a real table then does what it said. */
#include "tests/support/program.h"
#include "tests/support/tables.h"

#define SUBDIVISIONS "/usr/share/iso-codes/json/iso_3166-2.json"
#define WITH_COUNTRIES "jq '[.[][] | .place.country = .code[:2]]' " SUBDIVISIONS " > places.json"

/* The sanitizers reserve terabytes. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define MEMORY_LIMIT ""
#else
#define MEMORY_LIMIT "ulimit -d 65536;"
#endif

/* Creates the table that is recommended, and requires each partition to get the rows that were predicted. */
static void prediction_require(struct scene *scene, const char *scheme, const char *field)
{
    OK("partdir analyze places.json --key %s --scheme %s --agents 1 --partitions 7 --json > found", field,
       scheme);
    OK("jq .recommendation.definition found | partdir create t -");
    OK("jq -r '.[].%s' places.json > keys", field);
    if (g_str_equal(scheme, "directory"))
        OK("for key in $(awk '!seen[$0]++' keys); do partdir assign t -- $key; done");
    assert_string_equal(
        OK("partdir lookup t --json < keys | jq -sc 'group_by(.partition) | map([.[0].partition, length])'"),
        OK("jq -c '.recommendation.partitions | map(select(.rows > 0) | [.id, .rows])' found"));
    OK("partdir drop t --yes");
}

static void test_tables_route_as_predicted(void **state)
{
    struct scene *scene = scene_start(state, 1);
    OK("jq '[.[][] | {code, size: ((.name | length) - 9), letter: .code[:1]}]' " SUBDIVISIONS
       " > places.json");
    static const char *const cases[][2] = {{"hash", "code"},   {"hash", "size"},       {"modulo", "code"},
                                           {"modulo", "size"}, {"range", "code"},      {"range", "size"},
                                           {"list", "size"},   {"directory", "letter"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        prediction_require(scene, cases[i][0], cases[i][1]);
}

static void advice_follow(struct scene *scene, const char *table, const char *file, const char *options)
{
    OK("partdir analyze %s --agents 1 %s | sed -n 's/TABLE/%s/; s/FILE/%s/; s/^  partdir/partdir/p' | bash "
       "-e",
       file, options, table, file);
}

static void test_printed_commands_load_the_file(void **state)
{
    struct scene *scene = scene_fill(scene_empty(state), 1, "", BUILTIN);
    OK(WITH_COUNTRIES);
    advice_follow(scene, "places", "places.json", "--query place.country");
    assert_string_equal(OK("partdir rows places NO --json | wc -l"),
                        OK("jq '[.[] | select(.place.country == \"NO\")] | length' places.json"));

    scratch_write(scene->cluster->folder, "odd.csv",
                  "Agent's name;n\r\n007;1\r\n7;2\r\n'=1;3\r\nO'Neil;4\r\n");
    advice_follow(scene, "odd", "odd.csv", "--key \"agent's name\" --scheme range");
    REQUIRE_TEXT(OK("partdir get odd 007"), "\"n\":\"1\"");
    assert_string_equal(OK("partdir lookup odd 007 7 =1 \"O'Neil\" --json | jq -sc 'map(.partition)'"),
                        "[0,1,2,3]\n");
}

static void test_real_data_in_any_form(void **state)
{
    struct scene *scene = scene_empty(state);
    OK(WITH_COUNTRIES);
    const char *text = OK("partdir analyze places.json");
    REQUIRE_TEXT(text, "Recommended: hash on code");
    assert_string_equal(OK("cat places.json | LC_ALL=C partdir analyze -"), text);

    const char *expected = OK("jq -c 'group_by(.place.country) | [length, (map(length) | max)]' places.json");
    static const char *const forms[] = {
        "cat", "jq -c '.[]'",
        "jq -r '\"code,name,place.country\", (.[] | [.code, .name, .place.country] | @csv)'"};
    for (size_t i = 0; i < G_N_ELEMENTS(forms); i++)
        assert_string_equal(OK("%s places.json | partdir analyze - --json | jq -c '.candidates[] | "
                               "select(.key == \"place.country\") | [.distinct, .heaviest[0].rows]'",
                               forms[i]),
                            expected);
}

static void test_a_long_array_streams(void **state)
{
    struct scene *scene = scene_empty(state);
    /* One line of 150 MB, with room for less than half of it. */
    OK("(echo -n '['; seq -f '{\"id\":\"%%0490.0f\"},' 300000 | tr -d '\\n'; echo '{}]') | (%s partdir "
       "analyze -) > found",
       MEMORY_LIMIT);
    OK("grep -E '^id +string +~(29[0-9]{4}|300000) .* rising .* 1 missing' found");
}

static void test_bad_input_is_explained(void **state)
{
    struct scene *scene = scene_empty(state);
    OK("(echo id,n; seq -f '%%g,x' 200) > a.csv");
    REFUSED(2, "cannot read absent", "partdir analyze absent");
    REFUSED(2, "Is a directory", "partdir analyze .");
    REFUSED(2, "no records", "partdir analyze - < /dev/null");
    REFUSED(2, "jq .FIELD", "partdir analyze " SUBDIVISIONS);
    REFUSED(2, "remove its first line", "printf '// x\\n{\"a\":1}' | partdir analyze -");
    REFUSED(2, "(found \"id\", \"n\")", "partdir analyze a.csv --key name");
    REFUSED(2, "from 1 to 1000", "partdir analyze a.csv --agents 0");
    REFUSED(2, "modulo", "partdir analyze a.csv --scheme ring");
    REFUSED(2, "up to 100 values", "partdir analyze a.csv --key id --scheme list");
    REFUSED(2, "--format", "partdir analyze a.csv --format xml");
}

int main(int argc G_GNUC_UNUSED, char **argv)
{
    const struct CMUnitTest tests[] = {
        SCENE_TEST(test_tables_route_as_predicted), SCENE_TEST(test_printed_commands_load_the_file),
        SCENE_TEST(test_real_data_in_any_form),     SCENE_TEST(test_a_long_array_streams),
        SCENE_TEST(test_bad_input_is_explained),
    };
    return scenes_run(tests, G_N_ELEMENTS(tests), 1, argv);
}
