/* Requests sent straight to an agent that has lost a key of table t and may not know it. */
#pragma once

#include "tests/support/traffic.h"

#define DEPOSED_ASKS 4

struct deposed {
    struct errand *errands[DEPOSED_ASKS];
};

/* Reads, lists, overwrites and deletes row "a" of the key. */
struct deposed deposed_ask(struct scene *scene, const struct instance *agent, const char *key);
/* Waits for the replies, and fails if the agent served any. */
void deposed_require_refusals(const struct deposed *deposed);
