/* Planning at a desk: agents, loads, and carrying plans out. */
#pragma once

#include "directory/ops/goals.h"
#include "tests/support/desk.h"

/* Registers the next builtin agent, n0, n1 and so on. `zone` and `labels` may be NULL. */
void plans_agent(struct desk *desk, const char *zone, double weight, const char *labels);
G_GNUC_PRINTF(2, 3) void plans_table(struct desk *desk, const char *format, ...);

/* `loads` may be NULL. */
struct plan *plans_make(const struct desk *desk, const struct loads *loads, enum scope scope);
/* Puts the copies where the plan's moves leave them, in one commit, and fails on a move that could not be
 * made. */
void plans_apply(struct desk *desk, const struct plan *plan);
/* Starts what there is room for, and moves the agenda on. */
void plans_steer(struct desk *desk, struct agenda *agenda);
/* Carries out an automatic plan for a crew's table, as operations. */
void plans_enact(struct desk *desk, const struct plan *plan);
/* How many of its moves are of this kind, or have this reason. */
unsigned plans_count(const struct plan *plan, enum move_kind kind);
unsigned plans_count_for(const struct plan *plan, enum reason reason);

static inline unsigned plans_copied(const struct plan *plan)
{
    return plans_count(plan, MOVE_FOLLOWER) + plans_count(plan, MOVE_LEADER);
}

/* The most that an agent holds or leads, less the fewest, among those that are not cordoned. NULL is all
 * tables. */
unsigned plans_spread(const struct desk *desk, const struct table *table, enum aspect aspect);

/* Every partition, with no traffic and no bytes. */
struct loads *plans_idle(const struct desk *desk);

/* SEED_FACTOR in the environment multiplies it. */
unsigned plans_seeds(unsigned usual);

/* For a loop whose variable is `seed`. */
#define CHECK(condition)                                                                                     \
    do {                                                                                                     \
        if (!(condition))                                                                                    \
            fail_msg("seed %u: not true: %s", seed, #condition);                                             \
    } while (0)
