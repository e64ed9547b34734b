/* The session's thread. Only it touches the handle, which closes the races of the threaded client. */
#include <poll.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "common/telemetry/log.h"
#include "common/zk/call.h"
#include "router/base/clock.h"

#define POLL_MAX_MS 100
#define INIT_RETRY_MS 1000
#define RESOLVE_EVERY_MS 5000
#define COMPLAIN_EVERY_MS 10000

struct zk {
    struct zk_options options;
    zk_listener *listener;
    void *context;
    GThread *thread;
    int wake;

    struct zk_link link; /* this and the next four belong to the thread */
    bool authenticated;
    int64_t next_init_ms;
    int64_t replace_ms;
    int64_t complain_ms;

    GMutex lock; /* guards the rest */
    struct zk_status status;
    GQueue waiting;
    atomic_bool stopping;
};

static void status_set(struct zk *zk, bool connected)
{
    if (connected == zk->status.connected)
        return;
    g_mutex_lock(&zk->lock);
    zk->status.connected = connected;
    if (connected) {
        zk->status.connection++;
        zk->status.session = zoo_client_id(zk->link.handle)->client_id;
        zk->status.timeout_ms = zoo_recv_timeout(zk->link.handle);
    }
    g_mutex_unlock(&zk->lock);
    if (connected)
        log_info("connected to ZooKeeper: session %" G_GINT64_MODIFIER "x, timeout %d ms", zk->status.session,
                 zk->status.timeout_ms);
    else if (!zk->stopping)
        log_warn("lost the connection to ZooKeeper");
    zk->complain_ms = clock_ms() + COMPLAIN_EVERY_MS;
    zk->replace_ms = clock_ms() + 2 * zk->status.timeout_ms;
    if (zk->listener)
        zk->listener(NULL, zk->context);
}

static void on_watch(zhandle_t *handle, int type, int state, const char *path, void *context)
{
    (void)handle, (void)state;
    struct zk *zk = context;
    if (type != ZOO_SESSION_EVENT && zk->listener && g_str_has_prefix(path, zk->options.root))
        zk->listener(path + strlen(zk->options.root), zk->context);
}

/* The client reports every failed attempt, many times a second; status_set() says what matters. */
static void on_log(const char *message)
{
    (void)message;
}

static void handle_close(struct zk *zk)
{
    status_set(zk, false);
    if (zk->link.handle)
        zookeeper_close(zk->link.handle);
    zk->link.handle = NULL;
    zk_link_abandon(&zk->link);
}

static void handle_open(struct zk *zk)
{
    zk->next_init_ms = clock_ms() + INIT_RETRY_MS;
    zk->replace_ms = clock_ms() + 2 * zk->options.timeout_ms;
    zk->authenticated = !zk->options.credentials;
    zk->link.handle = zookeeper_init2(zk->options.hosts, on_watch, zk->options.timeout_ms, NULL, zk,
                                      ZOO_NO_LOG_CLIENTENV, on_log);
    if (zk->link.handle)
        zoo_set_servers_resolution_delay(zk->link.handle, RESOLVE_EVERY_MS);
}

static void handle_tend(struct zk *zk)
{
    int state = zk->link.handle ? zoo_state(zk->link.handle) : 0;
    if (state == ZOO_CONNECTED_STATE && !zk->authenticated)
        zk->authenticated = zoo_add_auth(zk->link.handle, "digest", zk->options.credentials,
                                         (int)strlen(zk->options.credentials), NULL, NULL) == ZOK;
    status_set(zk, state == ZOO_CONNECTED_STATE && zk->authenticated);
    if (zk->status.connected)
        return;
    /* Only a server can report expiry, and one that was wiped turns an old handle away without doing so. */
    if (state == ZOO_EXPIRED_SESSION_STATE || state == ZOO_AUTH_FAILED_STATE || clock_ms() >= zk->replace_ms)
        handle_close(zk);
    if (!zk->link.handle && (state == ZOO_EXPIRED_SESSION_STATE || clock_ms() >= zk->next_init_ms))
        handle_open(zk);
    if (clock_ms() >= zk->complain_ms) {
        log_warn("waiting for ZooKeeper at %s", zk->options.hosts);
        zk->complain_ms = clock_ms() + COMPLAIN_EVERY_MS;
    }
}

