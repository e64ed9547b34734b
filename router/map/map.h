/* One version of the whole map. It never changes once other threads can see it. */
#pragma once

#include "router/map/lineage.h"
#include "router/map/transfer.h"

#define TABLES_MAX 10000
#define TABLE_ID_MAX 100000000
#define VERSION_MAX ((UINT64_C(1) << 53) - 1)

/* `hash` covers every change up to `version`, so two maps with equal marks are equal. */
struct mark {
    uint64_t cluster;
    uint64_t version;
    uint64_t hash;
};

struct agent_slots {
    struct shared shared;
    uint16_t count;
    struct agent_slot {
        const struct agent *agent; /* NULL where one was forgotten */
        uint64_t floor; /* its disk took part in a transfer at this version, so an older disk lacks rows */
        bool cordoned;  /* it is given nothing new */
    } at[];
};

struct table_names {
    struct shared shared;
    uint32_t count;
    uint32_t ids[]; /* in order of name */
};

struct map {
    struct shared shared;
    struct mark mark;
    struct paged *tables;   /* by id */
    struct paged *express;  /* by table id, in a router only; see express.h */
    struct paged *unmarked; /* likewise: the tables that have no marks */
    struct agent_slots *agents;
    struct table_names *names;
    struct lineage *lineage;
    uint32_t next_table;
    bool paused;           /* automatic work waits */
    struct roster *roster; /* borrowed; it outlives the map */
    struct map *retired;   /* a cell's link to other maps that await their readers */
};

/* Both return NULL if memory ran out. Release a map with shared_unref(). */
struct map *map_new(struct roster *roster, struct mark mark);
/* A copy that may be changed, and shares what is not. */
struct map *map_draft(const struct map *map);

static inline const struct table *map_table_by_id(const struct map *map, uint32_t id)
{
    return paged_get(map->tables, id);
}

const struct table *map_table(const struct map *map, struct slice name);
/* Where the name stands, or would stand, in map->names. */
uint32_t map_name_rank(const struct map *map, struct slice name);

static inline const struct agent *map_agent(const struct map *map, uint16_t slot)
{
    return slot < map->agents->count ? map->agents->at[slot].agent : NULL;
}

static inline const struct agent *map_leader(const struct map *map, const struct partition *partition)
{
    return map->agents->at[partition->leader].agent;
}

/* The agent's slot, or NO_AGENT. */
uint16_t map_agent_slot(const struct map *map, struct slice id);

/* Adds to counts[slot] the partitions of a table that each agent holds or is receiving. */
void table_count_copies(const struct table *table, uint32_t *counts);
/* The same over every table, in an array to free(); or NULL. */
uint32_t *map_count_copies(const struct map *map);

/* Whether a map may take the place of another: same cluster, not older, and no fork that the marks show. */
bool mark_follows(struct mark held, struct mark offered, struct error *error);
/* The same for a map that came as a snapshot. `held` may be NULL. */
bool map_follows(const struct map *held, const struct map *offered, struct error *error);

static inline void map_cleanup(const struct map **map)
{
    shared_unref(*map);
}

/* Declares a reference that is dropped when it leaves scope. */
#define AUTO_MAP __attribute__((cleanup(map_cleanup))) const struct map *
