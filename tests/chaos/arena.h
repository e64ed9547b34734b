/* The cluster that the campaign runs on, with its tables and keys. */
#pragma once

#include <stdio.h>

#include "tests/support/network.h"
#include "tests/support/routing.h"

#define AGENTS 5
#define DIRECTORIES 2
#define DAEMONS (AGENTS + DIRECTORIES)
#define REPLACE_AFTER_MS 3000

#define TABLES 4
#define KEYS 40
/* The first keys of a table take most calls, so that calls race. The others keep a value long enough for its
 * loss to be seen. */
#define HOT_KEYS 4
/* Each hot key also has rows that never change, so that copying it takes time. */
#define STOCK_ROWS 24

enum { TABLE_HASH, TABLE_RANGE, TABLE_DIRECTORY, TABLE_MODULO };

struct arena_table {
    const char *name;
    const char *definition;
    int replicas_min, replicas_max;
    int min_in_sync;
};

extern const struct arena_table arena_tables[TABLES];

struct arena {
    uint32_t seed;
    struct cluster *cluster;
    struct network *network;
    struct instance *daemons[DAEMONS]; /* the agents, then the directories */
    struct partdir_router *router;
    FILE *diary;
    int64_t start_us;
    int64_t counted_version; /* of the newest entry that arena_failovers() has seen */
    int leader_changes;      /* atomic */
};

struct arena *arena_start(uint32_t seed);
void arena_stop(struct arena *arena);

const char *arena_key(int index);
const char *arena_name(const struct arena *arena, const struct instance *daemon);
/* The clock of the history and the diary, in microseconds. */
int64_t arena_now(const struct arena *arena);
/* Adds a line to the diary, from any thread. */
G_GNUC_PRINTF(2, 3) void arena_note(const struct arena *arena, const char *format, ...);

/* Whether both directories are in touch with ZooKeeper, and see every agent live and every partition healthy.
 */
bool arena_is_healthy(const struct arena *arena);
/* How many partitions have been taken from a leader that was not stopping, since the last call. */
int arena_failovers(struct arena *arena);
/* Writes what the directories know to the diary. */
void arena_describe(const struct arena *arena);

#define ONE_IN(random, n) (g_rand_int_range(random, 0, n) == 0)
