/* Turns the record of a change into a statement and its parameters. No I/O. */
#pragma once

#include "agent/store/postgres/chunk.h"
#include "agent/store/postgres/moves.h"

struct replay {
    GString *sql;
    GPtrArray *parameters; /* borrowed from the chunk */
    const struct relation *relation;
    bool certain; /* the row must be there */
};

/* Reads what follows the record's kind. False if it is damaged. */
bool replay_read(struct replay *replay, const struct move *move, enum record kind, struct wire *in);
