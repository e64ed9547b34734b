/* Each bad request gets an error that names its cause, and changes nothing. */
#include "tests/support/scene.h"
#include "tests/support/tables.h"

struct refusal {
    const char *request;
    long status;
    const char *code;
    const char *cause;
};

static void all_refused(void **state, const struct refusal *cases, size_t count)
{
    struct scene *scene = scene_start(state, 1);
    given_table(scene->api, "t", "{'scheme':'range','splits':['m']}");
    given_table(scene->api, "slots", "{'scheme':'modulo','partitions':2}");
    given_table(scene->api, "ints", "{'scheme':'directory','partitions':2,'key_type':'int'}");
    int64_t version = given_table(scene->api, "uuids", "{'scheme':'hash','partitions':2,'key_type':'uuid'}");
    for (const struct refusal *c = cases; c < cases + count; c++)
        rest_refused(scene->api, c->status, c->code, c->cause, "%s", c->request);
    assert_int_equal(instance_version(scene->directory), version);
}

#define CREATE "PUT /v1/tables/new "

static void test_bad_json(void **state)
{
    const struct refusal cases[] = {
        {CREATE "{'scheme':'hash',", 400, "bad_json", "column"},
        {CREATE "scheme=hash", 400, "bad_json", "column"},
        {CREATE "['hash']", 400, "bad_json", "object"},
        {CREATE "{'scheme':'hash'} trailing", 400, "bad_json", "column"},
        {CREATE "{'scheme':'hash','scheme':'range'}", 400, "bad_json", "scheme"},
        {CREATE "{'scheme':'h\xff'}", 400, "bad_json", "column"},
    };
    all_refused(state, cases, G_N_ELEMENTS(cases));
}

static void test_bad_definitions(void **state)
{
    const struct refusal cases[] = {

        {CREATE "{'scheme':'modulo'}", 400, "bad_request", "partitions"},
        {CREATE "{'scheme':'ring'}", 400, "bad_request", "ring"},
        {CREATE "{'scheme':'hash','partitons':4}", 400, "bad_request", "partitons"},
        {CREATE "{'scheme':'hash','partitions':0}", 400, "bad_request", "partitions"},
        {CREATE "{'scheme':'hash','partitions':1000001}", 400, "bad_request", "partitions"},
        {CREATE "{'scheme':'hash','partitions':4.5}", 400, "bad_request", "partitions"},
        {CREATE "{'scheme':'hash','partitions':'4'}", 400, "bad_request", "partitions"},
        {CREATE "{'scheme':'hash','hash':'kafka'}", 400, "bad_request", "kafka"},
        {CREATE "{'scheme':'hash','splits':['a']}", 400, "bad_request", "splits"},
        {CREATE "{'scheme':'hash','key_type':'float'}", 400, "bad_request", "float"},
        {CREATE "{'scheme':'modulo','partitions':2,'hash':'identity'}", 400, "bad_request", "int"},
        {CREATE "{'scheme':'range','splits':['pear','apple']}", 400, "bad_request", "apple"},
        {CREATE "{'scheme':'range','splits':['pear','pear']}", 400, "bad_request", "pear"},
        {CREATE "{'scheme':'range','key_type':'int','splits':['ten']}", 400, "bad_key", "ten"},
        {CREATE "{'scheme':'list','lists':[['NO','SE'],['SE']]}", 400, "bad_request", "SE"},
        {CREATE "{'scheme':'list','lists':[['NO']],'default':1}", 400, "bad_request", "default"},
        {CREATE "{'scheme':'directory','assign':'fastest'}", 400, "bad_request", "fastest"},
        {CREATE "{'scheme':'hash','store':'builtin'}", 409, "no_agents", "builtin"},
        {CREATE "{'scheme':'hash','store':'builtin','replicas':1}", 409, "no_agents", "builtin"},
        {CREATE "{'scheme':'hash','store':'postgres'}", 400, "unsupported", "postgres"},
        {CREATE "{'scheme':'hash','store':'exec'}", 409, "no_agents", "exec"},
        {CREATE "{'scheme':'hash','replicas':2}", 400, "unsupported", "replicas"},
        {"PUT /v1/tables/a%2Fb {'scheme':'hash'}", 400, "bad_request", "a/b"},
        {"PUT /v1/tables/.. {'scheme':'hash'}", 400, "bad_request", ".."},
    };
    all_refused(state, cases, G_N_ELEMENTS(cases));
}

