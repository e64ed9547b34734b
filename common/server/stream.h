/* Replies of unknown length, made a piece at a time as the client takes them. */
#pragma once

#include "common/bytes/bytes.h"
#include "common/server/server.h"

/* A good size for a piece that is made on demand: others on its thread wait meanwhile. */
#define PIECE_BYTES (32 * 1024)

enum stream_step { STREAM_PIECE, STREAM_WAIT, STREAM_END, STREAM_FAILED };

struct stream;

/* All run on a thread of the server. After STREAM_WAIT, `next` is not called until stream_wake(). */
struct stream_source {
    const char *type;
    enum stream_step (*next)(void *state, struct stream *stream, GBytes **piece);
    void (*release)(void *state); /* the stream must not be woken once this returns */
};

/* Ends the request like request_reply(). */
bool request_stream(struct request *request, const struct stream_source *source, void *state);

/* Any thread may call it. A wake that comes before the wait is not lost. */
void stream_wake(struct stream *stream);
