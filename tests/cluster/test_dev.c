/* partdir dev, and the demo that is built on it. */
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "tests/support/program.h"
#include "tests/support/tables.h"

struct dev {
    struct program *program;
    json_t *processes;
    struct rest *api;
};

static struct rest *api_new(struct scene *scene, const char *url)
{
    return scene_defer(scene, (GDestroyNotify)rest_free, rest_new(url));
}

/* `prefix` goes before the command, such as variables or a change of user. */
static struct dev dev_start(struct scene *scene, const char *prefix, const char *options)
{
    struct program *program =
        program_start(scene, "exec env %s partdir dev --json --port 0 %s", prefix, options);
    check_note_log(program->err_path);
    WAIT_UNTIL(strchr(program_out(program), '\n') || process_wait(&program->process, 0));
    json_t *ready = program_json(scene, program_out(program));
    return (struct dev){program, value_at(ready, "processes"), api_new(scene, text_at(ready, "directory"))};
}

static pid_t pid_of(const struct dev *dev, const char *name)
{
    return (pid_t)int_at(shape_find(dev->processes, "{'name':'%s'}", name), "pid");
}

/* An orphan stays a zombie where nothing reaps it, so kill(pid, 0) would not do. */
static bool all_ended(const struct dev *dev)
{
    for (size_t i = 0; i < json_array_size(dev->processes); i++)
        if (access(textf("/proc/%d/exe", (int)int_at(json_array_get(dev->processes, i), "pid")), F_OK) == 0)
            return false;
    return true;
}

static void dev_stop(struct dev *dev, int number)
{
    process_signal(&dev->program->process, number);
    assert_int_equal(program_await(dev->program), 0);
    REQUIRE(all_ended(dev));
}

static void test_data_and_owners_survive_a_stop_and_a_kill(void **state)
{
    struct scene *scene = scene_empty(state);
    const char *strays = "PARTDIR_ROOT=bad PARTDIR_TOKEN_FILE=absent PARTDIR_ZONE=z XDG_DATA_HOME=$PWD";
    struct dev dev = dev_start(scene, strays, "");
    REQUIRE_SHAPE(
        rest_ok(dev.api, "GET /v1/agents"),
        "{'agents':[{'id':'a1','live':true,'zone':null},{'id':'a2','live':true},{'id':'a3','live':true}]}");
    given_table(dev.api, "t", "{'scheme':'hash','partitions':9,'replicas':1}");
    rest_ok(dev.api, "PUT /v1/tables/t/rows/acme {'kept':true}");
    given_pin(dev.api, "t", "acme", 4);
    const char *owners = partitions_digest(dev.api, "t");
    program_refused(scene, 1, "another `partdir dev` is using", "partdir dev --port 0 --data partdir/dev");
    dev_stop(&dev, SIGINT);
    program_refused(scene, 1, "was made with --store builtin",
                    "partdir dev --port 0 --data partdir/dev --store none");

    dev = dev_start(scene, "", "--data partdir/dev");
    assert_string_equal(partitions_digest(dev.api, "t"), owners);
    process_signal(&dev.program->process, SIGKILL);
    WAIT_UNTIL(all_ended(&dev));

    dev = dev_start(scene, "", "--data partdir/dev");
    assert_string_equal(partitions_digest(dev.api, "t"), owners);
    assert_int_equal(partition_of(dev.api, "t", "acme"), 4);
    REQUIRE_SHAPE(rest_ok(dev.api, "GET /v1/tables/t/rows/acme"), "{'kept':true}");
    dev_stop(&dev, SIGHUP);
}

static void test_children_come_back(void **state)
{
    struct scene *scene = scene_empty(state);
    struct dev dev = dev_start(scene, "", "--agents 2 --data data --store none");
    given_table(dev.api, "t", "{'scheme':'hash','partitions':4}");
    kill(pid_of(&dev, "a2"), SIGKILL);
    rest_await(dev.api, "/v1/agents", "{'agents':[{'partitions':4},{'live':false,'partitions':0}]}");
    REQUIRE_TEXT(program_err(dev.program), "a2 was killed by signal 9; it starts again in 12 s");

    kill(pid_of(&dev, "directory"), SIGKILL);
    kill(pid_of(&dev, "zookeeper"), SIGKILL);
    rest_await(dev.api, "/v1/agents", "{'agents':[{'live':true},{'live':true}]}");
    given_pin(dev.api, "t", "acme", 1);
    dev_stop(&dev, SIGTERM);
}

