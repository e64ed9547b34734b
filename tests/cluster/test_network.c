/* The cuts that other tests rely on: each must stop what it names, and nothing else. */
#include "tests/support/network.h"
#include "tests/support/scene.h"
#include "tests/support/tables.h"

#define SHORT_MS 400

/* Whether a put that `server` must forward is answered. */
static bool forwards(const struct instance *server, const char *key)
{
    g_autoptr(Rest) api = rest_new(server->url);
    api->timeout_ms = SHORT_MS;
    return rest_try(api, "PUT /v1/tables/t/rows/%s %s", key, server->address) == 200;
}

static void test_a_cut_stops_one_caller(void **state)
{
    struct scene *scene = scene_empty(state);
    struct network *network = scene_defer(scene, (GDestroyNotify)network_free, network_new(scene->cluster));
    struct instance *directory = network_add(network, NULL, "--session-timeout-ms 2000");
    struct instance *a1 = network_add(network, "a1", BUILTIN), *a2 = network_add(network, "a2", BUILTIN);
    instance_await_agent(directory, a1, true);
    instance_await_agent(directory, a2, true);
    given_table(directory->api, "t", "{'scheme':'range','splits':['m'],'replicas':1}");
    rest_ok(directory->api, "POST /v1/tables/t/partitions/0/move {'agent':'a1'}");
    rest_ok(directory->api, "POST /v1/tables/t/partitions/1/move {'agent':'a2'}");

    for (enum proxy_bar bar = PROXY_BAR_SILENT; bar <= PROXY_BAR_REFUSED; bar++) {
        const char *key = textf("z%d", bar);
        WAIT_UNTIL(forwards(a1, "z"));
        network_cut(network, a1, a2, bar);
        /* Once on the old connection and once on a new one. */
        REQUIRE(!forwards(a1, key) && !forwards(a1, key));
        assert_int_equal(rest_try(a2->api, "GET /v1/tables/t/rows/%s", key),
                         bar == PROXY_BAR_REPLIES ? 200 : 404);
        WAIT_UNTIL(forwards(a2, "a") && forwards(directory, "z"));
        network_mend(network, a1, a2, bar);
    }
    network_isolate(network, directory, PROXY_BAR_SILENT);
    rest_await(directory->api, "/v1/health", "{'stale':true}");
    network_heal(network);
    rest_await(directory->api, "/v1/health", "{'stale':false}");
}

int main(int argc G_GNUC_UNUSED, char **argv)
{
    const struct CMUnitTest tests[] = {SCENE_TEST(test_a_cut_stops_one_caller)};
    return scenes_run(tests, G_N_ELEMENTS(tests), 1, argv);
}
