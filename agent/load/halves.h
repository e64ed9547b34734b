/* Finds the bound at which a split would share some weight most evenly. */
#pragma once

#include <glib.h>

#include "router/map/table.h"

struct point {
    GBytes *bound;
    double weight;
};

/* An array of struct point. */
GArray *points_new(void);
/* Adds a key where a split would see it. One that no split moves, such as a pinned key of a range table,
 * stands below every bound. */
void points_add(GArray *points, const struct table *table, struct slice stored, double weight);

/* Sorts the points. NULL if every bound would leave all of the weight on one side. */
GBytes *points_halve(GArray *points);
