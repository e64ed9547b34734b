/* Which agents may take a partition, and which partition takes a key. Pure, like all of this folder. */
#pragma once

#include <glib.h>

#include "router/map/map.h"

/* Whether the agent, which may be NULL, can serve partitions of this store. */
bool plan_is_candidate(const struct agent *agent, enum store store);

/* What is asked of the agents that hold a partition. */
struct demand {
    enum store store;
    const char *labels[2]; /* the table's and its own */
};

/* `partition` may be NULL. */
static inline struct demand demand_of(const struct definition *def, const struct partition *partition)
{
    return (struct demand){def->store, {def->policy.labels, partition ? partition->rules.labels : NULL}};
}

bool demand_is_met(struct demand demand, const struct agent *agent);
/* Whether it may be given such a partition now: it is also live, and not cordoned. */
bool plan_is_open(const struct map *map, uint16_t slot, struct demand demand);
uint32_t plan_count_open(const struct map *map, struct demand demand);
uint32_t plan_count_candidates(const struct map *map, enum store store);

/* The partition for an unmapped key, by the table's policy; PARTDIR_NO_PARTITION if no leader is live. */
uint32_t plan_assign(const struct map *map, const struct table *table, uint32_t random);

/* The partition with the fewest pins among those an agent leads; or PARTDIR_NO_PARTITION. */
uint32_t plan_on_agent(const struct table *table, uint16_t slot);

/* The bound that halves a partition. False if it cannot be split. It is empty where a partition
 * has too few pins to share. */
bool plan_middle(const struct table *table, const struct partition *partition, struct buf *at);
/* Whether a split at this position leaves the partition some of its spans and gives some away. */
bool plan_cuts_spans(const struct table *table, const struct partition *partition, struct slice position);
