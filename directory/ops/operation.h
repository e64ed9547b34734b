/* The operation runner. An operation is a list of steps, kept as JSON in the ledger, so any directory
 * can go on with it. Each step checks that what it was planned for still holds. A step that changes an owner
 * is a transfer: it is applied at once if no rows have to move, and otherwise waits for the agents. */
#pragma once

#include "common/mover/passage.h"
#include "directory/ops/draft.h"

#define STEPS_MAX 1000
/* The kind of an operation that carries out part of a plan. */
#define KIND_BALANCE "balance"
#define KIND_REPAIR "repair"
/* Hand-overs between copies take moments, and so do not wait behind moves that copy. */
#define HAND_OVERS_MAX 32
#define GOAL_STALL_MS 600000
#define GAVE_WAY "it gave way to an operator"

static inline json_int_t number_of(json_t *object, const char *name)
{
    return json_integer_value(json_object_get(object, name));
}

static inline const char *text_of(json_t *object, const char *name)
{
    const char *text = json_string_value(json_object_get(object, name));
    return text ? text : "";
}

static inline bool operation_is(json_t *operation, const char *kind)
{
    return strcmp(text_of(operation, "kind"), kind) == 0;
}

/* A rebalance or drain has no table or steps of its own; see goals.h. */
static inline bool operation_is_goal(json_t *operation)
{
    return !json_object_get(operation, "table_id");
}

/* step.c */
json_t *step_add_partition(uint32_t id, const struct agent *agent);
json_t *step_hand_over(const struct map *map, const struct partition *partition, const struct agent *to);
json_t *step_add_copy(uint32_t partition, const struct agent *to);
/* Makes either of those two drop this agent's copy. Returns the step. */
json_t *step_replacing(json_t *step, const struct agent *agent);
/* `at` is a bound, or empty to move nothing. */
json_t *step_split(const struct table *table, const struct partition *partition, struct slice at);
/* Adds a partition for one hot key, beside this one. */
json_t *step_split_solo(const struct table *table, const struct partition *partition);
json_t *step_merge(uint32_t partition, uint32_t with);
/* `other` is the partition that the key leaves, or for an unpin goes to; or PARTDIR_NO_PARTITION. */
json_t *step_pin(struct slice key, uint32_t partition, uint32_t other);
json_t *step_unpin(struct slice key, uint32_t partition, uint32_t other);
/* `involved` is a set of partition ids, each plus one. */
json_t *step_move_range(const struct table *table, struct slice from, struct slice to, uint32_t partition,
                        GHashTable *involved);
/* Its change is the draft's prepared one. */
json_t *step_move_keys(uint64_t count, GHashTable *involved);

/* Runs a step on the draft; fails without changing it if the map has moved on. If that leaves a transfer in
 * the map, the operation waits for it. */
bool step_run(struct draft *draft, json_t *operation, json_t *step, struct error *error);

/* Whether the next step needs this one committed first. */
bool step_ends_commit(json_t *step, json_t *next);

/* conflict.c */
/* The partitions that some steps touch. */
struct footprint {
    GHashTable *ids; /* each plus one */
    bool everywhere;
    bool exclusive; /* a step moves or relabels a whole span or partition, not just some keys */
};

/* All that the table's running operations touch. */
struct footprint footprint_of_running(const struct draft *draft, const struct table *table);
bool footprint_has(const struct footprint *footprint, uint32_t partition);
void footprint_clear(struct footprint *footprint);

/* Fails if a running operation has the same partitions, unless both only move keys. Unless `yielding` is
 * NULL, it takes the operations of the planner instead. */
bool conflict_check(const struct draft *draft, const struct table *table, json_t *steps, json_t *yielding,
                    struct error *error);
/* The transfer that is about to set this key's pin, which it gives; or NULL. */
const struct transfer *transfer_of_key(const struct table *table, struct slice stored, struct pin *pin);

