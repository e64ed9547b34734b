/* The same rows for every store: sample key N holds one row, whose value is sample value N. */
#pragma once

#include "tests/bench/harness/script.h"

/* Adds a request that writes the row, or one that expects to read it. */
typedef void row_exchange(GArray *script, const char *key, const char *value);

struct dialect {
    row_exchange *write, *read;
    unsigned depth; /* of a pipeline, where nothing is timed */
};

/* The HTTP one asks for no forwarding, so an agent that answers is the owner. */
extern const struct dialect http_rows, valkey_rows;

/* A request for each row from `first` up to `end`. */
GArray *rows_script(row_exchange *add, size_t first, size_t end);
/* Sends such a script, of any length, as fast as the store takes it. */
void rows_send(uint16_t port, row_exchange *add, unsigned depth, size_t first, size_t end);

/* Writes of the first `count` rows, whose values are new each time that they are sent. */
GArray *rewrites_script(const struct dialect *dialect, size_t count);
/* Fails unless each of those rows has the value that was last sent, or else its first. */
void rewrites_require(uint16_t port, const struct dialect *dialect, const GArray *rewrites);
