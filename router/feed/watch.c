/* Callbacks. Each is told the difference between the map it last saw and the current one. */
#include <stdlib.h>

#include "router/feed/router.h"
#include "router/map/diff.h"

enum partdir_status partdir_watch(struct partdir_router *router, unsigned kinds, const char *agent,
                                  partdir_callback *callback, void *context)
{
    if (!router || !callback || !(kinds & PARTDIR_EVENT_ALL))
        return PARTDIR_INVALID;
    return router_forked(router) ? PARTDIR_FORKED : router_watch(router, kinds, agent, callback, context);
}

enum partdir_status router_watch(struct partdir_router *router, unsigned kinds, const char *agent,
                                 partdir_callback *callback, void *context)
{
    struct watcher *watcher = malloc(sizeof *watcher);
    char *id = agent ? strdup(agent) : NULL;
    if (!watcher || (agent && !id)) {
        free(watcher);
        free(id);
        return PARTDIR_NO_MEMORY;
    }
    *watcher = (struct watcher){.kinds = kinds, .agent = id, .callback = callback, .context = context};

    pthread_mutex_lock(&router->lock);
    _Atomic(struct watcher *) *last = &router->watchers;
    while (*last)
        last = &(*last)->next;
    *last = watcher;
    pthread_mutex_unlock(&router->lock);
    curl_multi_wakeup(router->multi);
    return PARTDIR_OK;
}

static bool deliver(const struct difference *difference, void *context)
{
    const struct watcher *watcher = context;
    const struct partdir_event *event = &difference->event;
    bool of_ownership = event->kind & (PARTDIR_EVENT_GAINED | PARTDIR_EVENT_LOST);
    if (!of_ownership || !watcher->agent || strcmp(event->owner->id, watcher->agent) == 0)
        watcher->callback(event, watcher->context);
    return true;
}

static void tell_staleness(struct watcher *watcher, uint64_t version, bool stale)
{
    struct partdir_event event = {stale ? PARTDIR_EVENT_STALE : PARTDIR_EVENT_FRESH, PARTDIR_NO_PARTITION,
                                  version};
    if (watcher->told_stale != stale && watcher->kinds & event.kind)
        watcher->callback(&event, watcher->context);
    watcher->told_stale = stale;
}

void watchers_notify(struct partdir_router *router)
{
    /* Only this thread replaces the map, so it needs no read lock. */
    const struct map *map = router->cell.current;
    for (struct watcher *watcher = router->watchers; map && watcher; watcher = watcher->next) {
        /* Stale comes before the changes and fresh after them, so none is trusted too much. */
        if (router->stale)
            tell_staleness(watcher, map->mark.version, true);
        if (watcher->seen != map) {
            AUTO_MAP seen = watcher->seen;
            map_diff(seen, map, watcher->kinds, deliver, watcher);
            watcher->seen = shared_ref(map);
        }
        tell_staleness(watcher, map->mark.version, router->stale);
    }
}

void watchers_free(struct partdir_router *router)
{
    for (struct watcher *watcher = router->watchers, *next; watcher; watcher = next) {
        next = watcher->next;
        shared_unref(watcher->seen);
        free(watcher->agent);
        free(watcher);
    }
}
