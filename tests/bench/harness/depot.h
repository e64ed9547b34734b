/* A site that stores rows: two agents, and SITE_TABLE as one partition with one copy. */
#pragma once

#include "tests/bench/harness/dialect.h"
#include "tests/bench/harness/site.h"

#define DEPOT_AGENTS 2

/* The first agent has the partition, with this many sample rows. `host` is as for site_start(). */
struct site depot_start(size_t rows, const struct site *host);
/* Waits until the agents have ended their flushes and compactions too. */
void depot_settle(const struct site *site);

/* Writes the first `rows` sample values in batches: each to its own key, or as rows of a batch's first key.
 */
GArray *depot_batches(size_t rows, size_t batch_rows, bool one_key);
