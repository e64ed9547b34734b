/* The search for an order that explains one register's calls. Only history.c needs it. */
#pragma once

#include "tests/support/history.h"

struct violation {
    const char *reason; /* NULL if there is none */
    const struct history_call *call;
    const struct history_call *related; /* may be NULL */
    int64_t time;                       /* when it became certain */
};

struct violation linearize(const struct history_call *calls, size_t count);
