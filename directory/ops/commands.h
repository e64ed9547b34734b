/* Every way in which the map is changed. Each takes the fields of struct command named here. */
#pragma once

#include "directory/ops/draft.h"

/* name, key; a pin also body; pin and unpin also the conditions and dry_run */
command_decide decide_assign, decide_pin, decide_unpin;

/* name, key, body; with no body it unmarks */
command_decide decide_mark;

/* name, id, body, dry_run */
command_decide decide_move, decide_split, decide_merge;

/* name; create also prepared, a struct table_spec; drop also confirmed, or prepared, the map on which
 * the table was found to be empty */
command_decide decide_create_table, decide_drop_table;

/* name, body */
command_decide decide_change_table, decide_release;

/* name, id, body */
command_decide decide_promote, decide_rules;

/* name, body, dry_run */
command_decide decide_move_range;

/* id, which for an advance may be 0: every running operation */
command_decide decide_advance, decide_cancel;

/* body, an agent's report on a transfer, or on its peers */
command_decide decide_report, decide_copies;

/* prepared, a struct row_request. Assigns the unmapped keys that it puts rows in. */
command_decide decide_resolve;

/* Redirects each group to its owner, or fails it. False if a newer map might answer otherwise. */
struct row_request;
bool rows_resolve(const struct map *map, struct row_request *rows);

/* name, body */
command_decide decide_reset_agent;

/* Brings the map's agents in line with the registrations, some hundreds at a time. */
command_decide decide_membership;
bool membership_differs(const struct map *map, GHashTable *registered);

/* name */
command_decide decide_forget_agent;

/* prepared, the ids of agents whose grace period is over, ending with NULL. Moves some of their partitions;
 * repeat it until it starts no operation. */
command_decide decide_failover;

/* prepared, the ids of builtin agents that have been away for too long, ending with NULL. Drops spare copies
 * and starts making some of those that are missing; repeat it while the outcome is unfinished. */
command_decide decide_repair;

/* rate; a drain also name */
command_decide decide_rebalance, decide_drain;

/* confirmed, to turn it on rather than off; a cordon also name */
command_decide decide_cordon, decide_pause;

/* rate; prepared, a struct agenda. Starts those of a plan's next moves that there is room for, and tends the
 * goals. */
command_decide decide_steer;

/* Changes nothing, and so only brings this directory up to date. */
command_decide decide_nothing;

#define ETAG_MAX 80
/* With its quotes. The key must be mapped. */
void etag_write(char out[static ETAG_MAX], const struct table *table, struct placement placement);
