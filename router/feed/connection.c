#include "router/feed/connection.h"

#include <inttypes.h>
#include <sys/socket.h>
#include <unistd.h>

#include "router/base/clock.h"
#include "router/feed/express.h"
#include "router/feed/follower.h"

#define DRIFT_MS 2 /* between the two clocks, for each heartbeat */
#define RECEIVE_BYTES (256 * 1024L)
#define REFUSAL_MAX 4096

/* Records that the directory has nothing newer. A stale one is left if there is another to try. */
static bool confirm(struct connection *connection, bool stale, int64_t sent_ms, struct error *error)
{
    struct partdir_router *router = connection->router;

    struct error problem = {0};
    if (stale)
        error_format(&problem, ERR_UNAVAILABLE, "the directory has lost ZooKeeper");
    pthread_mutex_lock(&router->lock);
    router->problem = problem;
    if (!stale && sent_ms + connection->offset_ms > router->confirmed_ms)
        router->confirmed_ms = sent_ms + connection->offset_ms;
    router_judge(router);
    if (!router->answered)
        pthread_cond_broadcast(&router->changed);
    router->answered = true;
    pthread_mutex_unlock(&router->lock);

    connection->was_fresh |= !stale;
    if (!stale || router->directory_count == 1)
        return true;
    *error = problem;
    return false;
}

static bool on_frame(const struct frame *frame, void *context, struct error *error)
{
    struct connection *connection = context;
    struct partdir_router *router = connection->router;
    struct follower_step step;
    if (router->stopping)
        return error_set(error, ERR_UNAVAILABLE, "the router is closing");
    if (!follower_take(&connection->reader, router->cell.current, frame, &step, error))
        return false;
    /* A directory may have brought the same version while a peer's snapshot was arriving. */
    if (step.next && router->cell.current && step.next->mark.version == router->cell.current->mark.version) {
        shared_unref(step.next);
    } else if (step.next) {
        connection->advanced = true;
        if (router->journals)
            journal_record(&router->journal, router->cache_file, step.next, frame);
        express_build(step.next, router->cell.current);
        cell_publish(&router->cell, step.next);
        pthread_mutex_lock(&router->lock);
        pthread_cond_broadcast(&router->changed);
        pthread_mutex_unlock(&router->lock);
    }
    if (connection->to_peer)
        return true;
    /* A heartbeat vouches for when it was sent, however long it then waited behind changes. */
    if (step.sent_ms) {
        int64_t seen_ms = clock_ms() - step.sent_ms, drifted_ms = connection->offset_ms + DRIFT_MS;
        connection->offset_ms = seen_ms < drifted_ms ? seen_ms : drifted_ms;
    }
    bool stay = !step.caught_up || confirm(connection, step.stale, step.sent_ms, error);
    /* A router that has fallen behind catches up first, and reports those versions as one. */
    if (!router->stale)
        watchers_notify(router);
    return stay;
}

static long http_status(const struct connection *connection)
{
    long status = 0;
    curl_easy_getinfo(connection->curl, CURLINFO_RESPONSE_CODE, &status);
    return status;
}

static size_t on_bytes(char *data, size_t size, size_t count, void *context)
{
    struct connection *connection = context;
    if (http_status(connection) != 200)
        return connection->pending.len < REFUSAL_MAX ? http_collect(data, size, count, &connection->pending)
                                                     : 0;
    connection->failed = !frames_feed(&connection->pending, slice_of(data, size * count), on_frame,
                                      connection, &connection->error);
    /* After the frames: time spent applying them or in callbacks is not the directory's silence. */
    connection->heard_ms = clock_ms();
    /* A map that cannot be read arrives anew at each try, which must not keep partdir_open() waiting. */
    if (connection->failed)
        connection->router->loading_ms = 0;
    else if (connection_is_loading(connection))
        connection->router->loading_ms = connection->heard_ms;
    return connection->failed ? 0 : size * count;
}

static bool sockets_swap(struct partdir_router *router, int old, int new)
{
    for (size_t i = 0; i < FEED_SOCKETS; i++)
        if (atomic_compare_exchange_strong(&router->sockets[i], &(int){old + 1}, new + 1))
            return true;
    return false;
}

static curl_socket_t socket_open(void *router, curlsocktype purpose, struct curl_sockaddr *address)
{
    (void)purpose;
    int fd = socket(address->family, address->socktype, address->protocol);
    sockets_swap(router, -1, fd);
    return fd;
}

static int socket_close(void *router, curl_socket_t fd)
{
    sockets_swap(router, fd, -1);
    return close(fd);
}

static bool connection_start(struct connection *connection, const char *server)
{
    struct partdir_router *router = connection->router;
    const struct map *held = router->cell.current;
    AUTO_BUF url = {0};
    buf_printf(&url, "%s%s?format=%d", server, connection->to_peer ? PEER_MAP_PATH : "/v1/feed", MAP_FORMAT);
    if (held)
        buf_printf(&url, "&since=%" PRIu64, held->mark.version);
    CURL *curl = connection->curl = http_handle(router->token);
    if (!curl || curl_easy_setopt(curl, CURLOPT_URL, buf_text(&url)) != CURLE_OK || url.failed)
        return error_no_memory(&connection->error);
    curl_easy_setopt(curl, CURLOPT_PRIVATE, connection);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_bytes);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, connection);
    curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, RECEIVE_BYTES);
    curl_easy_setopt(curl, CURLOPT_FORBID_REUSE, 1L);
    curl_easy_setopt(curl, CURLOPT_OPENSOCKETFUNCTION, socket_open);
    curl_easy_setopt(curl, CURLOPT_OPENSOCKETDATA, router);
    curl_easy_setopt(curl, CURLOPT_CLOSESOCKETFUNCTION, socket_close);
    curl_easy_setopt(curl, CURLOPT_CLOSESOCKETDATA, router);
    connection->heard_ms = clock_ms();
    return curl_multi_add_handle(router->multi, curl) == CURLM_OK || error_no_memory(&connection->error);
}

void connection_open(struct connection *connection, struct partdir_router *router, const char *server,
                     bool to_peer)
{
    *connection =
        (struct connection){router, to_peer, .reader = {router->roster}, .offset_ms = INT64_MAX - DRIFT_MS};
    connection->ended = !connection_start(connection, server);
}

void connection_close(struct connection *connection)
{
    if (connection->curl)
        curl_multi_remove_handle(connection->router->multi, connection->curl);
    curl_easy_cleanup(connection->curl);
    connection->curl = NULL;
    shared_unref(snapshot_finish(&connection->reader));
    buf_free(&connection->pending);
}

static void connection_explain(struct connection *connection, CURLcode result)
{
    long status = http_status(connection);
    if (status && status != 200)
        http_refusal(status, buf_slice(&connection->pending), &connection->error);
    else if (!connection->failed)
        error_format(&connection->error, ERR_UNAVAILABLE, "%s",
                     result ? curl_easy_strerror(result) : "the stream ended");
}

void connections_read(struct partdir_router *router)
{
    int count;
    curl_multi_perform(router->multi, &count);
    for (const CURLMsg *done; (done = curl_multi_info_read(router->multi, &count));) {
        char *private;
        curl_easy_getinfo(done->easy_handle, CURLINFO_PRIVATE, &private);
        struct connection *connection = (struct connection *)private;
        connection->ended = true;
        connection_explain(connection, done->data.result);
    }
}
