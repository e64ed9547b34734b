/* A move that can be stopped at each of its steps.
 *
 * The directory and agents a1 to a3 reach each other through proxies, and each shows its own token, by which
 * a proxy knows it. Tests reach them directly. Table t has all of its rows on one agent, at first a1. */
#pragma once

#include "tests/support/churn.h"
#include "tests/support/stock.h"

#define RIG_AGENTS 3

/* What a source reports once the copies match, and then if the switch is slow to come. */
#define RIG_DRAINED "\"state\":\"drained\""
#define RIG_RESUMED "\"state\":\"ready\""

enum rig_step {
    RIG_ANNOUNCED,    /* the target has had no rows */
    RIG_COPYING,      /* it has some */
    RIG_READY,        /* the copies match, and the directory has not heard so */
    RIG_SWITCHED,     /* the map has the new owner, and neither agent has that map */
    RIG_SOURCE_KNOWS, /* only the source has it */
    RIG_TARGET_KNOWS, /* only the target has it */
    RIG_STEP_COUNT,
};

enum rig_load { RIG_PARTITION, RIG_KEYS };

struct rig {
    struct scene *scene;
    enum rig_load load;
    struct proxy *to_directory;
    struct proxy *past_that; /* next on the way to the directory, since a proxy stalls at one text */
    struct proxy *to_agents[RIG_AGENTS];

    /* Of the last move. */
    const char *operation;
    struct instance *source;
    struct instance *target;
    struct proxy *to_target;
};

/* All the keys of table t, and then NULL. Each has a stock. */
extern const char *const rig_keys[];

struct rig *rig_start(void **state, enum rig_load load);
/* The flags that another directory needs. */
const char *rig_directory_flags(const struct rig *rig);

/* Starts moving all the rows, from a1 to a2 or else to a1. */
void rig_move(struct rig *rig);
/* The same, and returns once the move is stuck at this step. */
void rig_move_until(struct rig *rig, enum rig_step step);
/* Lets the agents fetch the map from each other again. */
void rig_release_agents(struct rig *rig);
/* Lets it go on. */
void rig_release(struct rig *rig);
/* Waits for its end, and fails unless the stocks are whole on the agent that the end implies, and leave the
 * other if that runs. Gives the operation's state. */
const char *rig_settle(struct rig *rig);
