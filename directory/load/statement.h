/* An agent's load report, read and checked. No I/O. */
#pragma once

#include <glib.h>

#include "router/map/map.h"

#define FIGURE_UNKNOWN (-1)

struct partition_figures {
    uint32_t table;
    uint32_t id;
    int64_t bytes; /* or FIGURE_UNKNOWN */
    int64_t rows;
    double reads;
    double writes;
    bool appending;
    GBytes *busy_middle; /* or NULL */
    GBytes *size_middle;
};

struct key_figures {
    uint32_t table;
    uint32_t partition;
    GBytes *key; /* in stored form */
    double rate;
};

/* An array of them, which owns their keys. */
GArray *key_figures_new(void);

/* Starts as {0}. */
struct statement {
    uint16_t agent;
    uint64_t version;   /* of the map that the figures are about */
    int64_t length_ms;  /* of the time that they cover; 0 if it is not given */
    GArray *partitions; /* of struct partition_figures */
    GArray *keys;       /* of struct key_figures */
    uint32_t ignored;   /* items about what the agent does not hold */
};

/* Clear the statement whatever the result. */
bool statement_read(struct statement *out, const struct map *map, struct slice agent, struct slice body,
                    struct error *error);
void statement_clear(struct statement *statement);
#define AUTO_STATEMENT __attribute__((cleanup(statement_clear))) struct statement
