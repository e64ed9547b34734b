#include "tests/bench/harness/audience.h"

#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "tests/bench/harness/machine.h"
#include "tests/bench/peers/znodes.h"

/* Longer than a change's text, which two reads may cut in two. */
#define READ_OVERLAP 128

struct audience {
    GPtrArray *subscribers;
    _Atomic(const struct change *) change;
    atomic_uint arrived;
    GAsyncQueue *finishes; /* of the subscriber that was last */
    int closing;           /* readable once the watchers should end */
};

struct subscriber {
    struct audience *audience;
    const struct change *seen;
    double seen_at;
    GThread *thread;
    struct partdir_router *router;
    struct partdir_table *table;
    int socket;
    zhandle_t *session;
    const char *path;
};

static void subscriber_free(void *item)
{
    struct subscriber *subscriber = item;
    partdir_close(subscriber->router);
    if (subscriber->socket >= 0)
        shutdown(subscriber->socket, SHUT_RDWR);
    if (subscriber->thread)
        g_thread_join(subscriber->thread);
    if (subscriber->socket >= 0)
        close(subscriber->socket);
    g_free(subscriber);
}

struct audience *audience_new(void)
{
    struct audience *audience = g_new0(struct audience, 1);
    audience->subscribers = g_ptr_array_new_with_free_func(subscriber_free);
    audience->finishes = g_async_queue_new();
    audience->closing = eventfd(0, EFD_CLOEXEC);
    return audience;
}

void audience_free(struct audience *audience)
{
    REQUIRE(eventfd_write(audience->closing, 1) == 0);
    g_ptr_array_unref(audience->subscribers);
    g_async_queue_unref(audience->finishes);
    close(audience->closing);
    g_free(audience);
}

static struct subscriber *subscriber_add(struct audience *audience)
{
    struct subscriber *subscriber = g_new(struct subscriber, 1);
    *subscriber = (struct subscriber){.audience = audience, .socket = -1};
    g_ptr_array_add(audience->subscribers, subscriber);
    return subscriber;
}

/* The change that this subscriber still lacks, or NULL. */
static const struct change *subscriber_awaits(const struct subscriber *subscriber)
{
    const struct change *change = subscriber->audience->change;
    return change == subscriber->seen ? NULL : change;
}

static void subscriber_arrive(struct subscriber *subscriber, const struct change *change)
{
    struct audience *audience = subscriber->audience;
    subscriber->seen = change;
    if (++audience->arrived == audience->subscribers->len) {
        subscriber->seen_at = seconds_now();
        g_async_queue_push(audience->finishes, subscriber);
    }
}

static void subscriber_read(struct subscriber *subscriber, const char *bytes, size_t len)
{
    const struct change *change = subscriber_awaits(subscriber);
    if (change && memmem(bytes, len, change->text, strlen(change->text)))
        subscriber_arrive(subscriber, change);
}

static void router_changed(const struct partdir_event *event G_GNUC_UNUSED, void *context)
{
    struct subscriber *subscriber = context;
    const struct change *change = subscriber_awaits(subscriber);
    struct partdir_route route;
    if (change && partdir_route(subscriber->table, change->key.text, SAMPLE_KEY_LEN, &route) == PARTDIR_OK &&
        route.partition == change->partition)
        subscriber_arrive(subscriber, change);
}

void audience_add_router(struct audience *audience, const struct site *site)
{
    struct subscriber *subscriber = subscriber_add(audience);
    subscriber->router = site_router(site);
    subscriber->table = router_table(subscriber->router, SITE_TABLE);
    REQUIRE(partdir_watch(subscriber->router, PARTDIR_EVENT_VERSION, NULL, router_changed, subscriber) ==
            PARTDIR_OK);
}

static void *reader_run(void *context)
{
    struct subscriber *subscriber = context;
    char bytes[4096] = {0};
    ssize_t got;
    while ((got = recv(subscriber->socket, bytes + READ_OVERLAP, sizeof bytes - READ_OVERLAP, 0)) > 0) {
        subscriber_read(subscriber, bytes, READ_OVERLAP + got);
        memmove(bytes, bytes + got, READ_OVERLAP);
    }
    return NULL;
}

void audience_add_reader(struct audience *audience, int socket)
{
    struct subscriber *subscriber = subscriber_add(audience);
    subscriber->socket = socket;
    subscriber->thread = g_thread_new(NULL, reader_run, subscriber);
}

static void watcher_read(int code, const char *value, int len, const struct Stat *stat G_GNUC_UNUSED,
                         const void *context)
{
    if (code == ZOK && len > 0)
        subscriber_read((struct subscriber *)context, value, len);
}

/* One call both reads the node and sets the next watch. */
static void watcher_fired(zhandle_t *session, int type, int state G_GNUC_UNUSED, const char *path,
                          void *context)
{
    if (type == ZOO_CHANGED_EVENT)
        zoo_awget(session, path, watcher_fired, context, watcher_read, context);
}

static void *watcher_run(void *context)
{
    struct subscriber *subscriber = context;
    watcher_fired(subscriber->session, ZOO_CHANGED_EVENT, 0, subscriber->path, subscriber);
    while (sessions_step(&subscriber->session, 1, subscriber->audience->closing))
        continue;
    zookeeper_close(subscriber->session);
    return NULL;
}

void audience_add_watcher(struct audience *audience, const char *hosts, const char *path)
{
    struct subscriber *subscriber = subscriber_add(audience);
    subscriber->session = session_open(hosts);
    subscriber->path = path;
    subscriber->thread = g_thread_new(NULL, watcher_run, subscriber);
}

void audience_expect(struct audience *audience, const struct change *change)
{
    audience->arrived = 0;
    audience->change = change;
}

double audience_await(struct audience *audience)
{
    const struct subscriber *last = g_async_queue_timeout_pop(audience->finishes, PATIENCE_MS * 1000);
    if (!last)
        check_fail("only %u of %u subscribers got %s", (unsigned)audience->arrived,
                   audience->subscribers->len, atomic_load(&audience->change)->text);
    return last->seen_at;
}
