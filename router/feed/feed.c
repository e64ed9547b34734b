/* The feed thread: follows one directory at a time, and goes to the next when it fails or falls silent. A
 * peer is consulted alongside, so that neither can hold up the other. */
#include "router/base/clock.h"
#include "router/feed/connection.h"

#define SILENCE_MS 2000 /* two missed heartbeats */
#define STALLED_MS 500  /* a map that is being sent has no such gap */
#define POLL_MS 250
#define RETRY_MIN_MS 50
#define RETRY_MAX_MS 1000

struct feed {
    struct partdir_router *router;
    struct connection directory;
    struct connection peer;
};

static int64_t silence_of(const struct connection *connection)
{
    return clock_ms() - connection->heard_ms;
}

/* Ends a consultation that is over, and starts one that has been asked for. */
static void consult(struct feed *feed)
{
    struct partdir_router *router = feed->router;
    struct connection *directory = &feed->directory, *peer = &feed->peer;
    pthread_mutex_lock(&router->lock);
    AUTO_BUF url = router->peer;
    router->peer = (struct buf){0};
    pthread_mutex_unlock(&router->lock);

    /* The directory would go on from a version that we have left. */
    if (peer->advanced && !directory->ended) {
        directory->ended = true;
        error_format(&directory->error, ERR_UNAVAILABLE, "an agent had a newer map");
    }
    peer->advanced = false;
    bool needless = connection_is_loading(directory) && silence_of(directory) < STALLED_MS;
    if (needless || peer->ended || silence_of(peer) > SILENCE_MS ||
        (url.len && silence_of(peer) > STALLED_MS))
        connection_close(peer);
    if (url.len && !needless && !peer->curl)
        connection_open(peer, router, buf_text(&url), true);
}

/* The keeper judges too, but may be held up by the disk. */
static void tend(struct partdir_router *router)
{
    pthread_mutex_lock(&router->lock);
    router_judge(router);
    pthread_mutex_unlock(&router->lock);
    watchers_notify(router);
}

/* True if the directory was of use for a while. */
static bool follow(struct feed *feed, const char *directory, struct error *error)
{
    struct partdir_router *router = feed->router;
    struct connection *connection = &feed->directory;
    connection_open(connection, router, directory, false);
    while (!router->stopping && !connection->ended) {
        connections_read(router);
        consult(feed);
        if (connection->ended)
            break;
        if (silence_of(connection) > SILENCE_MS) {
            error_format(&connection->error, ERR_UNAVAILABLE, "silent for %d ms", SILENCE_MS);
            break;
        }
        tend(router);
        curl_multi_poll(router->multi, NULL, 0, POLL_MS, NULL);
    }
    connection_close(connection);
    bool hint = connection->error.code == ERR_FOREIGN_MAP && router->cache_file;
    error_format(error, connection->error.code, "%s: %s%s", directory, connection->error.message,
                 hint ? "; to accept it, delete the cache file and restart" : "");
    return connection->was_fresh;
}

/* From half of delay_ms to all of it, so that routers do not return in step. */
static void back_off(struct feed *feed, int64_t delay_ms)
{
    struct partdir_router *router = feed->router;
    struct timespec noise;
    clock_gettime(CLOCK_MONOTONIC, &noise);
    int64_t until = clock_ms() + delay_ms / 2 + noise.tv_nsec / 1000 % (delay_ms / 2);
    for (int64_t left; !router->stopping && (left = until - clock_ms()) > 0;) {
        connections_read(router);
        consult(feed);
        tend(router);
        curl_multi_poll(router->multi, NULL, 0, (int)(left < POLL_MS ? left : POLL_MS), NULL);
    }
}

void *feed_run(void *argument)
{
    struct partdir_router *router = argument;
    struct feed feed = {router};
    size_t failures = 0;
    int64_t delay_ms = RETRY_MIN_MS;
    pthread_setname_np(pthread_self(), "partdir-feed");
    for (; !router->stopping; router->turn++) {
        struct error error = {ERR_UNAVAILABLE, "no directory is known"};
        AUTO_BUF directory = {0};
        router_directory(router, 0, &directory);
        if (directory.len && follow(&feed, buf_text(&directory), &error)) {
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
            back_off(&feed, delay_ms);
            delay_ms = delay_ms * 2 < RETRY_MAX_MS ? delay_ms * 2 : RETRY_MAX_MS;
        }
    }
    connection_close(&feed.peer);
    return NULL;
}
