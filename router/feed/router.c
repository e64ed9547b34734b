/* Opening and closing a router, and the calls that ask about it as a whole. */
#include "router/feed/router.h"

#include <search.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "router/base/clock.h"
#include "router/feed/cache.h"
#include "router/feed/express.h"

#define OPEN_TIMEOUT_MS 5000

#define STALE_AFTER_MIN_MS 1500 /* heartbeats come each second */

static bool threads_start(struct partdir_router *router, struct error *error)
{
    /* The handle also sets up libcurl, which a multi handle needs first. */
    curl_easy_cleanup(http_handle(NULL));
    if (!(router->multi = curl_multi_init()))
        return error_no_memory(error);
    /* The application's signals are not for these threads. */
    sigset_t all, old;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &old);
    router->stopping = false;
    router->feed_running = pthread_create(&router->feed, NULL, feed_run, router) == 0;
    router->keeper_running = pthread_create(&router->keeper, NULL, keeper_run, router) == 0;
    pthread_sigmask(SIG_SETMASK, &old, NULL);
    return (router->feed_running && router->keeper_running) ||
           error_set(error, ERR_NO_MEMORY, "cannot start a thread");
}

static void router_stop(struct partdir_router *router)
{
    pthread_mutex_lock(&router->lock);
    router->stopping = true;
    pthread_cond_signal(&router->keeper_wake);
    pthread_mutex_unlock(&router->lock);
    if (router->feed_running) {
        curl_multi_wakeup(router->multi);
        pthread_join(router->feed, NULL);
    }
    if (router->keeper_running)
        pthread_join(router->keeper, NULL);
    router->feed_running = router->keeper_running = false;
    curl_multi_cleanup(router->multi);
    router->multi = NULL;
}

static bool options_read(const struct partdir_options *given, struct partdir_options *out,
                         struct error *error)
{
    *out = (struct partdir_options)PARTDIR_OPTIONS_INIT;
    if (!options_copy(out, given, sizeof *out, error))
        return false;
    if (!out->token)
        out->token = secure_getenv("PARTDIR_TOKEN");
    if (!out->open_timeout_ms)
        out->open_timeout_ms = OPEN_TIMEOUT_MS;
    if (!out->stale_after_ms)
        out->stale_after_ms = STALE_AFTER_MS;
    if (out->stale_after_ms < STALE_AFTER_MIN_MS)
        return error_set(error, ERR_BAD_REQUEST, "stale_after_ms must be at least %d", STALE_AFTER_MIN_MS);
    return !out->token || http_token_check(out->token, error);
}

bool router_redirect(struct partdir_router *router, const char *directories, struct error *error)
{
    struct url_list list;
    if (!url_list_parse(directories, &list, error))
        return false;
    pthread_mutex_lock(&router->lock);
    url_list_free(&router->directories);
    router->directories = list;
    router->directory_count = list.count;
    pthread_mutex_unlock(&router->lock);
    return true;
}

void router_directory(struct partdir_router *router, size_t after, struct buf *url)
{
    pthread_mutex_lock(&router->lock);
    if (router->directories.count)
        buf_add_text(url, router->directories.urls[(router->turn + after) % router->directories.count]);
    pthread_mutex_unlock(&router->lock);
}

void router_consult(struct partdir_router *router, const char *url)
{
    pthread_mutex_lock(&router->lock);
    buf_free(&router->peer);
    buf_add_text(&router->peer, url);
    if (!router->stopping)
        curl_multi_wakeup(router->multi);
    pthread_mutex_unlock(&router->lock);
}

static bool configure(struct partdir_router *router, const char *directories,
                      const struct partdir_options *options, struct error *error)
{
    router->stale = true;
    router->stale_after_ms = options->stale_after_ms;
    router->cached_version = UINT64_MAX;
    if (directories && !router_redirect(router, directories, error))
        return false;
    if (!(router->roster = roster_new()) || (options->token && !(router->token = strdup(options->token))) ||
        (options->cache_file && !(router->cache_file = strdup(options->cache_file))))
        return error_no_memory(error);
    struct map *cached =
        router->cache_file ? cache_load(router->cache_file, router->roster, &router->cache_problem) : NULL;
    if (cached) {
        router->cached_version = cached->mark.version;
        express_build(cached, NULL);
        cell_publish(&router->cell, cached);
    }
    return true;
}

static bool await_map(struct partdir_router *router, uint32_t timeout_ms, struct error *error)
{
    int64_t start = clock_ms();
    pthread_mutex_lock(&router->lock);
    for (;;) {
        bool hopeless = router->refused && (router->cell.current || router->problem.code == ERR_UNAUTHORIZED);
        /* The timeout is for an answer; a large map may take longer to arrive. */
        int64_t loading = router->loading_ms, deadline = (loading > start ? loading : start) + timeout_ms;
        if (router->answered || hopeless || clock_ms() >= deadline)
            break;
        clock_wait(&router->changed, &router->lock, deadline);
    }
    bool ok = router->answered || (router->cell.current && router->problem.code != ERR_UNAUTHORIZED);
    if (!ok)
        error_format(error, router->problem.code == ERR_UNAUTHORIZED ? ERR_UNAUTHORIZED : ERR_UNAVAILABLE,
                     "%s%s%s", *router->problem.message ? router->problem.message : "no directory answered",
                     *router->cache_problem.message ? "; " : "", router->cache_problem.message);
    /* The first copy of the cache should not wait for the keeper's next round. */
    pthread_cond_signal(&router->keeper_wake);
    pthread_mutex_unlock(&router->lock);
    return ok;
}