static void pump(struct zk *zk)
{
    int interest = 0;
    struct timeval wait = {1};
    struct pollfd fds[] = {{zk->wake, POLLIN}, {-1}};
    bool usable = zk->link.handle && zookeeper_interest(zk->link.handle, &fds[1].fd, &interest, &wait) == ZOK;
    /* That call may have dropped the connection. */
    status_set(zk, zk->status.connected && zoo_state(zk->link.handle) == ZOO_CONNECTED_STATE);
    fds[1].fd = usable ? fds[1].fd : -1;
    fds[1].events =
        (short)((interest & ZOOKEEPER_READ ? POLLIN : 0) | (interest & ZOOKEEPER_WRITE ? POLLOUT : 0));
    int64_t wait_ms = fds[1].fd < 0 ? POLL_MAX_MS : wait.tv_sec * 1000 + wait.tv_usec / 1000;
    poll(fds, G_N_ELEMENTS(fds), (int)CLAMP(wait_ms, 1, POLL_MAX_MS));

    eventfd_t count;
    if (fds[0].revents)
        eventfd_read(zk->wake, &count);
    if (zk->link.handle)
        zookeeper_process(zk->link.handle,
                          (fds[1].revents & (POLLIN | POLLHUP | POLLERR) ? ZOOKEEPER_READ : 0) |
                              (fds[1].revents & (POLLOUT | POLLHUP | POLLERR) ? ZOOKEEPER_WRITE : 0));
}

static void *session_run(void *argument)
{
    struct zk *zk = argument;
    for (bool stopping = false; !stopping;) {
        handle_tend(zk);
        g_mutex_lock(&zk->lock);
        GQueue calls = zk->waiting;
        g_queue_init(&zk->waiting);
        stopping = zk->stopping;
        g_mutex_unlock(&zk->lock);
        for (struct zk_call *call; (call = g_queue_pop_head(&calls));)
            zk_link_send(&zk->link, call, zk->status.connected);
        if (!stopping)
            pump(zk);
    }
    handle_close(zk);
    return NULL;
}

struct zk *zk_start(const struct zk_options *options, zk_listener *listener, void *context)
{
    struct zk *zk = g_new0(struct zk, 1);
    zk->options = *options;
    zk->listener = listener;
    zk->context = context;
    zk->wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    zk->link.root = options->root;
    zk->link.acl = options->credentials ? &ZOO_CREATOR_ALL_ACL : &ZOO_OPEN_ACL_UNSAFE;
    zk->complain_ms = clock_ms() + INIT_RETRY_MS;
    zoo_set_debug_level(ZOO_LOG_LEVEL_ERROR);
    zk->thread = g_thread_new("zookeeper", session_run, zk);
    return zk;
}

void zk_stop(struct zk *zk)
{
    g_mutex_lock(&zk->lock);
    zk->stopping = true;
    g_mutex_unlock(&zk->lock);
    eventfd_write(zk->wake, 1);
    if (zk->thread)
        g_thread_join(g_steal_pointer(&zk->thread));
}

void zk_free(struct zk *zk)
{
    zk_stop(zk);
    close(zk->wake);
    g_free(zk);
}

struct zk_status zk_status(struct zk *zk)
{
    g_autoptr(GMutexLocker) held = g_mutex_locker_new(&zk->lock);
    return zk->status;
}

static int call_wait(struct zk *zk, struct zk_op *ops, size_t count, bool atomic)
{
    struct zk_call call = {ops, count, atomic};
    sem_init(&call.done, 0, 0);
    g_mutex_lock(&zk->lock);
    bool queued = !zk->stopping;
    if (queued)
        g_queue_push_tail(&zk->waiting, &call);
    g_mutex_unlock(&zk->lock);
    if (queued)
        eventfd_write(zk->wake, 1);
    else
        zk_link_send(NULL, &call, false);
    while (sem_wait(&call.done) != 0)
        ;
    sem_destroy(&call.done);
    return call.rc;
}

int zk_run(struct zk *zk, struct zk_op *ops, size_t count)
{
    return call_wait(zk, ops, count, false);
}

int zk_commit(struct zk *zk, struct zk_op *ops, size_t count)
{
    return call_wait(zk, ops, count, true);
}
