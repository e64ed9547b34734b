#include "tests/support/rig.h"

#include "common/rows/internal.h"
#include "router/feed/router.h"

/* Together they take several messages. */
#define ROWS_EACH 400
#define COPYING_BYTES (700 * 1024)

const char *const rig_keys[] = {"ant", "bee", "cat", NULL};

static const char *token_of(const char *name)
{
    return textf("%s-0123456789abcdef", name);
}

/* A daemon shows the first admin token of its file. */
static const char *token_flag(const struct cluster *cluster, const char *name)
{
    const char *lines = textf("admin %s\n", token_of(name));
    for (const char *const *other = (const char *const[]){"directory", "a1", "a2", "a3", NULL}; *other;
         other++)
        if (!g_str_equal(*other, name))
            lines = textf("%sadmin %s\n", lines, token_of(*other));
    return textf("--token-file %s", scratch_write(cluster->folder, name, lines));
}

const char *rig_directory_flags(const struct rig *rig)
{
    return token_flag(rig->scene->cluster, "directory");
}

static uint16_t port_of(const struct proxy *proxy)
{
    return g_ascii_strtoull(strchr(proxy_address(proxy), ':') + 1, NULL, 10);
}

struct rig *rig_start(void **state, enum rig_load load)
{
    struct scene *scene = scene_empty(state);
    struct rig *rig = scene_defer(scene, g_free, g_memdup2(&(struct rig){scene, load}, sizeof *rig));
    scene->cluster->token = token_of("directory");
    scene->directory = scene_advertised(scene, NULL, rig_directory_flags(rig), &rig->to_directory);
    rig->past_that = scene_proxy(scene, scene->directory->port);
    proxy_cut(rig->to_directory, port_of(rig->past_that));
    scene->api = scene->directory->api;
    scene->agent_count = RIG_AGENTS;
    for (size_t i = 0; i < RIG_AGENTS; i++) {
        const char *id = textf("a%zu", i + 1);
        scene->agents[i] = scene_advertised(scene, id, textf(BUILTIN " %s", token_flag(scene->cluster, id)),
                                            &rig->to_agents[i]);
        instance_await_agent(scene->directory, scene->agents[i], true);
    }
    given_table(scene->api, "t", "{'scheme':'hash','partitions':1,'replicas':1}");
    REQUIRE_SHAPE(partitions_of(scene->api, "t"), "[{'leader':'a1'}]");
    for (const char *const *key = rig_keys; *key; key++)
        stock_fill(scene->api, "t", *key, ROWS_EACH);
    return rig;
}

static void parties_choose(struct rig *rig)
{
    struct scene *scene = rig->scene;
    size_t source = owner_of(scene->api, "t", rig_keys[0])[1] - '1', target = source == 0;
    rig->source = scene->agents[source];
    rig->target = scene->agents[target];
    rig->to_target = rig->to_agents[target];
    instance_await_agent(scene->directory, rig->source, true);
    instance_await_agent(scene->directory, rig->target, true);
}

void rig_move(struct rig *rig)
{
    parties_choose(rig);
    g_autofree char *keys = g_strjoinv("','", (char **)rig_keys);
    rig->operation = given_operation(rig->scene->api, "POST /v1/tables/t/%s'agent':'%s'}",
                                     rig->load == RIG_KEYS ? textf("move?wait=false {'keys':['%s'],", keys)
                                                           : "partitions/0/move?wait=false {",
                                     rig->target->id);
}

/* Waits until the agent's own map shows the switch. */
static void switch_await(const struct rig *rig, const struct instance *agent)
{
    long status = agent == rig->target ? 200 : 421;
    WAIT_UNTIL((agent->api->header = NO_FORWARDING,
                rest_try(agent->api, "GET /v1/tables/t/rows?key=%s&limit=1", rig_keys[0]) == status));
}

static void reports_stall(struct rig *rig, bool stalled)
{
    proxy_stall_at(rig->past_that, stalled ? RIG_RESUMED : NULL);
    proxy_stall_at(rig->to_directory, stalled ? RIG_DRAINED : NULL);
}

void rig_move_until(struct rig *rig, enum rig_step step)
{
    parties_choose(rig);
    if (step == RIG_ANNOUNCED)
        proxy_stall_at(rig->to_target, STREAM_PATH);
    else if (step == RIG_COPYING)
        proxy_black_hole_after(rig->to_target, COPYING_BYTES);
    else
        reports_stall(rig, true);
    rig_move(rig);
    WAIT_UNTIL(proxy_holding(step < RIG_READY ? rig->to_target : rig->to_directory));
    if (step <= RIG_READY)
        return;

    const struct instance *deaf = step == RIG_SOURCE_KNOWS ? rig->target : rig->source;
    proxy_deafen(rig->to_directory, step == RIG_SWITCHED ? "Bearer a" : token_of(deaf->id));
    for (size_t i = 0; i < RIG_AGENTS; i++)
        proxy_stall_at(rig->to_agents[i], PEER_MAP_PATH);
    reports_stall(rig, false);
    rest_await(rig->scene->api, rig->operation, "{'state':'done'}");
    if (step != RIG_SWITCHED)
        switch_await(rig, deaf == rig->source ? rig->target : rig->source);
}

void rig_release_agents(struct rig *rig)
{
    for (size_t i = 0; i < RIG_AGENTS; i++)
        proxy_heal(rig->to_agents[i]);
}

void rig_release(struct rig *rig)
{
    proxy_heal(rig->to_directory);
    proxy_heal(rig->past_that);
    rig_release_agents(rig);
}

const char *rig_settle(struct rig *rig)
{
    struct rest *api = rig->scene->api;
    const char *state = end_of(api, rig->operation);
    bool done = g_str_equal(state, "done");
    const struct instance *owner = done ? rig->target : rig->source,
                          *other = done ? rig->source : rig->target;
    for (const char *const *key = rig_keys; *key; key++)
        stock_verify_at(api, "t", *key, ROWS_EACH, owner->id);
    WAIT_UNTIL(!other->process.pid || !stock_is_on(other));
    return state;
}