struct partdir_router *router_start(const char *directories, const struct partdir_options *options,
                                    bool journals, struct error *error)
{
    struct partdir_router *router = calloc(1, sizeof *router);
    if (!router) {
        error_no_memory(error);
        return NULL;
    }
    router->journals = journals;
    pthread_mutex_init(&router->lock, NULL);
    pthread_cond_init(&router->changed, NULL);
    pthread_cond_init(&router->keeper_wake, NULL);
    fork_track(router);
    if (configure(router, directories, options, error) && threads_start(router, error))
        return router;
    partdir_close(router);
    return NULL;
}

enum partdir_status partdir_open(const char *directories, const struct partdir_options *given,
                                 struct partdir_router **out)
{
    if (!out)
        return PARTDIR_INVALID;
    struct error error;
    struct partdir_options options;
    *out = options_read(given, &options, &error)
               ? router_start(directories ? directories : "", &options, false, &error)
               : NULL;
    if (*out && await_map(*out, options.open_timeout_ms, &error))
        return PARTDIR_OK;
    partdir_close(*out);
    *out = NULL;
    return status_of(&error, options.error);
}

void partdir_close(struct partdir_router *router)
{
    if (!router)
        return;
    router_stop(router);
    fork_forget(router);
    watchers_free(router);
    while (router->idle_count)
        line_close(router->idle[--router->idle_count]);
    cell_publish(&router->cell, NULL);
    cell_reclaim(&router->cell);
    shared_unref(router->parked);
    tdestroy(router->handles, free);
    roster_free(router->roster);
    url_list_free(&router->directories);
    buf_free(&router->peer);
    journal_close(&router->journal);
    free(router->token);
    free(router->cache_file);
    pthread_cond_destroy(&router->keeper_wake);
    pthread_cond_destroy(&router->changed);
    pthread_mutex_destroy(&router->lock);
    free(router);
}

enum partdir_status partdir_after_fork(struct partdir_router *router)
{
    if (!router)
        return PARTDIR_INVALID;
    pthread_mutex_lock(&router->lock);
    struct map *parked = router->parked;
    router->parked = NULL;
    pthread_mutex_unlock(&router->lock);
    if (!parked)
        return PARTDIR_OK;
    cell_publish(&router->cell, parked);
    struct error error;
    if (threads_start(router, &error))
        return PARTDIR_OK;
    router_stop(router);
    router->parked = atomic_exchange(&router->cell.current, NULL);
    return PARTDIR_NO_MEMORY;
}

static uint64_t current_version(const struct partdir_router *router)
{
    uint64_t version = cell_enter(&router->cell)->mark.version;
    cell_leave();
    return version;
}

enum partdir_status partdir_wait(struct partdir_router *router, uint64_t version, uint32_t timeout_ms)
{
    if (!router)
        return PARTDIR_INVALID;
    if (router_forked(router))
        return PARTDIR_FORKED;
    if (current_version(router) >= version)
        return PARTDIR_OK;
    if (pthread_equal(pthread_self(), router->feed))
        return PARTDIR_INVALID;
    int64_t deadline = clock_ms() + timeout_ms;
    pthread_mutex_lock(&router->lock);
    while (current_version(router) < version && clock_wait(&router->changed, &router->lock, deadline))
        ;
    pthread_mutex_unlock(&router->lock);
    return current_version(router) >= version ? PARTDIR_OK : PARTDIR_TIMEOUT;
}

void router_judge(struct partdir_router *router)
{
    bool stale = !router->confirmed_ms || clock_ms() - router->confirmed_ms >= router->stale_after_ms;
    /* Storing the same value would still take the cache line from every routing thread. */
    if (stale != router->stale)
        router->stale = stale;
}

enum partdir_status partdir_state(struct partdir_router *router, struct partdir_state *out)
{
    if (!router || !out)
        return PARTDIR_INVALID;
    if (router_forked(router))
        return PARTDIR_FORKED;
    out->version = current_version(router);
    pthread_mutex_lock(&router->lock);
    router_judge(router);
    out->stale = router->stale;
    out->silent_ms = router->confirmed_ms ? (uint64_t)(clock_ms() - router->confirmed_ms) : UINT64_MAX;
    const char *why =
        *router->problem.message ? router->problem.message : "no directory has confirmed the map";
    snprintf(out->problem, sizeof out->problem, "%s", out->stale ? why : router->cache_problem.message);
    pthread_mutex_unlock(&router->lock);
    return PARTDIR_OK;
}
