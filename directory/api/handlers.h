/* The endpoints' handlers, by file. */
#pragma once

#include "directory/api/api.h"

enum lane {
    LANE_SERVER,   /* quick, on the server's own thread */
    LANE_WORKER,   /* its time grows with the map or the body */
    LANE_IMPORTER, /* apart, so that imports cannot hold up the rest */
    LANE_ALWAYS,   /* quick, and needs no map */
};

/* lookup.c */
request_handler key_get, keys_lookup;
/* Replies with a key's route on `map`, after the JSON fields in `extra`, which may be NULL. With those
 * an unmapped key is no error. */
bool route_reply(struct request *request, const struct map *map, const char *extra, struct error *error);

/* listing.c */
request_handler home_get, health_get, agents_get, tables_get, table_get, partitions_get;
bool table_reply(struct request *request, const struct map *map, struct error *error);

/* Begin and end the reply {"version":V,"NAME":[...]}. */
void list_begin(struct buf *out, const struct map *map, const char *name);
bool list_reply(struct request *request, struct buf *out);

/* marks.c */
request_handler key_mark, key_unmark, marks_get;

/* adoption.c */
request_handler table_adopt;

/* sequences.c */
request_handler sequences_get, sequences_interleave;

/* history.c */
request_handler history_get, operations_get, operation_get;

/* change.c */
request_handler key_assign, key_pin, key_unpin, partition_move, partition_split, partition_merge,
    partition_promote, table_create, table_change, table_drop, agent_forget, agent_reset, operation_cancel,
    report_post, copies_post, partition_change, table_release, agent_cordon, pause_set;
/* The body, or for none an empty object; NULL if it is bad. */
json_t *body_read(const struct request *request, struct error *error);
/* Takes the body. */
bool range_move(struct request *request, json_t *body, struct error *error);
/* The query's dry_run, rate and wait. */
bool operating_read(const struct request *request, struct command *command, bool *wait, struct error *error);
/* Replies with `reply`, which it takes, once an operation that has been committed has ended. */
void operation_await(struct request *request, const struct outcome *outcome, bool wait, const struct map *map,
                     json_t *reply);

/* balance.c */
request_handler rebalance_post, drain_post, balance_get;

/* rows.c */
request_handler rows_locate;
/* Asks the agents, and blocks. */
bool table_is_empty(const struct api *api, const struct map *map, const struct table *table,
                    struct error *error);
/* Blocks until the agents that answer have seen the drop, so that none takes a write for the old table after
 * it. */
void table_drop_announce(const struct api *api, const struct map *before, const struct table *table,
                         uint64_t version);

/* transfer.c */
request_handler pins_import, pins_export, keys_move;

/* subscribe.c */
request_handler watch_get, feed_get;

/* The path's argument `index` as a partition or operation id. */
bool request_id(const struct request *request, size_t index, const char *what, uint64_t *out,
                struct error *error);
