/* Valkey as a store of rows: with a synced log, or as a cluster. On loopback only. */
#pragma once

#include "tests/bench/peers/peer.h"

#define SHARDS 2

struct shards {
    struct peer nodes[SHARDS];
    const char *ids[SHARDS];
};

/* One server with `appendfsync always`. False if Valkey is not installed. */
bool durable_valkey_start(struct peer *peer);
/* Waits until it has stopped rewriting its log. */
void durable_valkey_settle(struct peer *peer);

/* Two primaries, in memory only, of which the first has every slot. False unless Valkey 9 is installed. */
bool shards_start(struct shards *shards);
/* Begins an atomic migration of every slot from the other node. */
void shards_migrate(const struct shards *shards, unsigned target);
/* Waits until the owner has this many keys, the other has none, and both are idle. */
void shards_settle(struct shards *shards, unsigned owner, size_t keys);
void shards_free(struct shards *shards);
