#include "router/base/buf.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

bool buf_reserve(struct buf *buf, size_t more)
{
    if (buf->cap - buf->len > more)
        return true;
    if (buf->failed || more > SIZE_MAX / 4) {
        buf->failed = true;
        return false;
    }
    size_t cap = buf->cap ? buf->cap * 2 : 512;
    if (cap <= buf->len + more)
        cap = buf->len + more + 1;
    uint8_t *data = realloc(buf->data, cap);
    if (!data) {
        buf->failed = true;
        return false;
    }
    buf->data = data;
    buf->cap = cap;
    return true;
}

void buf_free(struct buf *buf)
{
    free(buf->data);
    *buf = (struct buf){0};
}

void buf_printf(struct buf *buf, const char *format, ...)
{
    char *text;
    va_list args;
    va_start(args, format);
    int len = vasprintf(&text, format, args);
    va_end(args);
    if (len < 0) {
        buf->failed = true;
        return;
    }
    buf_add(buf, text, (size_t)len);
    free(text);
}

void buf_add_decimal(struct buf *buf, uint64_t number)
{
    uint8_t digits[20], *end = digits + sizeof digits, *first = decimal_before(end, number);
    buf_add(buf, first, (size_t)(end - first));
}

const char *buf_text(struct buf *buf)
{
    if (!buf_reserve(buf, 0))
        return "";
    buf->data[buf->len] = 0;
    return (const char *)buf->data;
}
