/* Who a data folder belongs to, and how far it has come. It is written with every batch. */
#pragma once

#include "agent/store/builtin/storage.h"
#include "router/map/map.h"

struct identity {
    char agent[NAME_MAX_LEN + 1];
    uint64_t disk;
    uint64_t former_disk; /* its name before it was found to be older than the one that the cluster knew */
    /* The map that the last write was made under; its cluster is 0 until there has been one. The agent never
     * acts on an older map, which might give it keys that it has since handed over. */
    struct mark floor;
    uint64_t proven; /* the last attempt of a transfer that it took part in */
    uint64_t clock;  /* the last row version, which travels with rows so that a row's versions only rise */
    uint64_t run;    /* these two are explained at struct stamp */
    uint64_t sequence;
    uint64_t asked; /* the latest term in which it may have asked for a copy to be counted as in sync */
};

/* Gives a new folder its identity. Fails on one of another agent or format. */
bool identity_load(struct storage *storage, const char *agent, struct identity *out, struct error *error);
void identity_put(struct buf *batch, const struct identity *identity);

/* Whether the folder may act on this map at all. */
bool identity_admits(const struct identity *identity, const struct map *map, struct error *error);

/* Whether the map shows that the folder has gone back in time. */
bool identity_is_outdated(const struct identity *identity, const struct map *map);
/* Gives such a folder a new name. */
void identity_renew(struct identity *identity, int64_t wall_ms);

/* Whether the folder holds the rows that the map thinks this agent has. */
bool identity_is_sound(const struct identity *identity, const struct map *map, struct error *error);
