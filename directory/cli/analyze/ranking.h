/* Tries every candidate under every scheme, and puts them in order of merit. */
#pragma once

#include "directory/cli/analyze/evenness.h"
#include "directory/cli/analyze/trial.h"
#include "directory/cli/analyze/workload.h"

struct ranking_terms {
    const GArray *queries;
    unsigned schemes;    /* a bit for each */
    uint32_t partitions; /* of range, list and directory tables */
};

struct pairing {
    struct trial trial;
    struct evenness evenness;
    struct fanout fanout;
    double cost;
};

struct contender {
    const struct candidate *candidate;
    uint64_t heaviest; /* rows */
    enum direction direction;
    bool misordered; /* numbers that sort as text */
    size_t count;    /* 0 if no row has the key, or no scheme suits it */
    struct pairing pairings[SCHEME_COUNT];
    size_t best;
};

/* An array of struct contender, the best first. It borrows from the survey. */
GArray *ranking_make(const struct survey *survey, const struct ranking_terms *terms);

/* How far the fullest agent is above the mean, beyond what chance explains in so few rows. */
double ranking_imbalance(const struct candidate *candidate, const struct pairing *pairing);
