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

static void crashes_run(void **state, enum victim victim)
{
    struct gate *gate = shop_start(state, 2);
    struct scene *scene = gate->scene;
    shop_fill(shop_server(0), 1, 1, ORDERS);
    given_table(scene->api, "t", "{'scheme':'directory'," SHOP_SETTINGS "}");
    given_pin(scene->api, "t", "1", 0);
    struct writer *writer = writer_start(scene, 1);
    for (enum gate_step step = 0; step < GATE_STEP_COUNT; step++) {
        size_t source = step % 2;
        for (size_t i = 0; i < 2; i++)
            instance_await_agent(scene->directory, scene->agents[i], true);
        const char *move = gate_move_until(gate, "1", !source, step);
        victim_crash(gate, victim, source);
        end_of(scene->api, move);
        REQUIRE_SHAPE(rest_ok(scene->api, "GET %s", move), "{'state':'done'}");
        writer_await(writer);
        assert_ptr_equal(shop_settle(scene, 1), shop_server(!source));
        assert_string_equal(shop_probe(shop_server(source), 1), "PD001");
    }
    writer_verify(scene, writer);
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

int main(int argc, char **argv)
{
    (void)argc;
    const struct CMUnitTest tests[] = {
        SCENE_TEST(test_the_source_agent_is_killed),  SCENE_TEST(test_the_target_agent_is_killed),
        SCENE_TEST(test_the_source_server_is_killed), SCENE_TEST(test_the_target_server_is_killed),
        SCENE_TEST(test_the_directory_is_killed),
    };
    int failed = scenes_run(tests, G_N_ELEMENTS(tests), 1, argv);
    shop_servers_free();
    return failed;
}
