/* The user's program as the mover's store. docs/hooks.md is its contract. */
#pragma once

#include "agent/mover/driver.h"

/* Keeps its journal in the data folder. NULL if that or the program cannot be used. */
struct driver *exec_driver(const char *program, int64_t timeout_ms, const char *data, struct error *error);
