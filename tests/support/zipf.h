/* Clients that read and write keys of a Zipf 0.99 popularity through libpartdir, and count what each agent
 * served. */
#pragma once

#include "partdir.h"
#include "tests/support/check.h"

#define ZIPF_KEYS 10000

struct zipf;
struct zipf *zipf_start(const struct partdir_table *table, unsigned clients);

void zipf_stop(struct zipf *zipf);

/* Waits for this many requests, and gives the busiest agent's count over the mean of `agents`. Fails if any
 * request has failed. */
double zipf_skew(struct zipf *zipf, unsigned agents, unsigned requests);
