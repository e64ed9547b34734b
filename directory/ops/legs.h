/* What the map says about a transfer, taking all of its legs together. */
#pragma once

#include "router/map/map.h"

struct survey {
    bool free;          /* no agent has to agree */
    uint16_t laggard;   /* a copy that must catch up or be dropped before it can start; or NO_AGENT */
    uint16_t dead_heir; /* an agent that would lead its keys, and is not live; or NO_AGENT */
    bool sources[AGENTS_MAX];
};

void legs_survey(const struct map *map, const struct table *table, const struct transfer *transfer,
                 struct survey *out);

/* Whether any partition of the table has another leader or in-sync set than before, or any agent another
 * disk. It is cheap where a transfer's legs are not. */
bool legs_may_be_disturbed(const struct map *before, const struct map *now, const struct table *table);
/* Whether that is so on one of this transfer's legs. */
bool legs_are_disturbed(const struct map *before, const struct map *now, const struct table *table,
                        const struct transfer *transfer);
