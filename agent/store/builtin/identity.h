/* Who a data folder belongs to, and how far it has come. It is written with every batch. */
#pragma once

#include "agent/store/builtin/storage.h"
#include "router/map/map.h"

struct identity {
    char agent[NAME_MAX_LEN + 1];
    uint64_t disk;
    /* The map that the last write was made under; its cluster is 0 until there has been one. The agent never
     * acts on an older map, which might give it keys that it has since handed over. */
    struct mark floor;
    uint64_t proven; /* the last attempt of a transfer that it took part in */
    uint64_t clock;  /* the last row version, which travels with rows so that a row's versions only rise */
};

/* Gives a new folder its identity. Fails on one of another agent or format. */
bool identity_load(struct storage *storage, const char *agent, struct identity *out, struct error *error);
void identity_put(struct buf *batch, const struct identity *identity);

/* Whether the folder may act on this map at all. */
bool identity_admits(const struct identity *identity, const struct map *map, struct error *error);

/* Whether the folder holds the rows that the map thinks this agent has. */
bool identity_is_sound(const struct identity *identity, const struct map *map, struct error *error);
