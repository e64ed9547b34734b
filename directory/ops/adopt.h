/* Bringing a table's map in line with where its tenants' rows already are. No row moves. */
#pragma once

#include "directory/ops/draft.h"

struct adoption {
    const struct map *base; /* as it was before any server was asked */
    const struct table *table;
    bool repin; /* also change the owner of a tenant whose rows are all on another server */
    GArray *sightings;
    GStringChunk *keys;
    json_t *report; /* left by decide_adopt() */
};

/* Borrows the map. Fails while the table's keys are moving. Clear it whatever the result. */
bool adoption_open(struct adoption *adoption, const struct map *map, const struct table *table,
                   struct error *error);
/* Takes note of an agent's list of tenants. */
bool adoption_add(struct adoption *adoption, uint16_t slot, json_t *tenants, struct error *error);
/* After the last adoption_add(). */
void adoption_sort(struct adoption *adoption);
void adoption_clear(struct adoption *adoption);

/* prepared is the struct adoption. */
command_decide decide_adopt;
