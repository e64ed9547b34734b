/* Which rows a file names, to find records that would overwrite each other before any is written.
 * It keeps digests, so a row costs the same whatever its size. */
#pragma once

#include <glib.h>

#include "directory/records/rowfile.h"
#include "router/map/key.h"

typedef struct census {
    enum key_type key_type;
    GHashTable *rows;
    size_t repeats; /* records that equal an earlier one */
} Census;

struct census *census_new(enum key_type key_type);
void census_free(struct census *census);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Census, census_free)

/* A rowfile_visit. Fails on a bad key, and on a row that an earlier record gave another value. */
bool census_add(const struct rowfile_record *record, void *census, struct error *error);

/* For a second pass over the same records: true only the first time that a row is met. */
bool census_claim(struct census *census, const struct rowfile_record *record);
