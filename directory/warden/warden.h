/* The work that nobody asks for: failing over, and taking operations on to their end. */
#pragma once

#include "directory/maplog/maplog.h"

/* Runs on the loop's timer from now on. */
void warden_start(struct maplog *log, int64_t grace_ms);

/* Runs the remaining steps of an operation, or with 0 of all. Any thread may call it. */
void warden_drive(struct maplog *log, uint64_t operation);
