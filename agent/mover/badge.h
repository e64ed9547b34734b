/* Whose a user's store is, and how far it has come. It is kept among the store's notes. No I/O. */
#pragma once

#include "agent/mover/driver.h"

#define NOTE_FORMAT 1

struct badge {
    uint64_t disk;     /* names the store in the map */
    struct mark floor; /* no older map is acted on; its cluster is 0 until the store has joined one */
    struct signature signature; /* the last at or below the floor */
    uint64_t proven;            /* the last attempt that the store was ready to switch in */
};

/* Parses any note of the mover. NULL if it is malformed, or of another format. */
json_t *note_read(const char *text, struct error *error);

json_t *badge_json(const struct badge *badge, const char *agent);
/* Fails on another agent's. */
bool badge_read(json_t *note, const char *agent, struct badge *out, struct error *error);

void badge_advance(struct badge *badge, const struct map *map);

/* Whether the map is of this cluster, not older than the floor, and no fork. */
bool badge_admits(const struct badge *badge, const struct map *map, struct error *error);
/* Whether the map shows that the store has gone back in time. */
bool badge_is_outdated(const struct badge *badge, const struct map *map, const char *agent);
/* Whether the store is the one that the map knows as this agent's. */
bool badge_is_sound(const struct badge *badge, const struct map *map, const char *agent, struct error *error);
