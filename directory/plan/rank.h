/* The agents of a board in order of some figure. */
#pragma once

#include "directory/plan/board.h"

struct rank {
    GSequence *order;
    struct ranked *entries; /* by slot */
};

struct ranked {
    struct post *post;
    double key;
    GSequenceIter *place; /* NULL if it is not in the order */
};

void rank_init(struct rank *rank, const struct board *board);
void rank_clear(struct rank *rank);
void rank_add(struct rank *rank, uint16_t slot, double key);
void rank_remove(struct rank *rank, uint16_t slot);
/* Does nothing to an agent that is not in it. */
void rank_update(struct rank *rank, uint16_t slot, double key);
/* The one above `entry`, or the lowest for NULL; NULL at the end. */
const struct ranked *rank_above(const struct rank *rank, const struct ranked *entry);
/* The other way. */
const struct ranked *rank_below(const struct rank *rank, const struct ranked *entry);
