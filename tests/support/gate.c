#include "tests/support/gate.h"

#include "common/mover/call.h"
#include "tests/support/rig.h"

struct gate *gate_start(void **state)
{
    struct scene *scene = scene_empty(state);
    struct gate *gate = scene_defer(scene, g_free, g_memdup2(&(struct gate){scene}, sizeof *gate));
    scene->directory = scene_advertised(scene, NULL, "", &gate->to_directory);
    scene->api = scene->directory->api;
    return gate;
}

struct instance *gate_add(struct gate *gate, const char *flags)
{
    struct scene *scene = gate->scene;
    size_t index = scene->agent_count++;
    scene->agents[index] = scene_advertised(scene, textf("a%zu", index + 1), flags, &gate->to_agents[index]);
    instance_await_agent(scene->directory, scene->agents[index], true);
    return scene->agents[index];
}

const char *gate_move_until(struct gate *gate, const char *key, size_t target, enum gate_step step)
{
    static const char *const texts[GATE_STEP_COUNT] = {MOVER_PATH "open", MOVER_PATH "apply",
                                                       MOVER_PATH "prove", RIG_DRAINED, RIG_DRAINED};
    struct rest *api = gate->scene->api;
    struct proxy *proxy = step < GATE_HELD ? gate->to_agents[target] : gate->to_directory;
    proxy_stall_at(proxy, texts[step]);
    const char *operation = given_operation(api, "PUT /v1/tables/t/keys/%s?wait=false {'agent':'%s'}", key,
                                            gate->scene->agents[target]->id);
    WAIT_UNTIL(proxy_holding(proxy));
    if (step == GATE_SWITCHED) {
        proxy_deafen(proxy, "GET /v1/feed");
        proxy_stall_at(proxy, NULL);
        rest_await(api, operation, "{'state':'done'}");
    }
    return operation;
}

void gate_open(struct gate *gate)
{
    proxy_heal(gate->to_directory);
    for (size_t i = 0; i < gate->scene->agent_count; i++)
        proxy_heal(gate->to_agents[i]);
}
