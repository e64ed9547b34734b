/* The mover: follows the map, and carries out the transfers from and to a user's own store. Any thread may
 * call these. */
#pragma once

#include "agent/mover/driver.h"

struct mover_options {
    struct driver *driver;
    enum store store;
    const char *agent;
    const char *token; /* for other daemons; or NULL */

    /* Called when the store turns out not to suit the cluster, or does again, or has taken a new name. */
    void (*fitness)(bool fit, void *context);
    void *context;
};

/* It lasts as long as the process, and may be killed with it at any moment. */
struct mover *mover_start(const struct mover_options *options, struct error *error);

/* The health check, which blocks: reads the store's notes, and retries what has failed. */
bool mover_probe(struct mover *mover, struct error *error);

/* Each is 0 until the store has answered, or has joined one. */
uint64_t mover_disk(struct mover *mover);
uint64_t mover_cluster(struct mover *mover);
struct partdir_router *mover_router(const struct mover *mover);
