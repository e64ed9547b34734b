/* A transfer is a change of ownership that waits for its rows. It stands in the map, so agents learn of it
 * as they do of everything else; ending it applies the whole change in one version, or none of it. */
#pragma once

#include "router/map/table.h"

#define TRANSFERS_MAX 1000
#define TRANSFER_UNPIN (PARTITION_ID_MAX + 1)
#define NO_AGENT UINT16_MAX

enum transfer_kind {
    TRANSFER_KEYS,      /* sets the pins in `keys` */
    TRANSFER_RANGE,     /* gives the positions [from, to) to `partition`; pinned keys stay */
    TRANSFER_PARTITION, /* gives `partition` to the agent `leader` */
};

struct transfer {
    struct shared shared;
    uint32_t id; /* never used again in its table */
    enum transfer_kind kind;
    uint64_t attempt; /* the version at which copying last began afresh; 0 while it is queued */
    uint64_t rate;    /* bytes a second from each source; 0 for no limit */
    uint32_t partition;
    uint16_t leader;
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

/* Agent slots; NO_AGENT where the key is unmapped. */
struct leg {
    uint16_t source;
    uint16_t target;
};

/* Whether the transfer takes a key from the agent that owns it, and if so where to. Copying, verifying
 * and deleting all go by this. */
bool transfer_moves(const struct table *table, const struct transfer *transfer, struct slice stored,
                    struct leg *leg);

/* Calls visit for each way that rows go, perhaps more than once. */
void transfer_legs(const struct table *table, const struct transfer *transfer,
                   void (*visit)(struct leg leg, void *context), void *context);
