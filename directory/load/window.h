/* The recent rates of one partition or key, and their mean. A time that no report covers counts for nothing,
 * so neither a change of leader nor a short life bends the mean. No I/O. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define WINDOW_MS 10000

struct period {
    int64_t from_ms;
    int64_t to_ms;
    float reads; /* a second */
    float writes;
};

/* Starts as {0}. */
struct window {
    struct period *periods; /* oldest first */
    uint32_t count;
};

/* Adds the newest period, less any part that is already covered, and drops those that have left. */
void window_add(struct window *window, struct period period);
void window_clear(struct window *window);

struct window_sum {
    int64_t covered_ms;
    double reads; /* operations in that time */
    double writes;
};

/* Over the WINDOW_MS before the end of the newest period, and after since_ms. A period with traffic that
 * began before since_ms is left out, unless `lenient`. */
struct window_sum window_sum(const struct window *window, int64_t since_ms, bool lenient);
