/* Records clients' calls on registers, one for each key, and checks that they are linearizable. No I/O.
 *
 * A register starts absent. Times are in any one unit; calls whose times only touch count as concurrent, so
 * a fake clock does better to give a count of events. A call that is repeated with its request id is one
 * call, from the first sending to the last answer. */
#pragma once

#include "tests/support/check.h"

#define HISTORY_ABSENT 0
/* What a read saw if its bytes make no sense. Nothing may write it. */
#define HISTORY_GARBLED UINT64_MAX
#define HISTORY_IF_ABSENT UINT64_MAX

enum history_verb {
    HISTORY_GET,
    HISTORY_STALE_GET, /* may show any value that had taken effect by its return */
    HISTORY_PUT,
    HISTORY_DELETE,
};

enum history_outcome {
    HISTORY_DONE,
    HISTORY_CONDITION_FAILED,
    HISTORY_NOT_APPLIED,
    HISTORY_UNKNOWN, /* may take effect at any time after its call, or never */
};

struct history_call {
    enum history_verb verb;
    enum history_outcome outcome;
    int64_t called, returned;
    uint64_t value;      /* put, which no other put of the key may have; or read */
    uint64_t version;    /* of that value, or 0 if none was given. Versions must rise with each put. */
    uint64_t if_version; /* of a write: 0, HISTORY_IF_ABSENT, or a version that a recorded call gave */
    const char *note;    /* for the report, such as who asked whom; may be NULL; not copied */
};

typedef struct history History;

struct history *history_new(void);
void history_free(struct history *history);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(History, history_free)

/* In any order, from any thread. */
void history_add(struct history *history, const char *key, struct history_call call);

/* The value of a register whose rows are always written together: HISTORY_GARBLED unless they agree. */
uint64_t history_agreed(const uint64_t *rows, size_t count);

/* NULL if all is well. Otherwise what is wrong, with the calls concerned; the caller frees it.
 * Every write that a recorded read may have seen must have been added. */
char *history_check(struct history *history);
/* All of a key's calls, one on each line. The caller frees it. */
char *history_list(struct history *history, const char *key);
