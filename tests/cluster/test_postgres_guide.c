/* From existing PostgreSQL servers to a first move, with the commands of docs/postgres.md. */
#include "tests/support/program.h"
#include "tests/support/shop.h"

#define CREATE "partdir create t --sql-tables orders --column tenant_id"

/* Two servers that have never heard of each other, so their ids collide. */
static struct scene *servers_start(void **state, const char *tenant_type)
{
    struct scene *scene = scene_start(state, 0);
    for (size_t i = 0; i < 2; i++) {
        struct postgres *server = shop_server(i);
        if (!server->process.pid)
            postgres_revive(server);
        postgres_reset(server);
        postgres_run(server,
                     "CREATE TABLE orders (id bigserial PRIMARY KEY, tenant_id %s, item text);"
                     "CREATE INDEX ON orders (tenant_id)",
                     tenant_type);
        scene_add(scene, shop_flags(server));
    }
    return scene;
}

static void tenants_add(size_t server, int first, int last)
{
    postgres_run(shop_server(server), "INSERT INTO orders (tenant_id) SELECT generate_series(%d, %d)", first,
                 last);
}

static int64_t orders_on(size_t server)
{
    return postgres_number(shop_server(server), "SELECT count(*) FROM orders");
}

static void test_the_example_rides_through_a_first_move(void **state)
{
    struct scene *scene = servers_start(state, "bigint");
    tenants_add(0, 1, 6);
    postgres_run(shop_server(1), "INSERT INTO orders VALUES (100, 7)");
    REFUSED(2, "--column must name", "partdir create t --sql-tables orders");
    REFUSED(1, "nothing was changed:\n  - agent a1: ", CREATE " --key-type int --sql-tables absent");
    REQUIRE_SHAPE(JSON(CREATE " --key-type int --max-pause 500 --json"),
                  "{'scheme':'directory','store':'postgres','max_pause':500}");
    REQUIRE_TEXT(OK("partdir adopt t"), "7 adopted");

    const char *cure = "`partdir sequences TABLE --interleave`\n";
    REFUSED(1, cure, "partdir move t 1 --to a2 --dry-run");
    REFUSED(1, "failed:\n  - agent a2: ", "partdir move t 1 --to a2");
    REFUSED(1, "\"obstacles\":[", "partdir drain a1 --dry-run --json");
    REFUSED(2, "at least 2", "partdir sequences t --interleave --stride 1");
    OK("partdir sequences t --interleave --dry-run");
    REQUIRE_SHAPE(JSON("partdir sequences t --json"),
                  "{'sequences':[{'agent':'a1','highest':6},{'agent':'a2','highest':100}]}");
    postgres_run(shop_server(1), "ALTER SEQUENCE orders_id_seq INCREMENT BY 50");
    REFUSED(1, "has INCREMENT 50", "partdir sequences t --interleave --stride 4");
    assert_int_equal(postgres_number(shop_server(1), "SELECT max(seqincrement) FROM pg_sequence"), 50);
    postgres_run(shop_server(1), "ALTER SEQUENCE orders_id_seq INCREMENT BY 1");
    REQUIRE_TEXT(OK("partdir sequences t --interleave"), "divided by 2");
    for (size_t i = 0; i < 2; i++) {
        int64_t next = postgres_number(shop_server(i), "SELECT nextval('orders_id_seq')");
        assert_true(next > 100 && next % 2 == (int64_t)i);
    }

    struct program *example = program_start(
        scene, "for ((n = 1; ; n++)); do echo $n; [ -e stop ] && break; sleep 0.005; done | tee items | "
               "$(dirname $(which partdir))/../examples/orders $PARTDIR_DIRECTORY t 1");
    WAIT_UNTIL(orders_on(0) > 10);
    OK("partdir move t 1 --to a2");
    WAIT_UNTIL(strstr(program_out(example), "writing to a1\nwriting to a2\n"));
    OK("touch stop");
    assert_int_equal(program_await(example), 0);
    assert_string_equal(
        postgres_run(shop_server(1), "SELECT string_agg(item || E'\\n', '' ORDER BY item::int) FROM orders"),
        OK("cat items"));

    WAIT_UNTIL(!postgres_leftovers(shop_server(0)));
    OK("partdir drain a1");
    WAIT_UNTIL(!orders_on(0));
    REQUIRE_TEXT(OK("partdir adopt t"), "0 adopted, 0 repinned, 7 unchanged");

    for (size_t i = 0; i < 2; i++)
        postgres_run(shop_server(i), "CREATE TABLE tenants (id bigint PRIMARY KEY)");
    REQUIRE_SHAPE(JSON("partdir configure t --sql-tables orders,tenants:id --max-pause 100 --json"),
                  "{'max_pause':100,'postgres':{'tables':['orders',{'name':'tenants','column':'id'}]}}");
}

