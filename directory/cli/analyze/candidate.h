/* All that one pass over the rows learns about one possible key. */
#pragma once

#include "directory/cli/analyze/counts.h"
#include "directory/cli/analyze/distinct.h"
#include "directory/cli/analyze/mockup.h"
#include "directory/cli/analyze/trend.h"

/* Between the parts of a composite key. */
#define CANDIDATE_JOINT ':'

/* Why a row has no key. */
enum lack { LACK_MISSING, LACK_NULL, LACK_EMPTY, LACK_TOO_LONG, LACK_LIST, LACK_COUNT };

/* The tables that depend on no data. Every row is routed in them, so their figures are always exact.
 * A key's type is known only at the end, but an int or uuid is hashed as its text anyway. */
enum fixture { FIXTURE_HASH, FIXTURE_MODULO, FIXTURE_IDENTITY, FIXTURE_COUNT };
struct fixtures {
    uint32_t agents, partitions;
    struct table *tables[FIXTURE_COUNT];
};

void fixtures_init(struct fixtures *fixtures, uint32_t agents, uint32_t partitions);
void fixtures_clear(struct fixtures *fixtures);

struct candidate {
    char *name;
    char **fields; /* as the file spells them; several for a composite */
    const struct fixtures *fixtures;

    struct amount total; /* of the rows that have this key */
    uint64_t lacking[LACK_COUNT];
    uint64_t scalars;                     /* keys that are JSON fractions or booleans, which a load refuses */
    enum key_type type;                   /* the narrowest that gives every key back as it was written */
    struct amount *routed[FIXTURE_COUNT]; /* for each partition */
    double rehashed_bytes;                /* where hash % agents changes with one agent more */
    struct counts *counts;
    struct distinct distinct;
    struct trend trend;
};

/* Borrows the fixtures. The caller sets the name and the fields, which the candidate then owns. */
struct candidate *candidate_new(const struct fixtures *fixtures);
void candidate_free(struct candidate *candidate);

/* Counts a row of `bytes`. The key must be of a valid length. Flush the counts after the last. */
void candidate_add(struct candidate *candidate, struct slice key, size_t bytes);

static inline bool candidate_is_exact(const struct candidate *candidate)
{
    return candidate->counts->step == 1;
}

uint64_t candidate_distinct(const struct candidate *candidate);
uint64_t candidate_keyless(const struct candidate *candidate);
/* The rows of its heaviest value. */
uint64_t candidate_heaviest(const struct candidate *candidate);
