/* Frames carry the map in the feed, the cache file and ZooKeeper: a kind byte, a 32-bit little-endian
 * length, and that many bytes. */
#pragma once

#include "router/map/map.h"

/* The format of frames and change records. A reader refuses any other. */
#define MAP_FORMAT 1
#define FRAME_HEADER 5
#define FRAME_MAX INT32_MAX

/* Stored: never renumber. */
enum frame_kind {
    FRAME_BEGIN = 1,  /* a mark: a snapshot starts */
    FRAME_PART = 2,   /* some of its records */
    FRAME_END = 3,    /* its checksum */
    FRAME_CHANGE = 4, /* the previous mark, the new hash, a nonce, records */
    FRAME_BEAT = 5,   /* the sender's mark, whether it is stale, and its clock */
    FRAME_NOTES = 6,  /* history and operations, which never leave the directories */
};

struct frame {
    enum frame_kind kind;
    struct slice body;
};

/* Append the body between these two; frame_end() takes what frame_begin() returned. */
size_t frame_begin(struct buf *out, enum frame_kind kind);
void frame_end(struct buf *out, size_t start);

/* Takes the first frame, if all of it is there. */
bool frame_next(struct slice *bytes, struct frame *out);

typedef bool frame_visit(const struct frame *frame, void *context, struct error *error);

/* Visits the frames that `bytes` completes, and keeps an unfinished one in `pending`. */
bool frames_feed(struct buf *pending, struct slice bytes, frame_visit *visit, void *context,
                 struct error *error);

/* A mark is written after the format number, so every stored or sent unit names its format. */
void mark_put(struct buf *out, struct mark mark);
bool mark_read(struct wire *in, struct mark *out, struct error *error);

void frame_put_beat(struct buf *out, struct mark mark, bool stale, int64_t sent_ms);

struct change_frame {
    struct mark previous;
    struct mark mark;
    uint64_t nonce;
    struct slice change;
};

/* Writes all but the change itself, which follows it. */
void change_frame_put_header(struct buf *out, const struct change_frame *frame);
/* A new map: `map` with the change. Checks that it is the next version and intact. */
struct map *change_frame_follow(const struct map *map, const struct change_frame *frame, struct error *error);
bool change_frame_read(struct slice body, struct change_frame *out, struct error *error);