static void test_many_tenants_are_adopted_and_conflicts_left(void **state)
{
    struct scene *scene = servers_start(state, "bigint");
    tenants_add(0, 1, 20000);
    tenants_add(1, 20000, 30000);
    OK(CREATE " --key-type int --partitions 1 && partdir pin t 30000 --partition 0 && partdir release t");
    assert_string_equal(leader_of(scene->api, "t", 0), "a1");
    const char *found = "{'adopted':29998,'conflicts':[{'key':'20000','problem':'duplicated','owner':null,"
                        "'found_on':['a1','a2']},{'key':'30000','problem':'misplaced','owner':'a1'}]}";
    int64_t version = instance_version(scene->directory);
    REQUIRE_SHAPE(rest_ok(scene->api, "POST /v1/tables/t/adopt?dry_run=true"), "%s", found);
    assert_int_equal(instance_version(scene->directory), version);
    int64_t start_ms = clock_ms();
    REQUIRE_SHAPE(rest_ok(scene->api, "POST /v1/tables/t/adopt"), "%s", found);
    print_message("adopted 30,000 tenants in %" PRId64 " ms\n", clock_ms() - start_ms);
    REQUIRE_TEXT(program_run(scene, 1, "partdir adopt t"), "0 adopted, 0 repinned, 29998 unchanged");
    assert_int_equal(instance_version(scene->directory), version + 1);
    assert_string_equal(owner_of(scene->api, "t", "19999"), "a1");
    assert_string_equal(owner_of(scene->api, "t", "20001"), "a2");
    assert_string_equal(owner_of(scene->api, "t", "30000"), "a1");

    REFUSED(1, "left as they were: 1; keep", "partdir adopt t --repin");
    assert_string_equal(owner_of(scene->api, "t", "30000"), "a2");
    REFUSED(3, "", "partdir lookup t 20000");
    assert_int_equal(orders_on(0) + orders_on(1), 30001);
    assert_null(strstr(OK("partdir partitions t"), "HOME"));
}

static void test_odd_tenants_ranges_and_absent_servers(void **state)
{
    struct scene *scene = servers_start(state, "text");
    postgres_run(shop_server(1), "INSERT INTO orders (tenant_id) VALUES (NULL), (''), (repeat('x', 1025)),"
                                 " (E' o''\\n\\\\\"é\\x01'), ('z')");
    OK(CREATE);
    REQUIRE_SHAPE(JSON("partdir adopt t --json"), "{'adopted':2,'conflicts':[]}");
    assert_string_equal(owner_of(scene->api, "t", " o'\n\\\"é\x01"), "a2");

    OK("partdir drop t --yes && " CREATE " --splits m");
    REQUIRE_SHAPE(rest_ok(scene->api, "POST /v1/tables/t/adopt"),
                  "{'adopted':0,'unchanged':1,'misplaced':1}");
    REQUIRE_SHAPE(rest_ok(scene->api, "GET /v1/tables/t"), "{'pins':0}");
    rest_refused(scene->api, 400, "bad_request", "true or false", "POST /v1/tables/t/adopt {'repin':1}");

    postgres_kill(shop_server(0));
    REFUSED(1, "agent a1", "partdir adopt t --repin");
    instance_await_agent(scene->directory, scene->agents[0], false);
    REFUSED(1, "agent a1 or its server is down", "partdir sequences t --interleave");
    REQUIRE_SHAPE(rest_ok(scene->api, "GET /v1/tables/t"), "{'pins':0}");
}

int main(int argc, char **argv)
{
    (void)argc;
    const struct CMUnitTest tests[] = {
        SCENE_TEST(test_the_example_rides_through_a_first_move),
        SCENE_TEST(test_many_tenants_are_adopted_and_conflicts_left),
        SCENE_TEST(test_odd_tenants_ranges_and_absent_servers),
    };
    int failed = scenes_run(tests, G_N_ELEMENTS(tests), 1, argv);
    shop_servers_free();
    return failed;
}