static void test_bad_keys(void **state)
{
    g_autofree char *too_long = g_strnfill(1025, 'k');
    const struct refusal cases[] = {
        {textf("GET /v1/tables/t/keys/%s", too_long), 400, "bad_key", "1024"},
        {textf("PUT /v1/tables/t/keys/%s {'partition':0}", too_long), 400, "bad_key", "1024"},
        {"GET /v1/tables/t/keys/100%", 400, "bad_request", "%"},
        {"GET /v1/tables/t/keys/%zz", 400, "bad_request", "%"},
        {"POST /v1/tables/ints/keys/12x", 400, "bad_key", "12x"},
        {"POST /v1/tables/ints/keys/%201", 400, "bad_key", "int"},
        {"POST /v1/tables/ints/keys/9223372036854775808", 400, "bad_key", "int"},
        {"GET /v1/tables/uuids/keys/123e4567", 400, "bad_key", "uuid"},
        {"POST /v1/tables/t/lookup {'keys':['a','b','']}", 400, "bad_key", "2"},
        {"POST /v1/tables/t/lookup {'keys':[7]}", 400, "bad_key", "string"},
        {"POST /v1/tables/t/lookup {'keys':[{'base64':'*'}]}", 400, "bad_key", "base64"},
        {"POST /v1/tables/ints/lookup {'keys':[1.5]}", 400, "bad_key", "0"},
        {"POST /v1/tables/t/lookup {'keys':'a'}", 400, "bad_request", "keys"},
    };
    all_refused(state, cases, G_N_ELEMENTS(cases));
}

static void test_bad_changes(void **state)
{
    const struct refusal cases[] = {
        {"POST /v1/tables/ints/keys/1 {'partition':1}", 400, "bad_request", "PUT"},
        {"PUT /v1/tables/t/keys/k {}", 400, "bad_request", "partition"},
        {"PUT /v1/tables/t/keys/k {'partition':0,'agent':'a1'}", 400, "bad_request", "agent"},
        {"PUT /v1/tables/t/keys/k {'partition':-1}", 400, "bad_request", "partition"},
        {"PUT /v1/tables/t/keys/k {'partition':0,'force':true}", 400, "bad_request", "force"},
        {"PUT /v1/tables/t/keys/k {'partition':77}", 404, "not_found", "77"},
        {"PUT /v1/tables/t/keys/k {'agent':'nobody'}", 404, "not_found", "nobody"},
        {"PUT /v1/tables/t/keys/k?dryrun=true {'partition':1}", 400, "bad_request", "dryrun"},
        {"PUT /v1/tables/t/keys/k?dry_run=maybe {'partition':1}", 400, "bad_request", "dry_run"},
        {"DELETE /v1/tables/t?dry_run=true", 400, "bad_request", "dry_run"},
        {"POST /v1/tables/t/partitions/0/move {}", 400, "bad_request", "agent"},
        {"POST /v1/tables/t/partitions/77/move {'agent':'a1'}", 404, "not_found", "77"},
        {"POST /v1/tables/t/partitions/0/split {'at':'zebra'}", 409, "conflict", "zebra"},
        {"POST /v1/tables/t/partitions/1/split {'at':'m'}", 409, "conflict", "m"},
        {"POST /v1/tables/t/partitions/0/merge {'with':0}", 400, "bad_request", "another partition"},
        {"POST /v1/tables/t/partitions/0/merge {'with':77}", 404, "not_found", "77"},
        {"POST /v1/tables/t/import?format=xlsx key,partition\nk,0", 400, "bad_request", "xlsx"},
        {"POST /v1/tables/slots/partitions/0/split {}", 409, "conflict", "modulo"},
        {"DELETE /v1/agents/a1", 409, "conflict", "a1"},
        {"DELETE /v1/agents/nobody", 404, "not_found", "nobody"},
        {"DELETE /v1/operations/77", 404, "not_found", "77"},
    };
    all_refused(state, cases, G_N_ELEMENTS(cases));
}

