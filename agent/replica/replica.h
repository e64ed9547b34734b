/* The built-in store's state machine: serves the keys that the map gives this agent, copies them out and in
 * as transfers ask, and deletes what has left. One thread runs it. It reads and writes its storage, and
 * leaves time, the network and other threads to its host.
 *
 * A target joins as a second copy. It gets the rows and then the tail of writes, both copies are compared,
 * and from then on the source answers nothing for those keys until the target has confirmed it. The
 * directory can then switch at any moment, with nothing frozen: once the target sees that, it confirms
 * no more, and the source's waiting requests are redirected. */
#pragma once

#include <glib.h>

#include "agent/store/builtin/identity.h"
#include "router/rows/request.h"

#define COPY_BODY_MAX (64 * 1024 * 1024)
/* How long a request may wait for a map or a transfer. Callers then try again. */
#define HOLD_MS 3000

/* `run` may block, on any thread. `done` follows on the replica's. */
struct task {
    void (*run)(struct task *task);
    void (*done)(struct task *task);
    bool background; /* nothing waits for it */
};

/* An HTTP POST. `done` runs on the replica's thread, with status 0 if there was no reply. */
struct letter {
    const char *address; /* NULL for any directory */
    const char *path;
    struct buf body;
    struct buf reply;
    long status;
    const char *problem;
    void (*done)(struct letter *letter);
};

struct replica_host {
    void (*work)(struct replica_host *host, struct task *task);
    void (*send)(struct replica_host *host, struct letter *letter);
    /* Called before the replica acts on a map. NULL, with the reason, while it can serve nothing. */
    void (*publish)(struct replica_host *host, const struct map *map, const struct error *problem);
};

/* `done` runs on the replica's thread when every group has its result. */
struct row_job {
    struct row_request *request;
    void (*done)(struct row_job *job);

    int64_t deadline_ms;
    uint32_t unconfirmed;
};

/* A message from a source. `done` runs with either the reply or an error. */
struct parcel {
    struct slice body;
    void (*done)(struct parcel *parcel, struct buf *reply, const struct error *error);

    int64_t deadline_ms;
};

struct replica;
struct replica *replica_new(struct replica_host *host, struct storage *storage,
                            const struct identity *identity);
/* No task or letter may be under way. */
void replica_free(struct replica *replica);

/* Sets the time for the calls and completions that follow. */
void replica_set_time(struct replica *replica, int64_t now_ms, int64_t wall_ms);
void replica_take_map(struct replica *replica, const struct map *map);
void replica_take_job(struct replica *replica, struct row_job *job);
void replica_take_parcel(struct replica *replica, struct parcel *parcel);

/* Does all that is due, with one sync for all the writes. Returns when to call it again if nothing comes. */
int64_t replica_round(struct replica *replica);
