/* The check that every request passes: does this agent own the key? No I/O. */
#pragma once

#include "router/map/map.h"
#include "router/rows/request.h"

struct owned_key {
    const struct table *table;
    struct key_room room;
    struct slice stored;
    const struct transfer *transfer; /* the one that is taking the key away, if any */
    uint16_t target;
};

enum ownership {
    OWNERSHIP_OURS,
    OWNERSHIP_AWAITED,  /* the sender has a newer map, which may give us the key */
    OWNERSHIP_ANSWERED, /* the group has been redirected or refused */
};

enum ownership ownership_check(const struct map *map, const char *self, const struct row_request *request,
                               struct row_group *group, struct owned_key *out);

bool ownership_holds(const struct map *map, const char *self, const struct table *table, struct slice stored);
