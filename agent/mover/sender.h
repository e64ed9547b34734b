/* This agent's work as a source in one attempt. One thread drives the store (sender.c, pump.c); a second, the
 * herald, tells the directory how it stands, so that no long call to the store looks like silence. Private to
 * this folder. */
#pragma once

#include "agent/mover/courier.h"
#include "agent/mover/state.h"
#include "common/rows/internal.h"

/* How long an attempt waits for an agent or a store that does not answer. */
#define ABSENCE_MS 5000

/* One passage that has a target. */
struct channel {
    struct part *part;
    struct courier *courier;
    struct buf chunk; /* read, and not yet sent */
    struct headway headway;
    bool arrived; /* at the pace that it is being pumped to */
};

struct sender {
    struct mover *mover;
    const struct map *map; /* the first that showed the attempt */
    const struct table *table;
    const struct transfer *transfer;
    json_t *attempt; /* the fields that all of its passages share */
    GPtrArray *parts;
    GArray *channels;
    int64_t rate_from_ms;
    _Atomic uint64_t sent_bytes;

    GMutex parts_lock; /* against the herald, which cancels them */

    /* Under the mover's lock. */
    enum report_state state;
    uint64_t held_version; /* of the map that called for the last hold */
    bool holding;          /* or about to */
    bool told;             /* a directory has taken the state */
    struct error problem;  /* why it broke, or what last blocked it */
    json_t *obstacles;
    json_t *targets;
    uint64_t rows;
    uint64_t store_bytes;
};

static inline struct channel *sender_channel(const struct sender *sender, size_t index)
{
    return &g_array_index(sender->channels, struct channel, index);
}

/* The transfer on the newest map, while the attempt runs; or NULL. Hold the mover's lock. */
static inline const struct transfer *sender_transfer(const struct sender *sender)
{
    return sender->mover->map ? attempt_running(sender->mover->map, sender->attempt) : NULL;
}

/* herald.c */
void *herald_run(void *argument);
/* `problem` may be NULL. */
void herald_announce(struct sender *sender, enum report_state state, const struct error *problem);

/* pump.c. Each fails once the attempt is over. */
bool sender_sleep(struct sender *sender, int64_t until_ms, struct error *error);
/* Sends every channel's chunks until it has come this far, and the target has applied them. A deadline that
 * is not 0 gives ERR_OVERLOADED, after which pumping may go on. */
bool channels_pump(struct sender *sender, enum pace pace, int64_t deadline_ms, struct error *error);

/* hold.c: from ready to the end of the attempt. */
bool sender_close(struct sender *sender, struct error *error);
