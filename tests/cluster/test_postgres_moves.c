/* Moving tenants between PostgreSQL servers, through the directory's API. */
#include "common/mover/call.h"
#include "tests/support/shop.h"

#define DIRECTORY_TABLE "{'scheme':'directory','partitions':2," SHOP_SETTINGS "}"

/* Tenants 1 and 2, on the first server. */
static struct gate *tenants_start(void **state, int orders)
{
    struct gate *gate = shop_start(state, 2, "");
    shop_fill(shop_server(0), 1, 2, orders);
    given_table(gate->scene->api, "t", DIRECTORY_TABLE);
    given_pin(gate->scene->api, "t", "1", 0);
    given_pin(gate->scene->api, "t", "2", 0);
    return gate;
}

static void test_a_tenant_moves_and_returns_under_writes(void **state)
{
    struct scene *scene = tenants_start(state, 20000)->scene;
    struct clerk *moving = clerk_start(scene, 1), *neighbour = clerk_start(scene, 2);
    for (size_t i = 1; i <= 4; i++) {
        REQUIRE_SHAPE(rest_ok(scene->api, "PUT /v1/tables/t/keys/1 {'agent':'a%zu'}", i % 2 + 1),
                      "{'owner':{'endpoint':'%s'}}", shop_server(i % 2)->url);
        assert_string_equal(shop_probe(shop_server(!(i % 2)), 1), "PD001");
        clerk_await(moving);
    }
    clerk_verify(scene, moving);
    clerk_verify(scene, neighbour);
    assert_int_equal(shop_orders(shop_server(0), 1), 20000 + moving->committed);
    assert_int_equal(
        moving->errors + moving->doubtful + neighbour->refused + neighbour->errors + neighbour->doubtful, 0);
    print_message("longest between commits: %.1f ms, and %.1f ms for a neighbour\n",
                  (double)moving->longest_us / 1000, (double)neighbour->longest_us / 1000);
    for (size_t i = 0; i < 2; i++)
        assert_false(instance_logged(scene->agents[i], "sesame"));
    rest_ok(scene->api, "GET /v1/agents");
    assert_null(strstr(buf_text(&scene->api->body), "sesame"));
}

static void test_an_import_moves_tenants_between_several_servers(void **state)
{
    struct scene *scene = shop_start(state, 3, "")->scene;
    shop_fill(shop_server(0), 1, 2, 100);
    shop_fill(shop_server(1), 3, 3, 100);
    given_table(scene->api, "t", "{'scheme':'directory'," SHOP_SETTINGS "}");
    rest_ok(scene->api, "POST /v1/tables/t/import key,agent\n1,a1\n2,a1\n3,a2\n");
    struct clerk *clerks[] = {clerk_start(scene, 1), clerk_start(scene, 2), clerk_start(scene, 3)};
    rest_ok(scene->api, "POST /v1/tables/t/import key,agent\n1,a2\n2,a3\n3,a1\n");
    for (int tenant = 1; tenant <= 3; tenant++) {
        clerk_verify(scene, clerks[tenant - 1]);
        assert_int_equal(shop_orders(shop_server(tenant % 3), tenant), 100 + clerks[tenant - 1]->committed);
    }
}

static void test_a_cancelled_move_leaves_nothing(void **state)
{
    struct gate *gate = tenants_start(state, 20000);
    struct scene *scene = gate->scene;
    struct clerk *clerk = clerk_start(scene, 1);
    const char *slow =
        given_operation(scene->api, "PUT /v1/tables/t/keys/1?wait=false&rate=600000 {'agent':'a2'}");
    WAIT_UNTIL(shop_orders(shop_server(1), 1));
    rest_ok(scene->api, "DELETE %s", slow);
    assert_ptr_equal(shop_settle(scene, 1), shop_server(0));

    const char *held = gate_move_until(gate, "1", 1, GATE_HELD);
    REQUIRE_FOR(600, g_str_equal(shop_probe(shop_server(0), 1), "PD001"));
    rest_ok(scene->api, "DELETE %s", held);
    clerk_verify(scene, clerk);
    gate_open(gate);
    assert_string_equal(owner_of(scene->api, "t", "1"), "a1");
}

