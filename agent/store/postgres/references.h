/* Foreign keys that leave the moving tenants. Replica role does not enforce them, and they can be made or
 * broken after the survey, so the target and the purge test them. */
#pragma once

#include "agent/store/postgres/moves.h"

struct references;
struct references *references_new(const struct move *move);
void references_free(struct references *references);

/* Ends an INSERT or UPDATE so that it returns the row's place if a reference finds nothing, or else NULL. */
void references_watch(const struct references *references, const struct relation *relation, GString *sql);
/* Keeps such a place, as the row that it needs may come later in its transaction. */
void references_doubt(struct references *references, const struct relation *relation, const char *place);
/* Between the source's transactions: tests all of the tenants' rows, or only those in doubt. */
bool references_test(struct references *references, bool all, struct error *error);

/* Fails if a row of another tenant references one of theirs. */
bool references_spared(struct database *database, const struct catalog *catalog,
                       const struct tenants *tenants, struct error *error);
