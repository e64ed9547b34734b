#include "tests/support/proxy.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "tests/support/sockets.h"

#define POLL_MS 10
#define UNLIMITED UINT64_MAX

struct link {
    int sockets[2];               /* indexed by the direction whose bytes are read from that socket */
    bool ready[2];                /* by the last poll */
    bool full[2];                 /* the other socket takes no more for now */
    const struct process *caller; /* found only once it is barred */
    unsigned bars;                /* a bit for each enum proxy_bar */
    bool stalled;
    char opening[512]; /* the start of its first request */
};

struct barred {
    const struct process *caller;
    enum proxy_bar bar;
};

struct proxy {
    int listener;
    const char *address;
    GThread *thread;

    GMutex lock; /* of all below */
    GArray *links;
    GArray *barred;
    uint16_t target_port;
    uint64_t bytes[2];
    uint64_t request_limit;
    const char *mute_text;
    const char *stall_text;
    const char *deaf_text;
    bool stalled; /* some link has been */
    bool held[2];
    bool stopping;
};

static struct sockaddr_in loopback(uint16_t port)
{
    return (struct sockaddr_in){AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
}

static void link_close(void *element)
{
    struct link *link = element;
    close(link->sockets[PROXY_REQUESTS]);
    close(link->sockets[PROXY_REPLIES]);
}

/* Brings the bars of the links from `first` on up to date. */
static void bars_apply(struct proxy *proxy, unsigned first)
{
    for (unsigned i = first; i < proxy->links->len; i++)
        g_array_index(proxy->links, struct link, i).bars = 0;
    for (unsigned b = 0; b < proxy->barred->len; b++) {
        const struct barred *barred = &g_array_index(proxy->barred, struct barred, b);
        g_autoptr(GHashTable) sockets = sockets_of(g_atomic_int_get(&barred->caller->pid));
        for (unsigned i = proxy->links->len; i-- > first;) {
            struct link *link = &g_array_index(proxy->links, struct link, i);
            if (!link->caller && g_hash_table_contains(sockets, GUINT_TO_POINTER(socket_peer_inode(
                                                                    link->sockets[PROXY_REQUESTS]))))
                link->caller = barred->caller;
            if (link->caller == barred->caller)
                link->bars |= 1 << barred->bar;
            if (link->bars & 1 << PROXY_BAR_REFUSED)
                g_array_remove_index_fast(proxy->links, i);
        }
    }
}

static void link_accept(struct proxy *proxy)
{
    struct link link = {
        {accept4(proxy->listener, NULL, NULL, SOCK_CLOEXEC), socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)}};
    struct sockaddr_in target = loopback(proxy->target_port);
    if (link.sockets[PROXY_REQUESTS] < 0 || !proxy->target_port ||
        connect(link.sockets[PROXY_REPLIES], (struct sockaddr *)&target, sizeof target) != 0) {
        link_close(&link);
        return;
    }
    for (int side = 0; side < 2; side++)
        setsockopt(link.sockets[side], IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    g_array_append_val(proxy->links, link);
    bars_apply(proxy, proxy->links->len - 1);
}

static bool link_is_held(const struct proxy *proxy, const struct link *link, enum proxy_direction direction)
{
    if (proxy->held[direction] || link->bars & 1 << PROXY_BAR_SILENT ||
        (direction == PROXY_REPLIES && link->bars & 1 << PROXY_BAR_REPLIES))
        return true;
    return direction == PROXY_REQUESTS ? link->stalled
                                       : proxy->deaf_text && strstr(link->opening, proxy->deaf_text);
}

/* Peeks, and consumes only what the other side took, so the proxy neither blocks nor buffers.
 * False once the link is broken. */
static bool link_pump(struct proxy *proxy, struct link *link, enum proxy_direction direction)
{
    char piece[65536];
    int from = link->sockets[direction];
    if (!link->ready[direction] || link_is_held(proxy, link, direction))
        return true;
    ssize_t got = recv(from, piece, sizeof piece, MSG_PEEK | MSG_DONTWAIT);
    if (got <= 0)
        return got < 0 && errno == EAGAIN;
    if (direction == PROXY_REQUESTS && !*link->opening)
        memcpy(link->opening, piece, MIN((size_t)got, sizeof link->opening - 1));
    if (direction == PROXY_REQUESTS && proxy->stall_text &&
        memmem(piece, got, proxy->stall_text, strlen(proxy->stall_text))) {
        proxy->stalled = link->stalled = true;
        return true;
    }
    ssize_t sent = send(link->sockets[!direction], piece, got, MSG_NOSIGNAL | MSG_DONTWAIT);
    link->full[direction] = sent < 0;
    if (sent < 0)
        return errno == EAGAIN;
    proxy->bytes[direction] += sent;
    if (proxy->bytes[PROXY_REQUESTS] >= proxy->request_limit)
        proxy->held[PROXY_REQUESTS] = proxy->held[PROXY_REPLIES] = true;
    if (direction == PROXY_REQUESTS && proxy->mute_text &&
        memmem(piece, sent, proxy->mute_text, strlen(proxy->mute_text)))
        proxy->held[PROXY_REPLIES] = true;
    return recv(from, piece, sent, 0) == sent;
}

/* Sleeps, without the lock, until some socket may have bytes. True if a new connection waits. */
static bool activity_await(struct proxy *proxy)
{
    struct pollfd *polled = g_new(struct pollfd, 1 + 2 * proxy->links->len);
    size_t count = 0;
    polled[count++] = (struct pollfd){proxy->listener, POLLIN};
    for (unsigned i = 0; i < 2 * proxy->links->len; i++) {
        const struct link *link = &g_array_index(proxy->links, struct link, i / 2);
        unsigned side = i % 2;
        polled[count++] = link_is_held(proxy, link, side) ? (struct pollfd){-1}
                          : link->full[side]              ? (struct pollfd){link->sockets[!side], POLLOUT}
                                                          : (struct pollfd){link->sockets[side], POLLIN};
    }
    g_mutex_unlock(&proxy->lock);
    poll(polled, count, POLL_MS);
    g_mutex_lock(&proxy->lock);
    /* Links can only have gone meanwhile, and one that takes another's result just finds nothing to read. */
    for (unsigned i = 0; i < 2 * proxy->links->len; i++)
        g_array_index(proxy->links, struct link, i / 2).ready[i % 2] = polled[1 + i].revents;
    bool caller = polled[0].revents & POLLIN;
    g_free(polled);
    return caller;
}

static void *proxy_run(void *context)
{
    struct proxy *proxy = context;
    LOCK_SCOPE(&proxy->lock);
    while (!proxy->stopping) {
        if (activity_await(proxy))
            link_accept(proxy);
        for (unsigned i = proxy->links->len; i--;) {
            struct link *link = &g_array_index(proxy->links, struct link, i);
            if (!link_pump(proxy, link, PROXY_REQUESTS) || !link_pump(proxy, link, PROXY_REPLIES))
                g_array_remove_index_fast(proxy->links, i);
        }
    }
    return NULL;
}

struct proxy *proxy_start(uint16_t target_port)
{
    struct sockaddr_in address = loopback(0);
    socklen_t len = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    REQUIRE(bind(listener, (struct sockaddr *)&address, len) == 0 && listen(listener, SOMAXCONN) == 0);
    REQUIRE(getsockname(listener, (struct sockaddr *)&address, &len) == 0);

