/* A table that exists only to route keys, made from a definition as a directory would read it. */
#pragma once

#include "common/json/json.h"
#include "router/map/table.h"

/* The definition must be valid, and of a hash, modulo or range table. */
struct table *mockup_new(json_t *definition);
void mockup_free(struct table *table);

/* Starts a definition. `partitions` is left out if it is 0. */
json_t *mockup_definition(enum scheme scheme, enum key_type type, uint32_t partitions);
