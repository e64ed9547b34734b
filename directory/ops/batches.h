/* The planner moves whole partitions, and a user's own server may have all of its tenants in one. So a drain
 * or rebalance first deals the keys of such partitions into batches, which only relabels them. */
#pragma once

#include "directory/ops/draft.h"

/* For the drain of an agent, or with NO_AGENT a rebalance. Partitions that an operation has are left alone.
 */
void batches_cut(struct draft *draft, uint16_t slot);
