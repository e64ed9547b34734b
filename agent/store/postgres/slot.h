/* A temporary replication slot, which the server drops with its session, and the stream from it. */
#pragma once

#include "agent/store/postgres/session.h"

struct slot {
    struct database *session;
    uint64_t start_lsn; /* a transaction is in the snapshot if it committed before this */
    uint64_t seen_lsn;
    char *message;
    bool streaming;
};

/* Waits for the server's open writers, and leaves `reader` in a transaction with the slot's snapshot.
 * Close the slot even if this fails. */
bool slot_open(struct slot *slot, struct database *reader, const char *name, int patience_ms,
               struct error *error);
void slot_close(struct slot *slot);

bool slot_start(struct slot *slot, const char *name, struct error *error);
/* The next of pgoutput's messages, which lasts until the next call; empty if none came by `until_ms`. */
bool slot_next(struct slot *slot, int64_t until_ms, struct slice *message, struct error *error);
/* Shows the server that we are alive, and lets it free the WAL that was read. */
bool slot_confirm(struct slot *slot, struct error *error);
