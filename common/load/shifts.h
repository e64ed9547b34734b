/* Which partitions differ between two maps, and whether figures that were measured before still hold. */
#pragma once

#include <glib.h>

#include "router/map/map.h"

/* The partitions are borrowed from the maps. */
struct shift {
    uint32_t table;
    uint32_t id;
    const struct partition *before; /* NULL if it is new */
    const struct partition *after;  /* NULL if it has gone */
    bool reshaped;                  /* keys have left it, or have come from another partition */
};

/* An array of struct shift. `before` may be NULL. */
GArray *shifts_between(const struct map *before, const struct map *after);

/* For a GHashTable by partition, with g_direct_equal(). */
static inline void *partition_key(uint64_t table, uint64_t partition)
{
    return GSIZE_TO_POINTER(table << 32 | partition);
}

guint partition_key_hash(const void *key);
