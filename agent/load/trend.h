/* Tells whether a range partition's writes keep going to keys above all that it had. */
#pragma once

#include "router/base/buf.h"

/* Starts as {0}. */
struct trend {
    /* The highest key by now, when this round began, and when the one before did. Writes are held against the
     * last, so that a key that is a time in whole seconds counts as new for all of its second. */
    struct buf highest[3];
    unsigned above; /* sampled writes of this round */
    unsigned sampled;
    unsigned streak; /* rounds in a row in which most were above */
    unsigned streak_sampled;
};

/* Notes a key that the partition has. */
void trend_raise(struct trend *trend, struct slice key);
void trend_sample(struct trend *trend, struct slice written);
/* Ends a round, of about a second. One without writes changes nothing. */
bool trend_is_appending(struct trend *trend);
void trend_forget(struct trend *trend);
