/* Safe defaults: loopback only, tokens and their roles, other sites' pages, and ZooKeeper's ACLs. */
#include "common/rows/internal.h"
#include "router/rows/request.h"
#include "tests/support/routing.h"
#include "tests/support/tables.h"
#include "tests/support/znodes.h"

enum role { NOBODY, READ, WRITE, ADMIN, ROLE_COUNT };
static const char *const tokens[ROLE_COUNT] = {NULL, "read-0123456789abcdef", "write-0123456789abcdef",
                                               "admin-0123456789abcdef"};

#define CREDENTIALS "partdir:correct-horse"
#define TABLE "{'scheme':'hash','partitions':4,'replicas':1}"

static struct scene *tokens_start(void **state, const char *store)
{
    struct scene *scene = scene_empty(state);
    const char *lines = textf("# role token name\nread %s\nwrite %s signup\n\nadmin %s ops\n", tokens[READ],
                              tokens[WRITE], tokens[ADMIN]);
    const char *flags = textf("--token-file %s", scratch_write(scene->cluster->folder, "tokens", lines));
    scene->cluster->token = tokens[ADMIN];
    scene_fill(scene, 1, flags, textf("%s %s", flags, store));
    given_table(scene->api, "t", TABLE);
    return scene;
}

static const char *credentials_flag(struct cluster *cluster, const char *credentials)
{
    return textf("--zookeeper-auth-file %s",
                 scratch_write(cluster->folder, credentials, textf("%s\n", credentials)));
}

static void both_daemons_refuse(struct cluster *cluster, const char *flags, const char *advice)
{
    const char *ids[] = {NULL, "a1"};
    for (size_t i = 0; i < G_N_ELEMENTS(ids); i++) {
        struct instance *daemon =
            cluster_launch(cluster, ids[i], textf("%s %s", flags, i ? "--advertise 127.0.0.1:1" : ""));
        REQUIRE(instance_await_exit(daemon) == 2);
        REQUIRE(instance_logged(daemon, advice));
        REQUIRE(!instance_logged(daemon, "listening on 0.0.0.0"));
    }
}

static void test_listening_elsewhere_needs_tokens(void **state)
{
    both_daemons_refuse(scene_empty(state)->cluster, "--listen 0.0.0.0:0", "--token-file");
}

static void test_a_zookeeper_elsewhere_needs_credentials(void **state)
{
    struct cluster *cluster = scene_empty(state)->cluster;
    /* Not a loopback address, yet it could reach nothing but this test's own server. */
    const char *elsewhere = textf("0.0.0.0:%u", cluster->ensemble->ports[0].client);
    both_daemons_refuse(cluster, textf("--zookeeper %s", elsewhere), "--zookeeper-auth-file");
    both_daemons_refuse(cluster, textf("--zookeeper %s,%s", cluster->ensemble->hosts, elsewhere),
                        "--zookeeper-auth-file");
}

static void test_a_bad_token_file_is_refused(void **state)
{
    struct cluster *cluster = scene_empty(state)->cluster;
    const char *files[][2] = {
        {"", "no token"}, {"# ours\nadmin short\n", "line 2"}, {"owner 0123456789abcdef\n", "line 1"}};
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++)
        both_daemons_refuse(cluster,
                            textf("--token-file %s", scratch_write(cluster->folder, "tokens", files[i][0])),
                            files[i][1]);
}

struct access {
    enum role least;
    long status;
    const char *request;
};

static void roles_check(struct scene *scene, struct rest *api, const struct access *endpoints, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const char *request = endpoints[i].request;
        int64_t version = instance_version(scene->directory);
        enum role role = NOBODY;
        for (; role < endpoints[i].least; role++) {
            api->token = tokens[role];
            rest_refused(api, role ? 403 : 401, role ? "forbidden" : "unauthorized", "token", "%s", request);
        }
        assert_int_equal(instance_version(scene->directory), version);

        api->token = tokens[role];
        assert_int_equal(rest_try(api, "%s", request), endpoints[i].status);
        /* A repeat may find its work done, but a higher role is never turned away. */
        while (++role < ROLE_COUNT) {
            api->token = tokens[role];
            assert_not_in_range(rest_try(api, "%s", request), 401, 403);
        }
    }
}

