/* The partdir command on tables with several copies. */
#include "tests/support/program.h"
#include "tests/support/tables.h"

#define PARTITIONS "/v1/tables/t/partitions"

/* Three agents, and table t with one partition and a row in key k. */
static struct scene *scene_with_copies(void **state, const char *options)
{
    struct scene *scene = scene_fill(scene_empty(state), 3, "", BUILTIN);
    OK("partdir create t --partitions 1 %s; partdir put t k first", options);
    return scene;
}

static struct instance *agent_named(struct scene *scene, const char *id)
{
    return scene->agents[id[1] - '1'];
}

static struct instance *first_follower(struct scene *scene)
{
    return agent_named(scene, text_at(rest_ok(scene->api, "GET " PARTITIONS), "partitions.0.followers.0"));
}

static void state_await(struct scene *scene, const char *state)
{
    rest_await(scene->api, PARTITIONS, "{'partitions':[{'state':'%s'}]}", state);
}

static void test_replicas(void **state)
{
    struct scene *scene = scene_with_copies(state, "--replicas 1");
    REFUSED(1, "--replicas", "partdir create u --replicas 4");
    REFUSED(2, "--min-in-sync", "partdir create u --replicas 2 --min-in-sync 3");
    REFUSED(2, "whole number", "partdir replicas t many");
    program_run(scene, 1, "partdir replicas t 4");

    const char *out = OK("partdir replicas t 3 --min-in-sync 3");
    REQUIRE_TEXT(out, "Table t now has replicas 3");
    REQUIRE_TEXT(out, "min_in_sync becomes 3");
    rest_await(scene->api, "/v1/tables/t", "{'min_in_sync':3,'states':{'healthy':1}}");
    OK("partdir tables | grep -E '^t .* 3 +3 +healthy$'");
    REQUIRE_SHAPE(JSON("partdir replicas t 2 --json"), "{'replicas':2,'min_in_sync':2}");
}

static void test_too_few_copies_is_shown_and_said(void **state)
{
    struct scene *scene = scene_with_copies(state, "--min-in-sync 3");
    struct instance *follower = first_follower(scene);
    instance_kill(follower);
    state_await(scene, "read_only");
    REQUIRE_TEXT(OK("partdir status"), "1 read_only");
    const char *out = OK("partdir partitions t");
    REQUIRE_TEXT(out, "BEHIND");
    REQUIRE_TEXT(out, "%s      read_only", follower->id);
    REFUSED(4, "too_few_copies", "partdir put t k second --json");
    program_run(scene, 4, "echo '{\"k\":1}' | timeout 10 partdir load t - --key k");
    assert_string_equal(OK("partdir get t k"), "first");
}

static void test_stale_reads(void **state)
{
    struct scene *scene = scene_with_copies(state, "");
    const char *url = first_follower(scene)->url;
    WAIT_UNTIL(strstr(OK("partdir --directory %s get t k --stale 2>&1", url), "a follower answered"));
    REFUSED(0, "a follower answered", "partdir --directory %s rows t k --stale", url);
    REFUSED(1, "a follower answered", "partdir --directory %s get t absent --stale", url);
    assert_string_equal(OK("partdir get t k --stale 2>&1"), "first");
}

static void test_promote(void **state)
{
    struct scene *scene = scene_with_copies(state, "--replicas 2 --min-in-sync 1");
    struct instance *leader = agent_named(scene, leader_of(scene->api, "t", 0)),
                    *behind = first_follower(scene);
    instance_kill(behind);
    rest_await(scene->api, PARTITIONS, "{'partitions':[{'behind':['%s']}]}", behind->id);
    OK("partdir put t k lost");
    instance_kill(leader);
    instance_restart(behind);
    instance_await_agent(scene->directory, behind, true);
    state_await(scene, "unavailable");

    REFUSED(2, "--lose-writes", "partdir promote t 0 %s", behind->id);
    REQUIRE_TEXT(OK("partdir promote t 0 %s --lose-writes", behind->id), "partition 0 of t");
    assert_string_equal(OK("partdir get t k"), "first");
}

int main(int argc G_GNUC_UNUSED, char **argv)
{
    const struct CMUnitTest tests[] = {
        SCENE_TEST(test_replicas),
        SCENE_TEST(test_too_few_copies_is_shown_and_said),
        SCENE_TEST(test_stale_reads),
        SCENE_TEST(test_promote),
    };
    return scenes_run(tests, G_N_ELEMENTS(tests), 1, argv);
}
