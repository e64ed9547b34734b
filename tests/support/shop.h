/* An application on PostgreSQL shards: customers and their orders by tenant, and clerks that route each
 * transaction and remember what was committed. The servers are shared by the tests of a program. */
#pragma once

#include <stdatomic.h>

#include "tests/support/gate.h"
#include "tests/support/postgres.h"

#define SHOP_SERVERS 3
#define SHOP_SETTINGS "'key_type':'int','postgres':{'tables':['customers','orders'],'column':'tenant'}"

/* Server i, started on first use. */
struct postgres *shop_server(size_t index);
/* For the end of main(). */
void shop_servers_free(void);

/* Gives a server an empty schema. */
struct postgres *shop_open(size_t index);
/* Gives so many servers an empty schema and an agent each. */
struct gate *shop_start(void **state, size_t count, const char *agent_flags);
/* The flags of an agent for a server. */
const char *shop_flags(const struct postgres *server);

/* Gives each tenant from `first` to `last` a customer and so many orders. */
void shop_fill(struct postgres *server, int first, int last, int orders);
int64_t shop_orders(struct postgres *server, int tenant);
/* The SQLSTATE of a write that leaves no trace. */
const char *shop_probe(struct postgres *server, int tenant);

/* Waits until the tenant's rows are on its owner alone, which takes its writes, and no server has anything
 * left of a move. Gives the owner. */
struct postgres *shop_settle(struct scene *scene, int tenant);

/* In each transaction it adds an order, and counts that in the customer's row. */
struct clerk {
    int tenant;
    struct partdir_router *router;
    GThread *thread;
    atomic_bool stopping;
    atomic_long committed;

    /* Read these once it has stopped. */
    GArray *confirmed;  /* the numbers of its orders */
    long doubtful;      /* commits whose connection was lost */
    long refused;       /* with PD001 */
    long errors;        /* any other */
    int64_t longest_us; /* from one commit to the next */
};

struct clerk *clerk_start(struct scene *scene, int tenant);
/* Waits for some more commits. */
void clerk_await(struct clerk *clerk);
/* The same, and then stops it. */
void clerk_finish(struct clerk *clerk);
/* Stops it, settles its tenant, and fails if a transaction was lost, doubled or torn. */
void clerk_verify(struct scene *scene, struct clerk *clerk);
