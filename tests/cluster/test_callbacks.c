/* What libpartdir tells an application about changes. */
#include <inttypes.h>
#include <stdatomic.h>

#include "tests/support/routing.h"
#include "tests/support/tables.h"

#define LEADERSHIP (PARTDIR_EVENT_GAINED | PARTDIR_EVENT_LOST)
#define PINS (PARTDIR_EVENT_PIN | PARTDIR_EVENT_UNPIN)

struct listener {
    struct scene *scene;
    struct partdir_router *router;
    GAsyncQueue *lines; /* one for each event */
    atomic_bool blocking;
    atomic_int wait_status;
};

static void listener_note(const struct partdir_event *event, void *context)
{
    static const char *const names[] = {
        "agent", "agent_removed", "table", "table_dropped", "partition", "partition_removed",
        "pin",   "unpin",         "lost",  "gained",        "version",   "stale",
        "fresh"};
    struct listener *listener = context;
    const char *line = names[g_bit_nth_lsf(event->kind, -1)];
    if (event->table)
        line = textf("%s %s", line, event->table);
    if (event->key)
        line = textf("%s %.*s", line, (int)event->key_len, (const char *)event->key);
    if (event->partition != PARTDIR_NO_PARTITION)
        line = textf("%s %" PRIu32, line, event->partition);
    if (event->owner && !(event->kind & PINS))
        line = textf("%s %s%s", line, event->owner->id, event->owner->live ? "" : " down");
    g_async_queue_push(listener->lines, (void *)line);
    while (listener->blocking)
        g_usleep(10000);
}

static void listener_free(void *context)
{
    struct listener *listener = context;
    g_async_queue_unref(listener->lines);
    g_free(listener);
}

static void listener_unblock(void *listener)
{
    ((struct listener *)listener)->blocking = false;
}

/* Table t: partition 0 on a1 holds the keys below "m", and 1 on a2 the rest, with "apple" pinned to it. */
static struct listener *listener_start(void **state)
{
    struct scene *scene = scene_fill(scene_empty(state), 2, "--grace-ms 300", "");
    given_table(scene->api, "t", "{'scheme':'range','splits':['m']}");
    given_pin(scene->api, "t", "apple", 1);
    struct listener *listener = scene_defer(scene, listener_free, g_new0(struct listener, 1));
    listener->scene = scene;
    listener->lines = g_async_queue_new();
    listener->router = scene_router(scene, scene->directory->url, NULL);
    return scene_defer(scene, listener_unblock, listener);
}

static struct rest *listen_for(struct listener *listener, unsigned kinds, const char *agent)
{
    assert_int_equal(partdir_watch(listener->router, kinds, agent, listener_note, listener), PARTDIR_OK);
    return listener->scene->api;
}

static void expect(struct listener *listener, const char *events)
{
    g_auto(GStrv) expected = g_strsplit(events, ", ", -1);
    for (char **line = expected; *line; line++) {
        const char *heard = g_async_queue_timeout_pop(listener->lines, PATIENCE_MS * 1000);
        if (g_strcmp0(heard, *line) != 0)
            check_fail("expected \"%s\" of \"%s\" but heard \"%s\"", *line, events, heard ? heard : "");
    }
}

static void test_events_begin_with_the_current_state(void **state)
{
    struct listener *listener = listener_start(state);
    listen_for(listener, PARTDIR_EVENT_ALL & ~(LEADERSHIP | PARTDIR_EVENT_FRESH), NULL);
    expect(listener,
           "agent a1, agent a2, table t, partition t 0 a1, partition t 1 a2, pin t apple 1, version");
}

static void test_pins(void **state)
{
    struct listener *listener = listener_start(state);
    struct rest *api = listen_for(listener, PINS | PARTDIR_EVENT_VERSION, NULL);
    expect(listener, "pin t apple 1, version");
    given_pin(api, "t", "apple", 0);
    rest_ok(api, "POST /v1/tables/t/import key,partition\napple,0\npear,0");
    rest_ok(api, "DELETE /v1/tables/t/keys/apple");
    expect(listener, "pin t apple 0, version, pin t pear 0, version, unpin t apple 0, version");
}

static void test_removals(void **state)
{
    struct listener *listener = listener_start(state);
    struct rest *api = listen_for(
        listener, PARTDIR_EVENT_PARTITION_REMOVED | PARTDIR_EVENT_TABLE_DROPPED | PARTDIR_EVENT_AGENT, NULL);
    listen_for(listener, PARTDIR_EVENT_AGENT_REMOVED, NULL);
    expect(listener, "agent a1, agent a2");
    rest_ok(api, "POST /v1/tables/t/partitions/0/merge {'with':1}");
    expect(listener, "partition_removed t 1 a1");
    instance_stop(listener->scene->agents[1]);
    expect(listener, "agent a2 down");
    rest_ok(api, "DELETE /v1/agents/a2");
    expect(listener, "agent_removed a2 down");
    rest_ok(api, "DELETE /v1/tables/t");
    expect(listener, "table_dropped t");
}

