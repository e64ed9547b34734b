/* Keeps the agent registered, and its registration true. The loop decides; a worker does the waiting. */
#pragma once

#include <stdatomic.h>

#include "agent/host/builtin.h"
#include "agent/member/claim.h"
#include "agent/mover/mover.h"
#include "common/zk/zk.h"
#include "router/map/agent.h"

struct member {
    /* Set these before member_start(). */
    struct agent self;
    const struct zk_options *zk_options;
    const char *health_url; /* or NULL */
    uint64_t instance;
    struct builtin *store; /* or NULL */
    struct mover *mover;   /* or NULL */

    /* Any thread may read these. */
    atomic_bool joined; /* it has registered at least once */
    atomic_bool registered;
    atomic_bool healthy;
    atomic_bool unfit; /* its data folder is of another cluster, or ahead of the map */

    struct zk *zk;
    struct workers *workers;
    struct health health;
    bool checking;
    bool checked;
    bool check_passed;
    struct error check_problem;
    bool claiming;
    bool claim_again;

    /* These belong to the claim in progress. */
    struct roster *roster;
    uint64_t prepared_connection;
    uint64_t rival;
    int64_t rival_since_ms;
};

/* Quits the loop with a failure if another live agent holds the id. */
void member_start(struct member *member);

/* Any thread may call it. */
void member_set_fitness(bool fit, void *member);

/* Leaves at once, rather than when the session times out. */
void member_stop(struct member *member);
