/* The planner: from a map and its load to the moves that even it out. docs/balancing.md gives its rules. */
#pragma once

#include "directory/plan/loads.h"

static inline uint64_t policy_split_bytes(struct policy policy)
{
    return policy.split_bytes ? policy.split_bytes : UINT64_C(1) << 30;
}

/* What earlier attempts to give an agent a copy say about it. */
struct repute {
    bool paused;  /* it gets none for now, but is waited for if it has the best zone */
    bool failing; /* any other is better, in whatever zone */
};

enum scope {
    SCOPE_VACATE,    /* only what is on the agents that are leaving */
    SCOPE_AUTOMATIC, /* the tables that are not manual, with splits, but nothing that an operator placed */
    SCOPE_REQUESTED, /* every table, and what an operator placed if nothing else will do */
};

/* Only the map is needed. The arrays are by slot. */
struct brief {
    const struct map *map;
    const struct loads *loads;
    enum scope scope;
    const bool *leaving;
    const struct repute *reputes;
    bool frugal; /* nothing may be copied for the sake of load */
    bool eager;  /* it follows a plan that was for traffic, and so goes on to the lower bar */
};

/* The most pressing comes first. */
enum reason {
    REASON_DRAIN,
    REASON_LABELS,
    REASON_ZONES,
    REASON_HOME,
    REASON_TRAFFIC,
    REASON_BYTES,
    REASON_COPIES,
    REASON_LEADERS,
    REASON_NONE,
};
extern const char *const reason_names[REASON_NONE];

enum move_kind {
    MOVE_LEAD,     /* `to` leads in place of `from`, and nothing is copied */
    MOVE_FOLLOWER, /* `to` gets a copy in place of the one on `from` */
    MOVE_LEADER,   /* both */
    MOVE_SPLIT,    /* at a bound */
    MOVE_ISOLATE,  /* a key gets a partition of its own */
};

struct move {
    uint32_t table;
    uint32_t partition;
    enum move_kind kind;
    enum reason reason;
    uint16_t from;
    uint16_t to;
    uint64_t bytes; /* to copy */
    GBytes *at;     /* the bound or key, in stored form */
};

enum cause {
    CAUSE_KEY,
    CAUSE_APPENDING,
    CAUSE_FIXED,
    CAUSE_CHOSEN,
    CAUSE_MANUAL,
    CAUSE_CONFINED,
    CAUSE_LARGE_KEY,
    CAUSE_COUNT
};

/* A partition that overloads its agent, or is too big, and that the planner cannot cure. */
struct hot_spot {
    uint32_t table;
    uint32_t partition;
    enum cause cause;
    double traffic;
    GBytes *key; /* or NULL */
};

/* An agent's load is in the partitions that it leads, and in the copies that it holds. */
enum aspect { LEADS, COPIES, ASPECTS };

/* Max over mean, by weight, in the store where it is highest; 0 where there is nothing to count. */
struct skew {
    double count[ASPECTS];
    double heft[ASPECTS]; /* traffic, and bytes */
};

struct plan {
    const struct map *map;
    GArray *moves; /* those of one partition are together, in the order to make them */
    GArray *hot_spots;
    struct skew before;
    struct skew after;
    uint32_t stranded; /* copies that must leave their agents and cannot, for now */
    uint32_t passing;  /* partitions that are left alone while a copy is made or catches up */
    uint32_t left_out; /* those, and the ones with a copy too few, too many or down */
    uint32_t timed;    /* partitions whose traffic is known */
};

struct plan *plan_balance(const struct brief *brief);
void plan_free(struct plan *plan);
typedef struct plan Plan;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Plan, plan_free)

static inline const struct move *plan_move(const struct plan *plan, size_t index)
{
    return &g_array_index(plan->moves, struct move, index);
}

/* The partitions of a new table, numbered from 0. Enough agents must be open to it. */
void plan_table(const struct map *map, const struct definition *def, uint32_t count, struct partition *out);
