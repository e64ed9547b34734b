/* One key under one scheme: the table's definition, and what each partition would hold. */
#pragma once

#include "directory/cli/analyze/candidate.h"

enum { TRIAL_LIST_VALUES = 100 };

struct trial {
    enum scheme scheme;
    json_t *definition;
    uint32_t count;
    struct amount *partitions;
    bool estimated;
};

/* A list spells out every value, so there must be few. */
bool trial_suits(const struct candidate *candidate, enum scheme scheme);

/* `partitions` is the most that a range, list or directory table gets; the others have the fixtures'. */
struct trial trial_run(const struct candidate *candidate, enum scheme scheme, uint32_t partitions);
void trial_clear(struct trial *trial);
