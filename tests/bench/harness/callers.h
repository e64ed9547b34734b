/* Load through libpartdir, whose calls block: one thread for each request in flight. */
#pragma once

#include "partdir.h"

#define CALLERS 16

/* Writes the first `rows` sample rows, or reads and checks them, for this long. Gives the calls per second.
 */
double callers_run(const struct partdir_table *table, bool writes, size_t rows, double seconds);

/* One write of a sample row, on another thread. */
struct lone_write *lone_write_start(const struct partdir_table *table, size_t row);
/* Gives the seconds_now() at which it was acknowledged. */
double lone_write_finish(struct lone_write *write);
