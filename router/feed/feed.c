/* The feed thread: follows one directory at a time, and goes to the next when it fails or falls silent. */
#include <inttypes.h>
#include <sys/socket.h>
#include <unistd.h>

#include "router/base/clock.h"
#include "router/feed/express.h"
#include "router/feed/follower.h"
#include "router/feed/router.h"

#define SILENCE_MS 2000 /* two missed heartbeats */
#define POLL_MS 250
#define DRIFT_MS 2 /* between the two clocks, for each heartbeat */
#define RETRY_MIN_MS 50
#define RETRY_MAX_MS 1000
#define RECEIVE_BYTES (256 * 1024L)
#define REFUSAL_MAX 4096

struct connection {
    struct partdir_router *router;
    CURL *curl;
    struct snapshot_reader reader;
    struct buf pending; /* an unfinished frame, or the body of a refusal */
    struct error error;
    bool failed;
    bool was_fresh;
    int64_t heard_ms;
    int64_t offset_ms; /* our clock less the directory's, by its quickest heartbeat */
};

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
    if (step.next) {
        if (router->journals)
            journal_record(&router->journal, router->cache_file, step.next, frame);
        express_build(step.next, router->cell.current);
        cell_publish(&router->cell, step.next);
        pthread_mutex_lock(&router->lock);
        pthread_cond_broadcast(&router->changed);
        pthread_mutex_unlock(&router->lock);
    }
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
    if (connection->reader.draft || connection->pending.len)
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

static bool connection_start(struct connection *connection, const char *directory)
{
    struct partdir_router *router = connection->router;
    const struct map *held = router->cell.current;
    AUTO_BUF url = {0};
    buf_printf(&url, "%s/v1/feed?format=%d", directory, MAP_FORMAT);
    if (held)
        buf_printf(&url, "&since=%" PRIu64, held->mark.version);
    CURL *curl = connection->curl = http_handle(router->token);
    if (!curl || curl_easy_setopt(curl, CURLOPT_URL, buf_text(&url)) != CURLE_OK || url.failed)
        return error_no_memory(&connection->error);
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

static void connection_explain(struct connection *connection)
{
    int queued;
    const CURLMsg *done = curl_multi_info_read(connection->router->multi, &queued);
    long status = http_status(connection);
    if (status && status != 200)
        http_refusal(status, buf_slice(&connection->pending), &connection->error);
    else if (!connection->failed)
        error_format(&connection->error, ERR_UNAVAILABLE, "%s",
                     done && done->data.result ? curl_easy_strerror(done->data.result) : "the stream ended");
}

/* The keeper judges too, but may be held up by the disk. */
static void tend(struct partdir_router *router)
{
    pthread_mutex_lock(&router->lock);
    router_judge(router);
    pthread_mutex_unlock(&router->lock);
    watchers_notify(router);
}

/* Runs until the connection is of no more use, and leaves the reason in its error. */
static void connection_run(struct connection *connection)
{
    struct partdir_router *router = connection->router;
    while (!router->stopping) {
        int running = 0;
        curl_multi_perform(router->multi, &running);
        if (!running) {
            connection_explain(connection);
            return;
        }
        if (clock_ms() - connection->heard_ms > SILENCE_MS) {
            error_format(&connection->error, ERR_UNAVAILABLE, "silent for %d ms", SILENCE_MS);
            return;
        }
        tend(router);
        curl_multi_poll(router->multi, NULL, 0, POLL_MS, NULL);
    }
}

/* True if the directory was of use for a while. */
static bool follow(struct partdir_router *router, const char *directory, struct error *error)
{
    struct connection connection = {
        .router = router, .reader = {router->roster}, .offset_ms = INT64_MAX - DRIFT_MS};
    if (connection_start(&connection, directory)) {
        connection_run(&connection);
        curl_multi_remove_handle(router->multi, connection.curl);
    }
    curl_easy_cleanup(connection.curl);
    shared_unref(snapshot_finish(&connection.reader));
    buf_free(&connection.pending);
    bool hint = connection.error.code == ERR_FOREIGN_MAP && router->cache_file;
    error_format(error, connection.error.code, "%s: %s%s", directory, connection.error.message,
                 hint ? "; to accept it, delete the cache file and restart" : "");
    return connection.was_fresh;
}

/* From half of delay_ms to all of it, so that routers do not return in step. */
static void back_off(struct partdir_router *router, int64_t delay_ms)
{
    struct timespec noise;
    clock_gettime(CLOCK_MONOTONIC, &noise);
    int64_t until = clock_ms() + delay_ms / 2 + noise.tv_nsec / 1000 % (delay_ms / 2);
    for (int64_t left; !router->stopping && (left = until - clock_ms()) > 0;) {
        tend(router);
        curl_multi_poll(router->multi, NULL, 0, (int)(left < POLL_MS ? left : POLL_MS), NULL);
    }
}

void *feed_run(void *argument)
{
    struct partdir_router *router = argument;
    size_t failures = 0;
    int64_t delay_ms = RETRY_MIN_MS;
    pthread_setname_np(pthread_self(), "partdir-feed");
    for (; !router->stopping; router->turn++) {
        struct error error = {ERR_UNAVAILABLE, "no directory is known"};
        AUTO_BUF directory = {0};
        router_directory(router, 0, &directory);
        if (directory.len && follow(router, buf_text(&directory), &error)) {
            failures = 0;
            delay_ms = RETRY_MIN_MS;
        }
        bool round_failed = !directory.len || ++failures % router->directory_count == 0;
        pthread_mutex_lock(&router->lock);
        router->problem = error;
        router->refused |= round_failed;
        pthread_cond_broadcast(&router->changed);
        pthread_mutex_unlock(&router->lock);
        if (round_failed) {
            back_off(router, delay_ms);
            delay_ms = delay_ms * 2 < RETRY_MAX_MS ? delay_ms * 2 : RETRY_MAX_MS;
        }
    }
    return NULL;
}
