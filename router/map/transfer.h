/* A transfer is a change of ownership that waits for its rows. It stands in the map, so agents learn of it
 * as they do of everything else; ending it applies the whole change in one version, or none of it. */
#pragma once

#include "router/map/table.h"

#define TRANSFERS_MAX 1000
#define TRANSFER_UNPIN (PARTITION_ID_MAX + 1)

enum transfer_kind {
    TRANSFER_KEYS,  /* sets the pins in `keys` */
    TRANSFER_RANGE, /* gives the positions [from, to) to `partition`; pinned keys stay */
    TRANSFER_MERGE, /* gives the keys of `partition` to `into`, and drops it */
    /* These two change nothing when applied: the same change must set the partition's copies. */
    TRANSFER_PARTITION, /* readies `agent` to lead `partition` */
    TRANSFER_COPY,      /* readies `agent` to follow it */
};

/* PHASE_COPYING begins a new attempt; PHASE_REOPENED goes back from closing within the same one. */
enum transfer_phase { PHASE_QUEUED, PHASE_COPYING, PHASE_CLOSING, PHASE_REOPENED };

struct transfer {
    struct shared shared;
    uint32_t id; /* never used again in its table */
    enum transfer_kind kind;
    uint64_t attempt; /* the version at which copying last began afresh; 0 while it is queued. An attempt ends
    when the in-sync copies of a partition on one of its legs change. */
    uint64_t rate;    /* bytes a second from each source; 0 for no limit */
    uint32_t partition;
    union {
        uint32_t into;
        uint32_t leaving; /* one more than the slot whose copy `agent` replaces; 0 leaves that open */
    };
    uint16_t agent;
    bool closing;     /* all of its sources are ready, and are to pause their writes */
    struct pins keys; /* each to a partition, or to TRANSFER_UNPIN */
    struct slice from;
    struct slice to; /* empty for no end */
};

struct transfers {
    struct shared shared;
    uint32_t count;
    const struct transfer *at[]; /* by id */
};

static inline uint32_t table_transfer_count(const struct table *table)
{
    return table->transfers ? table->transfers->count : 0;
}

const struct transfer *table_transfer(const struct table *table, uint32_t id);

/* One way that keys go. `to` is NULL for keys that are being unmapped. Where a partition only changes its
 * copies, `to` is `from`, and `agent` is set. */
struct leg {
    const struct partition *from;
    const struct partition *to;
    uint16_t agent;
};

/* Whether the transfer covers a key, and if so how. Copying, verifying and deleting all go by this. */
bool transfer_moves(const struct table *table, const struct transfer *transfer, struct slice stored,
                    struct leg *leg);

/* Calls visit for each leg, perhaps more than once. */
void transfer_legs(const struct table *table, const struct transfer *transfer,
                   void (*visit)(struct leg leg, void *context), void *context);

/* Whether an agent has to be sent the leg's rows. */
static inline bool leg_feeds(struct leg leg, uint16_t slot)
{
    return (slot == leg.agent || partition_in_sync(leg.to, slot)) && !partition_in_sync(leg.from, slot);
}

/* Lists those agents, and returns how many there are. */
unsigned leg_receivers(struct leg leg, uint16_t out[static FOLLOWERS_MAX + 1]);

/* Whether the keys keep their leader and need no copying, so that no agent has to agree. */
bool leg_is_free(const struct transfer *transfer, struct leg leg);
