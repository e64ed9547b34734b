/* The operation runner. An operation is a list of steps, kept as JSON in the ledger, so any directory
 * can go on with it. Each step checks that what it was planned for still holds. */
#pragma once

#include "directory/ops/draft.h"

#define STEPS_MAX 1000

json_t *step_add_partition(uint32_t id, const struct agent *agent);
json_t *step_hand_over(const struct map *map, const struct partition *partition, const struct agent *to);
/* `at` is a bound, or empty to move nothing. */
json_t *step_split(const struct table *table, const struct partition *partition, struct slice at);
json_t *step_merge(uint32_t partition, uint32_t with);
json_t *step_pin(struct slice key, uint32_t partition);
json_t *step_unpin(struct slice key, uint32_t partition);

/* Runs a step on the draft; fails without changing it if the map has moved on. */
bool step_run(struct draft *draft, uint32_t table, json_t *step, struct error *error);

/* Whether the next step needs this one committed first. */
bool step_ends_commit(json_t *step, json_t *next);

/* Records the operation and runs as much of it as fits in this commit; for a dry run, only shows it.
 * entry->action is its kind. With no steps it records work that is already in the draft. */
bool operation_start(struct draft *draft, const struct command *command, const struct table *table,
                     json_t *steps, const struct history *entry, struct outcome *outcome,
                     struct error *error);

/* A span's bound as the API shows it. */
json_t *bound_json(const struct table *table, struct slice bound);
