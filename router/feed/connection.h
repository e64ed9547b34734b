/* One stream of frames into a router's map, from a directory or from a peer. Feed thread only. */
#pragma once

#include "router/codec/snapshot.h"
#include "router/feed/router.h"

struct connection {
    struct partdir_router *router;
    bool to_peer; /* which has a map to give, and no say in whether that is fresh */
    CURL *curl;   /* NULL while it is closed */
    struct snapshot_reader reader;
    struct buf pending; /* an unfinished frame, or the body of a refusal */
    struct error error;
    bool failed;
    bool ended; /* it is of no more use, for the reason in `error` */
    bool was_fresh;
    bool advanced; /* it has brought a newer map */
    int64_t heard_ms;
    int64_t offset_ms; /* our clock less the directory's, by its quickest heartbeat */
};

/* A failure ends the connection. Close it either way. */
void connection_open(struct connection *connection, struct partdir_router *router, const char *server,
                     bool to_peer);
void connection_close(struct connection *connection);

/* Applies what has arrived on all of a router's connections, and ends those that have finished. */
void connections_read(struct partdir_router *router);

/* Whether it is partway through a snapshot or a change. */
static inline bool connection_is_loading(const struct connection *connection)
{
    return connection->reader.draft || connection->pending.len;
}
