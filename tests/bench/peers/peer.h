/* Another program, run in a scratch folder. It dies with the benchmark at the latest. */
#pragma once

#include "tests/bench/harness/load.h"

#define PEER_PORTS 3

struct peer {
    const char *folder;
    const char *log;
    uint16_t ports[PEER_PORTS]; /* free loopback ports; clients use the first */
    struct process process;
};

/* Gives it a folder and ports. False if the program is not installed. */
bool peer_prepare(struct peer *peer, const char *program);
/* Runs a command in the folder, with a new log, and does not wait. It is split as a shell would. */
G_GNUC_PRINTF(2, 3) void peer_run(struct peer *peer, const char *format, ...);
/* Keeps the folder, for another peer_run(). */
void peer_kill(struct peer *peer);
/* Does nothing to a peer that is all zero. */
void peer_free(struct peer *peer);
