/* Questions about keys that take both servers: the source lists values, and the target looks them up.
 * Each side writes its own SQL from its own catalog. No I/O. */
#pragma once

#include "agent/store/postgres/catalog.h"

struct probe {
    char *subject; /* the same on both servers */
    bool unique;   /* the values must be absent on the target; otherwise they must be there */
    size_t width;
    char *listing;   /* gives rows of `width` texts */
    char *lookup;    /* takes as many arrays, and gives the number of offending rows and one of them */
    char *stranding; /* on the source, finds a row that stays and references one that moves; or NULL */
    const struct relation *child; /* of a reference */
    char *dangling; /* true for a row of `child` that references nothing; NULL unless the key is validated */
};

/* Of struct probe. */
GPtrArray *probes_list(const struct catalog *catalog, const struct tenants *tenants);
