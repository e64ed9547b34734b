/* Rows that follow from their key and number, so that a test can check them without keeping them. */
#pragma once

#include "tests/support/scene.h"
#include "tests/support/tables.h"

/* Each value is this much noise, which does not compress. Rows are named "r" and six digits. */
#define STOCK_ROW_BYTES 1024

/* Three builtin agents, and table t: partition 0 on a1 holds the keys below "h", 1 on a2 those below "p",
 * and 2 on a3 the rest. */
struct scene *stock_start(void **state, const char *directory_flags);

void stock_fill(struct rest *api, const char *table, const char *key, unsigned rows);
/* Fails unless the key has exactly these rows from "r" on. Any server's client will do. */
void stock_verify(struct rest *api, const char *table, const char *key, unsigned rows);
/* The same through a directory, which must also name this owner. */
void stock_verify_at(struct rest *api, const char *table, const char *key, unsigned rows, const char *owner);

/* Whether the agent's disk has any row of the cluster's first table, whoever owns it. */
bool stock_is_on(const struct instance *agent);
/* Fills memory with noise. */
void noise_fill(void *bytes, size_t len, uint32_t seed);
