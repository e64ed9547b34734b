/* A router's state, shared by the files that implement partdir.h. It runs two threads: the feed applies
 * changes and runs callbacks, and the keeper does what must go on while a callback blocks. */
#pragma once

#include <pthread.h>

#include "router/feed/cache.h"
#include "router/http/client.h"
#include "router/map/cell.h"

#define STALE_AFTER_MS 3000
#define IDLE_HANDLES 256
#define FEED_SOCKETS 4 /* to a directory and a peer; curl may try two address families at once */
#define PEER_MAP_PATH "/v1/internal/map"

struct partdir_table {
    struct partdir_router *router;
    uint32_t id;
    uint32_t short_key; /* the longest key for the express path; 0 if the table is not of that kind */
    enum key_type key_type;
    char name[NAME_MAX_LEN + 1];
};

struct watcher {
    _Atomic(struct watcher *) next;
    unsigned kinds;
    char *agent;
    partdir_callback *callback;
    void *context;
    const struct map *seen; /* the rest belongs to the feed thread */
    bool told_stale;
};

/* What one row call at a time sends on. The multi handle keeps the connections. */
struct line {
    CURLM *multi;
    CURL *curl;
};

static inline void line_close(struct line line)
{
    curl_easy_cleanup(line.curl);
    curl_multi_cleanup(line.multi);
}

struct partdir_router {
    struct cell cell;  /* empty in a forked child, which so costs partdir_route() no test of its own */
    atomic_bool stale; /* a flag, because reading the clock would double the cost of a route */

    atomic_size_t directory_count;
    atomic_size_t turn; /* which directory the feed is on, modulo the count */
    char *token;
    char *cache_file;
    bool journals; /* the feed thread keeps the cache file, change by change */
    struct journal journal;
    uint32_t stale_after_ms;
    struct roster *roster;

    pthread_t feed;
    pthread_t keeper;
    bool feed_running;
    bool keeper_running;
    CURLM *multi;
    atomic_bool stopping;
    atomic_int sockets[FEED_SOCKETS]; /* each plus one, so that a forked child can close them */
    _Atomic(struct watcher *) watchers;
    _Atomic int64_t loading_ms; /* when bytes of a map last arrived */

    pthread_mutex_t lock; /* guards the fields below */
    pthread_cond_t changed;
    pthread_cond_t keeper_wake;
    struct url_list directories;
    struct buf peer; /* the URL that router_consult() was given, until the feed takes it */
    struct line idle[IDLE_HANDLES];
    size_t idle_count;
    void *handles;        /* a tsearch() tree of struct partdir_table */
    int64_t confirmed_ms; /* when a fresh directory last had nothing newer; 0 if never */
    bool answered;        /* some directory has brought the map up to its own */
    bool refused;         /* every directory has failed in turn */
    struct error problem; /* the last reason for that */
    struct error cache_problem;
    uint64_t cached_version;

    struct map *parked; /* the map of a forked child, until partdir_after_fork() */
    struct partdir_router *next_open;
};

/* partdir_open() without the wait, for an agent, which learns of directories later. `directories` may be
 * NULL, and the options take no defaults. */
struct partdir_router *router_start(const char *directories, const struct partdir_options *options,
                                    bool journals, struct error *error);
/* Replaces the list of directories. */
bool router_redirect(struct partdir_router *router, const char *directories, struct error *error);
/* Appends the URL of the directory this many after the feed's; nothing if none is known. */
void router_directory(struct partdir_router *router, size_t after, struct buf *url);
/* Has the feed fetch a newer map from the agent at "http://HOST:PORT", beside following its directory. That
 * does not make the router fresh. Any thread may call, and it does not block. The call is ignored while a map
 * is already arriving, so repeat it for as long as the peer is ahead. */
void router_consult(struct partdir_router *router, const char *url);
/* partdir_watch(), also for a router that has no map yet. */
enum partdir_status router_watch(struct partdir_router *router, unsigned kinds, const char *agent,
                                 partdir_callback *callback, void *context);

/* Copies a caller's struct, which starts with its own size, over the defaults in `out`. */
bool options_copy(void *out, const void *given, size_t size, struct error *error);
/* Also copies the message, unless `message` is NULL. */
enum partdir_status status_of(const struct error *error, char *message);

/* Their threads' bodies, in feed.c and keeper.c. */
void *feed_run(void *argument);
void *keeper_run(void *argument);

/* Sets the stale flag from the clock. Hold the lock. */
void router_judge(struct partdir_router *router);

/* Brings every callback up to date. Feed thread only. */
void watchers_notify(struct partdir_router *router);
void watchers_free(struct partdir_router *router);

/* Open routers are listed so that fork() can stop them from routing in the child. */
void fork_track(struct partdir_router *router);
void fork_forget(struct partdir_router *router);

static inline bool router_forked(const struct partdir_router *router)
{
    return !atomic_load(&router->cell.current);
}
