/* Requests that wait for the map to reach some state. They are polled on the loop. */
#pragma once

#include <glib.h>
#include <stdatomic.h>
#include <stdbool.h>

/* Starts as {0}. */
struct waiters {
    GQueue waiting;
    atomic_uint count;
    atomic_bool poked;
    bool closing;
};

/* Returns true when it has finished, which it must if `expired`. */
typedef bool waiter_poll(void *context, bool expired);

/* Any thread may call these two. */
void waiters_add(struct waiters *waiters, waiter_poll *poll, void *context, unsigned timeout_ms);
void waiters_poke(struct waiters *waiters);

/* From now on nothing waits. */
void waiters_close(struct waiters *waiters);
