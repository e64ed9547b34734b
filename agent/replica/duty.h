/* This agent's part in transfers, and deleting what has left. Private to this folder. */
#pragma once

#include "agent/replica/state.h"

enum outflow_stage { OUT_WAITING, OUT_CLEARING, OUT_COPYING, OUT_VERIFYING, OUT_VERIFIED };

/* The copy to one receiver. */
struct outflow {
    struct duty *duty;
    struct link *link;
    enum outflow_stage stage;
    struct extent extent;
    uint64_t asked;       /* the piece that asked it to clear, or to digest */
    uint64_t first_clock; /* rows of a later version have gone to it as writes */
    uint64_t chunks[2];   /* the last two pieces */
    uint64_t ticket;      /* its place among those that wait to read a chunk for this link, or 0 */
    struct buf resume;
    GHashTable *touched; /* while a chunk is being read, the records written meanwhile */
    bool copied;
    struct digest ours;
    struct digest theirs;
    unsigned polls;
    int64_t answered_ms;
};

struct inflow {
    uint16_t source;
    bool cleared;
    struct digest digest;
    struct error trouble;
};

enum duty_stage {
    DUTY_COPYING,
    DUTY_COUNTING, /* the receivers' confirmations count */
    DUTY_PROMISED, /* it has said so, and only the map can release it */
};

/* What a transfer asks of this agent. */
struct part {
    bool involved; /* it has or receives some of the keys */
    bool leads;    /* some of them */
    bool shared;   /* other agents lead some */
    bool unmaps;
    uint64_t term; /* the latest of the partitions that it leads them in */
};

/* One attempt of a transfer. */
struct duty {
    struct replica *replica;
    unsigned refs;
    const struct map *map; /* the first that showed the attempt */
    const struct table *table;
    const struct transfer *transfer;
    bool planned;
    bool ended;
    bool closing;

    struct part part;
    struct extent extent; /* of all the keys, if it is involved */
    GArray *followers;    /* the slots that follow the keys it leads */
    GArray *sources;      /* those that copy keys to it */

    enum duty_stage stage;
    bool broken;  /* it sends nothing more */
    bool vetting; /* for an unmapping: whether it has begun to look for the key's rows */
    bool vetted;
    uint64_t barrier;
    int64_t pause_ms; /* until when writes are held; 0 if that has not begun */
    bool writes_wait;
    GPtrArray *outflows;
    GArray *inflows;

    int64_t next_chunk_ms;
    uint64_t rows;
    uint64_t bytes;
    uint64_t bytes_total;
    int64_t measure_ms;
    struct error trouble;
    bool hopeless;
    struct letter report;
    bool reporting;
    bool heard_drained;
    enum report_state reported;
    int64_t report_ms;
};

static inline struct attempt_id duty_id(const struct duty *duty)
{
    return (struct attempt_id){duty->table->id, duty->transfer->id, duty->transfer->attempt};
}

/* Whether keys may be assigned to the partition while it is copied. */
static inline bool duty_grows(const struct duty *duty)
{
    return duty->table->def.scheme == SCHEME_DIRECTORY && duty->transfer->kind >= TRANSFER_MERGE;
}

/* duty.c */
struct duty *duty_find(const struct replica *replica, struct attempt_id id);
/* NULL if the key is in no transfer. */
struct duty *duty_of(const struct replica *replica, const struct place *place);
void duties_follow_map(struct replica *replica);
void duty_tend(struct duty *duty);
bool duty_holds(const struct duty *duty, bool writing);
struct duty *duty_ref(struct duty *duty);
void duty_unref(struct duty *duty);
/* Asks for a new attempt; with `hopeless`, for the operation's end. Before the promise it also stops. */
void duty_break(struct duty *duty, const struct error *why, bool hopeless);

/* progress.c: tells the directory where a source stands. */
void duty_report(struct duty *duty, enum report_state state);

/* outflow.c */
void outflow_add(struct duty *duty, uint16_t target, struct extent extent);
void outflow_free(void *pointer);
/* The outflow, if that agent is being sent the duty's writes. */
struct outflow *outflow_feeding(const struct duty *duty, uint16_t target);
void outflow_note_writes(struct outflow *outflow, struct slice records);
void outflow_tend(struct outflow *outflow);
/* Takes the end of a reply to a message that held pieces up to `id`. */
void outflows_hear(struct link *link, uint64_t id, struct slice progress);

/* inflow.c */
void inflow_take(struct duty *duty, uint16_t source, const struct piece_head *head);

void inflows_describe(const struct replica *replica, uint16_t source, struct buf *out);

/* scan.c: reading a transfer's records on a worker. */
struct cursor *scan_open(const struct duty *duty, const struct extent *extent);

struct chunk {
    const struct duty *duty;
    const struct map *map;
    struct path path;
    const struct extent *extent;
    struct cursor *cursor;
    uint64_t last_version;
    size_t bytes_max;
    struct buf *resume;

    struct buf records;
    uint64_t rows;
    bool last;
    bool ok;
    struct error error;
};
void chunk_read(struct chunk *chunk);

/* Digests the path's records as they are now, leaving out receipts that expire before `cutoff_wall_ms`.
 * `done` is not called if the duty has ended. */
typedef void digest_done(struct duty *duty, struct path path, struct digest digest,
                         const struct error *error);
void digest_start(struct duty *duty, struct path path, const struct extent *extent, int64_t cutoff_wall_ms,
                  digest_done *done);

/* purge.c: deleting. */
/* Deletes the duty's keys that this agent does not keep; or, given a source, those that will come from it.
 * `done`, which may be NULL, is called if the duty has not ended by then. */
typedef void purge_done(struct duty *duty, uint16_t source);
void purge_duty(struct duty *duty, uint16_t source, purge_done *done);
/* Ends those that have a `done`. One that outlived its inflow would delete what the next one receives. */
void purges_abandon(struct replica *replica);
/* Has a table searched for keys that this agent does not keep. */
void purge_table(struct replica *replica, uint32_t table);
void purge_tend(struct replica *replica);
void purge_free(void *pointer);

/* space.c: giving disk space back. */
void compaction_start(struct replica *replica, struct range range);
/* Notes a client's deletes while the disk is full, so that their space is given back at once. */
void reclaim_note(struct replica *replica, struct slice records);
void space_tend(struct replica *replica);
