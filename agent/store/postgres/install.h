/* Puts the partdir schema and the fence's triggers into a database, and takes them out. */
#pragma once

#include "agent/store/postgres/catalog.h"

/* Connects, and says whether the schema is there. Fails if it is of a format that we do not know. */
bool install_found(struct database *database, bool *found, struct error *error);
/* `journal` is the id by which the database knows the dataset. */
bool install_fence(struct database *database, const struct dataset *dataset, const struct catalog *catalog,
                   uint32_t *journal, struct error *error);
