/* Store exec: what the hook is told and when, with a hook that only writes that down. */
#include "tests/support/gate.h"
#include "tests/support/program.h"

/* A file named for the step and side holds commands for it to run. */
static const char hook[] = "#!/bin/sh\n"
                           "cd \"$(dirname \"$0\")\" && read -r input || exit 1\n"
                           "case $input in *'\"side\":\"source\"'*) side=source ;; *) side=target ;; esac\n"
                           "printf '%s\\n' \"$input\" > \"$1-$side.json\"\n"
                           "echo \"$1-$side\" >> steps\n"
                           "if [ -e \"$1-$side\" ]; then . \"./$1-$side\"; fi\n";

static struct gate *hooked_start(void **state, size_t agents, const char *definition)
{
    struct gate *gate = gate_start(state);
    struct scene *scene = gate->scene;
    const char *path = scratch_write(scene->cluster->folder, "hook", hook);
    OK("chmod +x hook && touch steps");
    for (size_t i = 0; i < agents; i++)
        gate_add(gate, textf("--store exec --hook %s --hook-timeout 1 --endpoint server-%zu", path, i + 1));
    given_table(scene->api, "t", definition);
    return gate;
}

#define TWO_PARTITIONS "{'scheme':'directory','partitions':2,'max_pause':5000,'exec':{'bucket':'b'}}"

static void step_set(struct scene *scene, const char *step, const char *commands)
{
    scratch_write(scene->cluster->folder, step, commands);
}

static const char *steps_text(struct scene *scene)
{
    g_autofree char *text = file_contents(textf("%s/steps", scene->cluster->folder));
    return text_keep(g_strdelimit(text, "\n", ' '));
}

static void journals_await_empty(struct scene *scene)
{
    WAIT_UNTIL(!*OK("find data-*/journal -name 'move-*'"));
}

static void test_the_hook_is_called_for_each_step(void **state)
{
    struct scene *scene = hooked_start(state, 2, TWO_PARTITIONS)->scene;
    REQUIRE_SHAPE(
        rest_ok(scene->api, "GET /v1/tables/t"),
        "{'store':'exec','replicas':1,'auto_balance':false,'max_pause':5000,'exec':{'bucket':'b'}}");
    const char *key = rest_escape(slice_text("a; $(touch hit)"));
    rest_ok(scene->api, "PUT /v1/tables/t/keys/%s {'partition':0}", key);
    step_set(scene, "copy-source", "echo '{\"rows\":7,\"bytes\":700}'");
    rest_ok(scene->api, "PUT /v1/tables/t/keys/%s?dry_run=true {'agent':'a2'}", key);
    assert_string_equal(steps_text(scene), "check-source check-target ");

    int64_t id = int_at(rest_ok(scene->api, "PUT /v1/tables/t/keys/%s {'agent':'a2'}", key), "operation");
    REQUIRE_SHAPE(rest_ok(scene->api, "GET /v1/operations/%" PRId64, id),
                  "{'progress':{'rows':7,'bytes':700}}");
    journals_await_empty(scene);
    REQUIRE(
        g_regex_match_simple("^(check-source check-target ){2}prepare-target copy-source (catch_up-source )+"
                             "fence-source catch_up-source verify-source "
                             "(activate-target drop-source|drop-source activate-target) $",
                             steps_text(scene), 0, 0));
    REQUIRE_SHAPE(JSON("cat verify-source.json"),
                  "{'format':1,'step':'verify','fenced':true,'keys':['a; $(touch hit)'],'ranges':[],"
                  "'table':{'name':'t','exec':{'bucket':'b'}},'source':{'id':'a1','endpoint':'server-1'},"
                  "'target':{'id':'a2','endpoint':'server-2'}}");
    OK("test ! -e hit");

    step_set(scene, "check-source", "echo '{\"obstacles\":[\"it has rows\"]}'");
    rest_refused(scene->api, 409, "conflict", "agent a2: it has rows", "DELETE /v1/tables/t/keys/%s", key);
    OK("rm check-source; : > steps");
    rest_ok(scene->api, "DELETE /v1/tables/t/keys/%s", key);
    WAIT_UNTIL(strstr(steps_text(scene), "forget-source forget-source"));
}

static void test_a_failing_hook_rolls_the_move_back(void **state)
{
    struct scene *scene = hooked_start(state, 2, TWO_PARTITIONS)->scene;
    given_pin(scene->api, "t", "k", 0);
    step_set(scene, "verify-source", "echo 'three rows differ' >&2; exit 3");
    rest_refused(scene->api, 409, "conflict", "step verify exited with 3: three rows differ",
                 "PUT /v1/tables/t/keys/k {'agent':'a2'}");
    journals_await_empty(scene);
    assert_string_equal(owner_of(scene->api, "t", "k"), "a1");
    REQUIRE_TEXT(steps_text(scene), "verify-source unfence-source abort-source abort-target");

    /* A step that hangs is stopped and tried again, and so is one that fails after the switch. */
    OK("rm verify-source");
    step_set(scene, "copy-source", "rm copy-source; sleep 100");
    step_set(scene, "drop-source", "rm drop-source; exit 1");
    int64_t id = int_at(rest_ok(scene->api, "PUT /v1/tables/t/keys/k {'agent':'a2'}"), "operation");
    REQUIRE_SHAPE(rest_ok(scene->api, "GET /v1/operations/%" PRId64, id), "{'attempts':2}");
    journals_await_empty(scene);
    assert_string_equal(OK("grep -c drop-source steps"), "2\n");
}