static void test_suggestions_work_as_typed(void **state)
{
    struct scene *scene = scene_empty(state);
    struct program *dev = program_start(scene, "PATH=/usr/bin:/bin exec %s dev --port 0 --data data",
                                        build_path("bin/partdir"));
    check_note_log(dev->err_path);
    WAIT_UNTIL(strstr(program_out(dev), "Ctrl-C stops") || process_wait(&dev->process, 0));
    const char *out = OK("grep '^  ' %s | PATH=/usr/bin:/bin no_proxy=127.0.0.1 bash -e", dev->out_path);
    REQUIRE_TEXT(out, " on a1 ");
    REQUIRE_TEXT(out, "Ada LovelaceAda Lovelace");
}

static void test_failures_to_start_name_their_cause(void **state)
{
    struct scene *scene = scene_start(state, 0);
    program_refused(scene, 1, "in use", "partdir dev --data data --port %u", scene->directory->port);
    program_refused(scene, 1, "default-jre-headless", "PATH=%s partdir dev --data data --port 0",
                    build_path("bin"));
    program_refused(scene, 1, "QuorumPeerMain",
                    "PARTDIR_ZOOKEEPER_CLASSPATH=$PWD/absent.jar partdir dev --data data --port 0");
    program_refused(scene, 2, "--agents must be a whole number",
                    "partdir dev --data data --port 0 --agents many");
}

static void test_an_ordinary_user_runs_installed_copies(void **state)
{
    struct scene *scene = scene_empty(state);
    program_run(scene, 0, "mkdir cli daemons 'dätä dir'; cp %s cli; cp %s-* daemons; chmod -R a+rwX .",
                build_path("bin/partdir"), build_path("bin/partdir"));
    const char *user =
        geteuid() == 0 ? "setpriv --reuid 65534 --regid 65534 --clear-groups --pdeathsig TERM" : "";
    struct dev dev = dev_start(scene, textf("LC_ALL=C PATH=$PWD/cli:$PWD/daemons:$PATH %s", user),
                               "--agents 1 --data 'dätä dir'");
    REQUIRE_SHAPE(rest_ok(dev.api, "GET /v1/agents"), "{'agents':[{'id':'a1','live':true}]}");
    REQUIRE_TEXT(program_run(scene, 0, "readlink /proc/%d/exe", pid_of(&dev, "a1")),
                 "/daemons/partdir-agent");
    dev_stop(&dev, SIGTERM);
}

static void test_demo(void **state)
{
    struct scene *scene = scene_start(state, 0);
    g_autofree char *script = g_canonicalize_filename("deploy/demo", NULL);
    struct program *demo = program_start(scene, "mkdir tmp; TMPDIR=$PWD/tmp PARTDIR_DEMO_PORT=%u exec %s %s",
                                         scene->directory->port, script, build_path("."));
    check_note_log(demo->err_path);
    WAIT_UNTIL(strstr(program_out(demo), "Ctrl-C stops") || process_wait(&demo->process, 0));
    const char *out = program_out(demo);
    REQUIRE_TEXT(out, "is taken");
    REQUIRE_TEXT(out, "\"key\":\"co.uk\"");
    REQUIRE_TEXT(out, "\"name\":\"Oslo\",\"type\":\"County\"}\nHTTP 200\n");
    REQUIRE_TEXT(out, "\nHTTP 421\n");
    REQUIRE_TEXT(out, " visits\n2\n");
    REQUIRE_TEXT(out, "Ctrl-C stops");
    assert_string_equal(program_run(scene, 0, "grep -c '^router> co.uk: partition' %s", demo->out_path),
                        "2\n");

    struct rest *api = api_new(scene, program_run(scene, 0, "jq -j .directory tmp/*/dev.json"));
    assert_true(int_at(rest_ok(api, "GET /v1/tables/suffixes"), "pins") > 5000);
    assert_true(int_at(rest_ok(api, "GET /v1/tables/countries"), "pins") > 200);
    int version = (int)int_at(rest_ok(api, "PUT /v1/tables/suffixes/keys/co.uk {'agent':'a1'}"), "version");
    WAIT_UNTIL(strstr(program_out(demo) + strlen(out), textf("(version %d)", version)));

    process_signal(&demo->process, SIGINT);
    assert_int_equal(program_await(demo), 0);
    assert_int_equal(rest_try(api, "GET /v1/health"), 0);
    assert_string_equal(program_run(scene, 0, "ls tmp"), "");
}

int main(int argc G_GNUC_UNUSED, char **argv)
{
    const struct CMUnitTest tests[] = {
        SCENE_TEST(test_data_and_owners_survive_a_stop_and_a_kill),
        SCENE_TEST(test_children_come_back),
        SCENE_TEST(test_suggestions_work_as_typed),
        SCENE_TEST(test_failures_to_start_name_their_cause),
        SCENE_TEST(test_an_ordinary_user_runs_installed_copies),
        SCENE_TEST(test_demo),
    };
    return scenes_run(tests, G_N_ELEMENTS(tests), 1, argv);
}
