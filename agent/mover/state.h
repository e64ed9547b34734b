/* The state behind mover.h. Private to this folder.
 *
 * A part is this agent's side of one passage in one attempt. It is written to the store's notes before
 * anything is touched, and stays there until its verdict has been carried out, so a restart finds it. */
#pragma once

#include "agent/mover/badge.h"
#include "agent/mover/mover.h"
#include "agent/mover/verdict.h"
#include "common/loop/outbound.h"
#include "router/base/clock.h"

#define LOCKED(mutex) G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(mutex)

struct part {
    struct mover *mover;
    char *name;
    json_t *passage;
    enum side side;
    struct session *session;
    bool busy;   /* a thread has it; the rest of the fields are then that thread's */
    bool opened; /* by this process */
    bool cancelled;
    bool failed; /* so it waits for the next probe */
    enum verdict verdict;
    const struct map *proof; /* the map of the verdict */
    struct error problem;    /* the last that was logged */
};

struct mover {
    struct mover_options options;
    struct partdir_router *router;
    struct outbound *outbound;
    struct workers *senders;
    struct workers *urgent; /* writes wait for these, so no purge may stand before them */
    struct workers *cleaners;

    GMutex install_lock;
    GMutex notes_lock; /* held while notes are read or written; taken before `lock` */

    GMutex lock; /* guards the rest */
    GCond changed;
    struct badge badge;
    bool confirmed; /* a directory has brought the router's map up to its own */
    bool fit;
    const struct map *map; /* the newest; NULL while the store may not act on it */
    struct error refusal;  /* why that is NULL */
    GHashTable *parts;     /* by name */
    json_t *attempts;      /* the running ones that a sender has been started for, as its members' names */
};

/* mover.c */
/* Decides whether the router's map may be acted on, and starts what it calls for. Hold the lock. */
void mover_review(struct mover *mover);
/* Waits for any change, or the deadline, after which it is false. Hold the lock. */
bool mover_wait(struct mover *mover, int64_t deadline_ms);
/* A reference to a map of at least this version, for which it waits a few seconds; or NULL. */
const struct map *mover_map(struct mover *mover, uint64_t version, struct error *error);
/* Posts to a directory; *failures chooses which, and rises if it fails. */
bool mover_tell(struct mover *mover, CURL *curl, unsigned *failures, const char *path, json_t *body,
                struct error *error);

/* journal.c */
/* Writes down that the store has acted on the map, and, unless it is 0, is ready to switch in an attempt. */
bool journal_advance(struct mover *mover, const struct map *map, uint64_t attempt, struct error *error);
/* Writes a new part down, and returns it busy; or NULL. */
struct part *journal_add(struct mover *mover, const struct map *map, json_t *passage, enum side side,
                         struct error *error);
/* Takes a busy part out, and frees it. */
bool journal_remove(struct part *part, struct error *error);
/* To g_free(). Both sides have the same. */
char *part_name(json_t *passage);

/* settle.c */
/* Hands each part whose attempt is over to a worker. Hold the lock. */
void parts_tend(struct mover *mover);
/* Gives a busy part back. */
void part_yield(struct part *part);
/* Waits a moment until no earlier move of these keys is left to settle; ERR_OVERLOADED if one still is. */
bool parts_await_clear(struct mover *mover, json_t *passage, struct error *error);

/* sender.c */
/* Starts this agent's work as a source, if it is one, in the attempt that the map shows. */
void sender_start(struct mover *mover, const struct map *map, const struct table *table,
                  const struct transfer *transfer);

/* vet.c */
/* The check of a passage on its source, and through it on its target. */
bool passage_vet(struct mover *mover, const struct map *map, json_t *passage, json_t *obstacles,
                 struct error *error);
/* Adds what the store found to the obstacles, under this agent's name. */
void obstacles_sign(const struct mover *mover, json_t *found, json_t *obstacles);
/* The URL of a request to the agent at one end of a passage, to g_free(). */
char *end_url(const struct map *map, json_t *passage, enum side side, const char *verb);

/* fitter.c and sizer.c, each with its thread. */
void *fitter_run(void *argument);
void *sizer_run(void *mover);
bool table_install(struct mover *mover, uint32_t id, struct error *error);
