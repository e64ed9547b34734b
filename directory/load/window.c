#include "directory/load/window.h"

#include <glib.h>
#include <string.h>

/* Periods are joined up to this long, which bounds their number however often an agent reports. */
#define GRAIN_MS 500

static bool is_idle(const struct period *period)
{
    return period->reads == 0 && period->writes == 0;
}

static bool period_join(struct period *last, const struct period *next)
{
    int64_t had_ms = last->to_ms - last->from_ms, more_ms = next->to_ms - next->from_ms;
    bool both_idle = is_idle(last) && is_idle(next) && next->from_ms - last->to_ms < GRAIN_MS;
    if (!both_idle && next->to_ms - last->from_ms > GRAIN_MS)
        return false;
    double share = (double)more_ms / (double)(had_ms + more_ms);
    last->reads += (float)((next->reads - last->reads) * share);
    last->writes += (float)((next->writes - last->writes) * share);
    last->to_ms = next->to_ms;
    return true;
}

void window_add(struct window *window, struct period period)
{
    struct period *last = window->count ? &window->periods[window->count - 1] : NULL;
    if (last)
        period.from_ms = MAX(period.from_ms, last->to_ms);
    if (period.to_ms <= period.from_ms)
        return;
    if (!last || !period_join(last, &period)) {
        window->periods = g_renew(struct period, window->periods, window->count + 1);
        window->periods[window->count++] = period;
    }
    uint32_t gone = 0;
    while (window->periods[gone].to_ms <= period.to_ms - WINDOW_MS)
        gone++;
    window->count -= gone;
    memmove(window->periods, window->periods + gone, window->count * sizeof period);
}

void window_clear(struct window *window)
{
    g_free(window->periods);
    *window = (struct window){0};
}

struct window_sum window_sum(const struct window *window, int64_t since_ms, bool lenient)
{
    struct window_sum sum = {0};
    for (uint32_t i = 0; i < window->count; i++) {
        const struct period *period = &window->periods[i];
        int64_t from_ms = MAX(since_ms, window->periods[window->count - 1].to_ms - WINDOW_MS);
        int64_t length_ms = period->to_ms - MAX(period->from_ms, from_ms);
        if (length_ms <= 0 || (period->from_ms < since_ms && !lenient && !is_idle(period)))
            continue;
        sum.covered_ms += length_ms;
        sum.reads += period->reads * (double)length_ms / 1000;
        sum.writes += period->writes * (double)length_ms / 1000;
    }
    return sum;
}
