/* A plan for the cluster as this directory sees it now. */
#pragma once

#include "directory/load/tally.h"
#include "directory/ops/goals.h"

struct forecast {
    /* What to plan. */
    struct maplog *log;
    struct tally *tally;
    const struct map *map;
    enum scope scope;
    const bool *leaving; /* by slot */
    int64_t since_ms;    /* of the load figures */
    bool frugal;
    bool eager;

    struct plan *plan;
    bool hampered; /* an agent or a partition was left out for a reason that will pass */
};

/* Takes a while on a large map, so it is for workers. */
void forecast_make(struct forecast *forecast);
