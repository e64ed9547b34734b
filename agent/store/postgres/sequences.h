/* The sequences behind unique columns, and whether two servers' could issue the same id. */
#pragma once

#include "agent/store/postgres/catalog.h"

/* On the source: for each such column, its sequence and the ids that the tenants have. NULL on failure. */
json_t *sequences_describe(struct database *database, const struct catalog *catalog,
                           const struct tenants *tenants, struct error *error);
/* On the target. */
bool sequences_judge(struct database *database, const struct catalog *catalog, json_t *described,
                     json_t *obstacles, struct error *error);
