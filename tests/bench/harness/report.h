/* Samples, and the table that compares their medians. */
#pragma once

#include "tests/support/check.h"

#define SAMPLES_MAX 256
#define NO_TARGET 0
/* The target for "no slower": equal times differ by noise, which must not read as growth. */
#define SAME_TIME 0.8

enum unit { UNIT_NANOSECONDS, UNIT_SECONDS, UNIT_BYTES, UNIT_PER_SECOND, UNIT_SHARE };

/* What one contender scored in each repetition. With no samples it is shown as skipped. */
struct series {
    const char *name;
    size_t count;
    double samples[SAMPLES_MAX];
};

void series_add(struct series *series, double sample);
double series_median(const struct series *series);

/* Starts a line with our figure, under the series' name. */
void report_ours(unsigned row, enum unit unit, const struct series *ours);
/* Compares the last report_ours() with another figure. The target is how many times better ours must be. */
void report_against(const struct series *other, double target);
/* A remark to go under the table. */
G_GNUC_PRINTF(1, 2) void report_note(const char *format, ...);
void report_print(void);

/* Such as "1.5k" or "10M". */
const char *count_text(double count);
