/* What the directories remember beside the map: recent history, and operations. Notes about both are
 * committed with each change, so every directory holds the same ledger. Not thread-safe. */
#pragma once

#include "common/json/json.h"

/* Stored: never renumber. A note is its kind, a version or operation id, and a JSON object. */
enum note_kind {
    NOTE_CHANGE = 1,
    NOTE_ASSIGNMENT = 2, /* kept apart, so that a rush of new keys cannot push out who moved what */
    NOTE_RUNNING = 3,
    NOTE_ENDED = 4,
    NOTE_LAST_OPERATION = 5,
};

struct note {
    uint64_t id;
    size_t len;
    char json[];
};

void note_put(struct buf *out, enum note_kind kind, uint64_t id, struct slice json);
/* A new reference; NULL if it is not JSON. */
json_t *note_json(const struct note *note);

struct ledger;
struct ledger *ledger_new(void);
void ledger_free(struct ledger *ledger);
bool ledger_apply(struct ledger *ledger, struct slice notes, struct error *error);
/* Notes that rebuild this ledger from a new one. */
void ledger_dump(const struct ledger *ledger, struct buf *out);

uint64_t ledger_last_operation(const struct ledger *ledger);
/* A new reference, or NULL. */
json_t *ledger_operation(const struct ledger *ledger, uint64_t id, bool *running);

enum ledger_part { LEDGER_HISTORY, LEDGER_OPERATIONS, LEDGER_RUNNING };
/* References to struct note, oldest first, which may be read on any thread. */
GPtrArray *ledger_list(const struct ledger *ledger, enum ledger_part part);
