/* The few ways in which a draft map changes. Each keeps the map's invariants, or fails; after a failure
 * the draft can only be released. */
#pragma once

#include "router/map/map.h"

struct edit {
    struct map *map;
    bool loading; /* a snapshot brings its own epochs and stamps; a change takes the map's version */
    struct error *error;
};

/* NULL forgets the agent, which must hold nothing. */
bool edit_agent(struct edit *edit, uint16_t slot, const struct agent *agent);
bool edit_agent_floor(struct edit *edit, uint16_t slot, uint64_t floor);
bool edit_agent_cordon(struct edit *edit, uint16_t slot, bool cordoned);
bool edit_add_table(struct edit *edit, uint32_t id, const struct definition *def, uint32_t next_partition);
bool edit_drop_table(struct edit *edit, uint32_t id);

/* The table, no longer shared with other versions; or NULL. */
struct table *edit_table(struct edit *edit, uint32_t id);

/* Creates a partition or sets its copies, which begins a new term. */
bool edit_partition(struct edit *edit, struct table *table, const struct partition *value);
/* Leaves its epoch and term alone. */
bool edit_rules(struct edit *edit, struct table *table, uint32_t id, struct rules rules);
/* The partition must have no span and no pin. */
bool edit_drop_partition(struct edit *edit, struct table *table, uint32_t id);
/* A new table's spans. */
bool edit_spans(struct edit *edit, struct table *table, const struct span *list, uint32_t count);
/* These give `to` what `from` has at or above `at`; an empty bound means all of it. See spans_relabel(). */
bool edit_move_spans(struct edit *edit, struct table *table, uint32_t from, uint32_t to, struct slice at,
                     struct slice end);
bool edit_move_pins(struct edit *edit, struct table *table, uint32_t from, uint32_t to, struct slice at);
bool edit_pins(struct edit *edit, struct table *table, struct slice entries);

/* `keys` are pin entries. A change gives the transfer the table's next id, and leaves it queued. */
bool edit_add_transfer(struct edit *edit, struct table *table, const struct transfer *value,
                       struct slice keys);
bool edit_transfer_phase(struct edit *edit, struct table *table, uint32_t id, enum transfer_phase phase);
bool edit_end_transfer(struct edit *edit, struct table *table, uint32_t id, bool apply);
