/* The state behind accounts.h. Private to this folder. */
#pragma once

#include "agent/load/accounts.h"
#include "agent/load/sketch.h"
#include "agent/load/trend.h"

#define RECENT_SAMPLES 4096

/* Of a partition that the agent has a copy of. Only a leader's has a size or a trend. */
struct account {
    uint32_t table;
    uint32_t id;
    bool leads;
    uint64_t shape;    /* differs for each account that has been opened */
    int64_t opened_ms; /* a new leader or other keys begin a new account */

    uint64_t reads; /* since the last report */
    uint64_t writes;
    struct trend trend;

    bool sized;
    struct size size;
    uint64_t changes; /* since it was measured */
    uint64_t changed_bytes;
    int64_t measured_ms;
    int64_t cost_us;
    unsigned tellings; /* reports that are yet to carry the size */
};

struct recent {
    struct meter_sample sample;
    int64_t taken_ms;
};

struct accounts {
    const char *agent;
    struct meter *meter;
    const struct map *map;
    int64_t now_ms;
    int64_t reported_ms;
    uint64_t shapes;
    GHashTable *all; /* by partition_key() */

    /* Sets of accounts, so that those at rest cost nothing. */
    GHashTable *busy;
    GHashTable *untold;
    GHashTable *unmeasured[CENSUS_KIND_COUNT];

    struct sketch sketch; /* since the last report */
    struct recent recent[RECENT_SAMPLES];
    size_t recent_next;
};

/* In the sketch, so that a key's rate is over the same time as its partition's. The table is the high half.
 */
static inline uint64_t account_scope(const struct account *account)
{
    return (uint64_t)account->table << 32 | (uint32_t)account->shape;
}

/* NULL if the agent has no copy. */
struct account *account_find(const struct accounts *accounts, uint32_t table, uint32_t id);
