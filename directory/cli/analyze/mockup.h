/* Tables that exist only to route keys, with the spans that a directory gives a new table. */
#pragma once

#include "common/json/json.h"
#include "router/map/table.h"

/* A hash or modulo table. */
struct table *mockup_hashed(enum scheme scheme, enum key_type type, uint32_t partitions);
/* The splits must be ascending keys, as strings or numbers. */
struct table *mockup_ranged(enum key_type type, const json_t *splits);
void mockup_free(struct table *table);

/* Such a table's definition, but for its partitions. */
json_t *mockup_definition(enum scheme scheme, enum key_type type);
