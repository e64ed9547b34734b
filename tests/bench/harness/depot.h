/* A site that stores rows in SITE_TABLE. */
#pragma once

#include "tests/bench/harness/herd.h"
#include "tests/bench/harness/site.h"

/* A table's default. */
#define DEPOT_COPIES 3

/* One partition with this many sample rows, led by the first of at least two agents. `host` is as for
 * site_start(). */
struct site depot_start(size_t rows, unsigned copies, const struct site *host);
/* An empty table at its defaults, on DEPOT_COPIES agents. */
struct site depot_spread(unsigned partitions, const struct site *host);
/* The agents, in order. */
struct herd depot_herd(const struct site *site);
/* Waits until the agents have ended their flushes and compactions too. */
void depot_settle(const struct site *site);

/* Writes the first `rows` sample values in batches: each to its own key, or as rows of a batch's first key.
 */
GArray *depot_batches(size_t rows, size_t batch_rows, bool one_key);
