/* The load on each partition at one moment: what the planner knows beside the map. */
#pragma once

#include <glib.h>

#include "router/map/map.h"

/* Keys and bounds are in stored form. */
struct gauge {
    double reads; /* a second */
    double writes;
    uint64_t bytes; /* of one copy */
    uint64_t rows;
    bool timed;     /* the rates are known */
    bool sized;     /* the size is known, for the keys that the partition has now */
    bool appending; /* most writes go to keys above all that it had */
    double hot_rate;
    GBytes *hot_key;     /* its busiest key; or NULL */
    GBytes *busy_middle; /* the bound that halves its traffic; or NULL */
    GBytes *size_middle; /* the one that halves its bytes; or NULL */
};

struct loads;
struct loads *loads_new(void);
void loads_free(struct loads *loads);
typedef struct loads Loads;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Loads, loads_free)

/* A partition's gauge, to be filled in; zeroed if it is new. The loads own its GBytes. */
struct gauge *loads_add(struct loads *loads, uint32_t table, uint32_t partition);
/* A gauge of zeros if there is none. `loads` may be NULL. */
const struct gauge *loads_find(const struct loads *loads, uint32_t table, uint32_t partition);

static inline double gauge_traffic(const struct gauge *gauge)
{
    return gauge->reads + gauge->writes;
}
