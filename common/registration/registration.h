/* The nodes through which agents and directories find each other. */
#pragma once

#include "router/map/agent.h"

#define AGENTS_PATH "/agents"
#define DIRECTORIES_PATH "/directories"
#define HEAD_PATH "/head"

/* `instance` names one run of the agent's process. */
void registration_put(struct buf *out, uint64_t instance, const struct agent *agent);

/* The record lasts as long as the roster. */
const struct agent *registration_read(struct roster *roster, struct slice node, uint64_t *instance,
                                      struct error *error);

/* A directory's node holds its HOST:PORT. */
void presence_put(struct buf *out, const char *address);
/* Empty if the node is of another format. */
struct slice presence_read(struct slice node);

/* Unpredictable, for names that must differ between processes and clusters. */
uint64_t random_id(void);
