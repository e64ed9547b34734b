#include "router/map/cell.h"

/* A grace period interrupts every core, so replaced maps are released in groups. */
#define RETIRED_MAX 32

const struct map *cell_acquire(const struct cell *cell)
{
    const struct map *map = shared_ref(cell_enter(cell));
    cell_leave();
    return map;
}

void cell_publish(struct cell *cell, struct map *map)
{
    struct map *old = atomic_exchange(&cell->current, map);
    if (!old)
        return;
    old->retired = cell->retired;
    while (!atomic_compare_exchange_weak(&cell->retired, &old->retired, old))
        ;
    if (++cell->retired_count > RETIRED_MAX)
        cell_reclaim(cell);
}

void cell_reclaim(struct cell *cell)
{
    cell->retired_count = 0;
    struct map *map = atomic_exchange(&cell->retired, NULL);
    if (map)
        urcu_bp_synchronize_rcu();
    for (struct map *next; map; map = next) {
        next = map->retired;
        shared_unref(map);
    }
}
