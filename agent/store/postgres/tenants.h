/* The tenants that a move carries: single keys, and ranges with exceptions. All keys are in stored form. */
#pragma once

#include <glib.h>

#include "router/map/key.h"

/* Once it is filled, any number of threads may read it. */
typedef struct tenants {
    enum key_type type;
    GTree *values;     /* of GBytes */
    GTree *exceptions; /* to the ranges; a key that is also a value is in the set */
    GPtrArray *bounds; /* of GBytes: from and to of each range */
} Tenants;

struct tenants *tenants_new(enum key_type type);
void tenants_free(struct tenants *tenants);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Tenants, tenants_free)

void tenants_add(struct tenants *tenants, struct slice stored);
/* [from, to), where an empty bound is open. With both empty it is everything. */
void tenants_add_range(struct tenants *tenants, struct slice from, struct slice to);
void tenants_except(struct tenants *tenants, struct slice stored);

bool tenants_contain(const struct tenants *tenants, struct slice stored);

/* For the database, and for sending to another agent. Decoding gives NULL for damaged bytes. */
void tenants_encode(const struct tenants *tenants, struct buf *out);
struct tenants *tenants_decode(struct slice bytes);
struct tenants *tenants_copy(const struct tenants *tenants);
