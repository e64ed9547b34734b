/* Load figures, from real agents and from a user's server to the directories and partdir top. */
#include <math.h>

#include "tests/support/program.h"
#include "tests/support/tables.h"

#define LOAD "/v1/load?limit=100"

static json_t *figures_of(struct rest *api, int partition)
{
    return shape_find(value_at(rest_ok(api, "GET " LOAD), "partitions"), "{'partition':%d}", partition);
}

static double figure_of(struct rest *api, int partition, const char *name)
{
    json_t *value = value_at(figures_of(api, partition), name);
    return json_is_number(value) ? json_number_value(value) : NAN;
}

static void rows_put(struct rest *api, unsigned from, unsigned to)
{
    g_autoptr(GString) writes = g_string_new(NULL);
    for (unsigned i = from; i < to; i++)
        g_string_append_printf(writes, "%s{'key':'k%06u','value':'%080d'}", i > from ? "," : "", i, 0);
    rest_ok(api, "POST /v1/tables/t/batch {'atomic':false,'writes':[%s]}", writes->str);
}

/* Reads keys 0 to 99 in turn, and key 7 as often as all of them. True, to stand in a condition. */
static bool reads_send(struct rest *api)
{
    for (unsigned i = 0; i < 100; i++) {
        rest_ok(api, "GET /v1/tables/t/rows/k%06u", i);
        rest_ok(api, "GET /v1/tables/t/rows/k000007");
    }
    return true;
}

static void test_builtin_figures(void **state)
{
    struct scene *scene = scene_fill(scene_empty(state), 2, "", BUILTIN);
    struct rest *api = scene->api;
    given_table(api, "t", "{'scheme':'range','splits':['x'],'replicas':2}");
    rows_put(api, 0, 100);
    WAIT_UNTIL(figure_of(api, 0, "rows") == 100 && figure_of(api, 0, "writes") > 0);
    REQUIRE_SHAPE(figures_of(api, 0), "{'size_middle':'k000050','reads':0}");
    assert_in_range(figure_of(api, 0, "bytes"), 8000, 12000);
    WAIT_UNTIL(shape_matches(figures_of(api, 1), "{'traffic':0,'bytes':0,'rows':0}"));
    assert_int_equal(shape_count(value_at(api->json, "agents"), "{'rows':100,'copies':2,'leaders':1}"), 2);
    REQUIRE_SHAPE(api->json, "{'skew':[{'store':'builtin','traffic':2,'bytes':1}]}");

    /* The agent that only forwards counts nothing. */
    const char *leader = leader_of(api, "t", 0);
    struct instance *follower = scene->agents[g_str_equal(leader, "a1")];
    WAIT_UNTIL(reads_send(follower->api) && figure_of(api, 0, "reads") > 20 &&
               shape_matches(figures_of(api, 0), "{'busy_middle':'k000008'}"));
    REQUIRE_SHAPE(value_at(api->json, "hot_keys.0"), "{'table':'t','key':'k000007','leader':'%s'}", leader);
    double hot = json_number_value(value_at(api->json, "hot_keys.0.rate"));
    assert_in_range(100 * hot / json_number_value(value_at(api->json, "partitions.0.reads")), 40, 60);
    REQUIRE_TEXT(OK("partdir top"), "k000007");

    rest_ok(api, "POST /v1/tables/t/partitions/0/move {'agent':'%s'}", follower->id);
    REQUIRE_SHAPE(figures_of(api, 0), "{'leader':'%s','rows':100}", follower->id);
    assert_true(figure_of(api, 0, "reads") > 0);

    rest_ok(api, "POST /v1/tables/t/partitions/0/split {'at':'k000030'}");
    assert_false(figure_of(api, 0, "rows") == 100);
    WAIT_UNTIL(figure_of(api, 0, "rows") == 30 && figure_of(api, 2, "rows") == 70);
    given_pin(api, "t", "k000007", 1);
    unsigned next = 100;
    WAIT_UNTIL(
        (rows_put(api, next, next + 5), next += 5, shape_matches(figures_of(api, 2), "{'appending':true}")));
    WAIT_UNTIL(figure_of(api, 0, "rows") == 29 && figure_of(api, 1, "rows") == 1);
    rest_ok(api, "DELETE /v1/tables/t?confirm=t");
    REQUIRE_SHAPE(rest_ok(api, "GET " LOAD), "{'partitions':[],'hot_keys':[]}");
}

