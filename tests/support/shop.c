#include "tests/support/shop.h"

#define WRITER_PAUSE_US 1000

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

struct gate *shop_start(void **state, size_t count)
{
    struct gate *gate = gate_start(state);
    for (size_t i = 0; i < count; i++) {
        bool used = servers[i];
        if (used && !servers[i]->process.pid)
            postgres_revive(servers[i]);
        if (used)
            postgres_reset(servers[i]);
        postgres_run(
            shop_server(i),
            "CREATE TABLE customers (id bigint PRIMARY KEY, tenant bigint NOT NULL, written int NOT NULL "
            "DEFAULT 0); CREATE TABLE orders (id bigint GENERATED ALWAYS AS IDENTITY (START %zu INCREMENT "
            "%d) PRIMARY KEY, tenant bigint NOT NULL, customer bigint NOT NULL REFERENCES customers, "
            "number bigint, note text); CREATE INDEX ON orders (tenant); CREATE INDEX ON customers (tenant)",
            i + 1, SHOP_SERVERS);
        gate_add(gate, shop_flags(servers[i]));
    }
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
static bool order_write(struct writer *writer, PGconn *connection, int64_t number)
{
    const char *state = postgres_try(connection,
                                     "INSERT INTO orders (tenant, customer, number) VALUES (%d, %d, %" PRId64
                                     "); UPDATE customers SET written = written + 1 WHERE id = %d",
                                     writer->tenant, writer->tenant, number, writer->tenant);
    if (*state)
        ++*(g_str_equal(state, "PD001")             ? &writer->refused
            : PQstatus(connection) == CONNECTION_OK ? &writer->errors
                                                    : &writer->doubtful);
    return !*state;
}

static void *writer_run(void *argument)
{
    struct writer *writer = argument;
    struct partdir_table *table;
    g_assert(partdir_table(writer->router, "t", &table) == PARTDIR_OK);
    g_autofree char *key = g_strdup_printf("%d", writer->tenant);
    g_autoptr(GHashTable) connections =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)PQfinish);
    for (int64_t number = 0, last_us = 0; !writer->stopping; number++, g_usleep(WRITER_PAUSE_US)) {
        struct partdir_route route;
        g_assert(partdir_route(table, key, strlen(key), &route) == PARTDIR_OK);
        PGconn *connection = g_hash_table_lookup(connections, route.owner->endpoint);
        if (PQstatus(connection) != CONNECTION_OK)
            g_hash_table_insert(connections, (void *)route.owner->endpoint,
                                connection = PQconnectdb(route.owner->endpoint));
        if (PQstatus(connection) != CONNECTION_OK) {
            g_usleep(20 * WRITER_PAUSE_US);
        } else if (order_write(writer, connection, number)) {
            int64_t now_us = g_get_monotonic_time();
            writer->longest_us = MAX(writer->longest_us, last_us ? now_us - last_us : 0);
            last_us = now_us;
            g_array_append_val(writer->confirmed, number);
            writer->committed++;
        }
    }
    return NULL;
}

static void writer_stop(struct writer *writer)
{
    writer->stopping = true;
    g_clear_pointer(&writer->thread, g_thread_join);
}

static void writer_free(void *context)
{
    g_autofree struct writer *writer = context;
    writer_stop(writer);
    partdir_close(writer->router);
    g_array_unref(writer->confirmed);
}

struct writer *writer_start(struct scene *scene, int tenant)
{
    struct partdir_router *router;
    REQUIRE(partdir_open(scene->directory->url, NULL, &router) == PARTDIR_OK);
    struct writer *writer = scene_defer(scene, writer_free, g_new(struct writer, 1));
    *writer = (struct writer){tenant, router, .confirmed = g_array_new(FALSE, FALSE, sizeof(int64_t))};
    writer->thread = g_thread_new("writer", writer_run, writer);
    writer_await(writer);
    return writer;
}

void writer_await(struct writer *writer)
{
    long before = writer->committed;
    WAIT_UNTIL(writer->committed >= before + 5);
}

void writer_verify(struct scene *scene, struct writer *writer)
{
    writer_await(writer);
    writer_stop(writer);
    struct postgres *owner = shop_settle(scene, writer->tenant);
    g_autoptr(GString) numbers = g_string_new("-1");
    for (size_t i = 0; i < writer->confirmed->len; i++)
        g_string_append_printf(numbers, ",%" PRId64, g_array_index(writer->confirmed, int64_t, i));
    const char *rows = textf("FROM orders WHERE tenant = %d", writer->tenant);
    int64_t written = postgres_number(owner, "SELECT count(number) %s", rows);
    REQUIRE(postgres_number(owner, "SELECT count(DISTINCT number) %s AND number = ANY('{%s}')", rows,
                            numbers->str) == writer->committed);
    REQUIRE(postgres_number(owner, "SELECT count(DISTINCT number) %s", rows) == written);
    REQUIRE(postgres_number(owner, "SELECT written FROM customers WHERE id = %d", writer->tenant) == written);
    REQUIRE(written <= writer->committed + writer->doubtful);
}
