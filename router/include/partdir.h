/* libpartdir: routes keys to their owners from a local copy of the map, which it keeps current.
 * Any thread may call any function unless its comment says otherwise. */
#ifndef PARTDIR_H
#define PARTDIR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define PARTDIR_VERSION "0.1.0"
#define PARTDIR_API __attribute__((visibility("default")))

#define PARTDIR_KEY_MAX 1024
#define PARTDIR_ROW_MAX 1024
#define PARTDIR_VALUE_MAX (1024 * 1024)
#define PARTDIR_REQUEST_ID_MAX 64
#define PARTDIR_MESSAGE_MAX 512
#define PARTDIR_NO_PARTITION UINT32_MAX

enum partdir_status {
    PARTDIR_OK = 0,
    PARTDIR_UNMAPPED,     /* no partition holds the key */
    PARTDIR_BAD_KEY,      /* empty, too long, or not of the table's key type */
    PARTDIR_NOT_FOUND,    /* no such table, partition or row */
    PARTDIR_DROPPED,      /* the handle's table was dropped */
    PARTDIR_FORKED,       /* call partdir_after_fork() first */
    PARTDIR_UNAVAILABLE,  /* no directory or owner answered in time; nothing was written */
    PARTDIR_UNAUTHORIZED, /* the directories refused the token, or want one */
    PARTDIR_TIMEOUT,
    PARTDIR_INVALID, /* a bad argument, or a call that a callback may not make */
    PARTDIR_NO_MEMORY,
    PARTDIR_CONDITION_FAILED, /* a row was not at the version required; nothing was written */
    PARTDIR_OUTCOME_UNKNOWN,  /* the write may have been applied; repeat it with the same request id */
    PARTDIR_DISK_FULL,        /* a copy has no room; nothing was written */
    PARTDIR_TOO_FEW_COPIES,   /* fewer copies are in sync than the table needs; nothing was written */
    PARTDIR_KEY_READ_ONLY,    /* the key is marked read-only; nothing was written */
    PARTDIR_KEY_OFFLINE,      /* the key is marked offline; nothing was read or written */
};

struct partdir_router;
struct partdir_table;

/* Zero selects each default. Start from PARTDIR_OPTIONS_INIT. */
struct partdir_options {
    size_t size;              /* sizeof(struct partdir_options) */
    const char *token;        /* default: $PARTDIR_TOKEN */
    const char *cache_file;   /* keeps the map on disk, to start while every directory is down */
    uint32_t open_timeout_ms; /* how long partdir_open() waits for a directory to answer; 5,000 */
    uint32_t stale_after_ms;  /* silence after which the map counts as stale; 3,000, at least 1,500 */
    char *error;              /* PARTDIR_MESSAGE_MAX bytes that receive the reason if partdir_open() fails */
};

// clang-format off
#define PARTDIR_OPTIONS_INIT {sizeof(struct partdir_options), NULL, NULL, 0, 0, NULL}
// clang-format on

/* An agent. The record never changes and lasts until partdir_close(); equal records share one address.
 * Route again to see a new address or a change of `live`. */
struct partdir_owner {
    const char *id;
    const char *address;
    const char *endpoint; /* the user's own server, or NULL */
    const char *zone;     /* or NULL */
    bool live;
};

/* Set by an operator for maintenance. The built-in store enforces it; with any other, the application does.
 */
enum partdir_mark {
    PARTDIR_MARK_NONE = 0,
    PARTDIR_MARK_READ_ONLY = 1,
    PARTDIR_MARK_OFFLINE = 2,
};

struct partdir_route {
    const struct partdir_owner *owner;
    uint64_t epoch;   /* rises whenever the key's owner changes: use it as a fencing token */
    uint64_t version; /* of the map that answered */
    uint32_t partition;
    uint8_t status; /* an enum partdir_status; unless it is PARTDIR_OK, owner is NULL */
    bool pinned;
    bool stale;   /* the router has lost its feed, so the answer may be out of date */
    uint8_t mark; /* an enum partdir_mark; a marked key is routed like any other */
};

