/* Decides what each frame from a directory does to a router's map. No I/O. */
#pragma once

#include "router/codec/snapshot.h"

struct follower_step {
    struct map *next; /* a newer map, which the caller now owns; or NULL */
    bool caught_up;   /* the directory has nothing newer */
    bool stale;       /* and has itself lost ZooKeeper */
    int64_t sent_ms;  /* by its clock, if this was a heartbeat */
};

/* `held` is NULL before the first snapshot. Fails on anything that would take the router backwards
 * or onto another cluster's map. */
bool follower_take(struct snapshot_reader *reader, const struct map *held, const struct frame *frame,
                   struct follower_step *out, struct error *error);
