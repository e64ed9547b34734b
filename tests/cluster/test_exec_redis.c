/* The example hook, between real Redis servers. */
#include "tests/support/gate.h"
#include "tests/support/ports.h"
#include "tests/support/program.h"

#define KEYS 500

static uint16_t ports[2];

static const char *as_app(struct scene *scene, size_t server, const char *command)
{
    return OK("redis-cli -p %u --user app --pass secret --no-auth-warning %s", ports[server], command);
}

static int64_t keys_on(struct scene *scene, size_t server)
{
    return g_ascii_strtoll(
        OK("redis-cli -p %u EVAL 'return #redis.call(\"KEYS\", \"acme:*\")' 0", ports[server]), NULL, 10);
}

static struct gate *redis_start(void **state)
{
    struct gate *gate = gate_start(state);
    struct scene *scene = gate->scene;
    g_autofree char *hook = g_canonicalize_filename("deploy/hooks/redis", NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(ports); i++) {
        ports[i] = port_reserve();
        const char *users = scratch_write(scene->cluster->folder, textf("users-%zu", i),
                                          "user app on >secret ~* +@all -@admin\n");
        program_start(scene, "exec redis-server --bind 127.0.0.1 --port %u --save '' --aclfile %s", ports[i],
                      users);
        WAIT_UNTIL(strstr(OK("redis-cli -p %u PING 2>&1 || :", ports[i]), "PONG"));
        gate_add(gate, textf("--store exec --hook %s --endpoint redis://127.0.0.1:%u", hook, ports[i]));
    }
    given_table(scene->api, "t",
                "{'scheme':'directory','partitions':2,'max_pause':5000,'exec':{'user':'app'}}");
    given_pin(scene->api, "t", "acme", 0);
    OK("redis-cli -p %u EVAL 'for i = 1, %d do redis.call(\"HSET\", \"acme:\\0\\n \\\"\" .. i, \"n\", i) "
       "end' 0",
       ports[0], KEYS - 1);
    as_app(scene, 0, "MSET acme:count 0 acme2:count 0 ac:count 0");
    return gate;
}

/* Waits until the tenant is on its owner alone, and gives its count after adding one. */
static int64_t tenant_settle(struct scene *scene)
{
    size_t owner = owner_of(scene->api, "t", "acme")[1] - '1';
    WAIT_UNTIL(!*OK("find data-*/journal -name 'move-*'"));
    assert_int_equal(keys_on(scene, owner), KEYS);
    assert_int_equal(keys_on(scene, !owner), 0);
    REQUIRE_TEXT(as_app(scene, !owner, "INCR acme:count"), "NOPERM");
    return g_ascii_strtoll(as_app(scene, owner, "INCR acme:count"), NULL, 10);
}

static void test_a_tenant_moves_under_writes(void **state)
{
    struct scene *scene = redis_start(state)->scene;
    /* It never looks the tenant up, so only the fence stops it. */
    struct program *stale = program_start(
        scene,
        "exec redis-cli -e -p %u --user app --pass secret --no-auth-warning -r -1 -i 0.002 INCR acme:count",
        ports[0]);
    WAIT_UNTIL(!g_str_equal(as_app(scene, 0, "GET acme:count"), "0\n"));
    rest_ok(scene->api, "PUT /v1/tables/t/keys/acme {'agent':'a2'}");
    assert_int_equal(program_await(stale), 1);
    REQUIRE_TEXT(program_err(stale), "NOPERM");
    int64_t acknowledged = g_ascii_strtoll(OK("tail -n 1 %s", stale->out_path), NULL, 10);
    assert_int_equal(tenant_settle(scene), acknowledged + 1);
    assert_string_equal(as_app(scene, 0, "INCR acme2:count"), "1\n");
    assert_string_equal(as_app(scene, 0, "INCR ac:count"), "1\n");
    assert_string_equal(as_app(scene, 0, "INCR new:count"), "1\n");

    rest_refused(scene->api, 409, "conflict", "delete them first", "DELETE /v1/tables/t/keys/acme");
    OK("redis-cli -p %u SET acme:stray 1", ports[0]);
    rest_refused(scene->api, 409, "conflict", "acme:stray", "PUT /v1/tables/t/keys/acme {'agent':'a1'}");
    assert_int_equal(keys_on(scene, 0), 1);
}

static void test_a_hold_lasts_through_crashes(void **state)
{
    struct gate *gate = redis_start(state);
    struct scene *scene = gate->scene;
    for (enum gate_step step = GATE_HELD; step <= GATE_SWITCHED; step++) {
        size_t source = step - GATE_HELD;
        const char *move = gate_move_until(gate, "acme", !source, step);
        for (size_t i = 0; i < 2; i++)
            instance_kill(scene->agents[i]);
        for (size_t i = 0; i < 2; i++)
            REQUIRE_TEXT(as_app(scene, i, "INCR acme:count"), "NOPERM");
        proxy_cut(gate->to_directory, scene->directory->port);
        for (size_t i = 0; i < 2; i++)
            instance_spawn(scene->agents[i]);
        assert_string_equal(end_of(scene->api, move), "done");
        assert_int_equal(tenant_settle(scene), source + 1);
    }
}

int main(int argc, char **argv)
{
    (void)argc;
    const struct CMUnitTest tests[] = {
        SCENE_TEST(test_a_tenant_moves_under_writes),
        SCENE_TEST(test_a_hold_lasts_through_crashes),
    };
    return scenes_run(tests, G_N_ELEMENTS(tests), 1, argv);
}
