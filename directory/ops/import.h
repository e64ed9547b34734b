/* An import is read and planned away from the commit queue, on some recent map. At commit it only checks
 * that nothing it relied on has changed; if something has, it is planned again. */
#pragma once

#include "directory/ops/draft.h"
#include "directory/ops/pinset.h"
#include "directory/records/pinfile.h"

struct import {
    uint32_t table;
    struct pinset pins;
    GPtrArray *agents; /* the ids that the file names */

    const struct map *base; /* what the rest was planned on */
    struct buf change;
    uint64_t added;
    uint64_t moved;
    uint64_t unchanged;
    bool outdated; /* set by decide_import() */
};

/* Clear the import afterwards, whatever the result. */
bool import_read(struct import *import, const struct map *map, struct slice table, struct slice file,
                 const struct pinfile_options *options, struct error *error);
bool import_plan(struct import *import, const struct map *map, struct error *error);
void import_clear(struct import *import);

/* prepared is the struct import. The caller supplies its change; this only checks and records it. */
command_decide decide_import;
