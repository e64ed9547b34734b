/* A move's record in the database: how it begins on either side, and how it is settled. */
#pragma once

#include "agent/store/postgres/catalog.h"

/* Opens a transaction of ours that deletes rows of no running move. Its content is the dataset's journal. */
#define PURGE_MESSAGE "partdir_purge"

struct move {
    struct database *database;
    struct catalog *catalog;
    struct tenants *tenants;
    uint32_t journal;
    int number;
    char *tag;       /* names its slot and publication */
    char *unchanged; /* a statement that fails if the schema is no longer what `catalog` says */
};

/* `first` is MOVE_SENDING or MOVE_RECEIVING. Clear the move even if this fails. */
bool move_begin(struct move *move, struct database *database, const struct move_order *order,
                enum move_state first, struct error *error);
void move_clear(struct move *move);
