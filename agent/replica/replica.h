/* The built-in store's state machine: serves the keys that the map gives this agent, keeps their other copies
 * level, copies them out and in as transfers ask, and deletes what has left. One thread runs it. It reads and
 * writes its storage, and leaves the rest to its host. docs/internals.md gives the protocol. */
#pragma once

#include <glib.h>

#include "agent/replica/host.h"
#include "router/rows/request.h"

#define STREAM_BODY_MAX (64 * 1024 * 1024)
/* How long a request may wait for a map or for other copies. Callers then try again. */
#define HOLD_MS 3000

/* `done` runs on the replica's thread when every group has its result. */
struct row_job {
    struct row_request *request;
    void (*done)(struct row_job *job);

    int64_t deadline_ms;
    uint32_t unconfirmed;
};

/* A message from a leader. `done` runs with either the reply or an error. */
struct parcel {
    struct slice body;
    void (*done)(struct parcel *parcel, struct buf *reply, const struct error *error);

    int64_t deadline_ms;
};

struct replica;
struct replica *replica_new(struct replica_host *host, struct storage *storage,
                            const struct identity *identity, int64_t now_ms);
/* No task or letter may be under way. */
void replica_free(struct replica *replica);

/* Sets the time for the calls and completions that follow. */
void replica_set_time(struct replica *replica, int64_t now_ms, int64_t wall_ms);
void replica_take_map(struct replica *replica, const struct map *map);
void replica_take_job(struct replica *replica, struct row_job *job);
void replica_take_parcel(struct replica *replica, struct parcel *parcel);
/* Begins to hand its partitions over. */
void replica_leave(struct replica *replica);

/* Does all that is due, with one sync for all the writes. Returns when to call it again if nothing comes. */
int64_t replica_round(struct replica *replica);

/* Any thread may call the rest. */
struct pulse *replica_pulse(const struct replica *replica);
/* A reference to the map that it acts on, or NULL. */
const struct map *replica_map(struct replica *replica);
/* Answers a read that needs nothing of the replica's thread; otherwise leaves it pending, and is false. */
bool replica_read(struct replica *replica, struct row_request *request, bool may_block, int64_t now_ms);

enum departure { STAYING, DEPARTURE_AWAITS_COPIES, DEPARTURE_HANDS_OVER, DEPARTURE_LINGERS, DEPARTED };
enum departure replica_departure(const struct replica *replica);
