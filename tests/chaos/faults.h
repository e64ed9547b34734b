/* The kinds of fault, and the seeded choice among them. For the main thread only. */
#pragma once

#include "tests/chaos/damage.h"
#include "tests/chaos/record.h"

struct faults *faults_new(struct damage *damage, struct record *record);
void faults_free(struct faults *faults);

/* Begins the next fault. */
void faults_strike(struct faults *faults);
/* Kills an agent and empties its folder. The promise holds only if every partition is healthy. */
void faults_wipe(struct faults *faults);

void faults_print(const struct faults *faults);
