/* The keeper thread: marks the router stale on time, frees old versions, and writes the cache file. */
#include "router/base/clock.h"
#include "router/feed/cache.h"
#include "router/feed/router.h"

#define ROUND_MS 500
#define CACHE_PAUSE_MS 1000
#define CACHE_PAUSE_FACTOR 20 /* so that writing a large map takes at most a twentieth of the time */

/* Returns when the next write may start. Called without the lock. */
static int64_t cache_refresh(struct partdir_router *router)
{
    AUTO_MAP map = cell_acquire(&router->cell);
    if (!router->cache_file || router->journals || !map || map->mark.version == router->cached_version)
        return 0;
    int64_t start = clock_ms();
    struct error error = {0};
    bool saved = cache_save(router->cache_file, map, &error);
    pthread_mutex_lock(&router->lock);
    if (saved)
        router->cached_version = map->mark.version;
    router->cache_problem = error.code == ERR_CONFLICT ? (struct error){0} : error;
    pthread_mutex_unlock(&router->lock);
    return start + CACHE_PAUSE_MS + (clock_ms() - start) * CACHE_PAUSE_FACTOR;
}

/* Sleeps for a round, or until the map would turn stale. False once the router is closing. */
static bool rest(struct partdir_router *router)
{
    pthread_mutex_lock(&router->lock);
    int64_t wake_ms = clock_ms() + ROUND_MS, stale_ms = router->confirmed_ms + router->stale_after_ms;
    if (!router->stopping)
        clock_wait(&router->keeper_wake, &router->lock,
                   !router->stale && stale_ms < wake_ms ? stale_ms : wake_ms);
    router_judge(router);
    pthread_mutex_unlock(&router->lock);
    return !router->stopping;
}

void *keeper_run(void *argument)
{
    struct partdir_router *router = argument;
    int64_t next_write_ms = 0;
    pthread_setname_np(pthread_self(), "partdir-keeper");
    while (rest(router)) {
        cell_reclaim(&router->cell);
        if (clock_ms() >= next_write_ms)
            next_write_ms = cache_refresh(router);
    }
    cache_refresh(router);
    return NULL;
}
