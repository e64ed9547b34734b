/* Whether a key grows along the file, judged on a random sample of its rows, so that repeats and rows a
 * little out of order do not hide it. */
#pragma once

#include "router/map/key.h"

enum { TREND_SAMPLES = 256 };

/* Starts as {0}. */
struct trend {
    uint64_t rows;
    struct trend_sample {
        uint64_t row;
        char *text;
    } samples[TREND_SAMPLES];
};

enum direction { DIRECTION_NONE, DIRECTION_RISING, DIRECTION_FALLING, DIRECTION_COUNT };
extern const char *const direction_names[DIRECTION_COUNT];

/* `luck` is random. */
void trend_add(struct trend *trend, struct slice key, uint64_t luck);
void trend_clear(struct trend *trend);

enum direction trend_direction(const struct trend *trend, enum key_type type);

/* Whether the keys are numbers up to the byte `end`, and as text sort in another order: 10 before 9. */
bool trend_misorders_numbers(const struct trend *trend, char end);

/* Whether the keys are fractions or dates: things measured, rather than names that a row is asked for by. */
bool trend_is_measurement(const struct trend *trend);
