#include "tests/support/scene.h"

#include <stdio.h>

#define HISTORY_SHOWN 12
#define HISTORY_TIMEOUT_MS 1000

struct cleanup {
    GDestroyNotify run;
    void *thing;
};

static struct ensemble *shared_ensemble;
static struct scene *current;

struct scene *scene_empty(void **state)
{
    /* A test that failed may have left a server down. */
    ensemble_revive(shared_ensemble);
    struct scene *scene = *state = current = g_new0(struct scene, 1);
    scene->cluster = cluster_new(shared_ensemble);
    return scene;
}

struct scene *scene_wired(void **state)
{
    struct scene *scene = scene_empty(state);
    scene->network = network_new(scene->cluster);
    return scene;
}

static struct instance *daemon_start(struct scene *scene, const char *id, const char *flags)
{
    return scene->network ? network_add(scene->network, id, flags) : cluster_agent(scene->cluster, id, flags);
}

struct instance *scene_add(struct scene *scene, const char *flags)
{
    REQUIRE(scene->agent_count < SCENE_AGENTS_MAX);
    struct instance *agent = daemon_start(scene, textf("a%zu", scene->agent_count + 1), flags);
    instance_await_agent(scene->directory, agent, true);
    return scene->agents[scene->agent_count++] = agent;
}

struct scene *scene_fill(struct scene *scene, size_t agent_count, const char *directory_flags,
                         const char *agent_flags)
{
    scene->directory = daemon_start(scene, NULL, directory_flags);
    scene->api = scene->directory->api;
    while (agent_count--)
        scene_add(scene, agent_flags);
    return scene;
}

struct scene *scene_start(void **state, size_t agent_count)
{
    return scene_fill(scene_empty(state), agent_count, "", "");
}

void scene_part_from_agents(struct scene *scene, const struct instance *agent)
{
    for (size_t i = 0; i < scene->agent_count; i++)
        if (scene->agents[i] != agent)
            network_part(scene->network, agent, scene->agents[i], PROXY_BAR_SILENT);
}

void scene_control_kill(struct scene *scene)
{
    ensemble_kill(scene->cluster->ensemble, 0);
    instance_kill(scene->directory);
}

void scene_control_revive(struct scene *scene)
{
    ensemble_revive(scene->cluster->ensemble);
    instance_restart(scene->directory);
}

void *scene_defer(struct scene *scene, GDestroyNotify cleanup, void *thing)
{
    struct cleanup entry = {cleanup, thing};
    scene->cleanups = g_slist_prepend(scene->cleanups, g_memdup2(&entry, sizeof entry));
    return thing;
}

struct proxy *scene_proxy(struct scene *scene, uint16_t target_port)
{
    return scene_defer(scene, (GDestroyNotify)proxy_stop, proxy_start(target_port));
}

struct instance *scene_proxied_directory(struct scene *scene, const char *flags, struct proxy **proxy)
{
    *proxy = scene_proxy(scene, shared_ensemble->ports[0].client);
    return cluster_directory(scene->cluster, textf("--zookeeper %s %s", proxy_address(*proxy), flags));
}

struct instance *scene_advertised(struct scene *scene, const char *id, const char *flags,
                                  struct proxy **proxy)
{
    *proxy = scene_proxy(scene, 0);
    struct instance *instance = proxied_launch(scene->cluster, id, flags, *proxy);
    instance_await(instance);
    return instance;
}

static void cleanup_run(void *entry)
{
    struct cleanup *cleanup = entry;
    cleanup->run(cleanup->thing);
    g_free(cleanup);
}

int scene_end(void **state)
{
    struct scene *scene = *state;
    current = NULL;
    if (!scene)
        return 0;
    g_slist_free_full(scene->cleanups, cleanup_run);
    /* Agents need each other to stop promptly. */
    if (scene->network)
        network_heal(scene->network);
    bool clean = cluster_free(scene->cluster);
    g_clear_pointer(&scene->network, network_free);
    g_free(scene);
    return clean ? 0 : -1;
}

/* Failovers are in the history, and in no log. */
static void history_print(const struct instance *directory)
{
    g_autoptr(Rest) api = rest_new(directory->url);
    api->token = directory->api->token;
    api->timeout_ms = HISTORY_TIMEOUT_MS;
    rest_try(api, "GET /v1/history?limit=%d", HISTORY_SHOWN);
    json_t *history = value_at(api->json, "history");
    for (size_t i = json_array_size(history); i--;) {
        json_dumpf(json_array_get(history, i), stderr, JSON_COMPACT);
        fputc('\n', stderr);
    }
}

static void test_abandon(void)
{
    if (current && current->directory)
        history_print(current->directory);
    fail();
}

int scenes_run(const struct CMUnitTest *tests, size_t count, size_t zookeeper_servers, char **argv)
{
    setlinebuf(stdout);
    if (argv[1])
        cmocka_set_test_filter(argv[1]);
    shared_ensemble = ensemble_start(zookeeper_servers, ENSEMBLE_QUICK);
    check_hook = test_abandon;
    int failed = _cmocka_run_group_tests(argv[0], tests, count, NULL, NULL);
    check_hook = NULL;
    ensemble_free(shared_ensemble);
    return failed != 0;
}
