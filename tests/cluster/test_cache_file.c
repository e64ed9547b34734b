/* Starting a router from its cache file. */
#include <stdio.h>
#include <sys/stat.h>

#include "tests/support/routing.h"
#include "tests/support/tables.h"

#define TABLE "{'scheme':'directory','partitions':4}"

/* Leaves a cache file in which "acme" is in partition 1, and gives the options that use it. */
static struct partdir_options cache_make(struct scene *scene)
{
    struct partdir_options options = {sizeof options, .cache_file = textf("%s/map", scene->cluster->folder)};
    given_table(scene->api, "t", TABLE);
    struct partdir_router *router;
    assert_int_equal(partdir_open(scene->directory->url, &options, &router), PARTDIR_OK);
    routing_await(router, given_pin(scene->api, "t", "acme", 1));
    partdir_close(router);
    struct stat file;
    REQUIRE(stat(options.cache_file, &file) == 0 && (file.st_mode & 077) == 0);
    return options;
}

static void test_start_with_every_directory_down(void **state)
{
    struct scene *scene = scene_start(state, 1);
    struct partdir_options options = cache_make(scene);
    given_pin(scene->api, "t", "acme", 2);
    instance_stop(scene->directory);

    options.open_timeout_ms = 200;
    struct partdir_router *router = scene_router(scene, scene->directory->url, &options);
    struct partdir_table *table = routing_table(router, "t");
    struct partdir_route route = routing_find(table, "acme");
    assert_int_equal(route.partition, 1);
    assert_string_equal(route.owner->address, scene->agents[0]->address);
    assert_true(route.stale);
    assert_int_equal(routing_state(router).silent_ms, UINT64_MAX);

    instance_restart(scene->directory);
    WAIT_UNTIL(!routing_find(table, "acme").stale);
    assert_int_equal(routing_find(table, "acme").partition, 2);
}

static void test_a_directory_wins_over_the_file(void **state)
{
    struct scene *scene = scene_start(state, 1);
    struct partdir_options options = cache_make(scene);
    given_pin(scene->api, "t", "acme", 2);
    struct partdir_route route =
        routing_find(routing_table(scene_router(scene, scene->directory->url, &options), "t"), "acme");
    assert_int_equal(route.partition, 2);
    assert_false(route.stale);
}

static void test_a_damaged_file_is_ignored_and_rewritten(void **state)
{
    struct scene *scene = scene_start(state, 1);
    struct partdir_options options = cache_make(scene), hasty = options;
    hasty.open_timeout_ms = 50;
    instance_stop(scene->directory);
    g_autofree char *bytes = NULL;
    size_t len;
    REQUIRE(g_file_get_contents(options.cache_file, &bytes, &len, NULL));
    for (size_t at = 0; at < len; at += len / 8) {
        REQUIRE(g_file_set_contents(options.cache_file, bytes, at, NULL));
        routing_refused(scene->directory->url, hasty, PARTDIR_UNAVAILABLE);
        bytes[at] ^= 1;
        REQUIRE(g_file_set_contents(options.cache_file, bytes, len, NULL));
        routing_refused(scene->directory->url, hasty, PARTDIR_UNAVAILABLE);
        bytes[at] ^= 1;
    }
    instance_restart(scene->directory);
    cache_make(scene);
    instance_stop(scene->directory);
    assert_int_equal(
        routing_find(routing_table(scene_router(scene, scene->directory->url, &hasty), "t"), "acme")
            .partition,
        1);
}

static void test_a_file_from_another_cluster(void **state)
{
    struct scene *scene = scene_start(state, 1);
    struct partdir_options options = cache_make(scene);
    struct instance *foreign =
        cluster_directory(scene->cluster, textf("--root %s-foreign", scene->cluster->root));
    struct partdir_router *router = scene_router(scene, foreign->url, &options);
    WAIT_UNTIL(strstr(routing_state(router).problem, "delete the cache file"));
    struct partdir_route route = routing_find(routing_table(router, "t"), "acme");
    assert_int_equal(route.partition, 1);
    assert_true(route.stale);

    REQUIRE(remove(options.cache_file) == 0);
    assert_false(routing_state(scene_router(scene, foreign->url, &options)).stale);
}

static void test_an_unwritable_file_is_reported(void **state)
{
    struct scene *scene = scene_start(state, 0);
    struct partdir_options options = {sizeof options,
                                      .cache_file = textf("%s/missing/map", scene->cluster->folder)};
    struct partdir_router *router = scene_router(scene, scene->directory->url, &options);
    WAIT_UNTIL(strstr(routing_state(router).problem, "missing/map"));
    assert_false(routing_state(router).stale);
}

int main(int argc G_GNUC_UNUSED, char **argv)
{
    const struct CMUnitTest tests[] = {
        SCENE_TEST(test_start_with_every_directory_down),
        SCENE_TEST(test_a_directory_wins_over_the_file),
        SCENE_TEST(test_a_damaged_file_is_ignored_and_rewritten),
        SCENE_TEST(test_a_file_from_another_cluster),
        SCENE_TEST(test_an_unwritable_file_is_reported),
    };
    return scenes_run(tests, G_N_ELEMENTS(tests), 1, argv);
}
