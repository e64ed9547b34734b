/* Measures a list of partitions for as long as an allowance lasts. It blocks, and is for a worker. */
#pragma once

#include "agent/load/measure.h"
#include "router/map/map.h"

#define CENSUS_ORDERS_MAX 512

struct census_order {
    uint32_t table;
    uint32_t partition;
    uint64_t shape; /* these three are for whoever orders */
    uint64_t changes;
    uint64_t changed_bytes;

    bool done;
    struct size size;
    int64_t cost_us;
};

struct census {
    const struct map *map; /* a reference */
    int64_t allowance_us;  /* less what has been spent; the last partition may take it below zero */
    size_t count;
    struct census_order orders[CENSUS_ORDERS_MAX];
};

void census_run(struct census *census, struct storage *storage);
void census_release(struct census *census);
