/* Marked keys, through HTTP, the CLI and the library. */
#include <stdatomic.h>

#include "tests/support/program.h"
#include "tests/support/routing.h"
#include "tests/support/sse.h"
#include "tests/support/tables.h"

static void on_mark(const struct partdir_event *event, void *last)
{
    *(atomic_int *)last = event->mark;
}

static void test_builtin_store_enforces_marks(void **state)
{
    struct scene *scene = scene_fill(scene_empty(state), 3, "", BUILTIN);
    struct rest *api = scene->api;
    given_table(api, "t", "{'partitions':2,'replicas':2}");
    rest_ok(api, "PUT /v1/tables/t/rows/k 1");
    struct partdir_router *router = scene_router(scene, scene->directory->url, NULL);
    struct partdir_table *table = routing_table(router, "t");
    static atomic_int last;
    assert_int_equal(partdir_watch(router, PARTDIR_EVENT_MARK, NULL, on_mark, &last), PARTDIR_OK);
    g_autoptr(Sse) stream = sse_open(textf("%s/v1/watch", scene->directory->url), NULL);

    json_t *route = rest_ok(api, "PUT /v1/tables/t/marks/k {'mark':'read_only'}");
    REQUIRE_SHAPE(route, "{'key':'k','mark':'read_only','pinned':false}");
    for (size_t i = 0; i < scene->agent_count; i++)
        rest_refused(scene->agents[i]->api, 423, "key_read_only", "marked", "PUT /v1/tables/t/rows/k 2");
    assert_int_equal(partdir_put(table, "k", 1, "", 0, "2", 1, NULL, NULL), PARTDIR_KEY_READ_ONLY);
    REFUSED(7, "marked read_only", "partdir delete t k");
    assert_string_equal(OK("partdir get t k"), "1");
    rest_ok(api, "PUT /v1/tables/t/rows/other 1");
    while (!shape_find(value_at(sse_skip_heartbeats(stream)->data, "changes"),
                       "{'type':'mark','table':'t','key':'k','mark':'read_only'}"))
        ;

    REQUIRE_TEXT(OK("partdir mark t k offline"), "is marked offline");
    WAIT_UNTIL(last == PARTDIR_MARK_OFFLINE);
    struct partdir_route routes[2];
    memset(routes, 0xff, sizeof routes);
    assert_int_equal(partdir_route_batch(table, (struct partdir_key[]){{"other", 5}, {"k", 1}}, 2, routes),
                     PARTDIR_OK);
    assert_int_equal(routes[0].mark, PARTDIR_MARK_NONE);
    assert_int_equal(routes[1].mark, PARTDIR_MARK_OFFLINE);
    assert_int_equal(routing_find(table, "k").mark, PARTDIR_MARK_OFFLINE);
    REQUIRE_SHAPE(rest_ok(api, "POST /v1/tables/t/lookup {'keys':['other','k']}"),
                  "{'marks':{'1':'offline'}}");
    assert_string_equal(OK("printf 'k\\nother\\n' | partdir lookup t --json | jq -r .mark"),
                        "offline\nnull\n");
    REQUIRE_TEXT(OK("partdir lookup t k"), "offline");
    REQUIRE_SHAPE(JSON("partdir marks t --json"), "{'marks':[{'key':'k','mark':'offline'}]}");

    for (size_t i = 0; i < scene->agent_count; i++) {
        rest_ok(api, "PUT /v1/tables/t/keys/k {'agent':'%s'}", scene->agents[i]->id);
        rest_refused(api, 423, "key_offline", "marked", "GET /v1/tables/t/rows/k");
        rest_refused(scene->agents[i]->api, 423, "key_offline", "marked",
                     "GET /v1/tables/t/rows?key=k&stale=true");
    }
    assert_int_equal(partdir_get(table, "k", 1, "", 0, NULL, &(struct partdir_value){0}),
                     PARTDIR_KEY_OFFLINE);

    assert_string_equal(OK("partdir unmark t k >&2; partdir get t k"), "1");
    assert_int_equal(partdir_put(table, "k", 1, "", 0, "2", 1, NULL, NULL), PARTDIR_OK);
    WAIT_UNTIL(last == PARTDIR_MARK_NONE);
    assert_int_equal(partdir_route(table, "k", 1, &routes[1]), PARTDIR_OK);
    assert_int_equal(routes[1].mark, PARTDIR_MARK_NONE);
    REQUIRE_SHAPE(rest_ok(api, "GET /v1/history?table=t&key=k&limit=1"),
                  "{'history':[{'action':'unmark','detail':'was offline'}]}");
}

static void test_silent_leader_is_reported(void **state)
{
    struct scene *scene = scene_fill(scene_empty(state), 1, "", BUILTIN " --session-timeout-ms 20000");
    given_table(scene->api, "t", "{'partitions':1,'replicas':1}");
    instance_freeze(scene->agents[0]);
    rest_refused(scene->api, 504, "outcome_unknown", "a1 has not confirmed",
                 "PUT /v1/tables/t/marks/k {'mark':'offline'}");
    instance_thaw(scene->agents[0]);
    rest_ok(scene->api, "PUT /v1/tables/t/marks/k {'mark':'offline'}");
    rest_refused(scene->agents[0]->api, 423, "key_offline", "marked", "GET /v1/tables/t/rows/k");
}

int main(int argc G_GNUC_UNUSED, char **argv)
{
    const struct CMUnitTest tests[] = {SCENE_TEST(test_builtin_store_enforces_marks),
                                       SCENE_TEST(test_silent_leader_is_reported)};
    return scenes_run(tests, G_N_ELEMENTS(tests), 1, argv);
}
