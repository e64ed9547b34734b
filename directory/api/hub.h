/* Recent changes, each serialised once in both encodings, and the subscribers that wait for the next. */
#pragma once

#include "common/server/stream.h"
#include "router/codec/frame.h"

#define HUB_VERSIONS 10000

struct hub_entry {
    GBytes *header; /* of the frame */
    GBytes *change;
    GBytes *event;
};

struct hub {
    GMutex lock; /* guards all of it */
    const struct map *map;
    struct hub_entry *entries; /* a ring by version, which ends at the map's */
    uint32_t count;
    size_t bytes;
    bool stale;
    uint64_t beat; /* rises when heartbeats are due */
    int64_t beat_ms;
    GHashTable *waiting; /* struct stream */
};

void hub_init(struct hub *hub);
/* As a maplog_listener. */
void hub_publish(struct hub *hub, const struct map *before, const struct map *after,
                 const struct change_frame *frame, GBytes *change);
/* Call it several times a second. */
void hub_tick(struct hub *hub, bool stale);

/* The entry that makes this version, or NULL. Hold the lock. */
const struct hub_entry *hub_entry(const struct hub *hub, uint64_t version);

GBytes *reset_event(uint64_t version);
