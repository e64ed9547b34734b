/* Turns pgoutput's messages (protocol 1) into the records of one move. No I/O. */
#pragma once

#include "agent/store/postgres/chunk.h"
#include "agent/store/postgres/moves.h"

struct decoder {
    const struct move *move;
    GArray **places;     /* for each table: which of our columns stands at each place in a message */
    uint64_t commit_lsn; /* of the transaction that is being read */
    uint64_t marker;     /* the number in the move's latest logical message */
    uint64_t changes;
    bool purging;
};

void decoder_init(struct decoder *decoder, const struct move *move);
void decoder_clear(struct decoder *decoder);
/* Appends a record if the message may concern the move's tenants. */
bool decoder_feed(struct decoder *decoder, struct slice message, struct buf *out, struct error *error);

/* PostgreSQL's numbers are big-endian. */
uint64_t network_number(struct wire *in, size_t bytes);
