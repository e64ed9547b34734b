/* A move between PostgreSQL servers, with each party killed at each step, under writes. */
#include "tests/support/shop.h"

#define ORDERS 100

enum victim { SOURCE_AGENT, TARGET_AGENT, SOURCE_SERVER, TARGET_SERVER, DIRECTORY };

static void victim_crash(struct gate *gate, enum victim victim, size_t source)
{
    struct scene *scene = gate->scene;
    size_t index = victim == SOURCE_AGENT || victim == SOURCE_SERVER ? source : !source;
    if (victim == SOURCE_SERVER || victim == TARGET_SERVER) {
        postgres_kill(shop_server(index));
        gate_open(gate);
        postgres_revive(shop_server(index));
        return;
    }
    struct instance *instance = victim == DIRECTORY ? scene->directory : scene->agents[index];
    instance_kill(instance);
    gate_open(gate);
    instance_restart(instance);
}

static struct gate *tenant_start(void **state)
{
    struct gate *gate = shop_start(state, 2, "--session-timeout-ms 1500");
    shop_fill(shop_server(0), 1, 1, ORDERS);
    given_table(gate->scene->api, "t", "{'scheme':'directory'," SHOP_SETTINGS "}");
    given_pin(gate->scene->api, "t", "1", 0);
    return gate;
}

static void crashes_run(void **state, enum victim victim)
{
    struct gate *gate = tenant_start(state);
    struct scene *scene = gate->scene;
    struct clerk *clerk = clerk_start(scene, 1);
    for (enum gate_step step = 0; step < GATE_STEP_COUNT; step++) {
        size_t source = step % 2;
        for (size_t i = 0; i < 2; i++)
            instance_await_agent(scene->directory, scene->agents[i], true);
        const char *move = gate_move_until(gate, "1", !source, step);
        victim_crash(gate, victim, source);
        end_of(scene->api, move);
        REQUIRE_SHAPE(rest_ok(scene->api, "GET %s", move), "{'state':'done'}");
        clerk_await(clerk);
        assert_ptr_equal(shop_settle(scene, 1), shop_server(!source));
        assert_string_equal(shop_probe(shop_server(source), 1), "PD001");
    }
    clerk_verify(scene, clerk);
    assert_int_equal(postgres_number(shop_server(1), "SELECT count(note) FROM orders"), ORDERS);
}

static void test_the_source_agent_is_killed(void **state)
{
    crashes_run(state, SOURCE_AGENT);
}

static void test_the_target_agent_is_killed(void **state)
{
    crashes_run(state, TARGET_AGENT);
}

static void test_the_source_server_is_killed(void **state)
{
    crashes_run(state, SOURCE_SERVER);
}

static void test_the_target_server_is_killed(void **state)
{
    crashes_run(state, TARGET_SERVER);
}

static void test_the_directory_is_killed(void **state)
{
    crashes_run(state, DIRECTORY);
}

static void test_a_frozen_target_ends_the_attempt(void **state)
{
    struct gate *gate = tenant_start(state);
    struct scene *scene = gate->scene;
    const char *move = gate_move_until(gate, "1", 1, GATE_COPYING);
    instance_freeze(scene->agents[1]);
    gate_open(gate);
    rest_await(scene->api, move, "{'blocker':'agent a2 is not live'}");
    WAIT_UNTIL(!postgres_leftovers(shop_server(0)));
    instance_thaw(scene->agents[1]);
    assert_string_equal(end_of(scene->api, move), "done");
    assert_int_equal(shop_orders(shop_settle(scene, 1), 1), ORDERS);
}

static void test_the_table_is_dropped_before_the_agents_learn_of_the_switch(void **state)
{
    struct gate *gate = tenant_start(state);
    gate_move_until(gate, "1", 1, GATE_SWITCHED);
    for (size_t i = 0; i < 2; i++)
        instance_stop(gate->scene->agents[i]);
    rest_ok(gate->scene->api, "DELETE /v1/tables/t");
    proxy_cut(gate->to_directory, gate->scene->directory->port);
    for (size_t i = 0; i < 2; i++) {
        instance_restart(gate->scene->agents[i]);
        WAIT_UNTIL(!postgres_leftovers(shop_server(i)));
        assert_string_equal(shop_probe(shop_server(i), 1), "");
        assert_int_equal(shop_orders(shop_server(i), 1), ORDERS);
    }
}

int main(int argc, char **argv)
{
    (void)argc;
    const struct CMUnitTest tests[] = {
        SCENE_TEST(test_the_source_agent_is_killed),
        SCENE_TEST(test_the_target_agent_is_killed),
        SCENE_TEST(test_the_source_server_is_killed),
        SCENE_TEST(test_the_target_server_is_killed),
        SCENE_TEST(test_the_directory_is_killed),
        SCENE_TEST(test_a_frozen_target_ends_the_attempt),
        SCENE_TEST(test_the_table_is_dropped_before_the_agents_learn_of_the_switch),
    };
    int failed = scenes_run(tests, G_N_ELEMENTS(tests), 1, argv);
    shop_servers_free();
    return failed;
}
