/* Load through libpartdir, whose calls block: one thread for each request in flight. */
#pragma once

#include "partdir.h"

#define CALLERS 16

/* Writes the first `rows` sample rows, or reads and checks them, for this long. Gives the calls per second.
 */
double callers_run(const struct partdir_table *table, bool writes, size_t rows, double seconds);
