/* The partdir command and the examples, against a real cluster. */
#include <microhttpd.h>
#include <netinet/in.h>
#include <signal.h>

#include "tests/support/program.h"
#include "tests/support/tables.h"

static struct scene *scene_with_tenants(void **state, size_t agents)
{
    struct scene *scene = scene_start(state, agents);
    given_table(scene->api, "t", "{'scheme':'directory','partitions':4}");
    return scene;
}

static void test_help_and_bad_command_lines(void **state)
{
    struct scene *scene = scene_with_tenants(state, 1);
    assert_string_equal(OK("partdir --version"), "partdir " PARTDIR_VERSION "\n");
    OK("commands=$(partdir --help | sed -n '/^Commands/,/^$/s/^  \\([a-z]*\\) .*/\\1/p'); [[ $commands == "
       "*watch ]];"
       "for c in $commands; do [[ $(partdir $c --help) == *\"partdir $c [\"* ]]; done");
    REQUIRE_TEXT(OK("partdir help move"), "a whole partition to an agent");
    REFUSED(2, "a command is needed", "partdir");
    REFUSED(2, "unknown command \"lookpu\"", "partdir lookpu t a");
    REFUSED(2, "unknown option \"--yes\"", "partdir lookup t a --yes");
    REFUSED(2, "usage: partdir import TABLE FILE", "partdir import t");
    REFUSED(2, "not a directory URL", "partdir tables --directory ftp://127.0.0.1");
    REFUSED(2, "a partition must be a whole number", "partdir merge t 0 x");
    REFUSED(2, "--if-match takes", "partdir move t a --to 1 --if-match $'x\\nX: y'");
    REFUSED(1, "{\"error\":{\"code\":\"not_found\"", "partdir --json describe nothing");
    REFUSED(1, "cannot write standard output", "partdir tables >/dev/full");
}

static void test_tables(void **state)
{
    struct scene *scene = scene_start(state, 2);
    assert_string_equal(OK("partdir tables"), "No tables.\n");
    REQUIRE_SHAPE(JSON("partdir --json create h --partitions 6 --hash md5 --store none --replicas 1"),
                  "{'scheme':'hash','hash':'md5','partitions':6}");
    REQUIRE_SHAPE(JSON("partdir create r --key-type int --splits -10,5 --json"),
                  "{'scheme':'range','partitions':3}");
    REQUIRE_SHAPE(JSON("partdir create l --list NO,SE --list DE --default 1 --json"),
                  "{'scheme':'list','partitions':2,'default':1}");
    REQUIRE_SHAPE(
        JSON("echo '{\"scheme\":\"directory\",\"partitions\":2}' | partdir create d - --partitions 3 --json"),
        "{'scheme':'directory','partitions':3}");
    REQUIRE_TEXT(OK("partdir create m '{\"scheme\":\"modulo\",\"partitions\":5}'"),
                 "scheme modulo, partitions 5");
    REFUSED(2, "colour", "partdir create x '{\"scheme\":\"hash\",\"colour\":1}'");
    REFUSED(2, "malformed JSON", "partdir create x '{\"scheme\"'");
    REQUIRE_TEXT(OK("partdir describe r"), "[-10, 5)\n");
    REQUIRE_TEXT(OK("partdir split r 1 --at -2"), "the new one is 3");
    REQUIRE_TEXT(OK("partdir partitions r"), "[-2, 5)\n");
    REQUIRE_TEXT(OK("partdir merge r 1 3 --dry-run"), "merge");
    assert_int_equal(json_array_size(partitions_of(scene->api, "r")), 4);
    REQUIRE_TEXT(OK("partdir merge r 1 --with 3"), "Merged into partition 1");
    REQUIRE_TEXT(OK("partdir partitions r"), "[-10, 5)\n");
    REQUIRE_SHAPE(JSON("partdir status --json"),
                  "{'directories':[{'status':'ok'}],'agents':[{'id':'a1'},{'id':'a2'}],'operations':[],"
                  "'tables':[{'name':'d'},{'name':'h'},{'name':'l'},{'name':'m'},{'name':'r'}]}");
}

static void test_drop_asks_when_pins_would_be_lost(void **state)
{
    struct scene *scene = scene_with_tenants(state, 1);
    given_pin(scene->api, "t", "acme", 1);
    REFUSED(1, "has 1 pin; pass --yes", "partdir drop t");
    REQUIRE_TEXT(program_run(scene, 1, "echo n | " ON_TERMINAL("partdir drop t")), "Drop it? [y/N]");
    assert_int_equal(partition_of(scene->api, "t", "acme"), 1);
    REQUIRE_TEXT(OK("echo y | " ON_TERMINAL("partdir drop t")), "Dropped table t");
    OK("partdir create a --list x; partdir drop a --yes; partdir create b --partitions 2; partdir drop b");
    REQUIRE_SHAPE(JSON("partdir tables --json"), "{'tables':[]}");
}

