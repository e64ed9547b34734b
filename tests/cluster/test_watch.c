/* The change stream, as a client in any language sees it. */
#include <inttypes.h>

#include "tests/support/scene.h"
#include "tests/support/sse.h"
#include "tests/support/tables.h"

#define TABLE "{'scheme':'range','splits':['m']}"

static Sse *watch_since(const struct instance *directory, int64_t version, const char *header)
{
    return sse_open(textf("%s/v1/watch?since=%" PRId64, directory->url, version), header);
}

static json_t *next_changes(Sse *stream, int64_t version)
{
    const struct sse_event *event = sse_skip_heartbeats(stream);
    assert_string_equal(event->name, "change");
    assert_int_equal(event->id, version);
    assert_int_equal(int_at(event->data, "version"), version);
    return value_at(event->data, "changes");
}

static void expect_change(json_t *changes, const char *shape)
{
    REQUIRE_SHAPE(shape_find(changes, "%s", shape), "%s", shape);
}

static void test_every_kind_of_change(void **state)
{
    struct scene *scene = scene_start(state, 1);
    struct rest *api = scene->api;
    struct instance *other = cluster_directory(scene->cluster, "");
    g_autoptr(Sse) stream = sse_open(textf("%s/v1/watch", other->url), NULL);

    json_t *changes = next_changes(stream, given_table(api, "t", TABLE));
    expect_change(changes, "{'type':'table','table':'t','definition':{'scheme':'range','partitions':2}}");
    expect_change(changes,
                  "{'type':'partition','table':'t','id':1,'leader':'a1','spans':[{'from':'m','to':null}]}");

    int64_t version = given_pin(api, "t", "acme", 1);
    changes = next_changes(stream, version);
    expect_change(changes, "{'type':'pin','table':'t','key':'acme','partition':1}");
    expect_change(changes, textf("{'type':'partition','id':1,'epoch':%" PRId64 ",'pins':1}", version));

    rest_ok(api, "DELETE /v1/tables/t/keys/acme");
    expect_change(next_changes(stream, ++version), "{'type':'unpin','table':'t','key':'acme','partition':1}");

    rest_ok(api, "POST /v1/tables/t/partitions/0/merge {'with':1}");
    changes = next_changes(stream, ++version);
    expect_change(changes, "{'type':'partition_removed','table':'t','id':1}");
    expect_change(changes, "{'type':'partition','id':0,'spans':[{'from':null,'to':null}]}");

    rest_ok(api, "DELETE /v1/tables/t");
    expect_change(next_changes(stream, ++version), "{'type':'table_dropped','table':'t'}");

    instance_stop(scene->agents[0]);
    expect_change(next_changes(stream, ++version), "{'type':'agent','agent':{'id':'a1','live':false}}");
    rest_ok(api, "DELETE /v1/agents/a1");
    expect_change(next_changes(stream, ++version), "{'type':'agent_removed','id':'a1'}");
}

static void test_replay_from_a_version(void **state)
{
    struct scene *scene = scene_start(state, 1);
    int64_t start = given_table(scene->api, "t", TABLE);
    for (int i = 1; i <= 5; i++)
        given_pin(scene->api, "t", textf("k%d", i), 1);

    g_autoptr(Sse) stream = watch_since(scene->directory, start, NULL);
    for (int i = 1; i <= 5; i++)
        expect_change(next_changes(stream, start + i), textf("{'type':'pin','key':'k%d'}", i));

    /* A browser that reconnects repeats its first URL. */
    g_autoptr(Sse) resumed =
        watch_since(scene->directory, start, textf("Last-Event-ID: %" PRId64, start + 3));
    expect_change(next_changes(resumed, start + 4), "{'type':'pin','key':'k4'}");
}

static void test_heartbeats_tell_whether_it_has_caught_up(void **state)
{
    struct scene *scene = scene_start(state, 1);
    int64_t version = given_table(scene->api, "t", TABLE);
    g_autoptr(Sse) current = watch_since(scene->directory, version, NULL);
    g_autoptr(Sse) ahead = watch_since(scene->directory, version + 1, NULL);
    for (int i = 0; i < 2; i++) {
        const struct sse_event *event = sse_next(current);
        assert_string_equal(event->name, "heartbeat");
        REQUIRE_SHAPE(event->data, "{'version':%" PRId64 ",'stale':false}", version);
    }
    REQUIRE_SHAPE(sse_next(ahead)->data, "{'stale':true}");

    given_pin(scene->api, "t", "seen", 0);
    expect_change(next_changes(ahead, given_pin(scene->api, "t", "new", 0)), "{'key':'new'}");
    WAIT_UNTIL(shape_matches(sse_next(ahead)->data, "{'stale':false}"));
}

static void test_a_large_change_is_a_reset(void **state)
{
    struct scene *scene = scene_start(state, 1);
    g_autoptr(Sse) stream = watch_since(scene->directory, given_table(scene->api, "t", TABLE), NULL);
    g_autofree char *bulk = bulk_import("t", 10001, 2);
    int64_t version = int_at(rest_ok(scene->api, "%s", bulk), "version");
    const struct sse_event *event = sse_skip_heartbeats(stream);
    assert_string_equal(event->name, "reset");
    assert_int_equal(event->id, version);
    REQUIRE_SHAPE(event->data, "{'version':%" PRId64 "}", version);
    expect_change(next_changes(stream, given_pin(scene->api, "t", "after", 0)), "{'key':'after'}");
}

static void test_open_streams_do_not_hold_up_a_stop(void **state)
{
    struct scene *scene = scene_start(state, 0);
    g_autoptr(Sse) stream = watch_since(scene->directory, instance_version(scene->directory), NULL);
    assert_string_equal(sse_next(stream)->name, "heartbeat");
    instance_stop(scene->directory);
}

int main(int argc G_GNUC_UNUSED, char **argv)
{
    const struct CMUnitTest tests[] = {
        SCENE_TEST(test_every_kind_of_change),
        SCENE_TEST(test_replay_from_a_version),
        SCENE_TEST(test_heartbeats_tell_whether_it_has_caught_up),
        SCENE_TEST(test_a_large_change_is_a_reset),
        SCENE_TEST(test_open_streams_do_not_hold_up_a_stop),
    };
    return scenes_run(tests, G_N_ELEMENTS(tests), 1, argv);
}