static void test_a_hold_that_is_blocked_is_retried(void **state)
{
    struct gate *gate = tenants_start(state, 10);
    struct scene *scene = gate->scene;
    struct clerk *clerk = clerk_start(scene, 1);
    const char *move = gate_move_until(gate, "1", 1, GATE_COPIED);
    g_autoptr(PGconn) open = postgres_connect(shop_server(0));
    assert_string_equal(
        postgres_try(open, "BEGIN; INSERT INTO orders (tenant, customer, note) VALUES (1, 1, 'late')"), "");
    gate_open(gate);
    WAIT_UNTIL(value_at(rest_ok(scene->api, "GET %s", move), "blocker"));
    assert_non_null(strstr(text_at(scene->api->json, "blocker"), textf("%d", PQbackendPID(open))));
    clerk_await(clerk);
    assert_string_equal(postgres_try(open, "COMMIT"), "");
    rest_await(scene->api, move, "{'state':'done','attempts':1}");
    clerk_verify(scene, clerk);
    assert_int_equal(postgres_number(shop_server(1), "SELECT count(*) FROM orders WHERE note = 'late'"), 1);
}

static void test_obstacles_are_named_before_anything_is_touched(void **state)
{
    struct gate *gate = tenants_start(state, 10);
    struct rest *api = gate->scene->api;
    rest_refused(
        api, 409, "conflict", "missing",
        "PUT /v1/tables/u {'scheme':'directory','postgres':{'tables':['missing'],'column':'tenant'}}");
    assert_int_equal(rest_try(api, "GET /v1/tables/u"), 404);
    rest_refused(api, 409, "conflict", "has rows", "DELETE /v1/tables/t/keys/1");

    rest_ok(api, "PUT /v1/tables/t/keys/1?dry_run=true {'agent':'a2'}");
    postgres_run(shop_server(1), "ALTER TABLE orders DROP note");
    for (const char *const *request =
             (const char *const[]){"PUT /v1/tables/t/keys/1?dry_run=true {'agent':'a2'}",
                                   "PUT /v1/tables/t/keys/1 {'agent':'a2'}",
                                   "POST /v1/tables/t/move?dry_run=true {'keys':[1,2],'agent':'a2'}",
                                   "POST /v1/tables/t/partitions/0/move?dry_run=true {'agent':'a2'}",
                                   "POST /v1/agents/a1/drain {'dry_run':true}", NULL};
         *request; request++) {
        rest_refused(api, 409, "conflict", "note", "%s", *request);
        assert_true(g_str_has_prefix(text_at(api->json, "error.obstacles.0"), "agent a2: "));
    }
    assert_ptr_equal(shop_settle(gate->scene, 1), shop_server(0));

    /* What only stands in the way of moves does not keep a table from being made. */
    postgres_run(shop_server(0), "CREATE TABLE events (tenant text)");
    postgres_run(shop_server(1), "CREATE TABLE events (tenant text)");
    given_table(api, "u", "{'scheme':'directory','postgres':{'tables':['events'],'column':'tenant'}}");
    given_pin(api, "u", "k", 0);
    rest_refused(api, 409, "conflict", "give it a primary key", "PUT /v1/tables/u/keys/k {'agent':'a2'}");
}

static void test_a_table_is_extended_and_dropped(void **state)
{
    struct gate *gate = tenants_start(state, 10);
    struct scene *scene = gate->scene;
    const char *patch =
        "PATCH /v1/tables/t {'postgres':{'tables':['customers','orders',{'name':'notes','column':'id'}]}}";
    rest_refused(scene->api, 409, "conflict", "notes", "%s", patch);
    for (size_t i = 0; i < 2; i++)
        postgres_run(shop_server(i), "CREATE TABLE notes (id bigint PRIMARY KEY)");
    postgres_run(shop_server(0), "INSERT INTO notes VALUES (1)");
    REQUIRE_SHAPE(rest_ok(scene->api, "%s", patch), "{'postgres':{'column':'tenant'},'max_pause':250}");

    const char *move = gate_move_until(gate, "1", 1, GATE_COPIED);
    postgres_run(shop_server(0), "ALTER TABLE notes ADD extra int");
    gate_open(gate);
    assert_string_equal(end_of(scene->api, move), "failed");
    assert_ptr_equal(shop_settle(scene, 1), shop_server(0));
    postgres_run(shop_server(1), "ALTER TABLE notes ADD extra int");
    rest_ok(scene->api, "PUT /v1/tables/t/keys/1 {'agent':'a2'}");
    assert_int_equal(postgres_number(shop_settle(scene, 1), "SELECT count(*) FROM notes"), 1);

    /* A tenant that has left a server may be unmapped, and start afresh there. */
    rest_ok(scene->api, "PUT /v1/tables/t/keys/3 {'agent':'a1'}");
    rest_ok(scene->api, "PUT /v1/tables/t/keys/3 {'agent':'a2'}");
    rest_ok(scene->api, "DELETE /v1/tables/t/keys/3");
    WAIT_UNTIL(!*shop_probe(shop_server(0), 3));

    rest_ok(scene->api, "DELETE /v1/tables/t");
    for (size_t i = 0; i < 2; i++) {
        WAIT_UNTIL(
            !postgres_number(shop_server(i), "SELECT count(*) FROM pg_trigger WHERE NOT tgisinternal"));
        assert_int_equal(shop_orders(shop_server(i), 2 - (int)i), 10);
    }
}

