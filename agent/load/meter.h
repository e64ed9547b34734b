/* Counts the row operations that an agent answers, and keeps a fair sample of them. Each thread has a lane of
 * its own, whose lock it shares only with the drain. */
#pragma once

#include "router/map/map.h"
#include "router/rows/request.h"

struct meter;
struct meter *meter_new(void);
void meter_free(struct meter *meter);

/* Any thread may call it, once the store has given each group its result. */
void meter_count(struct meter *meter, const struct map *map, const struct row_request *request);

struct meter_count {
    uint32_t table;
    uint32_t partition;
    uint64_t reads;
    uint64_t writes;
    uint64_t changes; /* writes that may have been applied, whatever their answer */
    uint64_t changed_bytes;
    struct buf highest; /* of the keys written, in a range table */
};

struct meter_sample {
    uint32_t table;
    uint32_t partition;
    bool writing;
    double weight; /* the operations that it stands for */
    struct buf key;
};

struct meter_drain {
    void (*count)(void *context, const struct meter_count *count);
    void (*sample)(void *context, const struct meter_sample *sample);
    void *context;
};

/* Hands over what has come since the last time. For one thread. */
void meter_drain(struct meter *meter, const struct meter_drain *drain);
