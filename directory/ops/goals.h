/* A rebalance or a drain is a goal: an operation with no steps, for which the planning directory plans,
 * starts operations, and plans again until nothing is left. So it outlives that directory and any move that
 * fails. */
#pragma once

#include "common/telemetry/log.h"
#include "directory/ops/operation.h"
#include "directory/plan/balance.h"

/* What is running. */
struct goals {
    json_t *all;       /* the goals, oldest first */
    json_t *rebalance; /* one of those, or NULL */
    json_t **drains;   /* likewise, by slot */
    bool *leaving;     /* whether each has one */
    bool burying;      /* a builtin agent that is down is being drained, which takes repairs */
    json_t *planned;   /* operations that carry out a plan */
    uint32_t repairs;
    struct timestamp oldest; /* when the oldest operation that is no goal began; or empty */
};

struct goals goals_read(const struct map *map, const GPtrArray *running);
void goals_clear(struct goals *goals);
#define AUTO_GOALS __attribute__((cleanup(goals_clear))) struct goals

/* Fails if the agent's copies, or those of one that is being drained, would have nowhere to go. */
bool drain_check(const struct map *map, const struct goals *goals, uint16_t slot, struct error *error);

/* Ends the goals that are met or stuck, and notes how far the others are. `left` has the steps that are
 * planned for each, and `settled` is the last operation that an empty plan knew of. */
void goals_review(struct draft *draft, const struct goals *goals, const json_int_t *left, uint64_t settled);

/* For decide_steer(). */
struct agenda {
    const struct plan *plan; /* or NULL */
    size_t next;             /* of its moves */
    bool automatic;
    int64_t allowance; /* bytes that it may copy for the sake of load, if it is automatic */
    uint64_t settled;
    uint64_t known; /* the last operation from before the plan, or started by it */
};
