/* Passes agents' reports on to the other directories, once and without waiting. Any thread may call. */
#pragma once

#include "common/loop/outbound.h"
#include "directory/maplog/maplog.h"

/* With an agent's id after it. */
#define RELAY_PATH "/v1/internal/load/"

struct relay;
struct relay *relay_new(struct maplog *log, struct outbound *outbound);

/* Returns a number that changes whenever a directory has joined, or is back after missing a report. */
uint64_t relay_send(struct relay *relay, const char *agent, struct slice body);
