/* Clients that put, delete and read rows through every way at once, and check each answer.
 *
 * Each client has rows of its own in every key, and so knows what a read must give. They all raise one
 * counter in each key by compare-and-set, which a lost, doubled or stale operation would throw off. Their
 * rows' names sort below a stock's. */
#pragma once

#include "tests/support/way.h"

enum churn_flags {
    CHURN_STRICT = 0,            /* any error fails the test, and half of the writes have no request id */
    CHURN_RETRYING = 1 << 0,     /* a request that fails is repeated, with its id, until it is answered */
    CHURN_NO_DIRECTORY = 1 << 1, /* only through the agents and the library */
};

/* `keys` ends with NULL, and must last as long as the scene. */
struct churn *churn_start(struct scene *scene, const char *table, const char *const *keys, unsigned flags);
/* Waits until each client has had this many more answers. Fails if one was wrong. */
void churn_await(struct churn *churn, unsigned more);
/* Stops the clients, and fails unless this server lists exactly what was acknowledged. */
void churn_verify(struct churn *churn, struct rest *api);
