#include <fcntl.h>
#include <glib-unix.h>

#include "common/server/exchange.h"

#define LINGER_MS 10000
#define LINGER_MAX 64
#define DISCARD_BYTES (64 * 1024)

static atomic_uint lingering;

static gboolean discard(int socket, GIOCondition condition, void *unused)
{
    (void)condition, (void)unused;
    static char bytes[DISCARD_BYTES];
    ssize_t len = recv(socket, bytes, sizeof bytes, MSG_DONTWAIT);
    return len > 0 || (len < 0 && errno == EAGAIN);
}

static void release(void *socket)
{
    close(GPOINTER_TO_INT(socket));
    lingering--;
}

static gboolean expire(void *source)
{
    g_source_destroy(source);
    return G_SOURCE_REMOVE;
}

void linger_on(int socket)
{
    int copy = lingering < LINGER_MAX ? fcntl(socket, F_DUPFD_CLOEXEC, 3) : -1;
    if (copy < 0)
        return;
    lingering++;
    GSource *source = g_unix_fd_source_new(copy, G_IO_IN);
    g_source_set_callback(source, G_SOURCE_FUNC(discard), GINT_TO_POINTER(copy), release);
    g_source_attach(source, NULL);
    g_timeout_add_full(G_PRIORITY_DEFAULT, LINGER_MS, expire, source, (GDestroyNotify)g_source_unref);
}
