/* Valkey as a store of rows: with a synced log, or as a cluster. On loopback only. */
#pragma once

#include "tests/bench/harness/herd.h"
#include "tests/bench/peers/peer.h"

#define SHARDS 2
#define PAIRED_NODES 6

struct shards {
    struct peer nodes[SHARDS];
    const char *ids[SHARDS];
};

/* One server with `appendfsync always`. The herd is empty if Valkey is not installed. */
struct herd durable_valkey_start(struct peer *peer);
/* Waits until it has stopped rewriting its log. */
void durable_valkey_settle(struct peer *peer);

/* Two primaries, in memory only, of which the first has every slot. False unless Valkey 9 is installed. */
bool shards_start(struct shards *shards);
/* Begins an atomic migration of every slot from the other node. */
void shards_migrate(const struct shards *shards, unsigned target);
/* Waits until the owner has this many keys, the other has none, and both are idle. */
void shards_settle(struct shards *shards, unsigned owner, size_t keys);
void shards_free(struct shards *shards);

/* Three primaries with a replica each, in memory only, and a node timeout of 1 s. The herd is empty if Valkey
 * is not installed. */
struct herd paired_valkeys_start(struct peer nodes[PAIRED_NODES]);
