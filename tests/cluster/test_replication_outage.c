/* Replicated rows while ZooKeeper and the directories are down or out of reach. */
#include "tests/support/churn.h"
#include "tests/support/copies.h"
#include "tests/support/traffic.h"

/* Several leases, and longer than any failover takes. */
#define OUTAGE_MS 2500

static const char *const keys[] = {"b", "j", "s", NULL};

static void churn_for(struct churn *churn, int64_t duration_ms)
{
    for (int64_t end_ms = clock_ms() + duration_ms; clock_ms() < end_ms;)
        churn_await(churn, 5);
}

static void test_healthy_partitions_need_neither(void **state)
{
    struct scene *scene = copies_start(scene_empty(state), 3, "", THREE_PARTITIONS);
    struct churn *churn = churn_start(scene, "t", keys, CHURN_STRICT | CHURN_NO_DIRECTORY);
    churn_await(churn, 10);
    const char *before = partitions_digest(scene->api, "t");
    scene_control_kill(scene);
    churn_for(churn, OUTAGE_MS);
    scene_control_revive(scene);
    copies_await(scene, "healthy");
    churn_verify(churn, scene->api);
    assert_string_equal(partitions_digest(scene->api, "t"), before);
}

/* Two keys whose partitions have one leader, where only the first has a copy on the agent that this gives. */
static struct instance *neighbours_find(struct scene *scene, const char **hurt, const char **spared)
{
    *hurt = bulk_key(0);
    struct instance *leader = copy_at(scene, *hurt, "leader"), *victim = copy_at(scene, *hurt, "followers.0");
    for (unsigned i = 1; copy_standing(scene, *spared = bulk_key(i), victim) != COPY_NONE ||
                         copy_standing(scene, *spared, leader) == COPY_NONE;
         i++)
        REQUIRE(i < 1000);
    copy_lead(scene, *spared, leader);
    return victim;
}

static void test_a_partition_that_loses_a_copy_holds_up_no_other(void **state)
{
    static const char *spared[2];
    struct scene *scene = copies_start(scene_empty(state), 4, "", "{'partitions':24}");
    scene->indirect = true;
    const char *hurt;
    struct instance *victim = neighbours_find(scene, &hurt, spared), *leader = copy_at(scene, hurt, "leader");
    const char *write = textf("PUT /v1/tables/t/rows/%s ['during']", hurt);
    struct way *library = scene_ways(scene, "t")->pdata[WAY_LIBRARY];
    way_expect(library, 200, ask_put(hurt, "", "before"));
    struct churn *churn = churn_start(scene, "t", spared, CHURN_STRICT | CHURN_NO_DIRECTORY);
    churn_await(churn, 10);
    scene_control_kill(scene);
    instance_kill(victim);

    struct errand *errand = errand_start(scene, leader, "Idempotency-Key: held", write);
    churn_for(churn, OUTAGE_MS);
    /* The copy that is gone still counts as in sync, so it could be promoted without this write. */
    assert_false(errand_acknowledged(errand));
    scene_control_revive(scene);
    WAIT_UNTIL(copy_standing(scene, hurt, victim) == COPY_BEHIND);
    scene->api->header = "Idempotency-Key: held";
    rest_ok(scene->api, "%s", write);
    way_require(library, ask_put(hurt, "", "[\"during\"]"));
    churn_verify(churn, scene->api);
}

static void test_an_agent_that_reaches_no_directory_gets_the_map_from_its_peers(void **state)
{
    struct scene *scene = copies_start(scene_wired(state), 3, "", ONE_PARTITION);
    struct instance *cut = copy_at(scene, "b", "followers.0");
    struct churn *churn = churn_start(scene, "t", keys, CHURN_STRICT | CHURN_NO_DIRECTORY);
    churn_await(churn, 10);
    network_cut(scene->network, cut, scene->directory, PROXY_BAR_SILENT);
    given_table(scene->api, "u", ONE_PARTITION);
    rest_await(cut->api, "/v1/tables/u/rows?key=b", "{'rows':[]}");

    copy_lead(scene, "b", cut);
    WAIT_UNTIL(rest_try(directly(cut), "PUT /v1/tables/t/rows/c 1") == 200);
    churn_verify(churn, cut->api);
}

int main(int argc G_GNUC_UNUSED, char **argv)
{
    const struct CMUnitTest tests[] = {
        SCENE_TEST(test_healthy_partitions_need_neither),
        SCENE_TEST(test_a_partition_that_loses_a_copy_holds_up_no_other),
        SCENE_TEST(test_an_agent_that_reaches_no_directory_gets_the_map_from_its_peers),
    };
    return scenes_run(tests, G_N_ELEMENTS(tests), 1, argv);
}
