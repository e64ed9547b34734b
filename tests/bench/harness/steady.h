/* Load at a fixed rate, from a thread of its own, on keys that may move between two servers. */
#pragma once

#include "tests/bench/harness/script.h"

/* Sends to `port` first. A client that is told that the key has moved asks the other server, and stays there.
 */
struct steady *steady_start(uint16_t port, uint16_t other_port, const GArray *script, double per_second);
/* The seconds of the slowest reply since the last lap, counted from when its request was due. */
double steady_lap(struct steady *steady);
/* Waits for the reply to every request that was due, and gives the last lap. */
double steady_stop(struct steady *steady);
