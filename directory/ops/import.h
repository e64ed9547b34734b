/* An import is read and planned away from the commit queue, on some recent map. At commit it only checks
 * that nothing it relied on has changed; if something has, it is planned again. */
#pragma once

#include "directory/ops/draft.h"
#include "directory/ops/pinset.h"
#include "directory/records/pinfile.h"

struct import {
    uint32_t table;
    const char *kind; /* of its operation */
    struct pinset pins;
    GPtrArray *agents; /* the ids that the file names */

    const struct map *base; /* what the rest was planned on */
    struct buf change;
    uint64_t rate;
    GHashTable *involved; /* the partitions that lose or gain keys, each plus one */
    GArray *slots;        /* where the agents were */
    GArray *created;      /* struct partition, for agents that led none */
    uint64_t added;
    uint64_t moved;
    uint64_t unchanged;
    uint64_t copied; /* keys whose rows go to another agent */
    bool reroutes;   /* a key that may have rows changes partition */
    bool outdated;   /* set by decide_import() */
};

/* Clear the import afterwards, whatever the result. */
bool import_read(struct import *import, const struct map *map, struct slice table, struct slice file,
                 const struct pinfile_options *options, struct error *error);
/* The same for a body with "keys", and "partition" or "agent". */
bool import_keys(struct import *import, const struct map *map, struct slice name, json_t *body,
                 struct error *error);
bool import_plan(struct import *import, const struct map *map, struct error *error);
void import_clear(struct import *import);

/* prepared is the struct import. Its change is the draft's prepared one. */
command_decide decide_import;
