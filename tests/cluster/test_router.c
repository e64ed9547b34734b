/* libpartdir's routing calls, on a healthy cluster. */
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/support/routing.h"
#include "tests/support/tables.h"

#define LISTS "{'scheme':'list','lists':[['left','right'],['other']]}"

static struct partdir_router *table_start(void **state, const char *definition)
{
    struct scene *scene = scene_start(state, 2);
    given_table(scene->api, "t", definition);
    return scene_router(scene, scene->directory->url, NULL);
}

static struct rest *api_of(void **state)
{
    return ((struct scene *)*state)->api;
}

static void test_routes_agree_with_http(void **state)
{
    struct scene *scene = scene_fill(scene_empty(state), 3, "", "--zone z --endpoint redis://127.0.0.1:1");
    struct rest *api = scene->api;
    struct partdir_router *by_changes = scene_router(scene, scene->directory->url, NULL);
    const char *definitions[] = {
        "{'scheme':'hash','partitions':9}",
        "{'scheme':'hash','partitions':9,'hash':'md5','key_type':'int'}",
        "{'scheme':'hash','partitions':9,'hash':'fnv1a'}",
        "{'scheme':'modulo','partitions':9,'hash':'kafka'}",
        "{'scheme':'modulo','partitions':9,'hash':'redis'}",
        "{'scheme':'modulo','partitions':9,'hash':'identity','key_type':'int'}",
        "{'scheme':'range','splits':['1','3','5']}",
        "{'scheme':'range','splits':[-3,4,11],'key_type':'int'}",
        "{'scheme':'list','lists':[['1','2'],['3'],['4']],'default':1}",
        "{'scheme':'directory','partitions':3}",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(definitions); i++) {
        given_table(api, textf("t%zu", i), definitions[i]);
        given_pin(api, textf("t%zu", i), "7", 2);
        if (!strstr(definitions[i], "modulo"))
            rest_ok(api, "POST /v1/tables/t%zu/partitions/1/merge {'with':2}", i);
    }
    struct partdir_router *by_snapshot = scene_router(scene, scene->directory->address, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(definitions); i++) {
        for (int key = -5; key < 15; key++) {
            routing_compare(by_changes, api, textf("t%zu", i), slice_text(textf("%d", key)));
            routing_compare(by_snapshot, api, textf("t%zu", i), slice_text(textf("%d", key)));
        }
    }
}

static void test_batch_equals_single_routes(void **state)
{
    struct partdir_router *router = table_start(state, "{'scheme':'directory','partitions':5}");
    g_autofree char *bulk = bulk_import("t", 200, 5);
    routing_await(router, int_at(rest_ok(api_of(state), "%s", bulk), "version"));
    struct partdir_table *table = routing_table(router, "t");
    struct partdir_key keys[203] = {[202] = {"", 0}};
    struct partdir_route routes[G_N_ELEMENTS(keys)];
    for (unsigned i = 0; i < 202; i++)
        keys[i] = (struct partdir_key){bulk_key(i), strlen(bulk_key(i))};

    assert_int_equal(partdir_route_batch(table, keys, G_N_ELEMENTS(keys), routes), PARTDIR_OK);
    for (unsigned i = 0; i < 200; i++) {
        struct partdir_route single = routing_find(table, bulk_key(i));
        assert_int_equal(routes[i].status, PARTDIR_OK);
        assert_int_equal(routes[i].partition, i % 5);
        assert_int_equal(routes[i].epoch, single.epoch);
        assert_ptr_equal(routes[i].owner, single.owner);
    }
    assert_int_equal(routes[201].status, PARTDIR_UNMAPPED);
    assert_null(routes[201].owner);
    assert_int_equal(routes[202].status, PARTDIR_BAD_KEY);
}

static void test_bad_arguments(void **state)
{
    struct partdir_router *router = table_start(state, "{'scheme':'hash','partitions':2,'key_type':'int'}");
    struct partdir_table *table = routing_table(router, "t"), *missing;
    struct partdir_route route;
    assert_int_equal(partdir_table(router, "missing", &missing), PARTDIR_NOT_FOUND);
    assert_int_equal(partdir_route(table, "12x", 3, &route), PARTDIR_BAD_KEY);
    assert_int_equal(partdir_route(table, "12x", 2, &route), PARTDIR_OK);

    size_t followers = 1;
    assert_int_equal(partdir_followers(table, 1, NULL, 0, &followers), PARTDIR_OK);
    assert_int_equal(followers, 0);
    assert_int_equal(partdir_followers(table, 2, NULL, 0, &followers), PARTDIR_NOT_FOUND);

    struct partdir_options options = PARTDIR_OPTIONS_INIT;
    assert_non_null(strstr(routing_refused("ftp://127.0.0.1:1", options, PARTDIR_INVALID), "ftp://"));
    routing_refused("", options, PARTDIR_INVALID);
}

static void test_wait_times_out_until_the_version_exists(void **state)
{
    struct partdir_router *router = table_start(state, LISTS);
    uint64_t next = routing_state(router).version + 1;
    assert_int_equal(partdir_wait(router, next - 1, 0), PARTDIR_OK);
    assert_int_equal(partdir_wait(router, next, 50), PARTDIR_TIMEOUT);
    given_pin(api_of(state), "t", "new", 1);
    assert_int_equal(partdir_wait(router, next, PATIENCE_MS), PARTDIR_OK);
    assert_int_equal(routing_find(routing_table(router, "t"), "new").version, next);
}