static void test_every_endpoint_with_every_role(void **state)
{
    struct scene *scene = tokens_start(state, "");
    struct rest *api = scene->api;
    const struct access endpoints[] = {
        {NOBODY, 200, "GET /"},
        {NOBODY, 200, "GET /v1/health"},
        {READ, 200, "GET /v1/agents"},
        {READ, 200, "GET /v1/tables"},
        {READ, 200, "GET /v1/tables/t"},
        {READ, 200, "GET /v1/tables/t/partitions"},
        {READ, 200, "GET /v1/tables/t/keys/k"},
        {READ, 200, "POST /v1/tables/t/lookup {'keys':['k']}"},
        {READ, 200, "GET /v1/tables/t/export"},
        {READ, 200, "GET /v1/operations"},
        {READ, 404, "GET /v1/operations/999"},
        {READ, 200, "GET /v1/history"},
        {READ, 400, "GET /v1/watch?since=never"},
        {READ, 400, "GET /v1/feed?since=never"},
        {WRITE, 200, "POST /v1/tables/t/keys/k"},
        {WRITE, 200, "POST /v1/tables/t/move {'keys':['j'],'partition':1}"},
        {WRITE, 200, "PUT /v1/tables/t/keys/k {'partition':1}"},
        {WRITE, 200, "DELETE /v1/tables/t/keys/k"},
        {WRITE, 200, "POST /v1/tables/t/import key,partition\nk,2"},
        {ADMIN, 200, "POST /v1/tables/t/partitions/0/move {'agent':'a1'}"},
        {ADMIN, 200, "POST /v1/tables/t/partitions/0/split {}"},
        {ADMIN, 200, "POST /v1/tables/t/partitions/2/merge {'with':3}"},
        {ADMIN, 404, "DELETE /v1/operations/999"},
        {ADMIN, 409, "DELETE /v1/agents/a1"},
        {ADMIN, 409, "POST /v1/agents/a1/reset {'lose_rows':true}"},
        {ADMIN, 400, "POST /v1/internal/report junk"},
        {ADMIN, 200, "PUT /v1/tables/u " TABLE},
        {ADMIN, 200, "DELETE /v1/tables/u"},
    };
    roles_check(scene, api, endpoints, G_N_ELEMENTS(endpoints));
    REQUIRE_SHAPE(rest_ok(api, "GET /v1/history?table=t&limit=3"),
                  "{'history':[{'actor':'ops'},{'actor':'ops'},{'actor':'signup'}]}");
    assert_false(instance_logged(scene->directory, tokens[ADMIN]));
}

static void test_every_row_endpoint_with_every_role(void **state)
{
    struct scene *scene = tokens_start(state, BUILTIN);
    const struct access everywhere[] = {
        {NOBODY, 200, "GET /v1/health"},
        {WRITE, 200, "PUT /v1/tables/t/rows/k 1"},
        {WRITE, 200, "PUT /v1/tables/t/rows/k/r 1"},
        {WRITE, 200, "POST /v1/tables/t/batch {'writes':[{'key':'k','value':2}]}"},
        {READ, 200, "GET /v1/tables/t/rows/k"},
        {READ, 200, "GET /v1/tables/t/rows/k/r"},
        {READ, 200, "GET /v1/tables/t/rows?key=k"},
        {WRITE, 200, "DELETE /v1/tables/t/rows/k"},
        {WRITE, 200, "DELETE /v1/tables/t/rows/k/r"},
        {READ, 400, "POST " ROWS_READ_PATH " junk"},
        {WRITE, 400, "POST " ROWS_WRITE_PATH " junk"},
    };
    const struct access on_agents[] = {
        {ADMIN, 400, "POST " STREAM_PATH " junk"},
        {ADMIN, 400, "POST " BEAT_PATH " junk"},
        {ADMIN, 200, "GET " HAS_ROWS_PATH "0"},
    };
    roles_check(scene, scene->api, everywhere, G_N_ELEMENTS(everywhere));
    roles_check(scene, scene->agents[0]->api, everywhere, G_N_ELEMENTS(everywhere));
    roles_check(scene, scene->agents[0]->api, on_agents, G_N_ELEMENTS(on_agents));
    assert_false(instance_logged(scene->agents[0], tokens[ADMIN]));
}

