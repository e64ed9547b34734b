/* Everything that speaks SQL, as blocking calls that know nothing of the map or of other agents.
 *
 * Rows travel as opaque chunks. A move, in order:
 *
 *   on the source                              on the target
 *   survey_open, survey_read ...        -->    survey_judge          (changes nothing)
 *   source_open                                target_open
 *   source_read ... until FLOW_LEVEL    -->    target_apply
 *   source_verify, read until LEVEL     -->    target_apply
 *   source_hold, read until SEALED      -->    target_apply          (late: source_release, read on)
 *   ------------------------ the directory commits the switch ------------------------
 *   source_close, move_leave, move_purge       target_close, move_activate
 *
 * A source or target does not outlive its connection: after a failure, close both, call move_undo() on
 * both servers and begin another attempt. The move_ calls need only a name and may be repeated after any
 * crash. A hold is durable: only source_release(), move_undo() or move_leave() ends it.
 *
 * Error codes: ERR_UNAVAILABLE for a lost server, a timeout or a cancelled call, and ERR_OVERLOADED for
 * a blocker, which the message names, or a lack of slots: trying again may help. Any other is lasting. */
#pragma once

#include <jansson.h>

#include "agent/store/postgres/tenants.h"

/* One connection, opened on first use and again after it broke. For one thread at a time: use a handle
 * for each concurrent job, and for each survey, source or target while that is open. */
struct database;

/* Does no I/O. NULL if the connection string is malformed. */
struct database *database_new(const char *conninfo, struct error *error);
void database_free(struct database *database);
typedef struct database Database;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Database, database_free)
/* Any thread may call. The running call and all later ones on this handle fail promptly. */
void database_cancel(struct database *database);

/* Whether the server answers within a few seconds, and is not a standby. */
bool database_ping(struct database *database, struct error *error);

/* A partdir table. Calls copy what they keep. */
struct dataset {
    uint64_t cluster;
    uint32_t table;
    const char *name; /* for partdir.check(tenant, name) */
    enum key_type key_type;
    /* {"tables":["orders","billing.invoices",{"name":"tenants","column":"id"}],"column":"tenant_id"} */
    json_t *settings;
};

/* Installs the schema and the dataset's fence, or finds them in place and locks nothing. It retries under
 * a short lock timeout for a few seconds. source_open() and target_open() call it too. */
bool database_install(struct database *database, const struct dataset *dataset, struct error *error);
/* Removes a dataset's fence, and the schema once it holds nothing. Refused while it has unfinished moves. */
bool database_uninstall(struct database *database, uint64_t cluster, uint32_t table, struct error *error);
/* Appends the ids (uint32_t) of the cluster's tables that are installed. */
bool database_installed(struct database *database, uint64_t cluster, GArray *tables, struct error *error);

/* Durable texts by name, for the agent's own state: they follow the data through failovers and restores.
 * A NULL text deletes. The first call installs the schema. */
bool database_note(struct database *database, const char *name, const char *text, struct error *error);
/* Sets each as a string member of the object `notes`. */
bool database_notes(struct database *database, json_t *notes, struct error *error);

/* Whether any of the tenants has a row here. */
bool database_holds(struct database *database, const struct dataset *dataset, const struct tenants *tenants,
                    bool *holds, struct error *error);

/* Visits each tenant once, by stored key, with its rows and their approximate bytes. It reads every row.
 * Values that are not keys (NULL, empty, too long) are left out. */
typedef void tenant_visit(struct slice stored, uint64_t rows, uint64_t bytes, void *context);
bool database_tenants(struct database *database, const struct dataset *dataset, tenant_visit *visit,
                      void *context, struct error *error);

/* Raises the members of the object `highest`, {"public.orders_id_seq":1234}, to the highest value that
 * this server has issued or holds. Pass one object through all servers, or merge theirs by maximum. */
bool database_sequences(struct database *database, const struct dataset *dataset, json_t *highest,
                        struct error *error);
/* Makes them issue only values above `highest` that leave `index` when divided by `stride`. A stride above
 * the number of servers leaves room for more. */
bool database_interleave(struct database *database, const struct dataset *dataset, json_t *highest,
                         uint32_t index, uint32_t stride, struct error *error);

/* ---- The check. These change nothing. They append {"code","problem","cure"} to the array `obstacles`,
 * and fail only if they could not look. */

/* What stands in the way of any move from or to this server. */
bool database_check(struct database *database, const struct dataset *dataset, json_t *obstacles,
                    struct error *error);

/* On the source: database_check(), then a description of the tables and the tenants' keys, in chunks.
 * If it found obstacles, stop there. */
struct survey;
struct survey *survey_open(struct database *database, const struct dataset *dataset,
                           const struct tenants *tenants, json_t *obstacles, struct error *error);
