/* Server-sent events, read line by line. */
#pragma once

#include "router/base/buf.h"

/* Starts as {0}. */
struct sse_reader {
    struct buf name;
    struct buf data;
    bool complete;
};

/* Takes a line with its ending. True if that completes an event, which lasts until the next line. */
bool sse_reader_feed(struct sse_reader *reader, struct slice line);

/* Forgets a half-read event and frees its memory. */
void sse_reader_clear(struct sse_reader *reader);
