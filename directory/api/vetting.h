/* Asking the agents of users' own stores what stands in the way of a table or a move, before it is committed.
 * These block. */
#pragma once

#include "directory/api/api.h"

#define MOVE_WOULD_FAIL "the move would fail"

/* Whether the request's table, or for a new one any live agent, is of such a store. Does not block. */
bool vetting_applies(const struct request *request);

/* Commits a command that creates or changes a table, if its agents could take it, and replies once they have
 * installed it. */
bool table_vet_commit(struct request *request, struct command command, struct error *error);

/* Adds the obstacles to the steps of an operation. `prepared` is the change of a move_keys step. */
void steps_vet(const struct api *api, const struct map *map, const struct table *table, json_t *steps,
               struct slice prepared, json_t *obstacles);

/* The same for a plan, going by the first move of each table between each two agents. A check that
 * does not finish is no obstacle, as each move has its own. */
struct plan;
void plan_vet(const struct api *api, uint64_t version, const struct plan *plan, json_t *obstacles);

/* Replies with a 409 that lists them all, after the words in `lead`. */
bool obstacles_reply(struct request *request, const char *lead, json_t *obstacles);