    struct proxy *proxy = g_new(struct proxy, 1);
    *proxy = (struct proxy){.listener = listener,
                            .address = textf("127.0.0.1:%u", ntohs(address.sin_port)),
                            .links = g_array_new(false, false, sizeof(struct link)),
                            .barred = g_array_new(false, false, sizeof(struct barred)),
                            .target_port = target_port,
                            .request_limit = UNLIMITED};
    g_mutex_init(&proxy->lock);
    g_array_set_clear_func(proxy->links, link_close);
    proxy->thread = g_thread_new("proxy", proxy_run, proxy);
    return proxy;
}

void proxy_stop(struct proxy *proxy)
{
    g_mutex_lock(&proxy->lock);
    proxy->stopping = true;
    g_mutex_unlock(&proxy->lock);
    g_thread_join(proxy->thread);
    g_array_unref(proxy->links);
    g_array_unref(proxy->barred);
    g_mutex_clear(&proxy->lock);
    close(proxy->listener);
    g_free(proxy);
}

const char *proxy_address(const struct proxy *proxy)
{
    return proxy->address;
}

uint64_t proxy_bytes(struct proxy *proxy, enum proxy_direction direction)
{
    LOCK_SCOPE(&proxy->lock);
    return proxy->bytes[direction];
}

void proxy_black_hole(struct proxy *proxy)
{
    LOCK_SCOPE(&proxy->lock);
    proxy->held[PROXY_REQUESTS] = proxy->held[PROXY_REPLIES] = true;
}

void proxy_black_hole_after(struct proxy *proxy, uint64_t request_bytes)
{
    LOCK_SCOPE(&proxy->lock);
    proxy->request_limit = proxy->bytes[PROXY_REQUESTS] + request_bytes;
}

void proxy_mute_after(struct proxy *proxy, const char *text)
{
    LOCK_SCOPE(&proxy->lock);
    proxy->mute_text = g_intern_string(text);
}

static void stall_set(struct proxy *proxy, const char *text)
{
    proxy->stall_text = g_intern_string(text);
    proxy->stalled = false;
    for (unsigned i = 0; i < proxy->links->len; i++)
        g_array_index(proxy->links, struct link, i).stalled = false;
}

void proxy_stall_at(struct proxy *proxy, const char *text)
{
    LOCK_SCOPE(&proxy->lock);
    stall_set(proxy, text);
}

void proxy_deafen(struct proxy *proxy, const char *text)
{
    LOCK_SCOPE(&proxy->lock);
    proxy->deaf_text = g_intern_string(text);
}

void proxy_bar(struct proxy *proxy, const struct process *caller, enum proxy_bar bar)
{
    LOCK_SCOPE(&proxy->lock);
    g_array_append_vals(proxy->barred, &(struct barred){caller, bar}, 1);
    bars_apply(proxy, 0);
}

void proxy_unbar(struct proxy *proxy, const struct process *caller, enum proxy_bar bar)
{
    LOCK_SCOPE(&proxy->lock);
    for (unsigned i = 0; i < proxy->barred->len; i++) {
        const struct barred *barred = &g_array_index(proxy->barred, struct barred, i);
        if (barred->caller == caller && barred->bar == bar) {
            g_array_remove_index_fast(proxy->barred, i);
            break;
        }
    }
    bars_apply(proxy, 0);
}

bool proxy_holding(struct proxy *proxy)
{
    LOCK_SCOPE(&proxy->lock);
    return proxy->held[PROXY_REPLIES] || proxy->stalled;
}

static void faults_clear(struct proxy *proxy)
{
    proxy->held[PROXY_REQUESTS] = proxy->held[PROXY_REPLIES] = false;
    proxy->request_limit = UNLIMITED;
    proxy->mute_text = proxy->deaf_text = NULL;
    stall_set(proxy, NULL);
    g_array_set_size(proxy->barred, 0);
    bars_apply(proxy, 0);
}

void proxy_heal(struct proxy *proxy)
{
    LOCK_SCOPE(&proxy->lock);
    faults_clear(proxy);
}

void proxy_cut(struct proxy *proxy, uint16_t target_port)
{
    LOCK_SCOPE(&proxy->lock);
    g_array_set_size(proxy->links, 0);
    proxy->target_port = target_port;
    faults_clear(proxy);
}
