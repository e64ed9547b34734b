#include "agent/mover/courier.h"

#include <glib.h>
#include <stdatomic.h>

/* A chunk may ask for a checksum of all the rows. */
#define CHUNK_MS 3600000
#define KEEPALIVE_SECONDS 5L

struct courier {
    struct outbound *outbound;
    char *url;
    GAsyncQueue *answers;
    bool sending;
    atomic_bool abandoned;
    struct buf body;
    struct buf reply;
    long status;
    CURLcode result;
};

struct courier *courier_new(struct outbound *outbound, const char *url)
{
    struct courier *courier = g_new(struct courier, 1);
    *courier = (struct courier){outbound, g_strdup(url), g_async_queue_new()};
    return courier;
}

void courier_free(struct courier *courier)
{
    courier->abandoned = true;
    if (courier->sending)
        g_async_queue_pop(courier->answers);
    g_async_queue_unref(courier->answers);
    buf_free(&courier->body);
    buf_free(&courier->reply);
    g_free(courier->url);
    g_free(courier);
}

static bool is_abandoned(void *courier)
{
    return ((struct courier *)courier)->abandoned;
}

static void answered(CURL *curl, CURLcode result, void *context)
{
    struct courier *courier = context;
    g_autoptr(GAsyncQueue) answers = g_async_queue_ref(courier->answers);
    courier->status = http_result(curl, result);
    courier->result = result;
    g_async_queue_push(answers, courier);
}

void courier_send(struct courier *courier, struct buf *chunk)
{
    struct buf spare = courier->body;
    courier->body = *chunk;
    *chunk = spare;
    chunk->len = courier->reply.len = 0;
    courier->sending = true;
    CURL *curl = outbound_handle(courier->outbound);
    curl_easy_setopt(curl, CURLOPT_URL, courier->url);
    curl_easy_setopt(curl, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(curl, CURLOPT_TCP_KEEPIDLE, KEEPALIVE_SECONDS);
    curl_easy_setopt(curl, CURLOPT_TCP_KEEPINTVL, KEEPALIVE_SECONDS);
    http_post(curl, buf_slice(&courier->body), &courier->reply, CHUNK_MS);
    outbound_send_until(courier->outbound, curl, is_abandoned, answered, courier);
}

bool courier_await(struct courier *courier, int64_t deadline_ms, struct error *error)
{
    if (!courier->sending)
        return true;
    if (!g_async_queue_timeout_pop(courier->answers, MAX(deadline_ms * 1000 - g_get_monotonic_time(), 0)))
        return error_set(error, ERR_BEHIND, "it had not applied the last changes yet");
    courier->sending = false;
    return courier->status == 200 ||
           (courier->status ? http_refusal(courier->status, buf_slice(&courier->reply), error)
                            : error_set(error, ERR_UNAVAILABLE, "%s", curl_easy_strerror(courier->result)));
}