static void test_the_library_needs_the_write_role_to_write(void **state)
{
    struct scene *scene = tokens_start(state, BUILTIN);
    struct partdir_options options = PARTDIR_OPTIONS_INIT;
    options.token = tokens[WRITE];
    struct partdir_table *writer = routing_table(scene_router(scene, scene->directory->url, &options), "t");
    options.token = tokens[READ];
    struct partdir_table *reader = routing_table(scene_router(scene, scene->directory->url, &options), "t");

    assert_int_equal(partdir_put(writer, "k", 1, "", 0, "kept", 4, NULL, NULL), PARTDIR_OK);
    assert_int_equal(partdir_put(reader, "k", 1, "", 0, "lost", 4, NULL, NULL), PARTDIR_UNAUTHORIZED);
    assert_int_equal(partdir_delete(reader, "k", 1, "", 0, NULL), PARTDIR_UNAUTHORIZED);
    struct partdir_value value;
    assert_int_equal(partdir_get(reader, "k", 1, "", 0, NULL, &value), PARTDIR_OK);
    assert_string_equal(scene_defer(scene, free, value.data), "kept");
}

static void test_near_misses_are_not_tokens(void **state)
{
    struct rest *api = tokens_start(state, "")->api;
    const char *wrong[] = {textf("%.20s", tokens[ADMIN]), textf("%s0", tokens[ADMIN]), "ops", ""};
    for (size_t i = 0; i < G_N_ELEMENTS(wrong); i++) {
        api->token = wrong[i];
        rest_refused(api, 401, "unauthorized", "token", "GET /v1/tables");
        assert_non_null(rest_header(api, "WWW-Authenticate"));
    }
}

static void test_routers_need_a_token(void **state)
{
    struct scene *scene = tokens_start(state, "");
    const char *url = scene->directory->url;
    struct partdir_options options = PARTDIR_OPTIONS_INIT;
    routing_refused(url, options, PARTDIR_UNAUTHORIZED);
    options.token = "wrong-0123456789abcdef";
    routing_refused(url, options, PARTDIR_UNAUTHORIZED);

    options.token = tokens[READ];
    struct partdir_router *given = scene_router(scene, url, &options);
    g_setenv("PARTDIR_TOKEN", tokens[READ], true);
    struct partdir_router *inherited = scene_router(scene, url, NULL);
    given_pin(scene->api, "t", "k", 1);
    routing_compare(given, scene->api, "t", slice_text("k"));
    routing_compare(inherited, scene->api, "t", slice_text("k"));
}

static void test_other_sites_are_refused(void **state)
{
    struct scene *scene = scene_start(state, 1);
    struct rest *api = scene->api;
    unsigned port = scene->directory->port;
    int64_t version = given_table(api, "t", TABLE);
    const char *foreign[] = {
        "Origin: https://site.example",          "Origin: null",
        "Origin: http://localhost.site.example", textf("Origin: http://127.0.0.1:%u", port + 1),
        textf("Host: site.example:%u", port),    textf("Host: 127.0.0.1.site.example:%u", port)};
    const char *requests[] = {"GET /v1/tables/t/keys/k", "GET /v1/watch?since=never",
                              "POST /v1/tables/t/import key,partition\nk,1", "DELETE /v1/tables/t"};
    for (size_t i = 0; i < G_N_ELEMENTS(foreign); i++) {
        for (size_t j = 0; j < G_N_ELEMENTS(requests); j++) {
            api->header = foreign[i];
            rest_refused(api, 403, "forbidden", g_str_has_prefix(foreign[i], "Host") ? "Host" : "Origin",
                         "%s", requests[j]);
            assert_null(rest_header(api, "Access-Control-Allow-Origin"));
        }
    }
    assert_int_equal(instance_version(scene->directory), version);

    const char *own[] = {textf("Origin: %s", api->url), textf("Host: localhost:%u", port),
                         textf("Host: [::1]:%u", port)};
    for (size_t i = 0; i < G_N_ELEMENTS(own); i++) {
        api->header = own[i];
        rest_ok(api, "GET /v1/tables/t/keys/k");
    }
}