/* The first server's tenants, then the second's. */
static void tenants_await(const char *first, const char *second)
{
    const char *query = "SELECT string_agg(tenant::text, '' ORDER BY tenant) FROM customers";
    WAIT_UNTIL(g_str_equal(postgres_run(shop_server(0), "%s", query), first));
    assert_string_equal(postgres_run(shop_server(1), "%s", query), second);
}

static void test_ranges_move_without_their_pinned_keys(void **state)
{
    struct scene *scene = shop_start(state, 2, "")->scene;
    shop_fill(shop_server(0), 1, 9, 10);
    given_table(scene->api, "t", "{'scheme':'range'," SHOP_SETTINGS "}");
    given_pin(scene->api, "t", "4", 0);
    rest_ok(scene->api, "POST /v1/tables/t/move {'from':3,'to':7,'agent':'a2'}");
    tenants_await("124789", "356");
    assert_string_equal(shop_probe(shop_server(0), 4), "");
    rest_ok(scene->api, "DELETE /v1/tables/t/keys/4");
    tenants_await("12789", "3456");
    rest_ok(scene->api, "POST /v1/tables/t/partitions/0/merge {'with':1}");
    WAIT_UNTIL(!postgres_leftovers(shop_server(1)));
    tenants_await("123456789", "");
    assert_ptr_equal(shop_settle(scene, 4), shop_server(0));
}

static void test_a_default_list_moves_all_unlisted_keys(void **state)
{
    struct scene *scene = shop_start(state, 2, "")->scene;
    shop_fill(shop_server(0), 1, 5, 10);
    given_table(scene->api, "t", "{'scheme':'list','lists':[[1]],'default':0," SHOP_SETTINGS "}");
    int64_t other = int_at(rest_ok(scene->api, "POST /v1/tables/t/partitions/0/split {}"), "new_partition");
    given_pin(scene->api, "t", "2", other);
    rest_ok(scene->api, "POST /v1/tables/t/partitions/0/move {'agent':'a2'}");
    tenants_await("2", "1345");
    assert_string_equal(shop_probe(shop_server(0), 77), "PD001");
    assert_ptr_equal(shop_settle(scene, 77), shop_server(1));
    assert_ptr_equal(shop_settle(scene, 2), shop_server(0));
}

#define CROWD 20000

static void test_a_drain_spreads_tenants_in_batches(void **state)
{
    struct scene *scene = shop_start(state, 3, "")->scene;
    shop_fill(shop_server(0), 1, CROWD, 1);
    given_table(scene->api, "t", "{'scheme':'directory'," SHOP_SETTINGS "}");
    json_t *tenants =
        value_at(rest_ok(scene->agents[0]->api, "GET " MOVER_PATH "tables/t/tenants"), "tenants");
    assert_int_equal(shape_count(tenants, "{'rows':2}"), CROWD);
    g_autoptr(GString) csv = g_string_new("key,agent\n");
    for (size_t i = 0; i < CROWD; i++)
        g_string_append_printf(csv, "%s,a1\n", text_at(json_array_get(tenants, i), "key"));
    rest_ok(scene->api, "POST /v1/tables/t/import %s", csv->str);
    WAIT_UNTIL(shape_find(value_at(rest_ok(scene->api, "GET /v1/load"), "partitions"),
                          "{'partition':0,'rows':%d}", 2 * CROWD));

    struct clerk *clerk = clerk_start(scene, 1);
    int64_t start_ms = clock_ms();
    const char *drain = given_operation(scene->api, "POST /v1/agents/a1/drain?wait=false {}");
    assert_string_equal(end_of(scene->api, drain), "done");
    print_message("drained in %" PRId64 " ms\n", clock_ms() - start_ms);
    clerk_verify(scene, clerk);
    int64_t counts[3];
    for (size_t i = 0; i < 3; i++)
        counts[i] = postgres_number(shop_server(i), "SELECT count(*) FROM customers");
    assert_int_equal(counts[0], 0);
    assert_int_equal(counts[1] + counts[2], CROWD);
    assert_in_range(counts[1], CROWD / 3, 2 * CROWD / 3);
}

