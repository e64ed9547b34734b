#include "tests/support/shop.h"

#define CLERK_PAUSE_US 1000

static struct postgres *servers[SHOP_SERVERS];

struct postgres *shop_server(size_t index)
{
    return servers[index] ? servers[index] : (servers[index] = postgres_start(NULL));
}

void shop_servers_free(void)
{
    for (size_t i = 0; i < SHOP_SERVERS; i++)
        g_clear_pointer(&servers[i], postgres_free);
}

const char *shop_flags(const struct postgres *server)
{
    return textf("--store postgres --postgres '%s password=sesame' --endpoint %s", server->conninfo,
                 server->url);
}

struct postgres *shop_open(size_t index)
{
    bool used = servers[index];
    if (used && !servers[index]->process.pid)
        postgres_revive(servers[index]);
    if (used)
        postgres_reset(servers[index]);
    postgres_run(
        shop_server(index),
        "CREATE TABLE customers (id bigint PRIMARY KEY, tenant bigint NOT NULL, written int NOT NULL "
        "DEFAULT 0); CREATE TABLE orders (id bigint GENERATED ALWAYS AS IDENTITY (START %zu INCREMENT "
        "%d) PRIMARY KEY, tenant bigint NOT NULL, customer bigint NOT NULL REFERENCES customers, "
        "number bigint, note text); CREATE INDEX ON orders (tenant); CREATE INDEX ON customers (tenant)",
        index + 1, SHOP_SERVERS);
    return servers[index];
}

struct gate *shop_start(void **state, size_t count, const char *agent_flags)
{
    struct gate *gate = gate_start(state);
    for (size_t i = 0; i < count; i++)
        gate_add(gate, textf("%s %s", shop_flags(shop_open(i)), agent_flags));
    return gate;
}

void shop_fill(struct postgres *server, int first, int last, int orders)
{
    postgres_run(
        server,
        "INSERT INTO customers SELECT t, t FROM generate_series(%d, %d) t; INSERT INTO orders (tenant, "
        "customer, note) SELECT t, t, md5(n::text) FROM generate_series(%d, %d) t, generate_series(1, %d) n",
        first, last, first, last, orders);
}

int64_t shop_orders(struct postgres *server, int tenant)
{
    return postgres_number(server, "SELECT count(*) FROM orders WHERE tenant = %d", tenant);
}

const char *shop_probe(struct postgres *server, int tenant)
{
    g_autoptr(PGconn) connection = postgres_connect(server);
    return postgres_try(connection, "BEGIN; INSERT INTO customers VALUES (-1, %d); ROLLBACK", tenant);
}

struct postgres *shop_settle(struct scene *scene, int tenant)
{
    struct postgres *owner = servers[owner_of(scene->api, "t", textf("%d", tenant))[1] - '1'];
    for (size_t i = 0; i < scene->agent_count; i++) {
        WAIT_UNTIL(!postgres_leftovers(servers[i]));
        REQUIRE(servers[i] == owner || !shop_orders(servers[i], tenant));
    }
    REQUIRE(!*shop_probe(owner, tenant));
    return owner;
}

/* True if it is known to be committed. */
static bool order_write(struct clerk *clerk, PGconn *connection, int64_t number)
{
    const char *state = postgres_try(connection,
                                     "INSERT INTO orders (tenant, customer, number) VALUES (%d, %d, %" PRId64
                                     "); UPDATE customers SET written = written + 1 WHERE id = %d",
                                     clerk->tenant, clerk->tenant, number, clerk->tenant);
    if (*state)
        ++*(g_str_equal(state, "PD001")             ? &clerk->refused
            : PQstatus(connection) == CONNECTION_OK ? &clerk->errors
                                                    : &clerk->doubtful);
    return !*state;
}

static void *clerk_run(void *argument)
{
    struct clerk *clerk = argument;
    struct partdir_table *table;
    g_assert(partdir_table(clerk->router, "t", &table) == PARTDIR_OK);
    g_autofree char *key = g_strdup_printf("%d", clerk->tenant);
    g_autoptr(GHashTable) connections =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)PQfinish);
    for (int64_t number = 0, last_us = 0; !clerk->stopping; number++, g_usleep(CLERK_PAUSE_US)) {
        struct partdir_route route;
        g_assert(partdir_route(table, key, strlen(key), &route) == PARTDIR_OK);
        PGconn *connection = g_hash_table_lookup(connections, route.owner->endpoint);
        if (PQstatus(connection) != CONNECTION_OK)
            g_hash_table_insert(connections, (void *)route.owner->endpoint,
                                connection = PQconnectdb(route.owner->endpoint));
        if (PQstatus(connection) != CONNECTION_OK) {
            g_usleep(20 * CLERK_PAUSE_US);
        } else if (order_write(clerk, connection, number)) {
            int64_t now_us = g_get_monotonic_time();
            clerk->longest_us = MAX(clerk->longest_us, last_us ? now_us - last_us : 0);
            last_us = now_us;
            g_array_append_val(clerk->confirmed, number);
            clerk->committed++;
        }
    }
    return NULL;
}

static void clerk_stop(struct clerk *clerk)
{
    clerk->stopping = true;
    g_clear_pointer(&clerk->thread, g_thread_join);
}

static void clerk_free(void *context)
{
    g_autofree struct clerk *clerk = context;
    clerk_stop(clerk);
    partdir_close(clerk->router);
    g_array_unref(clerk->confirmed);
}

struct clerk *clerk_start(struct scene *scene, int tenant)
{
    struct partdir_router *router;
    REQUIRE(partdir_open(scene->directory->url, NULL, &router) == PARTDIR_OK);
    struct clerk *clerk = scene_defer(scene, clerk_free, g_new(struct clerk, 1));
    *clerk = (struct clerk){tenant, router, .confirmed = g_array_new(FALSE, FALSE, sizeof(int64_t))};
    clerk->thread = g_thread_new("clerk", clerk_run, clerk);
    clerk_await(clerk);
    return clerk;
}

void clerk_await(struct clerk *clerk)
{
    long before = clerk->committed;
    WAIT_UNTIL(clerk->committed >= before + 5);
}

void clerk_finish(struct clerk *clerk)
{
    if (clerk->thread)
        clerk_await(clerk);
    clerk_stop(clerk);
}

void clerk_verify(struct scene *scene, struct clerk *clerk)
{
    clerk_finish(clerk);
    struct postgres *owner = shop_settle(scene, clerk->tenant);
    g_autoptr(GString) numbers = g_string_new("-1");
    for (size_t i = 0; i < clerk->confirmed->len; i++)
        g_string_append_printf(numbers, ",%" PRId64, g_array_index(clerk->confirmed, int64_t, i));
    const char *rows = textf("FROM orders WHERE tenant = %d", clerk->tenant);
    int64_t written = postgres_number(owner, "SELECT count(number) %s", rows);
    REQUIRE(postgres_number(owner, "SELECT count(DISTINCT number) %s AND number = ANY('{%s}')", rows,
                            numbers->str) == clerk->committed);
    REQUIRE(postgres_number(owner, "SELECT count(DISTINCT number) %s", rows) == written);
    REQUIRE(postgres_number(owner, "SELECT written FROM customers WHERE id = %d", clerk->tenant) == written);
    REQUIRE(written <= clerk->committed + clerk->doubtful);
}
