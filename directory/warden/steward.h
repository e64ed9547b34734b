/* Plans for the rebalances and drains that are running, or else by itself, and feeds the moves to the log. */
#pragma once

#include "directory/load/tally.h"
#include "directory/warden/mender.h"

struct steward_options {
    struct maplog *log;
    struct tally *tally;
    struct mender *mender;
    int64_t patience_ms; /* how long something must be amiss before it acts unasked */
    double budget;       /* bytes an hour that it may then copy for the sake of load, for each agent */
    uint64_t rate;
};

/* Runs on the loop's timer from now on. */
void steward_start(const struct steward_options *options);
