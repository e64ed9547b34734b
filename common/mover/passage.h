/* A transfer between users' own stores, as JSON that outlives the map it was read from. docs/mover.md gives
 * the shapes. */
#pragma once

#include "common/json/json.h"
#include "router/map/map.h"

#define MAX_PAUSE_DEFAULT_MS 250

/* What a store has to know of a table: its name, id, key type and scheme, and its settings. */
json_t *layout_json(const struct table *table);

/* An array of passages: for each source and target, the keys that go from the one to the other. Keys that are
 * being unmapped have a null target. */
json_t *passages_json(const struct map *map, const struct table *table, const struct transfer *transfer);

/* The id of a passage's "source" or "target"; NULL if it has none. */
static inline const char *passage_agent(json_t *passage, const char *end)
{
    return json_string_value(json_object_get(json_object_get(passage, end), "id"));
}

/* A span's bound as the API shows it. */
json_t *bound_json(const struct table *table, struct slice bound);
