/* What the ledger tells of copies that could not be made, so that it makes no difference which directory
 * plans. */
#pragma once

#include "directory/ops/ledger.h"
#include "directory/plan/balance.h"

struct setbacks {
    int64_t wall_ms;
    GHashTable *partitions; /* of those that failed */
    struct repute *reputes; /* by slot */
    bool any_paused;
};

/* `notes` are the ledger's operations. */
struct setbacks setbacks_read(const struct map *map, const GPtrArray *notes, int64_t wall_ms);
void setbacks_clear(struct setbacks *setbacks);
#define AUTO_SETBACKS __attribute__((cleanup(setbacks_clear))) struct setbacks

struct repute setbacks_of_partition(const struct setbacks *setbacks, uint32_t table, uint32_t partition);
