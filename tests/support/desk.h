/* A directory with no I/O: the real commands, decided and applied on a map in memory. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "directory/ops/commands.h"
#include "router/codec/snapshot.h"

struct desk {
    struct roster *roster;
    struct map *map;
    struct ledger *ledger;
    GHashTable *registered;
    GRand *random;
    int64_t wall_ms;
    uint64_t rate;

    /* Of the last command. */
    struct outcome outcome;
    struct error error;
    struct buf frame; /* its change as a router gets it; empty if nothing was committed */
};

/* Starts with live agents a1, a2 and so on. */
void desk_open(struct desk *desk, unsigned agents);
void desk_close(struct desk *desk);
#define AUTO_DESK __attribute__((cleanup(desk_close))) struct desk

void desk_register(struct desk *desk, const struct agent *agent);
/* Registers an agent, or with weight 0 ends its session. */
void desk_agent(struct desk *desk, const char *id, uint32_t weight);

/* Decides and commits one command; `change` is its prepared change, or NULL. */
bool desk_commit(struct desk *desk, struct command command, const struct buf *change);

/* JSON bodies are written with ' for ". */
bool desk_create(struct desk *desk, const char *table, const char *body);
bool desk_key(struct desk *desk, command_decide *decide, const char *table, const char *key,
              const char *body);
__attribute__((format(printf, 5, 6))) bool desk_partition(struct desk *desk, command_decide *decide,
                                                          const char *table, uint64_t id, const char *body,
                                                          ...);
bool desk_import(struct desk *desk, const char *table, const char *file);

const struct table *desk_table(const struct desk *desk, const char *name);
uint32_t desk_place(const struct desk *desk, const char *table, const char *key);
const char *desk_leader(const struct desk *desk, const char *table, uint32_t partition);

/* Checks that the last command failed with this code and a message that holds `words`. */
#define assert_refused(desk, call, expected, words)                                                          \
    do {                                                                                                     \
        assert_false(call);                                                                                  \
        if ((desk)->error.code != (expected) || !strstr((desk)->error.message, words))                       \
            fail_msg("%s: %s", error_name((desk)->error.code), (desk)->error.message);                       \
    } while (0)

void snapshot_encode(const struct map *map, struct buf *out);
/* Feeds the bytes in pieces of this size. NULL if they are not a whole snapshot. */
struct map *snapshot_decode(struct roster *roster, struct slice bytes, size_t piece, struct error *error);
