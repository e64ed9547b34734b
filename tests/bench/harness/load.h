/* The one load generator, for HTTP and Valkey alike. It runs on the calling thread and keeps one request in
 * flight on each connection. A reply that is not a success with the expected text fails the run. */
#pragma once

#include "directory/cli/dev/process.h"
#include "tests/bench/harness/connection.h"

#define LOAD_CLIENTS 64

struct load *load_open(uint16_t port, unsigned connections);
/* The same, with that many connections to each of several servers. */
struct load *load_open_all(const uint16_t *ports, size_t servers, unsigned connections);
void load_close(struct load *load);

/* Goes round the script for this long, or through it once if seconds is 0. Gives the replies per second. */
double load_run(struct load *load, const GArray *script, double seconds);
/* The same with a script for each server, and a time that is not 0. */
double load_run_all(struct load *load, const GArray *const *scripts, double seconds);
/* Goes through the script once, on new connections. Gives the seconds that took. */
double load_once(uint16_t port, unsigned connections, const GArray *script);
/* Repeats the script's first request until the server, which may be starting, gives the expected reply. */
void load_await(uint16_t port, const GArray *script, struct process *server);
/* The same, asking several servers in turn. Gives the index of the one that gave it. */
size_t load_await_any(const uint16_t *ports, struct process *const *servers, size_t count,
                      const GArray *script);
