/* Between our buffers and GLib's shared bytes. */
#pragma once

#include <glib.h>

#include "router/base/buf.h"

static inline struct slice bytes_slice(GBytes *bytes)
{
    return slice_of(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
}

/* Takes the buffer's content; NULL if it failed. */
static inline GBytes *buf_to_bytes(struct buf *buf)
{
    GBytes *bytes = NULL;
    /* These may be kept, and are counted by their length, so the spare room goes back. */
    if (!buf->failed)
        bytes = g_bytes_new_take(g_realloc(g_steal_pointer(&buf->data), buf->len), buf->len);
    buf_free(buf);
    return bytes;
}
