/* What an agent does about the node that bears its id. No I/O. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct claim_view {
    bool exists;
    bool same_process; /* the node was written by this run of the agent */
    bool same_session;
    bool same_data;
    bool holder_answers; /* another process wrote it, and answers at its address */
    int64_t held_ms;     /* for how long that process has been seen to hold it, while we were connected */
    int session_timeout_ms;
};

enum claim_action { CLAIM_CREATE, CLAIM_REPLACE, CLAIM_UPDATE, CLAIM_KEEP, CLAIM_WAIT, CLAIM_GIVE_UP };

enum claim_action claim_decide(const struct claim_view *view);

/* Starts as {0}: not healthy until a check passes. */
struct health {
    bool healthy;
    unsigned failures;
};

struct health health_after(struct health before, bool passed);
