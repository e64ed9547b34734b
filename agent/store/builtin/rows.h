/* Reads and writes of one key, on the storage. Whether the agent may do them is decided elsewhere. */
#pragma once

#include <glib.h>

#include "agent/store/builtin/layout.h"
#include "router/rows/request.h"

/* Gives the group its result. False, with the group untouched, if it may not block and would have to. */
bool rows_read(struct storage *storage, const struct table *table, struct slice stored,
               struct row_group *group, bool may_block);

/* Writes that will share a sync. Later ones see the earlier. Starts as {0}. */
struct batch {
    struct buf records;
    size_t indexed;    /* how much of them `index` covers; it is built only when a write needs to read */
    GHashTable *index; /* the hash of a record's key to where the last record with that hash starts */
    struct buf key;
    struct buf value;
};

void batch_reset(struct batch *batch);
void batch_clear(struct batch *batch);

struct write_context {
    struct storage *storage;
    struct batch *batch;
    uint64_t *clock;
    int64_t wall_ms;
    bool has_room;
};

/* Gives the group its result, which holds once the batch is synced. */
void rows_write(const struct write_context *context, const struct table *table, struct slice stored,
                struct slice request_id, struct row_group *group);
