/* Borrowed bytes, and a growing buffer. libpartdir has no GLib, and must survive a failed allocation. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct slice {
    const uint8_t *data;
    size_t len;
};

static inline struct slice slice_of(const void *data, size_t len)
{
    return (struct slice){data, len};
}

static inline struct slice slice_text(const char *text)
{
    return slice_of(text, strlen(text));
}

static inline int slice_compare(struct slice a, struct slice b)
{
    size_t shared = a.len < b.len ? a.len : b.len;
    int order = shared ? memcmp(a.data, b.data, shared) : 0;
    return order ? order : (a.len > b.len) - (a.len < b.len);
}

static inline bool slice_equal(struct slice a, struct slice b)
{
    return a.len == b.len && slice_compare(a, b) == 0;
}

static inline bool slice_starts(struct slice whole, struct slice prefix)
{
    return whole.len >= prefix.len && slice_equal(slice_of(whole.data, prefix.len), prefix);
}

/* Writes up to 20 digits that stop at `end`, and returns the first. printf is too slow for lookups. */
static inline uint8_t *decimal_before(uint8_t *end, uint64_t number)
{
    do
        *--end = (uint8_t)('0' + number % 10);
    while (number /= 10);
    return end;
}

/* Starts as {0}. After a failed allocation `failed` stays set and the content is unusable,
 * so writers check once, at the end. */
struct buf {
    uint8_t *data;
    size_t len;
    size_t cap;
    bool failed;
};

/* Makes room for `more` bytes and a terminator. */
bool buf_reserve(struct buf *buf, size_t more);
void buf_free(struct buf *buf);
__attribute__((format(printf, 2, 3))) void buf_printf(struct buf *buf, const char *format, ...);
void buf_add_decimal(struct buf *buf, uint64_t number);
/* The content as a C string, until the next append. */
const char *buf_text(struct buf *buf);

static inline void buf_add(struct buf *buf, const void *data, size_t len)
{
    if (len && (buf->cap - buf->len > len || buf_reserve(buf, len))) {
        memcpy(buf->data + buf->len, data, len);
        buf->len += len;
    }
}

static inline void buf_add_byte(struct buf *buf, uint8_t byte)
{
    buf_add(buf, &byte, 1);
}

static inline void buf_add_text(struct buf *buf, const char *text)
{
    buf_add(buf, text, strlen(text));
}

static inline void buf_set(struct buf *buf, struct slice bytes)
{
    buf->len = 0;
    buf_add(buf, bytes.data, bytes.len);
}

static inline struct slice buf_slice(const struct buf *buf)
{
    return slice_of(buf->data, buf->len);
}

/* Declares a buffer that is freed when it leaves scope. */
#define AUTO_BUF __attribute__((cleanup(buf_free))) struct buf
