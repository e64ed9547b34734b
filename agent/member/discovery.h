/* What an agent with rows learns from ZooKeeper before it registers. Both calls block. */
#pragma once

#include "common/zk/zk.h"

/* Whether ZooKeeper holds the cluster that the data folder belongs to; 0 belongs to any. Fails with
 * ERR_CONFLICT, which ends the agent, unless it is `running`: then it goes on serving what it has. */
bool cluster_check(struct zk *zk, uint64_t cluster, bool running, struct error *error);

/* Points the router at the directories that are up, and watches for others. */
bool directories_find(struct zk *zk, struct partdir_router *router, struct error *error);