static void test_an_agent_hears_what_it_gains_and_loses(void **state)
{
    struct listener *listener = listener_start(state);
    struct rest *api = listen_for(listener, LEADERSHIP, "a1");
    expect(listener, "gained t 0 a1");
    rest_ok(api, "POST /v1/tables/t/partitions/1/split {'at':'t'}");
    rest_ok(api, "POST /v1/tables/t/partitions/0/split {'at':'f'}");
    rest_ok(api, "POST /v1/tables/t/partitions/0/move {'agent':'a2'}");
    rest_ok(api, "POST /v1/tables/t/partitions/0/merge {'with':3}");
    expect(listener, "gained t 3 a1, lost t 0 a1, lost t 3 a1");
    instance_stop(listener->scene->agents[1]);
    expect(listener, "gained t 0 a1, gained t 1 a1, gained t 2 a1");
    rest_ok(api, "DELETE /v1/tables/t");
    expect(listener, "lost t 0 a1, lost t 1 a1, lost t 2 a1");
}

static void test_a_loss_comes_before_the_gain(void **state)
{
    struct listener *listener = listener_start(state);
    struct rest *api = listen_for(listener, LEADERSHIP, NULL);
    expect(listener, "gained t 0 a1, gained t 1 a2");
    rest_ok(api, "POST /v1/tables/t/partitions/1/move {'agent':'a1'}");
    expect(listener, "lost t 1 a2, gained t 1 a1");
}

static void route_from_callback(const struct partdir_event *event, void *context)
{
    struct listener *listener = context;
    struct partdir_table *table;
    struct partdir_route route = {.partition = PARTDIR_NO_PARTITION};
    if (partdir_table(listener->router, event->table, &table) == PARTDIR_OK)
        partdir_route(table, event->key, event->key_len, &route);
    listener->wait_status = partdir_wait(listener->router, event->version + 1, PATIENCE_MS);
    g_async_queue_push(listener->lines, (void *)textf("routed to %" PRIu32, route.partition));
}

static void test_a_callback_may_route_but_not_wait(void **state)
{
    struct listener *listener = listener_start(state);
    assert_int_equal(partdir_watch(listener->router, PARTDIR_EVENT_PIN, NULL, route_from_callback, listener),
                     PARTDIR_OK);
    expect(listener, "routed to 1");
    given_pin(listener->scene->api, "t", "pear", 0);
    expect(listener, "routed to 0");
    assert_int_equal(listener->wait_status, PARTDIR_INVALID);
}

static void test_losing_the_feed_is_an_event(void **state)
{
    struct listener *listener = listener_start(state);
    listen_for(listener, PARTDIR_EVENT_STALE | PARTDIR_EVENT_FRESH | PARTDIR_EVENT_TABLE, NULL);
    expect(listener, "table t");
    instance_stop(listener->scene->directory);
    expect(listener, "stale");
    instance_restart(listener->scene->directory);
    expect(listener, "fresh");
}

static void test_a_blocked_callback_makes_the_router_stale(void **state)
{
    struct listener *listener = listener_start(state);
    struct rest *api = listen_for(listener, PARTDIR_EVENT_UNPIN, NULL);
    struct partdir_table *table = routing_table(listener->router, "t");
    routing_await(listener->router, given_pin(api, "t", "pear", 0));
    listener->blocking = true;
    rest_ok(api, "DELETE /v1/tables/t/keys/pear");
    expect(listener, "unpin t pear 0");
    given_pin(api, "t", "apple", 0);

    WAIT_UNTIL(routing_find(table, "apple").stale);
    assert_true(routing_state(listener->router).stale);
    assert_int_equal(routing_find(table, "apple").partition, 1);
    listener->blocking = false;
    WAIT_UNTIL(!routing_find(table, "apple").stale && routing_find(table, "apple").partition == 0);
}

int main(int argc G_GNUC_UNUSED, char **argv)
{
    const struct CMUnitTest tests[] = {
        SCENE_TEST(test_events_begin_with_the_current_state),
        SCENE_TEST(test_pins),
        SCENE_TEST(test_removals),
        SCENE_TEST(test_an_agent_hears_what_it_gains_and_loses),
        SCENE_TEST(test_a_loss_comes_before_the_gain),
        SCENE_TEST(test_a_callback_may_route_but_not_wait),
        SCENE_TEST(test_losing_the_feed_is_an_event),
        SCENE_TEST(test_a_blocked_callback_makes_the_router_stale),
    };
    return scenes_run(tests, G_N_ELEMENTS(tests), 1, argv);
}
