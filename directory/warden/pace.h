/* When automatic balancing acts on a plan, and how much it may copy. No I/O: the time is passed in. */
#pragma once

#include "directory/plan/balance.h"

struct pace {
    int64_t patience_ms;
    double budget; /* bytes an hour for each agent */

    GHashTable *troubled; /* slot to the time since when every plan has had a move for its sake */
    unsigned rounds;      /* plans acted on since the last empty one */
    bool eager;           /* one of those was for traffic */
    unsigned streak;      /* recent bouts of work for the sake of load */
    int64_t acted_ms;     /* on load */
    double debt;          /* bytes copied, less those that time has paid for */
    int64_t paid_ms;
};

void pace_init(struct pace *pace, int64_t patience_ms, double budget);
void pace_clear(struct pace *pace);

/* Starts the waiting afresh, as when the agents have changed. */
void pace_reset(struct pace *pace);
/* Takes the newest plan, and says whether to carry it out. */
bool pace_approves(struct pace *pace, const struct plan *plan, int64_t now_ms);

/* The bytes that it may copy for the sake of load; negative if it has overspent. */
int64_t pace_allowance(struct pace *pace, const struct map *map, int64_t now_ms);
void pace_spend(struct pace *pace, uint64_t bytes);
