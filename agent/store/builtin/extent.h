/* Where in the storage the keys of a transfer or a partition lie, and a walk over their records. The ranges
 * only say where to look: each key found is then tested, as a span also holds keys that are pinned elsewhere.
 */
#pragma once

#include <glib.h>

#include "agent/store/builtin/layout.h"
#include "router/map/transfer.h"

struct range {
    struct slice from;
    struct slice to;
};

/* Sorted ranges that do not touch. Starts as {0}. */
struct extent {
    struct range *ranges;
    size_t count;
    GStringChunk *bytes;
};

/* The keys of a transfer that one agent leads and another receives. Either may be NO_AGENT, for any. */
struct path {
    uint16_t source;
    uint16_t target;
};

static inline bool path_matches(struct path path, struct leg leg)
{
    return (path.source == NO_AGENT || leg.from->leader == path.source) &&
           (path.target == NO_AGENT || leg_feeds(leg, path.target));
}

void extent_build(struct extent *extent, const struct table *table, const struct transfer *transfer,
                  struct path path);
/* For the keys of which an agent has no copy. */
void extent_of_others(struct extent *extent, const struct table *table, uint16_t slot);
/* For the keys of each of these partitions, in one pass over the table's spans and pins. */
void extents_of_partitions(struct extent *extents, const struct table *table, const uint32_t *ids,
                           size_t count);

/* With this many pins, reading past the other keys costs less than seeking to each. */
static inline bool extent_is_whole_table(const struct partition *partition)
{
    return partition->pin_count > 16384;
}

void extent_clear(struct extent *extent);

/* The first range that ends after the key. */
size_t range_find(const struct range *ranges, size_t count, struct slice key);

struct walk {
    const struct table *table;
    /* Asked once for each key. */
    bool (*wanted)(struct walk *walk, struct slice stored);
    /* Given each record of a wanted key; returning false stops after it. */
    bool (*visit)(struct walk *walk, const struct record *record);
    /* Where to start, if not empty; and after a stop, where to go on. */
    struct buf resume;
    bool pause; /* set while refusing a key, to stop after it */
    bool corrupt;
};

/* True if it reached the end. */
bool walk_ranges(struct walk *walk, struct cursor *cursor, const struct range *ranges, size_t count);
/* Closes the cursor; false if the walk cannot be trusted. */
bool walk_close(const struct walk *walk, struct cursor *cursor, struct error *error);
