/* The measurements. Each starts what it needs, adds its lines to the report, and stops it all again. */
#pragma once

#include <stddef.h>

struct scale {
    unsigned repeats;
    double seconds; /* of one repetition against a server */
    size_t few_pins, many_pins;
    size_t served_keys;  /* that rows 4 and 5 cycle through */
    size_t new_keys;     /* assigned in one repetition */
    unsigned changes;    /* timed in one repetition */
    unsigned partitions; /* of the wide table */
    size_t moved_rows;
    size_t written_rows;        /* that row 10 cycles through */
    unsigned copied_partitions; /* of row 11's wide table */
};

void measure_routes(const struct scale *scale);
void measure_pins(const struct scale *scale);
void measure_starts(const struct scale *scale);
void measure_lookups(const struct scale *scale);
void measure_changes(const struct scale *scale);
void measure_writes(const struct scale *scale);
void measure_moves(const struct scale *scale);
void measure_stores(const struct scale *scale);
void measure_failovers(const struct scale *scale);
void measure_plans(const struct scale *scale);
void measure_tenants(const struct scale *scale);
void measure_fleet(const struct scale *scale);
