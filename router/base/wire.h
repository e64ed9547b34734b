/* The numbers and strings of every binary format: LEB128, little-endian words, and length-prefixed bytes. */
#pragma once

#include <endian.h>

#include "router/base/buf.h"

#define WIRE_NUMBER_MAX 10

static inline size_t wire_number_size(uint64_t number)
{
    return (size_t)(70 - __builtin_clzll(number | 1)) / 7;
}

static inline uint8_t *wire_number_at(uint8_t *out, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        *out++ = (uint8_t)(number | 0x80);
    *out++ = (uint8_t)number;
    return out;
}

static inline void wire_put_number(struct buf *out, uint64_t number)
{
    uint8_t bytes[WIRE_NUMBER_MAX];
    buf_add(out, bytes, (size_t)(wire_number_at(bytes, number) - bytes));
}

static inline void wire_put_word(struct buf *out, uint64_t word)
{
    word = htole64(word);
    buf_add(out, &word, sizeof word);
}

static inline void wire_put_bytes(struct buf *out, struct slice bytes)
{
    wire_put_number(out, bytes.len);
    buf_add(out, bytes.data, bytes.len);
}

/* NULL is stored as the empty string. */
static inline void wire_put_text(struct buf *out, const char *text)
{
    wire_put_bytes(out, slice_text(text ? text : ""));
}

/* After a bad read `failed` stays set, and reads give zero or empty, so a decoder checks once per record. */
struct wire {
    struct slice rest;
    bool failed;
};

static inline uint64_t wire_fail(struct wire *in)
{
    *in = (struct wire){.failed = true};
    return 0;
}

static inline struct slice wire_take(struct wire *in, size_t len)
{
    if (len > in->rest.len)
        return slice_of("", wire_fail(in));
    struct slice taken = slice_of(len ? (const void *)in->rest.data : "", len);
    if (len)
        in->rest = slice_of(in->rest.data + len, in->rest.len - len);
    return taken;
}

static inline uint64_t wire_number(struct wire *in, uint64_t max)
{
    uint64_t number = 0;
    for (size_t i = 0; i < in->rest.len && i < WIRE_NUMBER_MAX; i++) {
        uint8_t byte = in->rest.data[i];
        number |= (uint64_t)(byte & 0x7f) << 7 * i;
        if (byte < 0x80) {
            wire_take(in, i + 1);
            return number <= max ? number : wire_fail(in);
        }
    }
    return wire_fail(in);
}

static inline uint64_t wire_word(struct wire *in)
{
    uint64_t word = 0;
    struct slice bytes = wire_take(in, sizeof word);
    memcpy(&word, bytes.data, bytes.len);
    return le64toh(word);
}

static inline struct slice wire_bytes(struct wire *in, size_t max)
{
    return wire_take(in, wire_number(in, max));
}
