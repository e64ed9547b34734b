/* What scenes are written with: a quiet cluster with a table "t", and writes that go straight to a leader. */
#pragma once

#include "tests/sim/world.h"

#define WRITE_ROWS_MAX 64

struct write {
    struct row_job job;
    struct row_request request;
    struct row_group group;
    struct row_op ops[WRITE_ROWS_MAX];
    char key[16];
    char rows[WRITE_ROWS_MAX][4];
    bool busy;
};

#define RUN_UNTIL(world, condition, limit_ms)                                                                \
    for (int64_t end_ms = (world)->now_ms + (limit_ms); !(condition); world_step(world))                     \
        if ((world)->now_ms > end_ms)                                                                        \
    fail_msg("not within %d ms: %s", (int)(limit_ms), #condition)

void stage_open(struct world *world, unsigned nodes, const char *definition);
const struct partition *partition_of(const struct world *world, const char *table, const char *key);
/* Of table "t"; 0 is the leader. */
struct node *copy_of(struct world *world, const char *key, unsigned index);
unsigned records_count(const struct node *node, struct slice from, struct slice to);

/* Puts rows `first` and on, of `bytes` each; with 0 bytes it deletes them. */
struct rows {
    const char *table;
    const char *key;
    size_t bytes;
    unsigned first;
    unsigned count;
};

void write_begin(struct world *world, struct write *write, struct rows rows);
/* These fail unless it is acknowledged. */
void write_await(struct world *world, struct write *write);
void write_rows(struct world *world, struct rows rows);
