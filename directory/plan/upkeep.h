/* Keeping each partition at its table's count of copies. */
#pragma once

#include "directory/plan/board.h"
#include "directory/plan/copies.h"

/* Drops the copies that are too many, and those behind on `overdue` agents, which has a flag per slot.
 * *board is made if it is needed. False if there are none. */
bool plan_prune(const struct map *map, const struct table *table, const bool *overdue, struct board **board,
                struct partition *partition);

/* Whether a new copy should be made, and could. */
bool plan_wants_copy(const struct map *map, const struct table *table, const bool *overdue,
                     const struct partition *partition);