static void every_node_is_closed(struct scene *scene)
{
    struct zk *znodes = scene_znodes(scene, CREDENTIALS);
    g_autoptr(GPtrArray) paths = znodes_below(znodes, "");
    assert_true(paths->len > 5);
    for (unsigned i = 0; i < paths->len; i++) {
        const char *acl = znodes_acl(znodes, paths->pdata[i]);
        if (acl && !g_str_equal(acl, "digest"))
            check_fail("%s is open to %s", (char *)paths->pdata[i], acl);
    }
}

/* Large enough to be staged, so that every kind of node exists. */
static void map_fill(struct rest *api)
{
    given_table(api, "t", TABLE);
    g_autofree char *bulk = bulk_import("t", 200000, 4);
    rest_ok(api, "%s", bulk);
}

static void test_credentials_close_every_node(void **state)
{
    struct scene *scene = scene_empty(state);
    const char *flags = credentials_flag(scene->cluster, CREDENTIALS);
    map_fill(scene_fill(scene, 1, flags, flags)->api);
    every_node_is_closed(scene);
    assert_false(instance_logged(scene->directory, "correct-horse"));

    const char *outsiders[] = {"", credentials_flag(scene->cluster, "partdir:wrong")};
    for (size_t i = 0; i < 2 * G_N_ELEMENTS(outsiders); i++) {
        struct instance *daemon = cluster_launch(scene->cluster, i % 2 ? "outsider" : NULL, outsiders[i / 2]);
        REQUIRE(instance_await_exit(daemon) == 1);
        REQUIRE(instance_logged(daemon, "--zookeeper-auth-file"));
    }
    REQUIRE_SHAPE(rest_ok(scene->api, "GET /v1/agents"), "{'agents':[{'id':'a1'}]}");
}

static void test_credentials_close_an_open_cluster(void **state)
{
    struct scene *scene = scene_start(state, 1);
    map_fill(scene->api);
    instance_stop(scene->agents[0]);
    instance_stop(scene->directory);
    const char *flags = credentials_flag(scene->cluster, CREDENTIALS);
    scene_fill(scene, 1, flags, flags);
    every_node_is_closed(scene);
    REQUIRE_SHAPE(rest_ok(scene->api, "GET /v1/tables/t"), "{'pins':200000}");
}

int main(int argc G_GNUC_UNUSED, char **argv)
{
    const struct CMUnitTest tests[] = {
        SCENE_TEST(test_listening_elsewhere_needs_tokens),
        SCENE_TEST(test_a_zookeeper_elsewhere_needs_credentials),
        SCENE_TEST(test_a_bad_token_file_is_refused),
        SCENE_TEST(test_every_endpoint_with_every_role),
        SCENE_TEST(test_every_row_endpoint_with_every_role),
        SCENE_TEST(test_the_library_needs_the_write_role_to_write),
        SCENE_TEST(test_near_misses_are_not_tokens),
        SCENE_TEST(test_routers_need_a_token),
        SCENE_TEST(test_other_sites_are_refused),
        SCENE_TEST(test_credentials_close_every_node),
        SCENE_TEST(test_credentials_close_an_open_cluster),
    };
    return scenes_run(tests, G_N_ELEMENTS(tests), 1, argv);
}
