#include "router/map/key.h"

#include <endian.h>

#define SIGN_BIT (UINT64_C(1) << 63)

const char *const key_type_names[KEY_TYPE_COUNT] = {"string", "int", "uuid"};

/* Where the two digits of each byte stand in a uuid's text. */
static const uint8_t uuid_columns[16] = {0, 2, 4, 6, 9, 11, 14, 16, 19, 21, 24, 26, 28, 30, 32, 34};

/* Not strtoll: the text has no terminator, and spaces are not allowed. */
static bool int_parse(struct slice text, uint8_t *out)
{
    bool negative = text.data[0] == '-';
    size_t at = negative || text.data[0] == '+';
    uint64_t value = 0;
    if (at == text.len)
        return false;
    for (; at < text.len; at++) {
        unsigned digit = text.data[at] - (unsigned)'0';
        if (digit > 9 || value > SIGN_BIT / 10)
            return false;
        value = value * 10 + digit;
    }
    if (value > SIGN_BIT - !negative)
        return false;
    uint64_t ordered = htobe64((negative ? -value : value) ^ SIGN_BIT);
    memcpy(out, &ordered, sizeof ordered);
    return true;
}

static bool uuid_parse(struct slice text, uint8_t *out)
{
    /* A digit's value plus 0x10, so that one AND over all of them finds a bad one without a branch. */
    static const uint8_t hex[256] = {
        ['0'] = 0x10, 0x11, 0x12, 0x13, 0x14, 0x15,         0x16, 0x17, 0x18, 0x19, ['A'] = 0x1a,
        0x1b,         0x1c, 0x1d, 0x1e, 0x1f, ['a'] = 0x1a, 0x1b, 0x1c, 0x1d, 0x1e, 0x1f,
    };
    const uint8_t *in = text.data;
    if (text.len != 36 || in[8] != '-' || in[13] != '-' || in[18] != '-' || in[23] != '-')
        return false;
    unsigned valid = 0x10;
    for (size_t i = 0; i < 16; i++) {
        unsigned high = hex[in[uuid_columns[i]]], low = hex[in[uuid_columns[i] + 1]];
        valid &= high & low;
        out[i] = (uint8_t)(high << 4 | (low & 15));
    }
    return valid;
}

bool key_parse_typed(enum key_type type, struct slice text, struct key_room *room, struct slice *stored)
{
    *stored = slice_of(room->bytes, type == KEY_INT ? 8 : 16);
    return type == KEY_INT ? int_parse(text, room->bytes) : uuid_parse(text, room->bytes);
}

bool key_check(enum key_type type, struct slice text, struct key_room *room, struct slice *stored,
               struct error *error)
{
    if (key_parse(type, text, room, stored))
        return true;
    if (!text.len)
        return error_set(error, ERR_BAD_KEY, "the key is empty");
    if (text.len > PARTDIR_KEY_MAX)
        return error_set(error, ERR_BAD_KEY, "the key is %zu bytes long; the limit is %d", text.len,
                         PARTDIR_KEY_MAX);
    return error_set(error, ERR_BAD_KEY, "key %s is not %s", quote(text).text,
                     type == KEY_INT ? "an int (a signed 64-bit whole number in decimal digits)"
                                     : "a uuid (hex digits in groups of 8-4-4-4-12)");
}

bool key_stored_valid(enum key_type type, struct slice stored)
{
    return type == KEY_STRING ? stored.len - 1 < PARTDIR_KEY_MAX : stored.len == (type == KEY_INT ? 8 : 16);
}

int64_t key_int(struct slice stored)
{
    uint64_t ordered;
    memcpy(&ordered, stored.data, sizeof ordered);
    return (int64_t)(be64toh(ordered) ^ SIGN_BIT);
}

struct slice key_text(enum key_type type, struct slice stored, struct key_room *room)
{
    if (type == KEY_STRING)
        return stored;
    uint8_t *end = room->bytes + sizeof room->bytes, *first;
    if (type == KEY_INT) {
        int64_t value = key_int(stored);
        first = decimal_before(end, value < 0 ? -(uint64_t)value : (uint64_t)value);
        if (value < 0)
            *--first = '-';
    } else {
        first = memset(room->bytes, '-', sizeof room->bytes);
        for (size_t i = 0; i < 16; i++) {
            first[uuid_columns[i]] = "0123456789abcdef"[stored.data[i] >> 4];
            first[uuid_columns[i] + 1] = "0123456789abcdef"[stored.data[i] & 15];
        }
    }
    return slice_of(first, (size_t)(end - first));
}
