#include "agent/load/trend.h"

#include <glib.h>

/* The first few random keys of an empty partition may rise by chance, and one new hot key is above the rest
 * for two rounds. */
#define STREAK_MIN 3
#define SAMPLED_MIN 20

void trend_raise(struct trend *trend, struct slice key)
{
    if (slice_compare(key, buf_slice(&trend->highest[0])) > 0)
        buf_set(&trend->highest[0], key);
}

void trend_sample(struct trend *trend, struct slice written)
{
    trend->sampled++;
    trend->above += trend->highest[2].len && slice_compare(written, buf_slice(&trend->highest[2])) > 0;
}

bool trend_is_appending(struct trend *trend)
{
    if (trend->sampled) {
        bool rising = 2 * trend->above > trend->sampled;
        trend->streak = rising ? MIN(trend->streak + 1, STREAK_MIN) : 0;
        trend->streak_sampled = rising ? MIN(trend->streak_sampled + trend->sampled, SAMPLED_MIN) : 0;
        trend->above = trend->sampled = 0;
        buf_set(&trend->highest[2], buf_slice(&trend->highest[1]));
        buf_set(&trend->highest[1], buf_slice(&trend->highest[0]));
    }
    return trend->streak == STREAK_MIN && trend->streak_sampled == SAMPLED_MIN;
}

void trend_forget(struct trend *trend)
{
    for (size_t i = 0; i < G_N_ELEMENTS(trend->highest); i++)
        buf_free(&trend->highest[i]);
    *trend = (struct trend){0};
}
