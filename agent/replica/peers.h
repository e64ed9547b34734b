/* The pulse's state. Private to pulse.c and lease.c. */
#pragma once

#include "agent/replica/pulse.h"

/* The holder counts from when it asked, and a tenth less than the grantor, for clocks that drift. */
#define GRANT_MS 500
#define LEASE_MS 450

struct silence {
    uint16_t slot;
    uint32_t ms;
};

struct peer {
    uint16_t slot;
    struct bond bond;
    struct stamp stamp; /* the furthest that it has shown */
    bool unsaved;
    GArray *view;          /* its struct silence */
    uint64_t view_version; /* of its map then */

    struct letter letter;
    bool sending;
    int64_t sent_ms;
    struct stamp told;
    uint64_t told_silences;
    uint64_t answered_silences;

    int64_t heard_ms; /* or since when it has been watched */
    bool ever_heard;
    unsigned refusals;
    bool silent;
    int64_t lease_ms;   /* until when this agent holds one from it */
    int64_t granted_ms; /* until when it may hold one from this agent */
    int64_t ahead_ms;   /* since when its map has been newer than `ahead_of` */
    uint64_t ahead_of;
};

struct pulse {
    GMutex lock;
    struct replica_host *host;
    const struct map *map;
    struct stamp self;
    GPtrArray *peers;
    GPtrArray *by_slot;
    uint64_t asked_before;
    uint64_t cleared;
    uint64_t silences; /* rises when its own view changes */
    unsigned silent;   /* how many it holds */
    uint64_t news;
    bool outdated;

    int64_t started_ms;
    int64_t back_ms; /* since when it has been there to answer beats */
    int64_t now_ms;
    int64_t round_ms;
};

#define LOCKED(pulse) g_autoptr(GMutexLocker) held G_GNUC_UNUSED = g_mutex_locker_new(&(pulse)->lock)

struct peer *pulse_peer(struct pulse *pulse, uint16_t slot);
void pulse_advance(struct pulse *pulse, int64_t now_ms);
