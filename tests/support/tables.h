/* Common questions about a table, asked over HTTP. Text lasts as long as the program. */
#pragma once

#include "tests/support/rest.h"

/* Creates a table from a definition with ' for ", and gives the version that has it. */
int64_t given_table(struct rest *api, const char *table, const char *definition);
/* Pins a key, and gives the version that has the pin. */
int64_t given_pin(struct rest *api, const char *table, const char *key, int64_t partition);
/* A request for rest_ok() that imports key-0, key-1, ... in turn into the partitions. The caller frees it.
 * The keys end in noise, so that they do not compress to nothing. */
char *bulk_import(const char *table, unsigned keys, unsigned partitions);
const char *bulk_key(unsigned index);

int64_t partition_of(struct rest *api, const char *table, const char *key);
const char *leader_of(struct rest *api, const char *table, int64_t partition);
/* Lasts until the client's next request. */
json_t *partitions_of(struct rest *api, const char *table);
size_t partitions_led(struct rest *api, const char *table, const char *agent);
const char *owner_of(struct rest *api, const char *table, const char *key);

/* Sends a request that has ?wait=false, and gives the path of its operation. */
G_GNUC_PRINTF(2, 3) const char *given_operation(struct rest *api, const char *format, ...);
/* Waits until that operation has ended, and gives its state. */
const char *end_of(struct rest *api, const char *operation);

/* Equal for tables with the same pins. */
const char *pins_digest(struct rest *api, const char *table);
/* Equal for tables with the same partitions, spans, copies and epochs. */
const char *partitions_digest(struct rest *api, const char *table);
