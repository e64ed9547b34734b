/* Calls on the campaign's registers, each added to the history with what its answer proves.
 *
 * A register is one row of a key or, in every other key, two rows that are written by one batch. */
#pragma once

#include "tests/chaos/arena.h"
#include "tests/support/history.h"
#include "tests/support/way.h"

struct place {
    int table;
    int key;
};

/* Its counts are atomic. */
struct record {
    const struct arena *arena;
    struct history *history;
    int values;
    int calls;
    int outcomes[HISTORY_UNKNOWN + 1];
    int stale_reads;
    int writes; /* that were acknowledged */
    int writes_to[TABLES];
    const char *surprise; /* the first answer that no fault excuses */
};

/* The name of a register in the history. */
const char *place_name(struct place place);

struct history_call record_read(struct record *record, struct way *way, struct place place, bool stale);
/* With `again` the write has a request id, and is repeated that way while its outcome is unknown. */
struct history_call record_write(struct record *record, struct way *way, struct way *again,
                                 struct place place, enum history_verb verb, uint64_t if_version);
