/* The replica's state. Private to this folder. */
#pragma once

#include <stdatomic.h>

#include "agent/replica/ownership.h"
#include "agent/replica/pulse.h"
#include "agent/replica/replica.h"
#include "agent/store/builtin/extent.h"
#include "agent/store/builtin/rows.h"
#include "common/bytes/bytes.h"
#include "common/rows/internal.h"

#define DIRTY_SLOTS 32768
#define DIRTY_STEP ((UINT64_C(1) << 32) + 1)
#define AUDIENCE_MAX (2 * FOLLOWERS_MAX + 1)
/* How soon to look again at what waits only for time to pass. */
#define POLL_MS 10

/* Where copies may differ. Two copies of a key differ only in records that one of them has noted here. */
struct journal {
    GQueue led;      /* struct entry: writes of this agent that not every copy has confirmed */
    GQueue received; /* and of other leaders, who have not yet said so */
    struct entry *open;
    uint64_t retired;
    GHashTable
        *doubts; /* the keys of records whose leader changed or restarted meanwhile, to their dirty slots */
    bool leads_doubts;
    _Atomic uint64_t generation; /* odd while it is loaded */
    /* By key: how many entries and doubts it is in, and above that a count of changes. */
    _Atomic uint64_t dirty[DIRTY_SLOTS];
};

struct replica {
    struct replica_host *host;
    struct storage *storage;
    struct pulse *pulse;
    struct identity identity; /* as it will next be written */
    uint64_t floor_at_start;  /* an attempt this old may have been begun by an earlier process */
    uint64_t asked_before;    /* what an earlier run had asked for; see struct bond */
    struct identity durable;
    uint64_t base;
    int64_t now_ms;
    int64_t wall_ms;
    int64_t wake_ms;

    const struct map *map; /* NULL until one is admitted */
    uint16_t slot;
    bool sound;
    bool running; /* it is sound, and its journal is loaded */
    bool failed;  /* a write failed, so what is in memory no longer tells what is on disk */
    bool has_room;
    struct error problem; /* why it is not running */
    int64_t restart_ms;
    GRWLock view_lock;
    const struct map *view; /* the map, if it is sound, for other threads */
    uint16_t view_slot;

    struct batch batch;
    struct buf notes; /* the journal's records, which need no sync of their own */
    bool must_sync;
    int64_t notes_ms;

    uint64_t serial; /* the last id given to an entry or a piece */
    struct journal journal;

    GQueue jobs;
    GArray *waits;
    bool writes_wait;
    GQueue parcels;
    GArray *replies;
    GPtrArray *links;
    GPtrArray *link_by_slot;
    uint64_t gained;
    uint64_t newest_term;

    struct letter report;
    bool reporting;
    uint64_t reported; /* a fingerprint of the last one's causes */
    int64_t report_ms;
    int64_t directory_ms; /* when one was last accepted */
    _Atomic(enum departure) departure;
    int64_t departure_ms; /* when its stage ends at the latest */
    int64_t hand_over_ms;

    GPtrArray *duties;
    GQueue purges;
    GHashTable *audits_due; /* table ids */
    bool auditing;
    int64_t audit_ms;
    bool drops_due;
    struct buf reclaim_from;
    struct buf reclaim_to;
    int64_t reclaim_ms;
};

static inline void replica_wake_by(struct replica *replica, int64_t when_ms)
{
    replica->wake_ms = MIN(replica->wake_ms, when_ms);
}

/* replica.c */
/* Writes the batch and the notes, with the identity. A failure is dealt with in the next round. */
bool replica_flush(struct replica *replica, bool sync);
void replica_fail(struct replica *replica, const struct error *error);
struct stamp replica_stamp(const struct replica *replica);

/* serve.c: clients' requests. */
struct wait {
    struct row_job *job;
    struct row_group *group;
    uint32_t table;
    uint64_t serial; /* it is answered when every copy that counts has confirmed this much */
    int64_t deadline_ms;
};

void jobs_serve(struct replica *replica);
/* Gives each waiting group its fate, as far as that is known. The batch must have been synced. */
void waits_settle(struct replica *replica);
void waits_abandon(struct replica *replica, const struct error *why);
void jobs_answer(struct replica *replica);

/* journal.c */
struct entry {
    uint64_t id;
    struct buf keys;
    GArray *slots; /* the dirty slot of each */
    size_t bytes;
    unsigned pieces;     /* that are not confirmed */
    struct link *source; /* NULL for this agent's own */
    uint64_t number;     /* its id there */
    uint64_t version;
};

static inline uint16_t dirty_slot(const struct place *place)
{
    return XXH3_64bits_withSeed(place->stored.data, place->stored.len, place->table->id) % DIRTY_SLOTS;
}

static inline bool dirty_is_set(uint64_t state)
{
    return (uint32_t)state;
}

/* Reads a list of records' keys. */
static inline bool key_next(struct wire *in, struct slice *key)
{
    if (!in->rest.len)
        return false;
    *key = wire_bytes(in, SIZE_MAX);
    return !in->failed;
}

void journal_note(struct replica *replica, enum record_op op, enum meta kind, struct slice name,
                  struct slice value);
