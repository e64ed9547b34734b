/* What `partdir dev` does about a child that has ended. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define RESTART_SESSION_MS 3000
#define RESTART_GRACE_MS 3000

struct restart_case {
    int status; /* from waitpid() */
    int64_t ran_ms;
    bool agent;         /* one whose partitions fail over */
    bool cluster_ready; /* it has been, in this run */
};

enum restart_verdict {
    RESTART_SOON,
    RESTART_AFTER_FAILOVER, /* an agent that the user stopped, presumably to see what happens */
    RESTART_NEVER,
};

/* `failures` counts a child's failures in a row, and starts as 0. */
enum restart_verdict restart_decide(const struct restart_case *ended, unsigned *failures, int *delay_ms);
