/* A partition and the agents that hold it, which are named by their slots in the map. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "router/map/shared.h"

#define REPLICAS_MAX 7
/* Room for a new copy beside a full set. */
#define FOLLOWERS_MAX 8
#define NO_AGENT UINT16_MAX

/* What placement must respect. */
struct rules {
    const char *labels; /* that its agents must have, beside the table's; or NULL */
    uint16_t home;      /* one more than the slot that an operator chose to lead it; or 0 */
    bool keys_chosen;   /* an operator put keys in it */
    bool solo;          /* it was made for one hot key, and is assigned no others */
};

static inline bool rules_equal(struct rules a, struct rules b)
{
    return a.labels == b.labels && a.home == b.home && a.keys_chosen == b.keys_chosen && a.solo == b.solo;
}

struct partition {
    struct shared shared;
    uint64_t epoch; /* the version that last changed its leader or its keys */
    uint16_t leader;
    uint8_t follower_count; /* those in sync, which have every acknowledged write */
    uint8_t behind_count;   /* copies that may have missed writes; they come next in `followers` */
    uint32_t id;
    uint64_t leader_epoch; /* the version that last changed its leader */
    uint64_t
        term; /* the version that last set its copies, or gave it keys of another partition by a transfer */
    uint32_t pin_count;
    uint32_t span_count;
    uint16_t followers[FOLLOWERS_MAX];
    struct rules rules;
};

enum standing { COPY_NONE, COPY_BEHIND, COPY_FOLLOWER, COPY_LEADER };

/* `partition` may be NULL. */
static inline enum standing partition_standing(const struct partition *partition, uint16_t slot)
{
    if (!partition || partition->leader == slot)
        return partition ? COPY_LEADER : COPY_NONE;
    for (unsigned i = 0; i < partition->follower_count + partition->behind_count; i++)
        if (partition->followers[i] == slot)
            return i < partition->follower_count ? COPY_FOLLOWER : COPY_BEHIND;
    return COPY_NONE;
}

static inline bool partition_in_sync(const struct partition *partition, uint16_t slot)
{
    return partition_standing(partition, slot) >= COPY_FOLLOWER;
}

/* Copies are numbered from the leader, through those in sync, to those behind. */
static inline uint16_t partition_copy(const struct partition *partition, unsigned index)
{
    return index ? partition->followers[index - 1] : partition->leader;
}

static inline unsigned partition_synced(const struct partition *partition)
{
    return 1U + partition->follower_count;
}

static inline unsigned partition_copies(const struct partition *partition)
{
    return partition_synced(partition) + partition->behind_count;
}

/* Changes a value that is not in a map. A leader that is displaced becomes a follower, so set the new leader
 * first; the leader's own standing cannot be lowered. False if there is no room. */
bool partition_set_standing(struct partition *partition, uint16_t slot, enum standing standing);