static void test_bad_reads(void **state)
{
    const struct refusal cases[] = {
        {"GET /v2/tables", 404, "not_found", "/v2/tables"},
        {"POST /v1/tables/t {}", 405, "method_not_allowed", "GET"},
        {"GET /v1/tables/missing/partitions", 404, "not_found", "missing"},
        {"GET /v1/tables/t/keys/k?min_version=soon", 400, "bad_request", "min_version"},
        {"GET /v1/tables/t/export?target=zone", 400, "bad_request", "zone"},
        {"GET /v1/operations?state=paused", 400, "bad_request", "paused"},
        {"GET /v1/operations/77", 404, "not_found", "77"},
        {"GET /v1/history?limit=-1", 400, "bad_request", "limit"},
        {"GET /v1/watch?since=yesterday", 400, "bad_request", "since"},
    };
    all_refused(state, cases, G_N_ELEMENTS(cases));
}

static void test_too_large(void **state)
{
    struct scene *scene = scene_start(state, 1);
    struct rest *api = scene->api;
    int64_t version = given_table(api, "t", "{'scheme':'range','splits':['m']}");
    rest_refused(api, 413, "too_large", "KiB", "PUT /v1/tables/t/keys/k {'partition':1}%*s", 65536, "");
    /* With no length to refuse in advance, the bytes must be counted. */
    api->header = "Transfer-Encoding: chunked";
    rest_refused(api, 413, "too_large", "KiB", "PUT /v1/tables/t/keys/k {'partition':1}%*s", 65536, "");
    rest_refused(api, 413, "too_large", "MiB", CREATE "{'scheme':'hash'}%*s", 16 << 20, "");

    g_autoptr(GString) keys = g_string_new("'k'");
    for (int i = 1; i < 10000; i++)
        g_string_append(keys, ",'k'");
    assert_int_equal(
        length_at(rest_ok(api, "POST /v1/tables/t/lookup {'keys':[%s]}", keys->str), "partitions"), 10000);
    rest_refused(api, 413, "too_large", "10000", "POST /v1/tables/t/lookup {'keys':[%s,'k']}", keys->str);
    assert_int_equal(instance_version(scene->directory), version);
}

static void test_bad_flags(void **state)
{
    struct cluster *cluster = scene_empty(state)->cluster;
    /* agent id or NULL, flags, cause */
    const char *cases[][3] = {
        {NULL, "--graze-ms 1", "graze-ms"},
        {NULL, "--grace-ms soon", "grace-ms"},
        {NULL, "--max-moves 0", "max-moves"},
        {NULL, "--move-rate fast", "move-rate"},
        {NULL, "--root relative", "root"},
        {NULL, "--listen 127.0.0.1:70000", "listen"},
        {"a/b", "", "a/b"},
        {"a1", "--weight 0", "weight"},
        {"a1", "--health gopher://127.0.0.1:1", "health"},
        {"a1", "--endpoint redis://user:secret@127.0.0.1:1", "password"},
        {"a1", "--store paper", "paper"},
        {"a1", "--store postgres", "postgres"},
        {"a1", "--store exec", "exec"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        struct instance *daemon = cluster_launch(cluster, cases[i][0], cases[i][1]);
        REQUIRE(instance_await_exit(daemon) == 2);
        REQUIRE(instance_logged(daemon, cases[i][2]));
    }
}

int main(int argc G_GNUC_UNUSED, char **argv)
{
    const struct CMUnitTest tests[] = {
        SCENE_TEST(test_bad_json),    SCENE_TEST(test_bad_definitions), SCENE_TEST(test_bad_keys),
        SCENE_TEST(test_bad_changes), SCENE_TEST(test_bad_reads),       SCENE_TEST(test_too_large),
        SCENE_TEST(test_bad_flags),
    };
    return scenes_run(tests, G_N_ELEMENTS(tests), 1, argv);
}
