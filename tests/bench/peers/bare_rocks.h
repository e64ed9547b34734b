/* The floor for durable writes: RocksDB in this process, with no network and nothing to check. */
#pragma once

#include <stddef.h>

#define BARE_ROCKS_SYNC_WRITES 32

struct bare_rocks *bare_rocks_open(size_t rows);
void bare_rocks_close(struct bare_rocks *rocks);

/* Goes round the sample rows for this long, and gives the writes per second. */
double bare_rocks_write(struct bare_rocks *rocks, double seconds);
void bare_rocks_settle(const struct bare_rocks *rocks);
