/* Which agents hold a partition's copies. These change a value that is not in a map. */
#pragma once

#include "directory/plan/plan.h"

/* standing.c: what becomes of the copies when one is added or leaves. */

enum health { HEALTH_HEALTHY, HEALTH_DEGRADED, HEALTH_READ_ONLY, HEALTH_UNAVAILABLE, HEALTH_COUNT };
extern const char *const health_names[HEALTH_COUNT];
enum health plan_health(const struct map *map, const struct table *table, const struct partition *partition);

/* Whether every partition has this many copies in sync. */
bool plan_all_synced(const struct table *table, unsigned count);

void plan_drop_behind(struct partition *partition);

/* The copies after a transfer of kind TRANSFER_PARTITION or TRANSFER_COPY. */
struct partition plan_switch(const struct map *map, const struct table *table,
                             const struct transfer *transfer);

/* How many partitions each slot leads; free it with g_free(). */
uint32_t *plan_count_leads(const struct map *map);

/* A set of a partition's copies, with a bit for each by its number. */
typedef unsigned copy_set;
#define COPY_BIT(index) (1U << (index))

/* The in-sync copies whose slots are flagged. */
copy_set plan_flagged(const struct partition *partition, const bool *flags);

/* Makes a leader of the heir that leads least, a live one if there is one, and keeps `leads` up to date. */
void plan_succeed(const struct map *map, struct partition *partition, copy_set heirs, uint32_t *leads);

/* Lowers an agent's standing, handing over to one of `heirs` if it led. False, with no change, if it is in
 * sync and there is no heir but itself. */
bool plan_withdraw(const struct map *map, struct partition *partition, uint16_t slot, enum standing standing,
                   copy_set heirs, uint32_t *leads);

/* survivors.c: failing over. */

/* Who does not hear whom, as one agent has it. */
struct hearing {
    uint16_t reporter;
    bool *known;          /* by slot: its view is part of this */
    GHashTable *silences; /* a pair of slots to a time */
};

void hearing_init(struct hearing *hearing, const struct map *map, uint16_t reporter);
void hearing_clear(struct hearing *hearing);
void hearing_add(struct hearing *hearing, uint16_t listener, uint16_t peer, int64_t silent_ms);
bool hearing_lists(const struct hearing *hearing, uint16_t listener, uint16_t peer);

/* If the leader is cut from a follower, keeps in sync the best group of copies that hear each other. False
 * if nothing is to be done, or not yet. */
bool plan_survivors(const struct map *map, const struct hearing *hearing, struct partition *partition,
                    uint32_t *leads);
