/* The servers that answer lookups over a socket, on loopback only. */
#pragma once

#include "tests/bench/peers/peer.h"

/* Starts a server that maps sample key N to the text routes[N], and gives a script that reads every key.
 * NULL if the server is not installed. */
typedef GArray *server_start(struct peer *peer, const GPtrArray *routes);

server_start etcd_serve, consul_serve, valkey_serve, nginx_serve;
/* The floor: libmicrohttpd with one fixed reply. */
server_start bare_http_serve;

/* Starts Valkey, on its dump if there is one, and returns once the script's first request succeeds. */
void valkey_run(struct peer *peer, const GArray *ready);
/* Sets the sample keys from `first` up to `end` to their partitions, then writes the dump. */
void valkey_save_samples(const struct peer *peer, size_t first, size_t end);
