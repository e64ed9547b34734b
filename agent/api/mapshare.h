/* Gives the map to an agent that cannot get it from a directory: the other end of router_consult(). */
#pragma once

#include "common/feed/feed.h"
#include "router/feed/router.h"

#define MAP_SHARE_PATH PEER_MAP_PATH
#define MAP_SHARE_QUERY FEED_QUERY

/* Answers a GET with a snapshot, or with nothing if the caller's map is as new. `map` is borrowed, and may
 * be NULL. */
bool map_share(struct request *request, const struct map *map, struct error *error);
