/* What a map says about one side of a passage. No I/O. */
#pragma once

#include "agent/mover/driver.h"

enum verdict {
    VERDICT_WAIT,     /* the attempt goes on, or this map cannot tell */
    VERDICT_ACTIVATE, /* the keys have come here */
    VERDICT_DROP,     /* they have gone to another agent */
    VERDICT_ABORT,    /* they stay with the source */
    VERDICT_FORGET,   /* they were to be unmapped, and are no other agent's */
    VERDICT_KEEP,     /* the table is gone, or the keys were never ours: nothing is to be touched */
};

/* The passage's transfer, if the map shows its attempt running; or NULL. */
const struct transfer *attempt_running(const struct map *map, json_t *passage);

/* An attempt leaves no trace in the map, so its outcome is read from who owns the keys. That cannot change
 * to or from this agent again until it has carried the verdict out. */
enum verdict verdict_reach(const struct map *map, json_t *passage, enum side side);

/* Whether writes are refused until it has been carried out. */
bool verdict_is_urgent(enum verdict verdict, enum side side);

/* Whether two passages may share a key. */
bool passages_overlap(json_t *a, json_t *b);

/* Whether the agent owns none of the passage's keys on this map. */
bool passage_is_foreign(const struct map *map, json_t *passage, const char *agent);
