/* Other in-process tables from the first `count` sample keys to their partitions. */
#pragma once

#include "tests/bench/harness/race.h"

/* It holds its own copies of the keys. */
GHashTable *glib_table_new(size_t count);
race_pass pass_glib_table;

/* The floor: one open-addressed array, with keys of one length in its slots, that never changes.
 * Free it with g_free(). */
struct bare_table *bare_table_new(size_t count);
size_t bare_table_bytes(size_t count);
race_pass pass_bare_table, pass_bare_table_batch;
