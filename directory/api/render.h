/* The map's parts as JSON.  */
#pragma once

#include "common/json/route.h"

void render_table(struct buf *out, const struct map *map, const struct table *table);

/* Each partition's spans, in an index that is built once per table. */
struct span_index {
    const struct table *table;
    GHashTable *first; /* partition id to its first span, plus one */
    uint32_t *next;
};

void span_index_build(struct span_index *index, const struct table *table);
void span_index_clear(struct span_index *index);

/* `spans` may be NULL, to leave them out. */
void render_partition_fields(struct buf *out, const struct map *map, const struct partition *partition,
                             const struct span_index *spans);

/* Further fields, which the change stream leaves out as they change without an event. */
void render_partition_health(struct buf *out, const struct map *map, const struct table *table,
                             const struct partition *partition);

/* The data of a `change` event. False if it has too many items to list. */
bool render_changes(struct buf *out, const struct map *before, const struct map *after);

/* Appends ,"labels":{...}. */
void render_labels(struct buf *out, const char *labels);
