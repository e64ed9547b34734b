/* Reads server-sent events on the calling thread. */
#pragma once

#include "tests/support/shape.h"

struct sse_event {
    const char *name;
    int64_t id; /* -1 if it has none */
    json_t *data;
};

typedef struct sse Sse;

/* Returns once the first bytes of the stream have come. `header` may be NULL. */
struct sse *sse_open(const char *url, const char *header);
void sse_close(struct sse *sse);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sse, sse_close)

/* An event lasts until the next is read. These fail if none comes. */
const struct sse_event *sse_next(struct sse *sse);
const struct sse_event *sse_skip_heartbeats(struct sse *sse);
