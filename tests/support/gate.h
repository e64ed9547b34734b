/* Agents of users' own stores, whose moves can be stopped at each step. They and the directory reach each
 * other through proxies; tests reach them directly. */
#pragma once

#include <inttypes.h>

#include "tests/support/scene.h"
#include "tests/support/tables.h"

enum gate_step {
    GATE_CHECKED,  /* nothing has been touched on the target */
    GATE_COPYING,  /* both sides are open, and the first chunk is on its way; not for exec */
    GATE_COPIED,   /* the target has the rows, and writes go on */
    GATE_HELD,     /* writes are held, and the directory has not heard so */
    GATE_SWITCHED, /* the map has the new owner, and neither agent has that map */
    GATE_STEP_COUNT,
};

struct gate {
    struct scene *scene;
    struct proxy *to_directory;
    struct proxy *to_agents[SCENE_AGENTS_MAX];
};

/* Starts a directory. */
struct gate *gate_start(void **state);
/* Adds the next agent, and waits until it is live. */
struct instance *gate_add(struct gate *gate, const char *flags);

/* Starts moving a key of table t to the agent with this index, and returns the path of the operation once it
 * is stuck at the step. */
const char *gate_move_until(struct gate *gate, const char *key, size_t target, enum gate_step step);
/* Lets it go on. */
void gate_open(struct gate *gate);
