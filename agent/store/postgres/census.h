/* Which tenants have rows on a server. */
#pragma once

#include "agent/store/postgres/catalog.h"

/* Sets `holder` to a table that has rows of the tenants, or to NULL. */
bool census_holder(struct database *database, const struct catalog *catalog, const struct tenants *tenants,
                   const struct relation **holder, struct error *error);
