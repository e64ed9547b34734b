/* Obstacles that one server shows on its own. */
#pragma once

#include "agent/store/postgres/catalog.h"

/* Takes `problem`, a JSON string. */
G_GNUC_PRINTF(4, 5)
void obstacle_add(json_t *obstacles, const char *code, json_t *problem, const char *cure, ...);

/* Connects, loads the catalog and appends the obstacles. The catalog is fit for use only if there are none.
 */
struct catalog *check_server(struct database *database, const struct dataset *dataset, bool sending,
                             json_t *obstacles, struct error *error);
/* The same, failing with the first obstacle. */
struct catalog *check_required(struct database *database, const struct dataset *dataset, bool sending,
                               struct error *error);
/* Loads the catalog, requiring only the tables and their tenant columns. */
struct catalog *check_tables(struct database *database, const struct dataset *dataset, struct error *error);
