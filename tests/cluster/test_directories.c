/* Two directories on one map: racing writers, fairness, and reading one's own writes. */
#include <inttypes.h>

#include "tests/support/tables.h"
#include "tests/support/traffic.h"

#define RACERS 8
#define ROUNDS 15

static struct scene *pair_start(void **state, struct instance *pair[2])
{
    struct scene *scene = scene_start(state, 2);
    given_table(scene->api, "t", "{'scheme':'directory','partitions':16,'assign':'round_robin'}");
    pair[0] = scene->directory;
    pair[1] = cluster_directory(scene->cluster, "");
    return scene;
}

static void test_racing_assigns_agree(void **state)
{
    struct instance *pair[2];
    struct scene *scene = pair_start(state, pair);
    for (int round = 0; round < ROUNDS; round++) {
        struct errand *racers[RACERS];
        for (int i = 0; i < RACERS; i++)
            racers[i] = errand_start(scene, pair[i % 2], NULL, textf("POST /v1/tables/t/keys/k%d", round));
        /* A lost race must not use up a turn. */
        for (int i = 0; i < RACERS; i++)
            REQUIRE_SHAPE(errand_finish(racers[i])->json, "{'key':'k%d','partition':%d}", round, round);
    }
    REQUIRE_SHAPE(rest_ok(scene->api, "GET /v1/tables/t"), "{'pins':%d}", ROUNDS);
}

static void test_one_conditional_writer_wins(void **state)
{
    struct instance *pair[2];
    struct scene *scene = pair_start(state, pair);
    for (int round = 0; round < ROUNDS; round++) {
        const char *path = textf("/v1/tables/t/keys/k%d", round);
        rest_ok(scene->api, "PUT %s {'partition':%d}", path, RACERS);
        rest_ok(scene->api, "GET %s", path);
        const char *condition = textf("If-Match: %s", rest_header(scene->api, "ETag"));
        struct errand *racers[RACERS];
        for (int i = 0; i < RACERS; i++)
            racers[i] =
                errand_start(scene, pair[i % 2], condition, textf("PUT %s {'partition':%d}", path, i));

        int losers = 0;
        for (int i = 0; i < RACERS; i++) {
            struct rest *reply = errand_finish(racers[i]);
            if (reply->status == 200)
                rest_await(scene->api, path, "{'partition':%d}", i);
            losers += reply->status == 412;
        }
        assert_int_equal(losers, RACERS - 1);
    }
}

static void test_racing_creates_make_one_table(void **state)
{
    struct instance *pair[2];
    struct scene *scene = pair_start(state, pair);
    struct errand *racers[RACERS];
    for (int i = 0; i < RACERS; i++)
        racers[i] = errand_start(scene, pair[i % 2], NULL,
                                 textf("PUT /v1/tables/u {'scheme':'hash','partitions':%d}", 1 + i / 2));
    int partitions = int_at(rest_await(scene->api, "/v1/tables/u", "{}"), "partitions");
    for (int i = 0; i < RACERS; i++)
        assert_int_equal(errand_finish(racers[i])->status, 1 + i / 2 == partitions ? 200 : 409);
}

static void test_neither_directory_starves(void **state)
{
    struct instance *pair[2];
    struct scene *scene = pair_start(state, pair);
    /* All but one press on the first directory, which therefore always has a commit ready. */
    struct writer *writers[RACERS];
    for (int i = 0; i < RACERS; i++)
        writers[i] = writer_start(scene, pair[i == 0], "t");
    writer_await(writers[0], 100);
    writer_await(writers[1], 100);
    for (int i = 0; i < RACERS; i++)
        assert_int_equal(writer_stop(writers[i]), 0);
    for (int i = 0; i < RACERS; i++)
        writer_verify(writers[i], pair[i != 0]);
    assert_string_equal(pins_digest(pair[0]->api, "t"), pins_digest(pair[1]->api, "t"));
}

static void test_a_change_is_decided_on_the_newest_map(void **state)
{
    struct instance *pair[2];
    pair_start(state, pair);
    /* A directory that has not yet heard of the last step would refuse the next, or find nothing to do. */
    for (int round = 0; round < 2 * ROUNDS; round++) {
        struct rest *one = pair[round % 2]->api, *other = pair[!(round % 2)]->api;
        given_table(one, "u", "{'scheme':'directory','partitions':2}");
        given_pin(other, "u", "acme", 0);
        int64_t version = given_pin(one, "u", "acme", 1);
        assert_int_equal(given_pin(other, "u", "acme", 0), version + 1);
        rest_ok(one, "DELETE /v1/tables/u");
    }
}

static void test_min_version_waits(void **state)
{
    struct scene *scene = scene_start(state, 1);
    given_table(scene->api, "t", "{'scheme':'directory','partitions':2}");
    struct proxy *link;
    struct instance *lagging = scene_proxied_directory(scene, "", &link);
    proxy_black_hole(link);
    int64_t version = given_pin(scene->api, "t", "acme", 1);

    struct errand *patient =
        errand_start(scene, lagging, NULL, textf("GET /v1/tables/t/keys/acme?min_version=%" PRId64, version));
    REQUIRE_FOR(300, rest_try(lagging->api, "GET /v1/tables/t/keys/acme") == 404);
    proxy_heal(link);
    REQUIRE_SHAPE(errand_finish(patient)->json, "{'partition':1,'version':%" PRId64 "}", version);

    rest_refused(scene->api, 503, "behind", "1000000", "GET /v1/tables?min_version=1000000");
    assert_non_null(rest_header(scene->api, "Retry-After"));
}

int main(int argc G_GNUC_UNUSED, char **argv)
{
    const struct CMUnitTest tests[] = {
        SCENE_TEST(test_racing_assigns_agree),
        SCENE_TEST(test_one_conditional_writer_wins),
        SCENE_TEST(test_racing_creates_make_one_table),
        SCENE_TEST(test_neither_directory_starves),
        SCENE_TEST(test_a_change_is_decided_on_the_newest_map),
        SCENE_TEST(test_min_version_waits),
    };
    return scenes_run(tests, G_N_ELEMENTS(tests), 1, argv);
}
