#include "agent/load/halves.h"

#include "common/bytes/bytes.h"

static void point_clear(void *point)
{
    g_bytes_unref(((struct point *)point)->bound);
}

GArray *points_new(void)
{
    GArray *points = g_array_new(FALSE, FALSE, sizeof(struct point));
    g_array_set_clear_func(points, point_clear);
    return points;
}

void points_add(GArray *points, const struct table *table, struct slice stored, double weight)
{
    uint8_t room[8];
    struct pin pin;
    bool moves = table->def.scheme != SCHEME_MODULO &&
                 scheme_has_positions(table->def.scheme) != pins_find(&table->pins, stored, &pin);
    struct slice bound = moves ? table_position(table, stored, room) : (struct slice){0};
    struct point point = {g_bytes_new(bound.data, bound.len), weight};
    g_array_append_val(points, point);
}

static int point_compare(const void *a, const void *b)
{
    return slice_compare(bytes_slice(((const struct point *)a)->bound),
                         bytes_slice(((const struct point *)b)->bound));
}

GBytes *points_halve(GArray *points)
{
    g_array_sort(points, point_compare);
    const struct point *at = (const struct point *)points->data, *best = NULL;
    double total = 0, below = 0, best_lesser = 0;
    for (size_t i = 0; i < points->len; i++)
        total += at[i].weight;
    for (size_t i = 1; i < points->len; i++) {
        below += at[i - 1].weight;
        if (MIN(below, total - below) > best_lesser && point_compare(&at[i - 1], &at[i]) != 0) {
            best_lesser = MIN(below, total - below);
            best = &at[i];
        }
    }
    return best ? g_bytes_ref(best->bound) : NULL;
}
