/* A thread that keeps moving, splitting and merging, draining and rebalancing, and changing the number of
 * copies. */
#pragma once

#include "tests/chaos/arena.h"

enum change {
    CHANGE_KEY,
    CHANGE_KEYS,
    CHANGE_RANGE,
    CHANGE_PARTITION,
    CHANGE_SPLIT,
    CHANGE_MERGE,
    CHANGE_COPIES,
    CHANGE_REBALANCE,
    CHANGE_DRAIN,
    CHANGE_RELEASE,
    CHANGES
};

extern const char *const change_names[CHANGES];

struct admin {
    const struct arena *arena;
    GRand *random;
    GThread *thread;
    int stopping;
    struct rest *directories[DIRECTORIES];
    GArray *running;

    /* To be read once it has stopped. */
    int done[CHANGES];
    int abandoned;
    const char *surprise; /* the first answer that no fault excuses */
};

void admin_start(struct admin *admin, const struct arena *arena);
/* Cancels a drain, which may wait ten minutes for an agent, and lifts the cordons. True if there were none.
 */
bool admin_reopen(const struct arena *arena, struct rest *directory);
/* Operations that it began may go on. */
void admin_stop(struct admin *admin);
