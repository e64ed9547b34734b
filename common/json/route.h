/* Routes as JSON. Functions named _fields leave out the braces, so that callers can add more. */
#pragma once

#include "common/json/json.h"
#include "router/map/map.h"

/* Appends a literal such as ",\"epoch\":" and then a number. */
static inline void render_number(struct buf *out, const char *label, uint64_t number)
{
    buf_add_text(out, label);
    buf_add_decimal(out, number);
}

static inline void render_text(struct buf *out, const char *label, const char *text)
{
    buf_add_text(out, label);
    json_add_text(out, text);
}

static inline void render_flag(struct buf *out, const char *label, bool flag)
{
    buf_add_text(out, label);
    buf_add_text(out, flag ? "true" : "false");
}

/* A comma, unless a list or object has just been opened. */
static inline void render_next(struct buf *out)
{
    if (out->len && out->data[out->len - 1] != '[' && out->data[out->len - 1] != '{')
        buf_add_byte(out, ',');
}

void render_owner_fields(struct buf *out, const struct partdir_owner *owner);
void render_owner(struct buf *out, const struct partdir_owner *owner);
/* With the comma before it. */
void render_mark(struct buf *out, enum partdir_mark mark);
/* `partition` is NULL for an unmapped key. */
void render_route_fields(struct buf *out, const struct map *map, const struct partition *partition);
