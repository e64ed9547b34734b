/* A ZooKeeper of three servers. */
#include "tests/support/routing.h"
#include "tests/support/tables.h"
#include "tests/support/traffic.h"

static void test_losing_the_leader_loses_no_write(void **state)
{
    struct scene *scene = scene_fill(scene_empty(state), 2, "--grace-ms 20000", "");
    struct ensemble *ensemble = scene->cluster->ensemble;
    given_table(scene->api, "t", "{'scheme':'directory','partitions':8}");
    struct instance *pair[] = {scene->directory, cluster_directory(scene->cluster, scene->directory->flags)};
    struct partdir_router *router = scene_router(scene, textf("%s,%s", pair[0]->url, pair[1]->url), NULL);
    struct writer *writers[4];
    for (size_t i = 0; i < G_N_ELEMENTS(writers); i++)
        writers[i] = writer_start(scene, pair[i % 2], "t");

    for (int round = 0; round < 2; round++) {
        ensemble_revive(ensemble);
        writer_await(writers[round], 20);
        ensemble_kill(ensemble, ensemble_leader(ensemble));
        for (size_t i = 0; i < G_N_ELEMENTS(writers); i++)
            writer_await(writers[i], 20);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(writers); i++)
        writer_stop(writers[i]);

    int64_t version = given_pin(scene->api, "t", "last", 0);
    struct instance *newcomer = cluster_directory(scene->cluster, scene->directory->flags);
    for (size_t i = 0; i < G_N_ELEMENTS(writers); i++)
        writer_verify(writers[i], newcomer);
    WAIT_UNTIL(instance_version(pair[1]) >= version && instance_version(newcomer) >= version);
    for (size_t i = 0; i < G_N_ELEMENTS(pair); i++)
        assert_string_equal(pins_digest(pair[i]->api, "t"), pins_digest(newcomer->api, "t"));
    routing_compare(router, scene->api, "t", slice_text("last"));
    assert_int_equal(partitions_led(scene->api, "t", "a1"), 4);
}

int main(int argc G_GNUC_UNUSED, char **argv)
{
    const struct CMUnitTest tests[] = {
        SCENE_TEST(test_losing_the_leader_loses_no_write),
    };
    return scenes_run(tests, G_N_ELEMENTS(tests), 3, argv);
}
