/* The recommendation in words. Each function takes the ranking, whose first contender has a pairing. */
#pragma once

#include "directory/cli/analyze/ranking.h"

/* Arrays of sentences. */
json_t *advice_reasons(const GArray *ranking, bool has_queries);
json_t *advice_warnings(const GArray *ranking, bool has_queries);

/* A field that tells all rows apart, and so can name the rows of a key that repeats; or NULL. */
const char *advice_row_field(const GArray *ranking);

/* A share from 0 to 1 as a percentage that is rounded to neither end unless it is there. */
struct percent {
    char text[16];
};
struct percent percent_of(double share);
