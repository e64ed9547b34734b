/* How evenly a table's partitions fill equal agents, and what one more agent would take from them. */
#pragma once

#include "directory/cli/analyze/counts.h"

struct evenness {
    /* Skews: the greatest over the mean. */
    struct amount partitions, agents;
    struct amount agents_after; /* with one more */
    uint32_t moved_partitions;
    double moved_share; /* of the bytes */
};

/* The agents' sums when partitions are dealt to them in turn. The caller frees them. */
struct amount *evenness_deal(const struct amount *partitions, uint32_t count, uint32_t agents);

/* Some partition must hold a row. */
struct evenness evenness_measure(const struct amount *partitions, uint32_t count, uint32_t agents);
