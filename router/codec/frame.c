#include "router/codec/frame.h"

#include <inttypes.h>

#include "router/codec/change.h"

/* More than this stays allocated only while a large frame arrives. */
#define PENDING_KEPT (1 << 20)

size_t frame_begin(struct buf *out, enum frame_kind kind)
{
    const uint8_t header[FRAME_HEADER] = {kind};
    buf_add(out, header, sizeof header);
    return out->len;
}

static void length_set(struct buf *out, size_t start, size_t len)
{
    uint32_t word = htole32((uint32_t)len);
    out->failed |= len > FRAME_MAX;
    if (!out->failed)
        memcpy(out->data + start - sizeof word, &word, sizeof word);
}

void frame_end(struct buf *out, size_t start)
{
    length_set(out, start, out->len - start);
}

/* The size of the first frame as far as these bytes tell. */
static size_t frame_size(struct slice bytes)
{
    uint32_t word = 0;
    if (bytes.len >= FRAME_HEADER)
        memcpy(&word, bytes.data + 1, sizeof word);
    return FRAME_HEADER + (size_t)le32toh(word);
}

bool frame_next(struct slice *bytes, struct frame *out)
{
    size_t size = frame_size(*bytes);
    if (size > bytes->len)
        return false;
    *out = (struct frame){bytes->data[0], slice_of(bytes->data + FRAME_HEADER, size - FRAME_HEADER)};
    *bytes = slice_of(bytes->data + size, bytes->len - size);
    return true;
}

bool frames_feed(struct buf *pending, struct slice bytes, frame_visit *visit, void *context,
                 struct error *error)
{
    struct frame frame;
    while (bytes.len) {
        if (pending->len || !frame_next(&bytes, &frame)) {
            size_t missing = frame_size(buf_slice(pending)) - pending->len;
            size_t taken = missing < bytes.len ? missing : bytes.len;
            buf_add(pending, bytes.data, taken);
            bytes = slice_of(bytes.data + taken, bytes.len - taken);
            if (pending->failed)
                return error_no_memory(error);
            if (pending->data[0] < FRAME_BEGIN || pending->data[0] > FRAME_NOTES)
                return error_set(error, ERR_CORRUPT, "this is not a partdir map");
            struct slice gathered = buf_slice(pending);
            if (!frame_next(&gathered, &frame))
                continue;
        }
        if (!visit(&frame, context, error))
            return false;
        pending->len = 0;
        if (pending->cap > PENDING_KEPT)
            buf_free(pending);
    }
    return true;
}

void mark_put(struct buf *out, struct mark mark)
{
    wire_put_number(out, MAP_FORMAT);
    wire_put_word(out, mark.cluster);
    wire_put_number(out, mark.version);
    wire_put_word(out, mark.hash);
}

bool mark_read(struct wire *in, struct mark *out, struct error *error)
{
    uint64_t format = wire_number(in, UINT32_MAX);
    if (!in->failed && format != MAP_FORMAT)
        return error_set(error, ERR_UNSUPPORTED,
                         "the map has format %" PRIu64 "; this release reads format %d", format, MAP_FORMAT);
    out->cluster = wire_word(in);
    out->version = wire_number(in, VERSION_MAX);
    out->hash = wire_word(in);
    return !in->failed || error_set(error, ERR_CORRUPT, "the map's header is malformed");
}

void frame_put_beat(struct buf *out, struct mark mark, bool stale, int64_t sent_ms)
{
    size_t start = frame_begin(out, FRAME_BEAT);
    mark_put(out, mark);
    wire_put_number(out, stale);
    wire_put_number(out, (uint64_t)sent_ms);
    frame_end(out, start);
}

void change_frame_put_header(struct buf *out, const struct change_frame *frame)
{
    size_t start = frame_begin(out, FRAME_CHANGE);
    mark_put(out, frame->previous);
    wire_put_word(out, frame->mark.hash);
    wire_put_word(out, frame->nonce);
    length_set(out, start, out->len - start + frame->change.len);
}

bool change_frame_read(struct slice body, struct change_frame *out, struct error *error)
{
    struct wire in = {body};
    if (!mark_read(&in, &out->previous, error))
        return false;
    out->mark = (struct mark){out->previous.cluster, out->previous.version + 1, wire_word(&in)};
    out->nonce = wire_word(&in);
    out->change = in.rest;
    return !in.failed || error_set(error, ERR_CORRUPT, "a change's header is malformed");
}

struct map *change_frame_follow(const struct map *map, const struct change_frame *frame, struct error *error)
{
    if (!mark_follows(map->mark, frame->previous, error))
        return NULL;
    if (frame->previous.version != map->mark.version ||
        change_mark(map->mark, frame->nonce, frame->change).hash != frame->mark.hash) {
        error_format(error, ERR_CORRUPT, "version %" PRIu64 " is damaged or does not follow %" PRIu64,
                     frame->mark.version, map->mark.version);
        return NULL;
    }
    struct map *next = map_draft(map);
    if (!next) {
        error_no_memory(error);
        return NULL;
    }
    next->mark = frame->mark;
    if (change_apply(next, frame->change, false, error))
        return next;
    shared_unref(next);
    return NULL;
}
