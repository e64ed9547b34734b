/* A forked child has the map but not the threads that keep it current. */
#include <unistd.h>

#include "router/feed/router.h"

static pthread_mutex_t list_lock = PTHREAD_MUTEX_INITIALIZER;
static struct partdir_router *open_routers;

static void before_fork(void)
{
    pthread_mutex_lock(&list_lock);
    for (struct partdir_router *router = open_routers; router; router = router->next_open)
        pthread_mutex_lock(&router->lock);
    urcu_bp_before_fork();
}

static void unlock_all(void)
{
    for (struct partdir_router *router = open_routers; router; router = router->next_open)
        pthread_mutex_unlock(&router->lock);
    pthread_mutex_unlock(&list_lock);
}

static void in_parent(void)
{
    urcu_bp_after_fork_parent();
    unlock_all();
}

static void park(struct partdir_router *router)
{
    if (router->cell.current)
        router->parked = atomic_exchange(&router->cell.current, NULL);
    router->stale = true;
    router->confirmed_ms = 0;
    router->feed_running = router->keeper_running = false;
    /* These may record waiters that do not exist here. */
    pthread_cond_init(&router->changed, NULL);
    pthread_cond_init(&router->keeper_wake, NULL);
    /* curl's handles are abandoned, as they may be in mid-call and share the parent's connection.
     * Its socket is closed, or the directory would go on feeding it after the parent has gone. */
    router->multi = NULL;
    router->idle_count = 0;
    for (size_t i = 0; i < FEED_SOCKETS; i++) {
        int socket = atomic_exchange(&router->sockets[i], 0) - 1;
        if (socket >= 0)
            close(socket);
    }
}

static void in_child(void)
{
    urcu_bp_after_fork_child();
    for (struct partdir_router *router = open_routers; router; router = router->next_open)
        park(router);
    unlock_all();
}

static void handlers_install(void)
{
    pthread_atfork(before_fork, in_parent, in_child);
}

void fork_track(struct partdir_router *router)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, handlers_install);
    pthread_mutex_lock(&list_lock);
    router->next_open = open_routers;
    open_routers = router;
    pthread_mutex_unlock(&list_lock);
}

void fork_forget(struct partdir_router *router)
{
    pthread_mutex_lock(&list_lock);
    struct partdir_router **link = &open_routers;
    while (*link != router)
        link = &(*link)->next_open;
    *link = router->next_open;
    pthread_mutex_unlock(&list_lock);
}