/* Replaces the content of `chunk`, with about CHUNK_BYTES. `last` is set with the last one. */
bool survey_read(struct survey *survey, struct buf *chunk, bool *last, struct error *error);
void survey_close(struct survey *survey);
/* On the target, for each chunk in order. It keeps no state. Stop at the first that has obstacles. */
bool survey_judge(struct database *database, const struct dataset *dataset, const struct tenants *tenants,
                  struct slice chunk, json_t *obstacles, struct error *error);

/* ---- A move. */

/* A chunk ends with the row that takes it past this, however large that row is. */
#define CHUNK_BYTES (512 * 1024)

struct move_name {
    uint64_t cluster;
    uint32_t table;
    uint32_t transfer;
    uint64_t attempt;
    uint32_t leg; /* tells apart moves of one attempt that share a server; any number, or 0 */
};

struct move_order {
    struct move_name name;
    const struct dataset *dataset;
    const struct tenants *tenants;
    int patience_ms;        /* for open transactions, in source_open() and source_verify(); 0 for 10 s */
    uint64_t wal_max_bytes; /* the move fails once it keeps more WAL than this; 0 for 4 GiB */
};

enum flow {
    FLOW_COPYING,
    FLOW_FOLLOWING, /* more is waiting */
    FLOW_LEVEL,     /* with this chunk, all is out that was committed a moment ago, and any checksum */
    FLOW_SEALED,    /* held, and this chunk is the last: once it is applied, the target has all on disk */
};

struct source_progress {
    enum flow flow;
    uint64_t rows; /* copied or changed, so far */
};

/* Records the move, publishes the tables, and makes a slot that lasts only as long as the source.
 * ERR_OVERLOADED also while an unfinished move on this server has any of the tenants. Whatever the
 * failure, follow it with move_undo(). */
struct source;
struct source *source_open(struct database *database, const struct move_order *order, struct error *error);
/* Replaces the content of `chunk`. An empty one need not be sent. It waits only for the server to produce
 * what is already committed, and not beyond about 50 ms unless it is copying or summing; so pause between
 * calls at FLOW_LEVEL. The server drops the slot of a source that is not read for two minutes. */
bool source_read(struct source *source, struct buf *chunk, struct source_progress *progress,
                 struct error *error);
/* After the copy. Puts a checksum into the chunks, which makes target_apply() fail with ERR_CORRUPT if the
 * rows differ at that point. Writes go on. After ERR_OVERLOADED it may be called again. */
bool source_verify(struct source *source, struct error *error);
/* After the copy. Waits for the tenants' open writes and refuses new ones. With ERR_OVERLOADED it ran out
 * of time, nothing is held, and it may be called again. ERR_CONFLICT if the schema has changed. */
bool source_hold(struct source *source, int timeout_ms, struct error *error);
/* Lets writes in again; reading goes on, and so may another hold. */
bool source_release(struct source *source, struct error *error);
/* Drops the slot. It does not lift a hold. Takes NULL. */
void source_close(struct source *source);

/* Records the move and shuts the tenants out. Refused if they have rows here, and as source_open() is. */
struct target;
struct target *target_open(struct database *database, const struct move_order *order, struct error *error);
/* Applies chunks in order, each in one transaction. A repeat of an earlier one is ignored. */
bool target_apply(struct target *target, struct slice chunk, struct error *error);
void target_close(struct target *target);

enum move_state {
    MOVE_SENDING,    /* source: move_undo() */
    MOVE_HELD,       /* source: move_leave() if the switch was committed, move_undo() if it never will be */
    MOVE_LEFT,       /* source: move_purge() */
    MOVE_RECEIVING,  /* target: move_undo() */
    MOVE_SEALED,     /* target: move_activate() or move_undo(), as for MOVE_HELD */
    MOVE_DISCARDING, /* target: move_undo() */
};

struct move_record {
    struct move_name name;
    enum move_state state;
};

/* Appends the cluster's unfinished moves on this server (struct move_record). */
bool database_moves(struct database *database, uint64_t cluster, GArray *moves, struct error *error);

/* Each of these succeeds if the move is finished or unknown, and gives ERR_CONFLICT in a state that the
 * list above does not allow. Close the source or target first. */

/* Opens the target to the tenants' writes, and finishes the move there. */
bool move_activate(struct database *database, const struct move_name *name, struct error *error);
/* Turns the hold into a lasting refusal, and drops the publication. */
bool move_leave(struct database *database, const struct move_name *name, struct error *error);
/* Deletes the rows that have left, in batches, and finishes the move. */
bool move_purge(struct database *database, const struct move_name *name, struct error *error);
/* On either side, puts all back as it was: lifts a hold, or deletes the half copy. */
bool move_undo(struct database *database, const struct move_name *name, struct error *error);

/* Forgets that the tenants have left, so that they may be assigned here anew. Moving ones stay as they are.
 */
bool database_admit(struct database *database, const struct dataset *dataset, const struct tenants *tenants,
                    struct error *error);
