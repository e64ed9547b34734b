/* The user's queries, and how many partitions each would have to ask. */
#pragma once

#include "directory/cli/analyze/survey.h"

struct stated_query {
    GPtrArray *equal, *ranged; /* names of fields */
    double share;              /* of all queries, from 0 to 1 */
};

/* Reads each FIELD,FIELD..[:SHARE]. Shares are weights; queries without one split what is left of 100.
 * Gives an array of struct stated_query, or NULL. */
GArray *workload_parse(char *const *texts, size_t count, struct error *error);

/* Respells the fields as the file does, and fails on one that it lacks. */
bool workload_resolve(GArray *queries, const struct survey *survey, struct error *error);

/* The shares of queries that go to one partition, to a run of neighbours, and to all. */
struct fanout {
    double one, some, all;
};

/* `ordered`: whether the order of the keys is that of their first field's values. */
struct fanout workload_fanout(const GArray *queries, char *const *key_fields, enum scheme scheme,
                              bool ordered);
