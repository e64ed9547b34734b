/* How rows become records: data format 1.
 *
 *     table id, position, key, 'r', row name     'r', version, value
 *     table id, position, key, 'i', request id   'i', expiry, fingerprint, the request's result
 *     ff ff ff ff, 'a'                           who this folder belongs to; see identity.h
 *     ff ff ff ff, 'd', a record's key           nothing: the record is in doubt
 *     ff ff ff ff, 'j', id                       the keys of records that not every copy is known to have
 *     ff ff ff ff, 'o', agent, a record's key    nothing: the agent has missed a write to the record
 *     ff ff ff ff, 'w', agent                    how far its disk has been seen to come
 *
 * Ids and positions are big-endian, and only hash and modulo tables have a position. A key has each 00 as
 * 00 ff and ends with 00 01, which keeps its order. No partition id appears, so a split or merge rewrites
 * nothing, and all that belongs to a key lies together. */
#pragma once

#include "agent/store/builtin/storage.h"
#include "router/map/table.h"

#define DATA_FORMAT 1

#define KIND_ROW 'r'
#define KIND_RECEIPT 'i'

enum meta { META_IDENTITY = 'a', META_DOUBT = 'd', META_ENTRY = 'j', META_ARREARS = 'o', META_WITNESS = 'w' };
#define META_KEY_LEN 5
#define META_KEY(kind) slice_of((const uint8_t[]){0xff, 0xff, 0xff, 0xff, kind}, META_KEY_LEN)

static inline enum meta layout_meta_kind(struct slice key)
{
    return key.data[META_KEY_LEN - 1];
}

static inline struct slice layout_meta_name(struct slice key)
{
    return slice_of(key.data + META_KEY_LEN, key.len - META_KEY_LEN);
}

static inline uint32_t layout_table_of(struct slice key)
{
    uint32_t id = UINT32_MAX;
    if (key.len >= sizeof id)
        memcpy(&id, key.data, sizeof id);
    return be32toh(id);
}

/* How long a request id is remembered, at least. */
#define RECEIPT_MS (10 * 60 * 1000)

/* These append. */
void layout_meta(struct buf *out, enum meta kind);
void layout_arrears(struct buf *out, uint16_t slot);
void layout_table(struct buf *out, uint32_t table);
void layout_key(struct buf *out, const struct table *table, struct slice stored);
/* Where a span's bound falls; an empty `bound` is the table's start, or with `is_end` its end. */
void layout_bound(struct buf *out, const struct table *table, struct slice bound, bool is_end);

/* Turns what layout_key() just appended into the first place after the key's records. */
static inline void layout_key_end(struct buf *out)
{
    if (out->data && !out->failed)
        out->data[out->len - 1]++;
}

/* Finds the part of a record's key that layout_key() wrote, and the stored key, which borrows from `room`. */
bool layout_split(const struct table *table, struct slice record, struct slice *prefix,
                  uint8_t room[static PARTDIR_KEY_MAX], struct slice *stored);

void row_value_put(struct buf *out, uint64_t version, struct slice value);
bool row_value_read(struct slice record, uint64_t *version, struct slice *value, struct error *error);

/* What became of a write that had a request id. */
struct receipt {
    int64_t expiry_wall_ms;
    uint64_t fingerprint;
    uint64_t failed_op; /* from 1, the one whose condition did not hold; 0 if the write was applied */
    uint64_t version;
    uint64_t found;
};

void receipt_put(struct buf *out, const struct receipt *receipt);
/* False if the record is something else. */
bool receipt_read(struct slice record, struct receipt *out);

storage_expired layout_expired;

static inline bool record_is_row(const struct record *record)
{
    return record->value.len && record->value.data[0] == KIND_ROW;
}

/* Of a row, or of the write that a receipt is for. */
uint64_t record_version(const struct record *record);
