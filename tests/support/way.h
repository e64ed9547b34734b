/* One client for rows, whichever way they are reached. One thread uses it at a time. */
#pragma once

#include "tests/support/routing.h"

/* The order of scene_ways(). The other agents follow the first. */
enum { WAY_DIRECTORY, WAY_LIBRARY, WAY_AGENT };

struct row_ask {
    enum { ASK_GET, ASK_PUT, ASK_DELETE, ASK_LIST } verb; /* a list is of the rows below `row`; HTTP only */
    struct slice key;
    struct slice row;
    struct slice value;
    const char *id;
    uint64_t if_version; /* as in partdir.h */
    bool stale;          /* a follower may answer */
    const char *twin;    /* a second row, which one batch writes alike; all parts are then plain text */
};

struct way {
    const char *name;
    const char *table;
    struct rest *api;             /* or NULL */
    struct partdir_table *handle; /* or NULL */
    bool no_forwarding;
    uint32_t library_timeout_ms;

    uint64_t version; /* of the row that was last read or put */
    bool stale;       /* a follower answered */
    struct buf reply; /* the value read, or the reason for a failure */
};

struct way *way_through(const struct instance *server, const char *table);
struct way *way_of_library(struct partdir_router *router, const char *table);
void way_free(struct way *way);
typedef struct way Way;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Way, way_free)

/* Every way to a table's rows. They last as long as the scene. */
GPtrArray *scene_ways(struct scene *scene, const char *table);

/* Gives the HTTP status, or the one that stands for the library's. Any thread may call. */
long way_try(struct way *way, struct row_ask ask);
/* Fails unless it is this status. Gives the row's version. */
uint64_t way_expect(struct way *way, long status, struct row_ask ask);
/* Fails unless the row of `put` holds its value. Gives the row's version. */
uint64_t way_require(struct way *way, struct row_ask put);

/* Requests whose parts are text. */
struct row_ask ask_get(const char *key, const char *row);
struct row_ask ask_put(const char *key, const char *row, const char *value);
struct row_ask ask_delete(const char *key, const char *row);
struct row_ask ask_if(uint64_t version, struct row_ask ask);
struct row_ask ask_once(const char *id, struct row_ask ask);
