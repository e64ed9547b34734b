/* Times in-process lookups. */
#pragma once

#include "partdir.h"
#include "tests/bench/harness/report.h"

#define RACE_BATCH 100

/* Looks up each key in `subject`, and gives the sum of the answers, so that no lookup can be optimised away.
 * The keys are also C strings. */
typedef uint64_t race_pass(const void *subject, const struct partdir_key *keys, size_t count);

struct racer {
    struct series series; /* nanoseconds per key */
    race_pass *pass;
    const void *subject;
    const struct partdir_key *keys;
    size_t count;
    uint64_t sum;     /* what every pass must give; if 0, what the first one gives */
    bool two_threads; /* each on a core of its own, with all the keys */
};

/* The racers take turns, each for about `seconds` in each repetition. */
void race_run(struct racer *racers, size_t count, unsigned repeats, double seconds);

/* For a struct partdir_table. They add up partitions. */
race_pass pass_partdir, pass_partdir_batch;
