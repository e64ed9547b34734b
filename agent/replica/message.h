/* What agents send each other, on the wire. A message of the stream is a header and then pieces. */
#pragma once

#include "router/base/error.h"
#include "router/base/wire.h"

/* Who sent a message, and how far it has come. */
struct stamp {
    uint16_t slot;
    uint64_t cluster;
    uint64_t disk;
    uint64_t run;      /* rises whenever the agent has forgotten what it held in memory */
    uint64_t base;     /* the sequence that it found on disk then */
    uint64_t sequence; /* of its last synced batch of replicated writes */
    uint64_t version;  /* of its map */
    uint64_t gained;   /* the latest term that it leads */
    uint64_t term;     /* the latest in which it has a copy */
    bool full;
    bool leaving;
};

void stamp_put(struct buf *out, const struct stamp *stamp);
bool stamp_read(struct wire *in, struct stamp *out, struct error *error);

struct header {
    struct stamp stamp;
    uint64_t to_run;
    uint64_t number; /* rises with every message, so that a late one is known */
    uint64_t clock;
    bool level;        /* asks for the receiver's doubts */
    struct slice open; /* the ids, rising, of the writes that some copy has yet to confirm */
};

/* Names one attempt of a transfer. */
struct attempt_id {
    uint32_t table;
    uint32_t transfer;
    uint64_t attempt;
};

enum piece_kind {
    PIECE_WRITES,
    PIECE_CLEAR, /* the rest belong to a transfer, and come in this order */
    PIECE_CHUNK,
    PIECE_VERIFY,
};

struct piece_head {
    uint64_t id; /* a repeat is confirmed again, and not applied */
    enum piece_kind kind;
    struct attempt_id of;
    int64_t cutoff_wall_ms; /* of the digest */
};

/* Both copies give the same one when they hold the same records. */
struct digest {
    bool known;
    uint64_t rows;
    uint64_t hash;
    uint64_t bytes; /* as a copy would send them */
};

/* A reply has the receiver's stamp, whether it applied the message, its doubts, and then one of these for
 * each copy that it is receiving from the sender. */
struct progress {
    struct attempt_id of;
    bool cleared;
    struct digest digest;
    struct slice problem;
};

void header_put(struct buf *out, const struct header *header);
bool header_read(struct wire *in, struct header *out, struct error *error);
void piece_put(struct buf *out, const struct piece_head *head, struct slice records);
void progress_put(struct buf *out, const struct progress *progress);
/* These are false at the end, and with in->failed set if the message is malformed. */
bool piece_next(struct wire *in, struct piece_head *head, struct slice *records);
bool progress_next(struct wire *in, struct progress *out);
