/* The running built-in store: the replica's thread, and the workers, router and requests around it. */
#pragma once

#include "agent/replica/replica.h"

struct store_options {
    const char *folder;
    const char *agent;
    const char *token; /* for other daemons; or NULL */

    /* Called on the replica's thread when the folder turns out not to suit the cluster, or does again, or has
     * taken a new name. */
    void (*fitness)(bool fit, void *context);
    void *context;
};

struct builtin;
struct builtin *builtin_open(const struct store_options *options, struct error *error);
/* Hands its partitions over, within some seconds. */
void builtin_leave(struct builtin *store);
bool builtin_has_left(void *store);
/* Stops the replica. The process must then leave without running destructors, as scans and
 * compactions may still be under way. */
void builtin_stop(struct builtin *store);

/* Any thread may call the rest. */
uint64_t builtin_disk(const struct builtin *store);
/* Whether the folder has been found not to hold this agent's rows. */
bool builtin_is_faulted(const struct builtin *store);
/* 0 until the folder has joined one. */
uint64_t builtin_cluster(const struct builtin *store);
struct partdir_router *builtin_router(const struct builtin *store);
/* For reading only. */
struct storage *builtin_storage(const struct builtin *store);

/* Gives every group its result and calls job->done, perhaps before returning. */
void builtin_submit(struct builtin *store, struct row_job *job);
/* Answers a read from memory, if that can be done without waiting. */
bool builtin_try_read(struct builtin *store, struct row_request *request);
void builtin_receive(struct builtin *store, struct parcel *parcel);
bool builtin_beat(struct builtin *store, struct slice beat, struct buf *reply, struct error *error);

/* Blocks, first for a moment until the store acts on that version. */
bool builtin_has_rows(struct builtin *store, uint32_t table, uint64_t min_version, bool *out,
                      struct error *error);