static void test_keys_of_any_bytes(void **state)
{
    struct scene *scene = scene_with_tenants(state, 1);
    static const struct {
        const char *typed, *encoded, *shown;
    } keys[] = {
        {"🦉", "%F0%9F%A6%89", "🦉"},
        {"a/b", "a%2Fb", "a/b"},
        {"50%25", "50%2525", "50%25"},
        {"'a+b c'", "a%2Bb%20c", "a+b c"},
        {"..", "..", ".."},
        {"$'\\xff\\e[2J'", "%FF%1B%5B2J", "\\xff\\x1b[2J"},
        {"-- --json", "--json", "--json"},
        {"-- -", "-", "-"},
        {"--encoded a%00b", "a%00b", "a\\x00b"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        OK("LC_ALL=C partdir pin --partition %zu t %s", i % 4, keys[i].typed);
        REQUIRE_SHAPE(rest_ok(scene->api, "GET /v1/tables/t/keys/%s", keys[i].encoded), "{'partition':%zu}",
                      i % 4);
        REQUIRE_TEXT(OK("LC_ALL=C partdir lookup t %s", keys[i].typed), "\n%s  ", keys[i].shown);
        REQUIRE_SHAPE(JSON("echo %s | partdir lookup t --encoded --json", keys[i].encoded),
                      "{'partition':%zu}", i % 4);
    }
    REQUIRE_SHAPE(JSON("partdir history --table t --key a%%00b --encoded --json"),
                  "{'history':[{'action':'pin'}]}");
    assert_null(strchr(OK("partdir history; partdir operations; partdir history --json"), '\033'));
    OK("partdir create n --key-type int --splits 0,9007199254740993");
    assert_string_equal(OK("partdir lookup n -5 9007199254740992 9007199254740993 --json | jq .partition"),
                        "0\n1\n2\n");
}

static void test_lookup_from_standard_input(void **state)
{
    struct scene *scene = scene_start(state, 2);
    given_table(scene->api, "n", "{'scheme':'modulo','hash':'identity','key_type':'int','partitions':7}");
    OK("seq 4500 | partdir lookup n --json | jq .partition | cmp - <(seq 4500 | awk '{print $1 %% 7}')");
    assert_string_equal(OK("printf '\\xef\\xbb\\xbf8\\r\\n\\r\\n9' | partdir lookup n - | cut -c1-6"),
                        "KEY  P\n8    1\n9    2\n");
    REFUSED(2, "line 3002: ", "(seq 3001; echo x) | partdir lookup n");
    REFUSED(1, "nothing", "partdir lookup nothing </dev/null");

    given_table(scene->api, "l", "{'scheme':'list','lists':[['NO']]}");
    REQUIRE_SHAPE(program_json(scene, program_run(scene, 3, "partdir lookup l XX NO --json | jq -s .")),
                  "[{'key':'XX','partition':null,'owner':null},{'key':'NO','partition':0}]");
    REFUSED(3, "unmapped: 1 of 2 keys", "printf 'NO\\nXX\\n' | partdir lookup l");
}

static void test_moves(void **state)
{
    struct scene *scene = scene_with_tenants(state, 2);
    REQUIRE_SHAPE(JSON("partdir assign t acme --json"), "{'key':'acme','pinned':true}");
    REQUIRE_TEXT(OK("partdir move t acme --agent a2"), " on a2 ");
    REQUIRE_TEXT(OK("partdir move t acme a1"), " on a1 ");
    REQUIRE_TEXT(OK("partdir move t acme --to 2"), "\"acme\" is in partition 2 ");
    const char *etag = text_at(JSON("partdir lookup t acme --json"), "etag");
    REQUIRE_TEXT(OK("partdir move t acme --partition 3 --dry-run"), "dry run");
    OK("partdir move t acme --partition 3 --if-match %s", etag);
    program_run(scene, 6, "partdir move t acme --partition 0 --if-match '%s'", etag);
    program_run(scene, 6, "partdir pin t acme 0 --if-unmapped");
    assert_int_equal(partition_of(scene->api, "t", "acme"), 3);

    const char *other = g_str_equal(leader_of(scene->api, "t", 3), "a1") ? "a2" : "a1";
    int id = (int)int_at(JSON("partdir move t --partition 3 --to %s --no-wait --json", other), "operation");
    REQUIRE_TEXT(OK("partdir wait %d", id), "(move) is done");
    assert_string_equal(leader_of(scene->api, "t", 3), other);
    REQUIRE_TEXT(OK("partdir move t --partition 3 --agent %s", other), "Nothing to change");
    REQUIRE_TEXT(OK("partdir operations %d", id), "hand_over");
    REQUIRE_SHAPE(JSON("partdir operations --table t --limit 1 --json"), "{'operations':[{'id':%d}]}", id);
    program_run(scene, 1, "partdir cancel %d", id);
    REQUIRE_TEXT(OK("partdir unpin t acme"), "\"acme\" is unmapped");

    struct instance *numbered = cluster_agent(scene->cluster, "1", "");
    instance_await_agent(scene->directory, numbered, true);
    REFUSED(2, "say --agent or --partition", "partdir move t acme --to 1");
    instance_stop(numbered);
    instance_await_agent(scene->directory, numbered, false);
    REQUIRE_TEXT(OK("partdir forget 1"), "Forgot agent 1");
    REQUIRE_SHAPE(JSON("partdir agents --json"), "{'agents':[{'id':'a1'},{'id':'a2'}]}");
}

static void test_import_and_export(void **state)
{
    struct scene *scene = scene_with_tenants(state, 2);
    scratch_write(scene->cluster->folder, "in.csv", "Customer;Shard #\r\nacme;1\r\nZürich;2\r\n");
    const char *import = "partdir import t in.csv --key-column Customer --target-column 'Shard #'";
    REQUIRE_TEXT(OK("%s --dry-run", import), "2 to add");
    assert_string_equal(OK("partdir export t"), "key,partition\n");
    REQUIRE_TEXT(OK("%s", import), "2 added");
    REFUSED(2, "line 3", "printf 'key,partition\\nx,1\\ny,\\n' | partdir import t -");
    REFUSED(2, "cannot read absent.csv", "partdir import t absent.csv");
    OK("(echo key,partition; seq -f key-%%g,3 200000) >big.csv");
    REQUIRE_TEXT(OK(ON_TERMINAL("partdir import t big.csv")), "Uploading [####");

    given_table(scene->api, "copy", "{'scheme':'directory','partitions':4}");
    OK("partdir export t --format jsonl --output out; partdir import copy - --format jsonl <out");
    assert_string_equal(pins_digest(scene->api, "copy"), pins_digest(scene->api, "t"));
    REQUIRE_TEXT(OK("partdir export t --target agent"), "\nacme,%s\n", leader_of(scene->api, "t", 1));
    REFUSED(1, "cannot write", "partdir export t >/dev/full");
    REFUSED(1, "cannot write", "trap '' XFSZ; ulimit -f 8; partdir export t --output out");
    REFUSED(1, "nothing", "partdir export nothing --output out");
    assert_string_equal(OK("wc -l out*"), "200002 out\n");
}

static void test_export_that_is_cut_off_fails(void **state)
{
    struct scene *scene = scene_with_tenants(state, 1);
    OK("(echo key,partition; seq -f %%01000g,3 40000) | partdir import t -; mkfifo resume");
    struct program *export = program_start(scene, "partdir export t | (head -n 2; cat resume -) | cut -c1-3");
    /* The reader stalls after its first lines, until the fifo is closed. */
    struct program *resume = program_start(scene, "exec 3>resume; echo waiting; exec sleep 60");
    WAIT_UNTIL(*program_out(resume));
    instance_kill(scene->directory);
    process_stop(&resume->process, PATIENCE_MS);
    assert_int_equal(program_await(export), 4);
    REQUIRE_TEXT(program_err(export), "was cut off");
}

static void test_failover(void **state)
{
    struct scene *scene = scene_with_tenants(state, 1);
    struct instance *first = cluster_directory(scene->cluster, "");
    const char *both = textf("--directory %s,%s", first->url, scene->directory->url);
    instance_freeze(first);
    OK("partdir %s pin t frozen 1", both);
    assert_int_equal(partition_of(scene->api, "t", "frozen"), 1);
    instance_kill(first);
    REQUIRE_SHAPE(JSON("partdir lookup t frozen --json %s", both), "{'partition':1}");
    REQUIRE_SHAPE(JSON("partdir status --json %s", both),
                  "{'directories':[{'status':'down'},{'status':'ok'}]}");
    REFUSED(4, first->url, "partdir pin t a 1 --directory %s", first->url);

    struct proxy *no_zookeeper = scene_proxy(scene, 0);
    struct instance *mapless =
        cluster_launch(scene->cluster, NULL, textf("--zookeeper %s", proxy_address(no_zookeeper)));
    WAIT_UNTIL(rest_try(mapless->api, "GET /v1/health") == 503);
    REQUIRE_TEXT(OK("partdir tables --directory %s,%s", mapless->url, scene->directory->url), "directory");
}

static void test_change_with_unknown_outcome_is_not_resent(void **state)
{
    struct scene *scene = scene_start(state, 1);
    given_table(scene->api, "h", "{'scheme':'hash','partitions':2}");
    struct proxy *proxy = scene_proxy(scene, scene->directory->port);
    proxy_mute_after(proxy, "/split");
    struct program *split = program_start(scene, "partdir split h 0 --directory %s,%s", proxy_address(proxy),
                                          scene->directory->url);
    rest_await(scene->api, "/v1/tables/h", "{'partitions':3}");
    proxy_cut(proxy, scene->directory->port);
    assert_int_equal(program_await(split), 5);
    REQUIRE_TEXT(program_err(split), "may or may not have been made");
    REQUIRE_SHAPE(rest_ok(scene->api, "GET /v1/tables/h"), "{'partitions':3}");
}

static enum MHD_Result on_scripted_request(void *script, struct MHD_Connection *connection,
                                           const char *url G_GNUC_UNUSED, const char *method G_GNUC_UNUSED,
                                           const char *version G_GNUC_UNUSED, const char *body G_GNUC_UNUSED,
                                           size_t *body_len G_GNUC_UNUSED, void **request G_GNUC_UNUSED)
{
    const char ***next = script;
    if (!**next)
        return MHD_NO;
    char *json;
    unsigned status = strtoul(*(*next)++, &json, 10);
    json = g_strdelimit(g_strdup(json), "'", '"');
    struct MHD_Response *reply = MHD_create_response_from_buffer(strlen(json), json, MHD_RESPMEM_MUST_FREE);
    enum MHD_Result result = MHD_queue_response(connection, status, reply);
    MHD_destroy_response(reply);
    return result;
}

/* For answers that a real directory gives only after a long wait or under overload. Gives its address. */
static const char *scripted_directory(struct scene *scene, const char **script)
{
    const char ***next = scene_defer(scene, g_free, g_memdup2(&script, sizeof script));
    struct sockaddr_in loopback = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    struct MHD_Daemon *server =
        MHD_start_daemon(MHD_USE_INTERNAL_POLLING_THREAD, 0, NULL, NULL, on_scripted_request, next,
                         MHD_OPTION_SOCK_ADDR, &loopback, MHD_OPTION_END);
    REQUIRE(server);
    scene_defer(scene, (GDestroyNotify)MHD_stop_daemon, server);
    return textf("127.0.0.1:%u", MHD_get_daemon_info(server, MHD_DAEMON_INFO_BIND_PORT)->port);
}

static void test_load_backs_off_and_stops_at_a_full_disk(void **state)
{
    static const char *script[] = {
        "200 {'store':'builtin'}",
        "503 {'error':{'code':'overloaded','message':'busy'}}",
        "207 {'results':[{'version':1},{'error':{'code':'overloaded','message':'busy'}}]}",
        "207 {'results':[{'error':{'code':'overloaded','message':'busy'}},{'version':2}]}",
        "200 {'store':'builtin'}",
        "207 {'results':[{'version':1},{'error':{'code':'disk_full','message':'a2 is full'}}]}",
        NULL};
    struct scene *scene = scene_empty(state);
    const char *load = textf("printf 'id\\na\\nb' | partdir load t - --key id --directory %s",
                             scripted_directory(scene, script));
    assert_string_equal(OK("%s", load), "Rows written to t: 2.\n");
    REFUSED(1, "line 3: a2 is full\npartdir: 1 of 2 rows were written, 1 failed", "%s", load);
}

static void test_long_operation_is_followed_to_its_end(void **state)
{
    static const char *script[] = {
        "200 {'store':'none'}",
        "202 {'operation':9}",
        "200 {'state':'running','steps_done':1,'steps_total':2}",
        "200 {'id':9,'kind':'unpin','state':'done','version':44}",
        "404 {'error':{'code':'unmapped','message':''}}",
        "202 {'operation':10}",
        "200 {'id':10,'state':'failed','error':'a2 is down','steps_done':1,'steps_total':2}",
        "202 {'operation':11}",
        NULL};
    struct scene *scene = scene_empty(state);
    const char *unpin = textf("partdir unpin t k --directory %s", scripted_directory(scene, script));
    REQUIRE_TEXT(OK(ON_TERMINAL("%s"), unpin),
                 " 50%%  \033[K\r\033[KOperation 9 (unpin) is done (version 44).");
    REFUSED(1, "failed after 1 of 2 steps: a2 is down", "%s", unpin);
    REFUSED(5, "partdir wait 11", "%s", unpin);
}

static void test_watch_resumes_without_a_gap(void **state)
{
    struct scene *scene = scene_with_tenants(state, 1);
    struct proxy *proxy = scene_proxy(scene, scene->directory->port);
    struct program *watch = program_start(scene, "exec partdir watch --directory %s", proxy_address(proxy));
    WAIT_UNTIL(strstr(program_err(watch), "following"));
    int before = (int)given_pin(scene->api, "t", "before", 1);
    WAIT_UNTIL(strstr(program_out(watch), textf("%d  t: \"before\" pinned to partition 1\n", before)));
    proxy_cut(proxy, 0);
    WAIT_UNTIL(strstr(program_err(watch), "trying again"));
    given_pin(scene->api, "t", "during", 2);
    proxy_cut(proxy, scene->directory->port);
    WAIT_UNTIL(strstr(program_out(watch), "\"during\" pinned"));
    assert_string_equal(OK("grep -c pinned %s", watch->out_path), "2\n");

    struct program *replay = program_start(scene, "exec partdir watch --json --since %d", before);
    WAIT_UNTIL(strchr(program_out(replay), '\n'));
    assert_non_null(
        shape_find(value_at(program_json(scene, program_out(replay)), "changes"), "{'key':'during'}"));
}

static void test_token_comes_from_the_environment(void **state)
{
    struct scene *scene = scene_empty(state);
    const char *token = scene->cluster->token = "0123456789abcdef01";
    const char *file = scratch_write(scene->cluster->folder, "tokens", textf("admin %s\n", token));
    scene_fill(scene, 0, textf("--token-file %s", file), "");
    REFUSED(1, "PARTDIR_TOKEN", "partdir tables");
    assert_string_equal(OK("PARTDIR_TOKEN=%s partdir tables", token), "No tables.\n");
}

static void test_examples_follow_a_move(void **state)
{
    struct scene *scene = scene_with_tenants(state, 2);
    given_pin(scene->api, "t", "acme", 0);
    const char *from = leader_of(scene->api, "t", 0), *to = g_str_equal(from, "a1") ? "a2" : "a1";
    struct program *follow = program_start(scene, "exec follow $PARTDIR_DIRECTORY t nobody acme");
    struct program *service = program_start(scene, "exec service $PARTDIR_DIRECTORY %s", from);
    WAIT_UNTIL(strstr(program_out(follow), textf("acme: partition 0 on %s", from)));
    WAIT_UNTIL(strstr(program_out(service), "gained t partition 0"));
    OK("partdir move t --partition 0 --to %s", to);
    WAIT_UNTIL(strstr(program_out(follow), textf("acme: partition 0 on %s", to)));
    WAIT_UNTIL(strstr(program_out(service), "lost t partition 0"));
    assert_string_equal(OK("grep -c nobody %s", follow->out_path), "1\n");
}

int main(int argc G_GNUC_UNUSED, char **argv)
{
    const struct CMUnitTest tests[] = {
        SCENE_TEST(test_help_and_bad_command_lines),
        SCENE_TEST(test_tables),
        SCENE_TEST(test_drop_asks_when_pins_would_be_lost),
        SCENE_TEST(test_keys_of_any_bytes),
        SCENE_TEST(test_lookup_from_standard_input),
        SCENE_TEST(test_moves),
        SCENE_TEST(test_import_and_export),
        SCENE_TEST(test_export_that_is_cut_off_fails),
        SCENE_TEST(test_failover),
        SCENE_TEST(test_change_with_unknown_outcome_is_not_resent),
        SCENE_TEST(test_load_backs_off_and_stops_at_a_full_disk),
        SCENE_TEST(test_long_operation_is_followed_to_its_end),
        SCENE_TEST(test_watch_resumes_without_a_gap),
        SCENE_TEST(test_token_comes_from_the_environment),
        SCENE_TEST(test_examples_follow_a_move),
    };
    return scenes_run(tests, G_N_ELEMENTS(tests), 1, argv);
}
