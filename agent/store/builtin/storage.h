/* Ordered, durable records: all that the built-in store asks of a disk. rocks.c implements it. */
#pragma once

#include "router/base/error.h"
#include "router/base/wire.h"

/* A batch is a list of records in this encoding, which is also how they travel between agents. */
enum record_op { RECORD_PUT, RECORD_DELETE, RECORD_DELETE_RANGE };

struct record {
    enum record_op op;
    struct slice key;
    struct slice value; /* of a range, its end */
};

static inline void record_put(struct buf *batch, enum record_op op, struct slice key, struct slice value)
{
    wire_put_number(batch, op);
    wire_put_bytes(batch, key);
    wire_put_bytes(batch, value);
}

static inline size_t record_size(const struct record *record)
{
    return 1 + wire_number_size(record->key.len) + record->key.len + wire_number_size(record->value.len) +
           record->value.len;
}

/* False at the end, and with in->failed set if the batch is malformed. */
static inline bool record_next(struct wire *in, struct record *out)
{
    if (!in->rest.len)
        return false;
    out->op = wire_number(in, RECORD_DELETE_RANGE);
    out->key = wire_bytes(in, SIZE_MAX);
    out->value = wire_bytes(in, SIZE_MAX);
    return !in->failed;
}

/* Whether a record may be dropped in the background. Called on any thread. */
typedef bool storage_expired(struct slice key, struct slice value);

struct storage;
struct storage *storage_open(const char *folder, storage_expired *expired, struct error *error);
void storage_close(struct storage *storage);

/* One thread writes. The batch is applied whole or not at all, and after a failure either may have happened.
 * A synced write also makes all earlier ones durable, and is not visible until it is. */
bool storage_write(struct storage *storage, struct slice batch, bool sync, struct error *error);

/* Whether there is room for more rows, beyond a reserve for deleting and moving them. Also lets the storage
 * recover from a failed write, so the writing thread calls it now and then. */
bool storage_has_room(struct storage *storage);

enum storage_result { STORAGE_FOUND, STORAGE_MISSING, STORAGE_WOULD_BLOCK, STORAGE_FAILED };

/* Any thread may call the rest. This replaces the content of `value`. */
enum storage_result storage_get(struct storage *storage, struct slice key, bool may_block, struct buf *value,
                                struct error *error);

/* Sees the records below `end` as they were when it was opened. It may pass from thread to thread. */
struct cursor;
struct cursor *cursor_open(struct storage *storage, struct slice end);
/* These are false at the end, or on a failure. `out` lasts until the cursor moves. */
bool cursor_seek(struct cursor *cursor, struct slice key, struct record *out);
bool cursor_next(struct cursor *cursor, struct record *out);
/* False if the cursor met a failure, and so may have left records out. */
bool cursor_close(struct cursor *cursor, struct error *error);

/* About how much of the disk the records in [from, to) take; the newest, which are in memory, are left out.
 */
uint64_t storage_size(struct storage *storage, struct slice from, struct slice to);

/* Gives back the space of what was deleted in a range. Slow. */
void storage_compact(struct storage *storage, struct slice from, struct slice to);