static void test_a_new_directory_learns_from_idle_agents(void **state)
{
    struct scene *scene = scene_fill(scene_empty(state), 1, "", BUILTIN);
    given_table(scene->api, "t", "{'scheme':'directory','partitions':1,'replicas':1}");
    rows_put(scene->api, 0, 40);
    WAIT_UNTIL(figure_of(scene->api, 0, "rows") == 40);
    /* Long enough for the agent to have stopped repeating the size. */
    REQUIRE_FOR(2500, figure_of(scene->api, 0, "rows") == 40);
    struct instance *second = cluster_directory(scene->cluster, "");
    WAIT_UNTIL(shape_matches(figures_of(second->api, 0), "{'rows':40,'traffic':0,'size_middle':'k000020'}"));
}

/* Table t has partition 0 on a1 and 1 on a2, and a1 has reported. */
static struct scene *scene_with_report(struct scene *scene)
{
    given_table(scene->api, "t", "{'scheme':'range','splits':['m']}");
    rest_ok(scene->api, "POST /v1/tables/t/partitions/0/move {'agent':'a1'}");
    rest_ok(scene->api, "POST /v1/tables/t/partitions/1/move {'agent':'a2'}");
    REQUIRE_SHAPE(rest_ok(scene->api,
                          "POST /v1/agents/a1/load {'partitions':["
                          "{'table':'t','partition':0,'reads':90.5,'writes':10,'bytes':2048,'rows':3},"
                          "{'table':'t','partition':1,'reads':5},{'table':'gone','partition':0}],"
                          "'hot_keys':[{'table':'t','key':'a\\u001b[2J','rate':40}]}"),
                  "{'next_ms':1000,'ignored':2}");
    return scene;
}

static void test_a_users_report(void **state)
{
    struct scene *scene = scene_start(state, 2);
    struct instance *second = cluster_directory(scene->cluster, "");
    scene_with_report(scene);
    rest_await(
        second->api, LOAD,
        "{'untimed':1,'skew':[{'store':'none','traffic':2}],'agents':[{'id':'a1','bytes':2048},{'id':'a2'}],"
        "'partitions':[{'reads':90.5,'traffic':100.5},{'reads':null}],'hot_keys':[{'rate':40}]}");
    rest_ok(second->api, "POST /v1/agents/a2/load {'partitions':[{'table':'t','partition':1,'bytes':6144}]}");
    rest_await(scene->api, "/v1/load?sort=bytes&limit=1&table=t",
               "{'skew':[{'bytes':1.5}],'partitions':[{'partition':1,'traffic':0,'rows':0}]}");

    rest_refused(scene->api, 404, "not_found", "no agent", "POST /v1/agents/a9/load {}");
    rest_refused(scene->api, 400, "bad_request", "partitions[0]: \"reads\" must be a number",
                 "POST /v1/agents/a1/load {'partitions':[{'table':'t','partition':0,'reads':-1}]}");
    rest_refused(scene->api, 404, "not_found", "no table", "GET /v1/load?table=u");
    rest_refused(scene->api, 400, "bad_request", "traffic", "GET /v1/load?sort=heat");
}

static void test_top(void **state)
{
    struct scene *scene = scene_with_report(scene_start(state, 2));
    const char *out = OK("partdir top");
    REQUIRE_TEXT(out, "traffic 2.00x");
    REQUIRE_TEXT(out, "a\\x1b[2J");
    assert_null(strchr(out, '\033'));
    OK("partdir top | grep -E '^t +0 +a1 +90 +10 +2.0.*KiB +3$'");
    REQUIRE_SHAPE(JSON("partdir top --json --limit 1"), "{'partitions':[{'reads':90.5}]}");
    assert_null(strchr(OK(ON_TERMINAL("partdir top --once")), '\033'));
    REFUSED(2, "traffic", "partdir top --sort heat");

    struct program *top = program_start(
        scene, "TERM=xterm " ON_TERMINAL("stty rows 12 cols 30; echo $$ >pid; exec partdir top"));
    WAIT_UNTIL(strstr(program_out(top), "\033[J"));
    g_auto(GStrv) frames = g_strsplit(program_out(top), "\033[J", 2);
    g_auto(GStrv) lines = g_strsplit(frames[0], "\033[K\r\n", -1);
    assert_in_range(g_strv_length(lines), 10, 12);
    for (size_t i = 1; lines[i + 1]; i++)
        assert_in_range(g_utf8_strlen(lines[i], -1), 0, 29);
    instance_stop(scene->directory);
    WAIT_UNTIL(strstr(program_out(top), "Out of date"));
    OK("kill -TERM $(cat pid)");
    program_await(top);
    assert_true(g_str_has_suffix(program_out(top), "\033[?25h\033[?1049l"));
}

int main(int argc, char **argv)
{
    (void)argc;
    const struct CMUnitTest tests[] = {
        SCENE_TEST(test_builtin_figures),
        SCENE_TEST(test_a_new_directory_learns_from_idle_agents),
        SCENE_TEST(test_a_users_report),
        SCENE_TEST(test_top),
    };
    return scenes_run(tests, G_N_ELEMENTS(tests), 1, argv);
}
