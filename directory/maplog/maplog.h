/* The map's home in ZooKeeper. One thread follows the log and commits this directory's changes, in groups;
 * a second compacts. Any thread may call these. */
#pragma once

#include "directory/maplog/nodes.h"
#include "directory/ops/draft.h"
#include "router/map/cell.h"

/* Called on the log's thread for each new version, after lookups can see it. `frame` and `change` are NULL
 * if the map came from a snapshot, and `before` for the first one. */
typedef void maplog_listener(const struct map *before, const struct map *after,
                             const struct change_frame *frame, GBytes *change, void *context);

struct maplog;
struct maplog_settings {
    const char *address; /* where agents reach this directory */
    uint32_t moves_max;  /* transfers that may copy at once */
};

struct maplog *maplog_start(const struct zk_options *options, struct maplog_settings settings,
                            maplog_listener *listener, void *context);
/* Ends the session and both threads. Proposals that are still waiting fail. */
void maplog_stop(struct maplog *log);

/* Empty until the first map is loaded; see maplog_is_ready() before serving from it. */
struct cell *maplog_cell(struct maplog *log);

/* True once the map has been as new as ZooKeeper's. Otherwise says why not. */
bool maplog_is_ready(struct maplog *log, struct error *error);
bool maplog_is_stale(struct maplog *log);
/* Whether this directory is the one that does the automatic work. Safety never depends on it. */
bool maplog_is_planner(struct maplog *log);

/* A reference to the other directories: from each one's name, which is new with each process, to its address.
 * The table never changes; another takes its place. */
GHashTable *maplog_peers(struct maplog *log);

GPtrArray *maplog_notes(struct maplog *log, enum ledger_part part);
json_t *maplog_operation(struct maplog *log, uint64_t id, bool *running);

struct proposal {
    struct command command;
    /* Runs on the log's thread, or on the caller's if the proposal is refused at once, and must not block.
     * `map` is a map that shows the result, or NULL for a failure. It owns outcome.preview. */
    void (*done)(struct proposal *proposal, const struct map *map, const struct error *error);
    struct outcome outcome;

    /* A change that was made, and perhaps stored, ahead of the commit; see maplog_commit_prepared(). */
    GBytes *change;
    struct blob blob;

    bool accepted;
    struct error refusal;
    int64_t deadline_ms;
};

void maplog_propose(struct maplog *log, struct proposal *proposal);

/* Commits a command whose change is ready, or none if `change` is NULL. A large change is stored first, so
 * that other commits need not wait for it. Blocks, and returns a reference to a map that shows the result. */
const struct map *maplog_commit_prepared(struct maplog *log, const struct command *command, GBytes *change,
                                         struct outcome *outcome, struct error *error);

/* Blocks, and returns a reference to a map that holds every change committed before the call. */
const struct map *maplog_newest(struct maplog *log, struct error *error);