static void test_sequences_are_read_and_interleaved(void **state)
{
    struct rest *agent = tenants_start(state, 10)->scene->agents[0]->api;
    REQUIRE_SHAPE(rest_ok(agent, "GET " MOVER_PATH "tables/t/check"), "{'obstacles':[]}");
    json_t *highest = value_at(rest_ok(agent, "GET " MOVER_PATH "tables/t/sequences"), "highest");
    assert_int_equal(json_integer_value(json_object_get(highest, "public.orders_id_seq")),
                     postgres_number(shop_server(0), "SELECT max(id) FROM orders"));
    postgres_run(shop_server(0), "ALTER SEQUENCE orders_id_seq INCREMENT BY 1");
    rest_ok(agent, "POST " MOVER_PATH
                   "tables/t/sequences {'highest':{'public.orders_id_seq':1000},'index':7,'stride':10}");
    int64_t next = postgres_number(shop_server(0), "SELECT nextval('orders_id_seq')");
    assert_true(next > 1000 && next % 10 == 7);
}

static void agent_repoint(struct instance *agent, const char *flags)
{
    if (agent->process.pid)
        instance_stop(agent);
    agent->flags = textf("--advertise %s %s", agent->advertised, flags);
    instance_restart(agent);
}

static void test_an_agent_follows_its_database_and_no_other(void **state)
{
    struct scene *scene = tenants_start(state, 10)->scene;
    struct postgres *server = shop_server(1);
    struct instance *agent = scene->agents[1];
    const char *backup = textf("--store postgres --postgres '%s dbname=backup'", server->conninfo);
    instance_stop(agent);
    postgres_run(server, "DROP DATABASE IF EXISTS backup");
    postgres_run(server, "CREATE DATABASE backup TEMPLATE app");
    agent_repoint(agent, textf("--store postgres --postgres '%s' --endpoint postgresql://standby/app",
                               server->conninfo));
    instance_await_agent(scene->directory, agent, true);
    rest_ok(scene->api, "POST /v1/tables/t/move {'keys':[1,2],'agent':'a2'}");
    REQUIRE_SHAPE(rest_ok(scene->api, "GET /v1/tables/t/keys/1"),
                  "{'owner':{'endpoint':'postgresql://standby/app'}}");

    agent_repoint(agent, backup);
    WAIT_UNTIL(instance_logged(agent, "an older store"));
    instance_await_agent(scene->directory, agent, false);
    agent_repoint(agent, shop_flags(shop_server(0)));
    WAIT_UNTIL(instance_logged(agent, "belongs to agent \"a1\""));
    instance_await_agent(scene->directory, agent, false);

    agent_repoint(agent, shop_flags(server));
    for (int tenant = 1; tenant <= 2; tenant++) {
        rest_await(scene->api, textf("/v1/tables/t/keys/%d", tenant),
                   "{'owner':{'live':true,'endpoint':'%s'}}", server->url);
        assert_int_equal(shop_orders(shop_settle(scene, tenant), tenant), 10);
    }
    postgres_kill(server);
    rest_await(scene->api, "/v1/tables/t/keys/1", "{'owner':{'id':'a2','live':false}}");
}

int main(int argc, char **argv)
{
    (void)argc;
    const struct CMUnitTest tests[] = {
        SCENE_TEST(test_a_tenant_moves_and_returns_under_writes),
        SCENE_TEST(test_an_import_moves_tenants_between_several_servers),
        SCENE_TEST(test_a_cancelled_move_leaves_nothing),
        SCENE_TEST(test_a_hold_that_is_blocked_is_retried),
        SCENE_TEST(test_obstacles_are_named_before_anything_is_touched),
        SCENE_TEST(test_a_table_is_extended_and_dropped),
        SCENE_TEST(test_ranges_move_without_their_pinned_keys),
        SCENE_TEST(test_a_default_list_moves_all_unlisted_keys),
        SCENE_TEST(test_a_drain_spreads_tenants_in_batches),
        SCENE_TEST(test_sequences_are_read_and_interleaved),
        SCENE_TEST(test_an_agent_follows_its_database_and_no_other),
    };
    int failed = scenes_run(tests, G_N_ELEMENTS(tests), 1, argv);
    shop_servers_free();
    return failed;
}