static void test_a_dropped_handle_stays_dropped(void **state)
{
    struct partdir_router *router = table_start(state, LISTS);
    struct partdir_table *old = routing_table(router, "t");
    rest_ok(api_of(state), "DELETE /v1/tables/t");
    routing_await(router, given_table(api_of(state), "t", LISTS));
    struct partdir_route route;
    assert_int_equal(partdir_route(old, "left", 4, &route), PARTDIR_DROPPED);
    assert_int_equal(partdir_route_batch(old, &(struct partdir_key){"left", 4}, 1, &route), PARTDIR_DROPPED);
    assert_int_equal(routing_find(routing_table(router, "t"), "left").partition, 0);
}

static void test_owners_never_change(void **state)
{
    struct scene *scene = scene_start(state, 1);
    given_table(scene->api, "t", LISTS);
    struct partdir_table *table = routing_table(scene_router(scene, scene->directory->url, NULL), "t");
    const struct partdir_owner *first = routing_find(table, "left").owner;
    instance_stop(scene->agents[0]);
    WAIT_UNTIL(!routing_find(table, "left").owner->live);
    assert_true(first->live);
    assert_string_equal(first->address, scene->agents[0]->address);
    instance_restart(scene->agents[0]);
    WAIT_UNTIL(routing_find(table, "left").owner == first);
}

struct reader {
    const struct partdir_table *table;
    GThread *thread;
    atomic_bool stopping;
    atomic_bool misled;
    atomic_uint_fast64_t version;
};

static void *reader_run(void *context)
{
    struct reader *reader = context;
    const struct partdir_key keys[] = {{"left", 4}, {"right", 5}};
    struct partdir_route last = {0}, pair[2], single;
    while (!reader->stopping && !reader->misled) {
        reader->misled = partdir_route_batch(reader->table, keys, 2, pair) != PARTDIR_OK ||
                         partdir_route(reader->table, "left", 4, &single) != PARTDIR_OK ||
                         pair[0].partition != pair[1].partition || pair[0].version < last.version ||
                         single.version < pair[0].version ||
                         (single.owner != last.owner && single.epoch <= last.epoch);
        last = single;
        reader->version = last.version;
        g_thread_yield();
    }
    return NULL;
}

static void reader_free(void *context)
{
    struct reader *reader = context;
    reader->stopping = true;
    g_thread_join(reader->thread);
    g_free(reader);
}

static void test_threads_see_whole_changes_in_order(void **state)
{
    struct partdir_router *router = table_start(state, LISTS);
    struct reader *readers[3];
    for (size_t i = 0; i < G_N_ELEMENTS(readers); i++) {
        readers[i] = scene_defer(*state, reader_free, g_new0(struct reader, 1));
        readers[i]->table = routing_table(router, "t");
        readers[i]->thread = g_thread_new("reader", reader_run, readers[i]);
    }
    /* The two keys only ever move together. */
    for (int i = 1; i <= 100; i++)
        rest_ok(api_of(state), "POST /v1/tables/t/import key,partition\nleft,%d\nright,%d", i % 2, i % 2);
    uint64_t version = int_at(api_of(state)->json, "version");
    for (size_t i = 0; i < G_N_ELEMENTS(readers); i++) {
        WAIT_UNTIL(readers[i]->misled || readers[i]->version == version);
        assert_false(readers[i]->misled);
    }
}

/* Runs in the child. Gives the number of the step that went wrong, or 0. */
static int child_follows(struct partdir_router *router, const struct partdir_table *table, uint64_t version)
{
    struct partdir_route route;
    if (partdir_route(table, "left", 4, &route) != PARTDIR_FORKED ||
        partdir_wait(router, 0, 0) != PARTDIR_FORKED)
        return 1;
    if (partdir_after_fork(router) != PARTDIR_OK || partdir_wait(router, version, PATIENCE_MS) != PARTDIR_OK)
        return 2;
    if (partdir_route(table, "left", 4, &route) != PARTDIR_OK || route.partition != 1)
        return 3;
    partdir_close(router);
    return 0;
}

static void test_a_forked_child_must_restart_the_feed(void **state)
{
    struct partdir_router *router = table_start(state, LISTS);
    struct partdir_table *table = routing_table(router, "t");
    uint64_t version = routing_find(table, "left").version;
    struct process child = {.pid = fork()};
    if (!child.pid) {
        alarm(2 * PATIENCE_MS / 1000);
        _exit(child_follows(router, table, version + 1));
    }
    assert_int_equal(partdir_after_fork(router), PARTDIR_OK);
    routing_await(router, given_pin(api_of(state), "t", "left", 1));
    REQUIRE(process_wait(&child, 3 * PATIENCE_MS));
    assert_true(WIFEXITED(child.status));
    assert_int_equal(WEXITSTATUS(child.status), 0);

    /* The child has closed its copy of the router, which must not have touched the parent's. */
    routing_await(router, given_pin(api_of(state), "t", "left", 0));
}

int main(int argc G_GNUC_UNUSED, char **argv)
{
    const struct CMUnitTest tests[] = {
        SCENE_TEST(test_routes_agree_with_http),
        SCENE_TEST(test_batch_equals_single_routes),
        SCENE_TEST(test_bad_arguments),
        SCENE_TEST(test_wait_times_out_until_the_version_exists),
        SCENE_TEST(test_a_dropped_handle_stays_dropped),
        SCENE_TEST(test_owners_never_change),
        SCENE_TEST(test_threads_see_whole_changes_in_order),
        SCENE_TEST(test_a_forked_child_must_restart_the_feed),
    };
    return scenes_run(tests, G_N_ELEMENTS(tests), 1, argv);
}
