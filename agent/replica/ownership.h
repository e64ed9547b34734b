/* Where the map puts a key, and the checks that every request and every replicated record pass. No I/O. */
#pragma once

#include "router/map/map.h"
#include "router/rows/request.h"

struct place {
    const struct table *table;
    struct slice stored;
    const struct partition *partition; /* NULL if the key is unmapped */
    const struct transfer *transfer;   /* the one that is copying it, if any */
    struct leg leg;
};

void place_find(struct place *out, const struct table *table, struct slice stored);

/* Starts as {0}. The records given to it must outlast it. */
struct record_place {
    struct place place;
    struct slice prefix;
    bool fresh; /* the last record was of another key than the one before */
    uint8_t room[PARTDIR_KEY_MAX];
};

/* False if the record belongs to no table of this map. */
bool record_locate(struct record_place *found, const struct map *map, struct slice record);

static inline bool place_is_led_by(const struct place *place, uint16_t slot)
{
    return place->partition && place->partition->leader == slot;
}

/* Whether an agent has a copy of the key, or is being given one. */
bool place_is_kept_by(const struct place *place, uint16_t slot);

/* The epoch check: whether `self` takes what `sender` wrote under map `version`. */
bool place_accepts(const struct place *place, uint16_t self, uint16_t sender, uint64_t version);

enum ownership {
    OWNERSHIP_OURS,
    OWNERSHIP_FOLLOWED, /* only if `may_follow` */
    OWNERSHIP_AWAITED,  /* the sender has a newer map, which may give us the key or lift its mark */
    OWNERSHIP_ANSWERED, /* the group has been redirected or refused */
};

/* `out` borrows from `room`. */
enum ownership ownership_check(const struct map *map, uint16_t self, const struct row_request *request,
                               struct row_group *group, bool may_follow, struct key_room *room,
                               struct place *out);