static void test_a_source_does_not_hold_for_a_slow_one(void **state)
{
    struct scene *scene = hooked_start(state, 3, "{'scheme':'directory','partitions':3}")->scene;
    given_pin(scene->api, "t", "quick", 0);
    given_pin(scene->api, "t", "slow", 1);
    step_set(scene, "fence-source", "case $input in *slow*) sleep 100 ;; esac");
    step_set(scene, "unfence-source", "case $input in *quick*) touch released ;; esac");
    const char *move = given_operation(
        scene->api, "POST /v1/tables/t/move?wait=false {'keys':['quick','slow'],'agent':'a3'}");
    WAIT_UNTIL(
        value_at(rest_ok(scene->api, "GET %s", move), "blocker") &&
        strstr(text_at(scene->api->json, "blocker"), "agent a2: the hook's step fence ran out of time"));
    WAIT_UNTIL(*OK("find . -name released"));
    rest_refused(scene->api, 409, "conflict", "has moves under way", "DELETE /v1/tables/t");
    OK("rm fence-source");
    rest_ok(scene->api, "PATCH /v1/tables/t {'max_pause':5000}");
    rest_await(scene->api, move, "{'state':'done','attempts':1}");
    assert_string_equal(OK("grep -c ^copy steps"), "2\n");
}

static void test_a_key_can_be_assigned_while_its_partition_moves(void **state)
{
    struct scene *scene =
        hooked_start(state, 2, "{'scheme':'directory','partitions':1,'max_pause':5000}")->scene;
    given_pin(scene->api, "t", "old", 0);
    step_set(scene, "copy-source", "test -e go || echo '{\"more\":true}'; sleep 0.02");
    const char *move =
        given_operation(scene->api, "POST /v1/tables/t/partitions/0/move?wait=false {'agent':'a2'}");
    WAIT_UNTIL(strstr(steps_text(scene), "copy-source"));
    REQUIRE_SHAPE(rest_ok(scene->api, "POST /v1/tables/t/keys/new"), "{'partition':1,'owner':{'id':'a1'}}");
    OK("touch go");
    rest_await(scene->api, move, "{'state':'done','attempts':1}");
    assert_string_equal(owner_of(scene->api, "t", "new"), "a1");
}

static void test_an_agent_without_its_journal_is_not_live(void **state)
{
    struct scene *scene = hooked_start(state, 1, TWO_PARTITIONS)->scene;
    instance_stop(scene->agents[0]);
    OK("rm -r data-a1");
    instance_restart(scene->agents[0]);
    WAIT_UNTIL(instance_logged(scene->agents[0], "partdir reset a1"));
    instance_await_agent(scene->directory, scene->agents[0], false);
    WAIT_UNTIL(rest_try(scene->api, "POST /v1/agents/a1/reset {'lose_rows':true}") == 200);
    instance_await_agent(scene->directory, scene->agents[0], true);
}

static void test_bad_flags_and_definitions_are_refused(void **state)
{
    struct scene *scene = hooked_start(state, 1, TWO_PARTITIONS)->scene;
    const char *agent =
        textf("partdir-agent --zookeeper %s --id x --data x", scene->cluster->ensemble->hosts);
    REFUSED(2, "--hook PROGRAM go together", "%s --store exec", agent);
    REFUSED(2, "not a program", "%s --store exec --hook ./steps", agent);
    REFUSED(2, "--postgres CONNINFO go together", "%s --store postgres", agent);
    static const char *const refused[][2] = {
        {"{'replicas':2}", "keeps no copies"},
        {"{'max_pause':0}", "max_pause"},
        {"{'store':'none','max_pause':100}", "only for the stores"},
        {"{'store':'exec','postgres':{}}", "only for store postgres"},
        {"{'scheme':'hash','postgres':{}}", "directory, list or range"},
        {"{'scheme':'directory','store':'postgres'}", "must list"},
        {"{'scheme':'directory','postgres':{'tables':['a']}}", "must name the column"},
        {"{'scheme':'directory','postgres':{'tables':['a','a'],'column':'c'}}", "twice"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(refused); i++) {
        assert_int_equal(rest_try(scene->api, "PUT /v1/tables/u %s", refused[i][0]), 400);
        REQUIRE_TEXT(buf_text(&scene->api->body), "%s", refused[i][1]);
    }
    rest_ok(scene->api, "PUT /v1/tables/t " TWO_PARTITIONS);
    rest_refused(scene->api, 409, "conflict", "another definition",
                 "PUT /v1/tables/t {'scheme':'directory','partitions':2,'exec':{}}");
}

int main(int argc, char **argv)
{
    (void)argc;
    const struct CMUnitTest tests[] = {
        SCENE_TEST(test_the_hook_is_called_for_each_step),
        SCENE_TEST(test_a_failing_hook_rolls_the_move_back),
        SCENE_TEST(test_a_source_does_not_hold_for_a_slow_one),
        SCENE_TEST(test_a_key_can_be_assigned_while_its_partition_moves),
        SCENE_TEST(test_an_agent_without_its_journal_is_not_live),
        SCENE_TEST(test_bad_flags_and_definitions_are_refused),
    };
    return scenes_run(tests, G_N_ELEMENTS(tests), 1, argv);
}
