/* Running the user's program once: no shell, text on its standard input, and a deadline. */
#pragma once

#include <stdatomic.h>

#include "router/base/error.h"

struct hook_run {
    const char *program;
    const char *step; /* its one argument */
    struct slice input;
    int64_t deadline_ms;
    const atomic_bool *cancelled;
    bool late; /* set if the deadline ended it */
};

/* Appends its standard output. The error holds the end of its standard error, and is ERR_UNAVAILABLE if the
 * program was stopped or exited with 75, and otherwise ERR_CONFLICT. */
bool hook_run(struct hook_run *run, struct buf *output, struct error *error);
