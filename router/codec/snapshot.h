/* A whole map as frames, written and read a piece at a time so that neither side holds it twice. */
#pragma once

#include "router/codec/frame.h"

/* Start from {map}, and keep a reference to the map meanwhile. */
struct snapshot_writer {
    const struct map *map;
    enum {
        SNAPSHOT_BEGIN,
        SNAPSHOT_AGENTS,
        SNAPSHOT_TABLE,
        SNAPSHOT_PINS,
        SNAPSHOT_MARKS,
        SNAPSHOT_END,
        SNAPSHOT_DONE
    } stage;
    uint32_t table;
    uint32_t shard;
    uint64_t checksum;
};

/* Appends the next frame; false when there is none left. */
bool snapshot_write(struct snapshot_writer *writer, struct buf *out);

/* Start from {roster}. */
struct snapshot_reader {
    struct roster *roster;
    struct map *draft;
    uint64_t checksum;
    bool complete;
};

/* A frame_visit for BEGIN, PART and END. */
bool snapshot_read(const struct frame *frame, void *reader, struct error *error);

/* Resets the reader, and returns its map if that is complete. */
struct map *snapshot_finish(struct snapshot_reader *reader);
