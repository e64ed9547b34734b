/* The planner: pure functions from a map to where things should go. */
#pragma once

#include <glib.h>

#include "router/map/map.h"

/* Whether new partitions of this store may go to the agent, which may be NULL. */
bool plan_is_candidate(const struct agent *agent, enum store store);
uint32_t plan_count_candidates(const struct map *map, enum store store);

/* Compares load over weight, counting half of the partition to come: that rounds shares to the nearest. */
int plan_share_compare(uint64_t a, uint32_t weight_a, uint64_t b, uint32_t weight_b);

/* Leaders for a new table, in proportion to weight. There must be a candidate. */
void plan_first(const struct map *map, enum store store, uint32_t count, uint16_t *leaders);

struct planned_move {
    uint32_t table;
    uint32_t partition;
    uint16_t to;
};

/* New leaders for up to `limit` of the `none` partitions on lost agents, as struct planned_move in table
 * order. `lost` has a flag per agent slot. Nothing else moves. */
GArray *plan_repair(const struct map *map, const bool *lost, uint32_t limit);

/* The partition for an unmapped key, by the table's policy; PARTDIR_NO_PARTITION if no leader is live. */
uint32_t plan_assign(const struct map *map, const struct table *table, uint32_t random);

/* The partition with the fewest pins among those an agent leads; or PARTDIR_NO_PARTITION. */
uint32_t plan_on_agent(const struct table *table, uint16_t slot);

/* The bound that halves a partition. False if it cannot be split. It is empty where a partition
 * has too few pins to share. */
bool plan_middle(const struct table *table, const struct partition *partition, struct buf *at);