struct partdir_key {
    const void *data;
    size_t len;
};

struct partdir_state {
    uint64_t version;
    uint64_t silent_ms; /* since a directory last confirmed the map; UINT64_MAX if none has */
    bool stale;
    char problem[PARTDIR_MESSAGE_MAX]; /* why it is stale or the cache file is not kept; or "" */
};

enum partdir_event_kind {
    PARTDIR_EVENT_AGENT = 1 << 0,         /* owner appeared or changed */
    PARTDIR_EVENT_AGENT_REMOVED = 1 << 1, /* owner was forgotten */
    PARTDIR_EVENT_TABLE = 1 << 2,
    PARTDIR_EVENT_TABLE_DROPPED = 1 << 3,
    PARTDIR_EVENT_PARTITION = 1 << 4, /* it appeared, or its owner, followers or keys changed */
    PARTDIR_EVENT_PARTITION_REMOVED = 1 << 5,
    PARTDIR_EVENT_PIN = 1 << 6,      /* key is now pinned to partition */
    PARTDIR_EVENT_UNPIN = 1 << 7,    /* key is no longer pinned to partition */
    PARTDIR_EVENT_LOST = 1 << 8,     /* owner no longer leads partition */
    PARTDIR_EVENT_GAINED = 1 << 9,   /* owner now leads partition */
    PARTDIR_EVENT_VERSION = 1 << 10, /* ends the events of one version */
    PARTDIR_EVENT_STALE = 1 << 11,
    PARTDIR_EVENT_FRESH = 1 << 12,
    PARTDIR_EVENT_MARK = 1 << 13, /* key now has mark, which may be PARTDIR_MARK_NONE */
    PARTDIR_EVENT_ALL = (1 << 14) - 1,
};

/* Fields that do not apply are zero, and partition is PARTDIR_NO_PARTITION.
 * table and key last only as long as the callback. */
struct partdir_event {
    enum partdir_event_kind kind;
    uint32_t partition;
    uint64_t version;
    uint64_t epoch;
    const char *table;
    const struct partdir_owner *owner;
    const void *key;
    size_t key_len;
    enum partdir_mark mark;
};

typedef void partdir_callback(const struct partdir_event *event, void *context);

/* Loads the map from one of the comma-separated directory URLs and starts following it.
 * Blocks until it has a map. If no directory answers and the cache file holds one, starts on that, stale.
 * options may be NULL. */
PARTDIR_API enum partdir_status partdir_open(const char *directories, const struct partdir_options *options,
                                             struct partdir_router **out);

/* Frees the router, its table handles and its owners. No other call on them may be running,
 * and a callback must not call it. NULL is ignored. */
PARTDIR_API void partdir_close(struct partdir_router *router);

/* The handle lasts until partdir_close(). Once the table is dropped it gives PARTDIR_DROPPED,
 * even if the name is used again; ask again for the new table. */
PARTDIR_API enum partdir_status partdir_table(struct partdir_router *router, const char *name,
                                              struct partdir_table **out);

/* Finds the owner of key. Int and uuid keys are passed as text.
 * Takes no lock, allocates nothing and makes no system call, except in a thread's first call. */
PARTDIR_API enum partdir_status partdir_route(const struct partdir_table *table, const void *key,
                                              size_t key_len, struct partdir_route *out);

/* Routes count keys on one version of the map, overlapping their memory reads.
 * An unmapped or bad key does not fail the call: see each route's status. */
PARTDIR_API enum partdir_status partdir_route_batch(const struct partdir_table *table,
                                                    const struct partdir_key *keys, size_t count,
                                                    struct partdir_route *out);

/* Writes up to capacity in-sync followers of a partition to out, and how many it has to count. */
PARTDIR_API enum partdir_status partdir_followers(const struct partdir_table *table, uint32_t partition,
                                                  const struct partdir_owner **out, size_t capacity,
                                                  size_t *count);

/* Blocks until the router has this version or a later one, such as the version in the reply to an update. */
PARTDIR_API enum partdir_status partdir_wait(struct partdir_router *router, uint64_t version,
                                             uint32_t timeout_ms);

