/* Holds the current map for readers that take no lock. Starts as {0}; one thread at a time publishes. */
#pragma once

#include <urcu/urcu-bp.h>

#include "router/map/map.h"

struct cell {
    _Atomic(struct map *) current;
    _Atomic(struct map *) retired;
    atomic_uint retired_count;
};

/* The map, or NULL, until cell_leave(). Do not block in between: take a reference instead. */
static inline const struct map *cell_enter(const struct cell *cell)
{
    /* The analyser cannot see that liburcu registers the thread, which sets its reader. */
#ifndef __clang_analyzer__
    urcu_bp_read_lock();
#endif
    return atomic_load_explicit(&cell->current, memory_order_acquire);
}

/* Until then, cell_enter() makes a call to register the thread. */
static inline bool cell_knows_thread(void)
{
    return URCU_TLS(urcu_bp_reader);
}

static inline void cell_leave(void)
{
#ifndef __clang_analyzer__
    urcu_bp_read_unlock();
#endif
}

/* A new reference to the map, or NULL. */
const struct map *cell_acquire(const struct cell *cell);

/* Takes over the reference. NULL empties the cell. */
void cell_publish(struct cell *cell, struct map *map);

/* Waits for readers of replaced maps, then releases those. Call it now and then, from any thread. */
void cell_reclaim(struct cell *cell);
