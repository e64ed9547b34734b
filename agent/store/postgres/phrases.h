/* Pieces of SQL about tenants. No I/O; the caller frees each text. */
#pragma once

#include "agent/store/postgres/catalog.h"

/* The stored key, as bytea, of the tenant in `column`. */
char *phrase_key(enum key_type type, const char *column);
/* Whether `column` holds one of the tenants, in a form that an index on it can serve. */
char *phrase_member(const struct tenants *tenants, const char *column);
/* The tenants as a value of the type partdir.spans. */
char *phrase_spans(const struct tenants *tenants);
/* A query for one text that sums up the tenants' rows in all tables, whatever their order. */
char *phrase_checksum(const struct catalog *catalog, const struct tenants *tenants);

/* Appends bytes in hex. */
void phrase_hex(GString *out, struct slice bytes);
/* Appends a quoted element of an array's text. */
void phrase_element(GString *out, struct slice text);
