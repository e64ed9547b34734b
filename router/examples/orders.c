/* An application on PostgreSQL shards. It stores each line of its input as an order of one tenant, and goes
 * on while that tenant moves. docs/postgres.md sets up its table.
 *
 *     cc orders.c $(pkg-config --cflags --libs partdir libpq) -o orders
 *     seq 1000 | ./orders http://127.0.0.1:7600 shop 42
 */
#include <libpq-fe.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <partdir.h>

#define PATIENCE_SECONDS 30
#define RETRY_MS 10

struct shop {
    struct partdir_router *router;
    struct partdir_table *table;
    const char *tenant;
    const struct partdir_owner *owner; /* whose server `connection` leads to */
    PGconn *connection;
    long retries;
};

static bool fail(const char *reason)
{
    fprintf(stderr, "%s\n", reason);
    return false;
}

/* Owners are interned, so another address means that the tenant, or its server, has moved. */
static bool shop_connect(struct shop *shop, const struct partdir_owner *owner)
{
    if (owner == shop->owner)
        return true;
    if (!owner->endpoint)
        return fail("the tenant's agent was started without --endpoint");
    PQfinish(shop->connection);
    shop->connection = PQconnectdb(owner->endpoint);
    shop->owner = owner;
    if (PQstatus(shop->connection) != CONNECTION_OK)
        return fail(PQerrorMessage(shop->connection));
    printf("writing to %s\n", owner->id);
    fflush(stdout);
    return true;
}

static bool order_store(struct shop *shop, const char *item)
{
    for (time_t deadline = time(NULL) + PATIENCE_SECONDS; time(NULL) < deadline; shop->retries++) {
        struct partdir_route route;
        enum partdir_status status = partdir_route(shop->table, shop->tenant, strlen(shop->tenant), &route);
        if (status != PARTDIR_OK)
            return fail(partdir_strerror(status));
        if (route.mark != PARTDIR_MARK_NONE)
            return fail("the tenant is closed for maintenance");
        if (!shop_connect(shop, route.owner))
            return false;

        PGresult *result =
            PQexecParams(shop->connection, "INSERT INTO orders (tenant_id, item) VALUES ($1, $2)", 2, NULL,
                         (const char *[]){shop->tenant, item}, NULL, NULL, 0);
        const char *state = PQresultErrorField(result, PG_DIAG_SQLSTATE);
        bool stored = PQresultStatus(result) == PGRES_COMMAND_OK;
        bool fenced = state && strcmp(state, "PD001") == 0;
        PQclear(result);
        /* Only PD001 is sure to have written nothing: a lost connection may hide a commit. */
        if (!fenced)
            return stored || fail(PQerrorMessage(shop->connection));
        /* A hold can also be lifted with no new route, so the wait is short. */
        partdir_wait(shop->router, route.version + 1, RETRY_MS);
    }
    return fail("the tenant's writes are still held");
}

int main(int argc, char **argv)
{
    if (argc != 4) {
        fprintf(stderr, "usage: %s URL[,URL] TABLE TENANT < ITEMS\n", argv[0]);
        return 2;
    }
    char reason[PARTDIR_MESSAGE_MAX];
    struct partdir_options options = PARTDIR_OPTIONS_INIT;
    options.error = reason;
    struct shop shop = {.tenant = argv[3]};
    if (partdir_open(argv[1], &options, &shop.router) != PARTDIR_OK)
        return !fail(reason);

    enum partdir_status status = partdir_table(shop.router, argv[2], &shop.table);
    bool ok = status == PARTDIR_OK || fail(partdir_strerror(status));
    long stored = 0;
    char *line = NULL;
    for (size_t room = 0; ok && getline(&line, &room, stdin) > 0; stored += ok) {
        line[strcspn(line, "\n")] = '\0';
        ok = order_store(&shop, line);
    }
    printf("stored %ld orders, with %ld retries\n", stored, shop.retries);
    free(line);
    PQfinish(shop.connection);
    partdir_close(shop.router);
    return !ok;
}
