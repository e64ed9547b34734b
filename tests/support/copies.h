/* A replicated table t, and where the copies of its keys are, as the scene's directory tells it. */
#pragma once

#include "router/map/partition.h"
#include "tests/support/stock.h"

#define ONE_PARTITION "{'scheme':'hash','partitions':1}"
/* They hold the keys below "h", those below "p", and the rest. */
#define THREE_PARTITIONS "{'scheme':'range','splits':['h','p']}"

/* Fills an empty scene with builtin agents and the table. */
struct scene *copies_start(struct scene *scene, size_t agent_count, const char *directory_flags,
                           const char *definition);

/* The key's partition, as it is listed. It lasts until the next request to the directory. */
json_t *copies_of(struct scene *scene, const char *key);
/* `place` is such as "leader" or "followers.1". */
struct instance *copy_at(struct scene *scene, const char *key, const char *place);
enum standing copy_standing(struct scene *scene, const char *key, const struct instance *agent);
/* The first agent that has no copy of the key. */
struct instance *copy_lacking(struct scene *scene, const char *key);

/* Waits until every partition is in this state. */
void copies_await(struct scene *scene, const char *state);
/* Waits until every partition is healthy and this agent leads the key's. */
void copy_lead(struct scene *scene, const char *key, const struct instance *agent);
/* Lets each copy lead in turn, and fails unless it has exactly this stock. */
void copies_verify(struct scene *scene, const char *key, unsigned rows);
/* Waits until just the agents with a copy of this key have rows. The table's rows must all be with it. */
void copies_await_freed(struct scene *scene, const char *key);

/* The agent's client, set so that the next request is not forwarded. */
struct rest *directly(const struct instance *agent);