/* Takes what an earlier run left unsettled as doubts. */
bool journal_load(struct replica *replica);
void journal_forget(struct replica *replica);
/* Notes the records of one key that this agent leads, and queues them for its other copies. */
void journal_lead(struct replica *replica, const struct place *place, struct slice records);
/* Ends the open entry. Nothing may be sent or written before. */
void journal_seal(struct replica *replica);
void journal_receive(struct replica *replica, struct link *source, uint64_t number, uint64_t version,
                     struct slice records);
void journal_retire_led(struct replica *replica);
/* Retires a source's entries but for those in `open`; with NULL, doubts them all. */
void journal_retire_received(struct replica *replica, const struct link *source, const struct slice *open);
void journal_follow_map(struct replica *replica);

/* doubts.c */
void doubt_add(struct replica *replica, const struct place *place, struct slice key);
void doubt_drop(struct replica *replica, struct slice key);
/* Takes those that a copy has named. False if they cannot be undone in one piece: it then has to fall behind,
 * where it cannot be promoted halfway. */
bool doubts_adopt(struct link *link, struct slice keys);
void doubts_list(struct replica *replica, uint16_t leader, struct buf *keys);
/* Writes afresh, to every copy, the doubted records of each partition whose followers have all named theirs.
 */
void doubts_resolve(struct replica *replica);
/* Adds a record as it is on disk now. */
void record_fetch(struct replica *replica, struct slice key, struct buf *records);

/* link.c: what passes between this agent and another. */
struct piece {
    struct piece_head head;
    uint64_t version; /* of the map when it was made */
    struct entry *entry;
    struct buf records;
};

/* What the two share, by the map. */
struct kinship {
    bool related;
    bool bound;           /* one leads a partition that the other follows */
    bool lags;            /* it is behind in a partition that this agent holds */
    bool awaited;         /* and one that would have too few copies without this agent */
    uint64_t term;        /* the latest in which it follows this agent */
    uint64_t behind_term; /* the earliest in which it is behind this agent; 0 if none */
};

enum catchup_stage {
    CATCHUP_NONE,
    CATCHUP_LEVELLING,
    CATCHUP_SENDING,
    CATCHUP_SENT,
    CATCHUP_LEVEL,
    CATCHUP_COUNTED,
    CATCHUP_DONE
};

struct catchup {
    enum catchup_stage stage;
    uint64_t term; /* it covers the partitions with terms up to this one */
    uint64_t barrier;
    struct buf resume;
};

struct link {
    struct replica *replica;
    uint16_t slot;
    struct kinship kin;
    struct bond bond;
    struct sighting seen; /* as of this round */
    unsigned transfers;   /* in which one of the two copies to the other */
    bool has_arrears;
    struct catchup catchup;

    GQueue pieces;
    size_t bytes;
    size_t chunk_bytes; /* of transfers: queued, or being read */
    uint64_t tickets;
    bool level_wanted;
    uint64_t overrun; /* the term in which its doubts were too large */
    bool owes_news;   /* the receiver holds entries that it has not been told are settled */
    uint64_t told_retired;
    int64_t poll_ms; /* when to send, even with nothing to say */
    uint64_t needs_version;
    int64_t retry_ms;
    int64_t failing_since_ms;
    struct error problem;

    struct letter letter;
    bool sending;
    struct header sent;
    uint64_t sent_id; /* of the last piece in it */

    uint64_t in_run;
    uint64_t in_number;
    uint64_t in_id;
};

struct link *link_of(struct replica *replica, uint16_t slot);
void link_free(void *pointer);
/* Lists the other agents that get a key's writes, or only those whose confirmation counts. */
unsigned audience_of(struct replica *replica, const struct place *place, bool counted,
                     uint16_t out[static AUDIENCE_MAX]);
/* Queues an empty piece under a new id, or for an entry finds its own. */
struct piece *link_piece(struct link *link, struct piece_head head, struct entry *entry);
void link_add(struct link *link, struct piece *piece, struct slice records);
/* Whether all that was queued up to this id is confirmed, or no longer of concern. */
bool link_has(const struct link *link, uint64_t id);
/* Takes out what the receiver is no longer to get. */
void link_prune(struct link *link);
void link_reset(struct link *link);
void link_set_bond(struct link *link, struct bond bond);
void link_look(struct link *link);
void link_send(struct link *link);

/* receive.c */
struct reply {
    struct parcel *parcel;
    struct link *link;
    bool applied;
    bool level;
};

void parcels_apply(struct replica *replica);
/* After the sync. */
void parcels_answer(struct replica *replica);

/* survey.c: what follows from the partitions in a new map. `before` may be NULL. */
void survey(struct replica *replica, const struct map *before);

/* catchup.c */
void arrears_note(struct link *link, struct slice record);
/* Whether the copy is being sent the key's writes, and its arrears. */
bool catchup_covers(const struct link *link, const struct place *place);
void catchup_tend(struct link *link);
static inline bool catchup_is_asked(const struct link *link)
{
    return link->kin.behind_term && link->kin.behind_term <= link->bond.asked;
}

/* report.c: asks a directory for the changes of copies that are due. */
void report_tend(struct replica *replica);
void departure_tend(struct replica *replica);