PARTDIR_API enum partdir_status partdir_state(struct partdir_router *router, struct partdir_state *out);

/* Calls callback with the events whose kinds are set in the mask `kinds`, until partdir_close().
 * The first events describe the current map as if all of it were new. If agent is not NULL,
 * GAINED and LOST are reported for that agent alone.
 *
 * Callbacks run on the router's subscription thread, after the version is visible to partdir_route().
 * They may route. No change is applied while one runs, so a slow callback makes the router stale. */
PARTDIR_API enum partdir_status partdir_watch(struct partdir_router *router, unsigned kinds,
                                              const char *agent, partdir_callback *callback, void *context);

/* Rows, in tables of the built-in store. A key holds any number of rows, each with a name, which may be
 * empty. These calls block. They go straight to the key's owner, follow it when it moves or fails over, and
 * retry until the timeout; a write is applied at most once. */

/* For if_version, beside 0 (no condition) and the version that a row must have. */
#define PARTDIR_IF_ABSENT UINT64_MAX
#define PARTDIR_IF_PRESENT (UINT64_MAX - 1)

/* Zero selects each default. Start from PARTDIR_CALL_INIT. */
struct partdir_call {
    size_t size;            /* sizeof(struct partdir_call) */
    uint32_t timeout_ms;    /* 10,000; at most 300,000 */
    const char *request_id; /* of a write, to repeat it safely for ten minutes; default: a new random one */
    uint64_t if_version;    /* for partdir_put() and partdir_delete() */
    char *error;            /* PARTDIR_MESSAGE_MAX bytes that receive the reason for a failure */
    bool allow_stale;       /* partdir_get() may ask a follower if the leader is down or slow */
};

// clang-format off
#define PARTDIR_CALL_INIT {sizeof(struct partdir_call), 0, NULL, 0, NULL, false}
// clang-format on

struct partdir_value {
    void *data; /* release it with free(); a terminator follows it */
    size_t len;
    uint64_t version;
    bool stale; /* a follower answered, and may have missed recent writes; also set with PARTDIR_NOT_FOUND */
};

struct partdir_write {
    const void *row;
    size_t row_len;
    const void *value;
    size_t value_len;
    bool remove;
    uint64_t if_version;
};

/* PARTDIR_NOT_FOUND if there is no such row, and PARTDIR_UNMAPPED if no partition holds the key.
 * In all of these, call and version may be NULL. */
PARTDIR_API enum partdir_status partdir_get(const struct partdir_table *table, const void *key,
                                            size_t key_len, const void *row, size_t row_len,
                                            const struct partdir_call *call, struct partdir_value *out);

/* Returns once the row is on the disk of every in-sync copy. An unmapped key of a directory table is assigned
 * first. */
PARTDIR_API enum partdir_status partdir_put(const struct partdir_table *table, const void *key,
                                            size_t key_len, const void *row, size_t row_len,
                                            const void *value, size_t value_len,
                                            const struct partdir_call *call, uint64_t *version);

/* Deleting a row that is not there succeeds. */
PARTDIR_API enum partdir_status partdir_delete(const struct partdir_table *table, const void *key,
                                               size_t key_len, const void *row, size_t row_len,
                                               const struct partdir_call *call);

/* Applies up to 10,000 writes to one key, in order, if every condition held before the first; otherwise none.
 * The rows get one version. */
PARTDIR_API enum partdir_status partdir_batch(const struct partdir_table *table, const void *key,
                                              size_t key_len, const struct partdir_write *writes,
                                              size_t count, const struct partdir_call *call,
                                              uint64_t *version);

/* In a forked child every call but partdir_close() gives PARTDIR_FORKED until this one restarts
 * the subscription. The map is stale until a directory confirms it. Elsewhere it does nothing. */
PARTDIR_API enum partdir_status partdir_after_fork(struct partdir_router *router);

/* A static description of a status. */
PARTDIR_API const char *partdir_strerror(enum partdir_status status);

/* The version of the library that is loaded. */
PARTDIR_API const char *partdir_version(void);

#ifdef __cplusplus
}
#endif

#endif
