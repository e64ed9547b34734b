/* What an agent keeps in its ephemeral node, for the directories to read. */
#pragma once

#include "router/map/agent.h"

#define AGENTS_PATH "/agents"

/* `instance` names one run of the agent's process. */
void registration_put(struct buf *out, uint64_t instance, const struct agent *agent);

/* The record lasts as long as the roster. */
const struct agent *registration_read(struct roster *roster, struct slice node, uint64_t *instance,
                                      struct error *error);

/* Unpredictable, for names that must differ between processes and clusters. */
uint64_t random_id(void);
