/* What the replica leaves to its host: time, the network and other threads. */
#pragma once

#include "agent/store/builtin/identity.h"

/* Each has threads of its own, so that a hand-over or a chunk never waits for the scan of a whole copy. */
enum lane { LANE_BRIEF, LANE_SCAN, LANE_COMPACTION, LANE_COUNT };

/* `run` may block, on any thread. `done` follows on the replica's. */
struct task {
    void (*run)(struct task *task);
    void (*done)(struct task *task);
    enum lane lane;
};

/* An HTTP POST. `done` runs on the replica's thread, with status 0 if there was no reply. */
struct letter {
    const char *address; /* NULL for any directory */
    const char *path;
    struct buf body;
    struct buf reply;
    int64_t timeout_ms;
    long status;
    const char *problem;
    void (*done)(struct letter *letter);
};

static inline void letter_clear(struct letter *letter)
{
    buf_free(&letter->body);
    buf_free(&letter->reply);
}

#define OWNER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

struct replica_host {
    void (*work)(struct replica_host *host, struct task *task);
    void (*send)(struct replica_host *host, struct letter *letter);
    /* Says whether the folder holds this agent's rows: `problem` is NULL if it does. */
    void (*judge)(struct replica_host *host, const struct identity *identity, const struct error *problem);

    /* The pulse calls the rest, on any thread and under its lock. */
    /* Sends a heartbeat, and later gives it to pulse_answered(). Nothing else may hold it up. */
    void (*beat)(struct replica_host *host, struct letter *letter);
    /* Asks for a round. */
    void (*wake)(struct replica_host *host);
    /* The agent at this address has had a newer map for a while. */
    void (*consult)(struct replica_host *host, const char *address);
};
