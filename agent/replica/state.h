/* The replica's state. Private to this folder. */
#pragma once

#include "agent/replica/ownership.h"
#include "agent/replica/replica.h"
#include "agent/store/builtin/extent.h"
#include "agent/store/builtin/rows.h"
#include "common/rows/internal.h"

struct replica {
    struct replica_host *host;
    struct storage *storage;
    struct identity identity;
    uint64_t floor_at_start; /* an attempt this old may have been begun by an earlier run */
    uint64_t proven_on_disk;
    int64_t now_ms;
    int64_t wall_ms;
    int64_t wake_ms;

    const struct map *map; /* NULL until one is admitted */
    bool sound;
    struct error problem; /* why there is no map, or it is not sound */
    uint16_t slot;

    GQueue jobs;
    GQueue parcels;
    struct batch batch;
    GPtrArray *written; /* the groups whose results rest on the batch */
    GPtrArray *duties;
    GQueue purges;
    bool drops_due;
    struct buf reclaim_from;
    struct buf reclaim_to;
    int64_t reclaim_ms;
};

static inline void replica_wake_by(struct replica *replica, int64_t when_ms)
{
    replica->wake_ms = MIN(replica->wake_ms, when_ms);
}

/* Writes the batch, with the identity. */
bool replica_flush(struct replica *replica, bool sync, struct error *error);

/* Both copies give the same one when they hold the same records. */
struct digest {
    bool known;
    uint64_t rows;
    uint64_t hash;
    uint64_t bytes; /* as a copy would send them */
};

enum side { SIDE_OUT, SIDE_IN };

/* The keys of one side of a duty. Until the transfer ends, marks on disk say where they lie, so that the side
 * that does not end up with them deletes them, even after a crash. */
struct holding {
    struct extent extent;
    bool marked;
    struct buf sample; /* one of the keys, in stored form */
};

enum outflow_stage { OUT_COPYING, OUT_VERIFYING, OUT_JOINING, OUT_READY, OUT_BROKEN };

/* The stream of messages to one target. With NO_AGENT as the target the keys are being unmapped, so there is
 * no stream: they are held, and must have no rows. */
struct outflow {
    struct duty *duty;
    uint16_t target;
    enum outflow_stage stage;
    struct holding holding;
    struct buf tail;   /* writes that no message has yet */
    struct buf resume; /* where the next chunk starts */
    bool copied;
    struct message *next;
    struct message *flying;
    uint64_t built; /* the number of the last message */
    uint64_t joined_at;
    uint64_t doubtful; /* a message that the target may or may not have applied */
    GQueue unconfirmed;
    bool stayed; /* the attempt ended without a switch */
    struct digest ours;
    struct digest theirs;
    int64_t send_ms;
    int64_t poll_ms;
    int64_t failing_since_ms;
};

/* This agent's part in one attempt of a transfer. */
struct duty {
    struct replica *replica;
    unsigned refs;
    const struct map *map; /* the first that showed the attempt */
    const struct table *table;
    const struct transfer *transfer;
    bool inherited;
    bool planned;
    bool ended;

    GPtrArray *outflows;
    int64_t next_chunk_ms;
    uint64_t rows;
    uint64_t bytes;
    uint64_t bytes_total;
    int64_t measure_ms;
    uint64_t first_clock; /* rows of a later version go in the tail */
    struct error trouble;
    bool hopeless;
    bool promised; /* it has said that it is ready, so only the map can release it */
    struct letter report;
    bool reporting;
    enum report_state reported;
    int64_t report_ms;

    bool receives;
    bool cleared;
    bool spoiled;
    struct holding incoming;
    struct buf clear_resume;
    GArray *inflows;
};

/* duty.c */
struct duty *duty_find(const struct replica *replica, uint32_t table, uint32_t transfer);
void duties_follow_map(struct replica *replica);
void duty_tend(struct duty *duty);

struct duty *duty_ref(struct duty *duty);
void duty_unref(struct duty *duty);
/* Gives up the attempt; with `hopeless`, the operation. */
void duty_break(struct duty *duty, const struct error *why, bool hopeless);
/* Adds to the batch the mark that a key needs before it is written. */
void holding_note(struct duty *duty, struct holding *holding, enum side side, struct slice stored,
                  struct slice record);
void holding_mark(struct duty *duty, struct holding *holding, enum side side);

/* outflow.c */
struct outflow *outflow_of(struct duty *duty, uint16_t target);
bool outflow_holds(const struct outflow *outflow, bool writing);
/* Takes a group that has just been served, and the records that it added to the batch. */
void outflow_take(struct outflow *outflow, struct row_job *job, struct row_group *group, struct slice stored,
                  size_t start);
void outflow_tend(struct outflow *outflow);
/* Answers the unconfirmed groups as far as their fate is known. */
void outflow_settle(struct outflow *outflow);
void outflow_end(struct outflow *outflow);
void outflow_free(void *pointer);

/* inflow.c: false if the parcel has to wait. */
bool inflow_receive(struct replica *replica, struct parcel *parcel);

/* scan.c: reading a transfer's records on a worker. */
struct cursor *scan_open(const struct duty *duty, const struct extent *extent);

struct chunk {
    const struct duty *duty;
    const struct map *map;
    struct leg leg;
    const struct extent *extent;
    struct cursor *cursor;
    size_t bytes_max;
    struct buf *resume;
    struct buf *records;

    uint64_t rows;
    bool last;
    struct buf sample;
    bool ok;
    struct error error;
};
void chunk_read(struct chunk *chunk);

/* Digests the leg's records as they are now, leaving out receipts that expire before `cutoff_wall_ms`.
 * `done` is not called if the duty has ended. */
typedef void digest_done(struct duty *duty, struct leg leg, struct digest digest, const struct error *error);
void digest_start(struct duty *duty, struct leg leg, const struct extent *extent, int64_t cutoff_wall_ms,
                  digest_done *done);

/* purge.c: deleting. */
void mark_put_range(struct buf *batch, const struct duty *duty, enum side side, struct range range);
/* Queues the duty's marks, or with NULL all marks, to be dealt with. */
void purge_add(struct replica *replica, const struct duty *duty);
void purge_tend(struct replica *replica);
void purge_free(void *pointer);
/* Notes a client's deletes while the disk is full, so that their space is given back at once. */
void reclaim_note(struct replica *replica, const struct table *table, struct slice stored);
/* Deletes some of what an earlier stay of the incoming keys left behind; true when none is left. */
bool clear_step(struct duty *duty, bool *ok, struct error *error);

/* message.c: the wire form. */
struct message_header {
    uint32_t table;
    uint32_t transfer;
    uint64_t attempt;
    uint16_t source;
    uint64_t map_version;
    uint64_t number; /* from 1; a repeat is confirmed again and not applied */
    uint64_t clock;
    int64_t verify_wall_ms; /* if set, digest the copy as it is after this message, with this cutoff */
};
void message_header_put(struct buf *out, const struct message_header *header);
bool message_header_read(struct wire *in, struct message_header *out, struct error *error);
void digest_put(struct buf *out, struct digest digest);
struct digest digest_read(struct slice reply);
