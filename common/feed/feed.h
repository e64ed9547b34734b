/* What directories and agents share in serving the map to routers. */
#pragma once

#include "common/server/stream.h"
#include "router/codec/snapshot.h"

#define FEED_QUERY "format, since"
#define FEED_TYPE "application/octet-stream"
#define FEED_NO_MAP UINT64_MAX

/* `since` is the version that the router holds, or FEED_NO_MAP. */
bool feed_query_read(const struct request *request, uint64_t *since, struct error *error);

/* The next frame of a snapshot, if one is under way. The writer owns a reference to its map, and drops it
 * at the end. */
bool feed_snapshot_next(struct snapshot_writer *writer, GBytes **piece);