/* operation.c */
/* Records the operation and runs as much of it as fits in this commit; for a dry run, only shows it.
 * entry->action is its kind. */
bool operation_start(struct draft *draft, const struct command *command, const struct table *table,
                     json_t *steps, const struct history *entry, struct outcome *outcome,
                     struct error *error);
/* Runs further steps unless there is a failure, and writes down where the operation stands. */
void operation_continue(struct draft *draft, json_t *operation, const struct error *failure,
                        struct outcome *outcome);
void operation_note(struct draft *draft, json_t *operation, enum note_kind kind);
/* Gives it the draft's next id, which the caller takes if it goes ahead. `table` is NULL for a goal. */
json_t *operation_new(const struct draft *draft, const struct command *command, const char *kind,
                      const struct table *table, json_t *steps);
/* If that aborts a transfer, the command must go on to call moves_admit(). */
void operation_end(struct draft *draft, json_t *operation, const char *state, const char *why);
/* Some of the planner's operations. */
struct selection {
    uint64_t parent;                   /* 0 for those of no goal */
    const struct table *table;         /* or NULL for all */
    const struct partition *partition; /* if set, whatever their parent */
};
/* Pointers into the map are void after. */
void operations_cancel_planned(struct draft *draft, struct selection which, const char *why);
/* Counts steps towards a goal. */
void goal_advance(const struct draft *draft, json_t *goal, json_int_t steps);

/* moving.c: operations that wait for rows. */
/* Applies the table's newest transfer if no agent has to agree; otherwise queues it. */
void move_await(struct draft *draft, json_t *operation);
static inline bool move_is_awaited(json_t *operation)
{
    return json_object_get(operation, "transfer");
}
/* Takes the operation's transfer out of the map, unapplied. */
void move_abort(struct draft *draft, json_t *operation);
/* Looks at an operation that waits for its transfer, and may apply one that has become free. False if it
 * cannot go on. */
bool move_tend(struct draft *draft, json_t *operation, bool *switched, struct error *error);
/* Queues again each transfer whose copies this commit has changed, then starts queued ones, oldest first,
 * while there is room. `current`, which may be NULL, is an operation that this command holds in a newer state
 * than the ledger's, and will write down itself. */
void moves_admit(struct draft *draft, json_t *current);

/* Where a new key is to go instead of this partition: itself, unless a mover has fixed its keys; then another
 * on the same agent, which is made if need be. Pointers into the map are void after. */
uint32_t partition_at_rest(struct draft *draft, const struct table *table, uint32_t id);

/* Whether the transfer only passes the lead between copies. */
bool transfer_is_hand_over(const struct table *table, const struct transfer *transfer);

/* These are for reports.c. */
const struct table *operation_table(const struct draft *draft, json_t *operation);
/* NULL unless the operation waits for one. */
const struct transfer *operation_transfer(const struct draft *draft, json_t *operation);
/* Applies the transfer, and counts its step as done. */
void move_switch(struct draft *draft, json_t *operation);
/* Begins a new attempt. It voids every "ready" of the last, and so releases the sources from their promises.
 */
void move_restart(struct draft *draft, json_t *operation);
/* Adds up the sources, and sets the deadline by the one that has been silent longest of those awaited. */
void move_sum_progress(const struct draft *draft, json_t *operation);

/* rules.c */
/* operation_start() for an operator's keys that go to this partition, which is then marked as chosen. It may
 * be one that the steps make. With no steps it is only marked. */
bool choice_start(struct draft *draft, const struct command *command, const struct table *table,
                  uint32_t partition, json_t *steps, const struct history *entry, struct outcome *outcome,
                  struct error *error);
/* Sets rules that an operator chose without starting an operation, and stops a planned move that would defy
 * them. */
void choice_keep(struct draft *draft, const struct table *table, const struct partition *partition,
                 struct rules rules);
/* Forgets that operators chose this agent. */
void homes_clear(struct draft *draft, uint16_t slot);
