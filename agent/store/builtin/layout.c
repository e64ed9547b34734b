#include "agent/store/builtin/layout.h"

#include <glib.h>

/* Copies are compared on the receipts that have not expired, so neither side may drop one until well after.
 */
#define EXPIRY_SLACK_MS RECEIPT_MS

static size_t position_size(const struct table *table)
{
    return table->def.scheme == SCHEME_HASH || table->def.scheme == SCHEME_MODULO ? 8 : 0;
}

void layout_meta(struct buf *out, enum meta kind)
{
    buf_add(out, META_KEY(kind).data, META_KEY_LEN);
}

void layout_arrears(struct buf *out, uint16_t slot)
{
    layout_meta(out, META_ARREARS);
    slot = htobe16(slot);
    buf_add(out, &slot, sizeof slot);
}

void layout_table(struct buf *out, uint32_t table)
{
    table = htobe32(table);
    buf_add(out, &table, sizeof table);
}

static void position_put(struct buf *out, struct slice bound)
{
    uint64_t position = htobe64(bound_number(bound));
    buf_add(out, &position, sizeof position);
}

static void escaped_put(struct buf *out, struct slice bytes)
{
    for (const uint8_t *zero; bytes.len && (zero = memchr(bytes.data, 0, bytes.len));) {
        size_t len = (size_t)(zero + 1 - bytes.data);
        buf_add(out, bytes.data, len);
        buf_add_byte(out, 0xff);
        bytes = slice_of(zero + 1, bytes.len - len);
    }
    buf_add(out, bytes.data, bytes.len);
}

void layout_key(struct buf *out, const struct table *table, struct slice stored)
{
    uint8_t room[8];
    layout_table(out, table->id);
    if (position_size(table))
        position_put(out, table_position(table, stored, room));
    escaped_put(out, stored);
    buf_add(out, "\0\1", 2);
}

void layout_bound(struct buf *out, const struct table *table, struct slice bound, bool is_end)
{
    layout_table(out, table->id + (is_end && !bound.len));
    if (bound.len && position_size(table))
        position_put(out, bound);
    else
        escaped_put(out, bound);
}

bool layout_split(const struct table *table, struct slice record, struct slice *prefix,
                  uint8_t room[static PARTDIR_KEY_MAX], struct slice *stored)
{
    uint32_t id = htobe32(table->id);
    size_t len = 0;
    for (size_t at = sizeof id + position_size(table); at + 2 < record.len; at++) {
        uint8_t byte = record.data[at];
        if (!byte && record.data[++at] == 1) {
            *prefix = slice_of(record.data, at + 1);
            *stored = slice_of(room, len);
            return memcmp(record.data, &id, sizeof id) == 0 && key_stored_valid(table->def.key_type, *stored);
        }
        if (len == PARTDIR_KEY_MAX)
            break;
        room[len++] = byte;
    }
    return false;
}

void row_value_put(struct buf *out, uint64_t version, struct slice value)
{
    buf_add_byte(out, KIND_ROW);
    wire_put_number(out, version);
    buf_add(out, value.data, value.len);
}

bool row_value_read(struct slice record, uint64_t *version, struct slice *value, struct error *error)
{
    struct wire in = {record};
    bool is_row = wire_number(&in, UINT8_MAX) == KIND_ROW;
    *version = wire_number(&in, INT64_MAX);
    *value = in.rest;
    return (is_row && !in.failed) || error_set(error, ERR_CORRUPT, "a stored row is malformed");
}

void receipt_put(struct buf *out, const struct receipt *receipt)
{
    buf_add_byte(out, KIND_RECEIPT);
    wire_put_number(out, (uint64_t)receipt->expiry_wall_ms);
    wire_put_word(out, receipt->fingerprint);
    wire_put_number(out, receipt->failed_op);
    wire_put_number(out, receipt->version);
    wire_put_number(out, receipt->found);
}

bool receipt_read(struct slice record, struct receipt *out)
{
    struct wire in = {record};
    if (wire_number(&in, UINT8_MAX) != KIND_RECEIPT)
        return false;
    out->expiry_wall_ms = (int64_t)wire_number(&in, INT64_MAX);
    out->fingerprint = wire_word(&in);
    out->failed_op = wire_number(&in, UINT32_MAX);
    out->version = wire_number(&in, INT64_MAX);
    out->found = wire_number(&in, UINT32_MAX);
    return !in.failed;
}

bool layout_expired(struct slice key, struct slice value)
{
    struct receipt receipt;
    return key.len && key.data[0] != 0xff && receipt_read(value, &receipt) &&
           receipt.expiry_wall_ms + EXPIRY_SLACK_MS < g_get_real_time() / 1000;
}

uint64_t record_version(const struct record *record)
{
    struct receipt receipt;
    if (record_is_row(record))
        return wire_number(&(struct wire){slice_of(record->value.data + 1, record->value.len - 1)},
                           INT64_MAX);
    return receipt_read(record->value, &receipt) ? receipt.version : 0;
}
