/* PostgreSQL as the mover's store. */
#pragma once

#include "agent/mover/driver.h"

/* Does no I/O, and borrows the connection string. NULL if that is malformed. */
struct driver *postgres_driver(const char *conninfo, struct error *error);
