#include "common/loop/outbound.h"

#include <glib.h>

#include "router/base/clock.h"

#define IDLE_MS 1000
#define KEPT_CONNECTIONS 1024L
/* Under the servers' idle limit, so that a request is not sent on a connection that is just being closed. */
#define KEPT_SECONDS 45L

struct outbound {
    const char *token;
    CURLM *multi;
    GAsyncQueue *arrivals;
    GSequence *timers;
    GQueue checked; /* the transfers under way that may become obsolete */
    int64_t check_ms;
    GThread *thread;
};

struct errand {
    CURL *curl;
    outbound_done *done;
    int64_t when_ms;
    loop_task *task;
    void *context;
    outbound_check *obsolete;
    GList link;
};

CURL *outbound_handle(struct outbound *outbound)
{
    CURL *curl = http_handle(outbound->token);
    g_assert(curl);
    curl_easy_setopt(curl, CURLOPT_MAXAGE_CONN, KEPT_SECONDS);
    return curl;
}

static void arrive(struct outbound *outbound, struct errand errand)
{
    g_async_queue_push(outbound->arrivals, g_memdup2(&errand, sizeof errand));
    if (g_thread_self() != outbound->thread)
        curl_multi_wakeup(outbound->multi);
}

void outbound_send_until(struct outbound *outbound, CURL *curl, outbound_check *obsolete, outbound_done *done,
                         void *context)
{
    arrive(outbound, (struct errand){curl, done, .context = context, obsolete});
}

void outbound_send(struct outbound *outbound, CURL *curl, outbound_done *done, void *context)
{
    outbound_send_until(outbound, curl, NULL, done, context);
}

void outbound_at(struct outbound *outbound, int64_t when_ms, loop_task *task, void *context)
{
    arrive(outbound, (struct errand){.when_ms = when_ms, task, context});
}

static int errand_compare(const void *left, const void *right, void *unused)
{
    (void)unused;
    const struct errand *a = left, *b = right;
    return (a->when_ms > b->when_ms) - (a->when_ms < b->when_ms);
}

static void finish(struct outbound *outbound, struct errand *errand, CURLcode result)
{
    curl_multi_remove_handle(outbound->multi, errand->curl);
    if (errand->obsolete)
        g_queue_unlink(&outbound->checked, &errand->link);
    errand->done(errand->curl, result, errand->context);
    curl_easy_cleanup(errand->curl);
    g_free(errand);
}

static void arrivals_take(struct outbound *outbound)
{
    for (struct errand *errand; (errand = g_async_queue_try_pop(outbound->arrivals));) {
        if (errand->curl) {
            curl_easy_setopt(errand->curl, CURLOPT_PRIVATE, errand);
            errand->link.data = errand;
            if (errand->obsolete)
                g_queue_push_tail_link(&outbound->checked, &errand->link);
            if (curl_multi_add_handle(outbound->multi, errand->curl) != CURLM_OK)
                finish(outbound, errand, CURLE_OUT_OF_MEMORY);
        } else if (errand->when_ms > clock_ms()) {
            g_sequence_insert_sorted(outbound->timers, errand, errand_compare, NULL);
        } else {
            errand->task(errand->context);
            g_free(errand);
        }
    }
}

/* Returns how long until the next. */
static int timers_run(struct outbound *outbound)
{
    for (GSequenceIter *first;
         !g_sequence_iter_is_end(first = g_sequence_get_begin_iter(outbound->timers));) {
        const struct errand *errand = g_sequence_get(first);
        int64_t left_ms = errand->when_ms - clock_ms();
        if (left_ms > 0)
            return (int)MIN(left_ms, IDLE_MS);
        errand->task(errand->context);
        g_sequence_remove(first);
    }
    return IDLE_MS;
}

/* Returns how long until it should run again. */
static int obsolete_abandon(struct outbound *outbound)
{
    int64_t now_ms = clock_ms();
    if (now_ms >= outbound->check_ms) {
        outbound->check_ms = now_ms + OUTBOUND_CHECK_MS;
        for (GList *link = outbound->checked.head, *next; link; link = next) {
            struct errand *errand = link->data;
            next = link->next;
            if (errand->obsolete(errand->context))
                finish(outbound, errand, HTTP_ABANDONED);
        }
    }
    return outbound->checked.length ? (int)(outbound->check_ms - now_ms) : IDLE_MS;
}

static void *outbound_run(void *argument)
{
    struct outbound *outbound = argument;
    for (;;) {
        int count;
        arrivals_take(outbound);
        curl_multi_perform(outbound->multi, &count);
        for (const CURLMsg *message; (message = curl_multi_info_read(outbound->multi, &count));) {
            char *errand;
            curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &errand);
            finish(outbound, (struct errand *)errand, message->data.result);
        }
        int check_ms = obsolete_abandon(outbound), timer_ms = timers_run(outbound);
        if (g_async_queue_length(outbound->arrivals) <= 0)
            curl_multi_poll(outbound->multi, NULL, 0, MIN(check_ms, timer_ms), NULL);
    }
    return NULL;
}

struct outbound *outbound_start(const char *token)
{
    struct outbound *outbound = g_new0(struct outbound, 1);
    outbound->token = token;
    /* The first handle sets up libcurl. */
    curl_easy_cleanup(outbound_handle(outbound));
    outbound->multi = curl_multi_init();
    curl_multi_setopt(outbound->multi, CURLMOPT_MAXCONNECTS, KEPT_CONNECTIONS);
    outbound->arrivals = g_async_queue_new();
    outbound->timers = g_sequence_new(g_free);
    outbound->thread = g_thread_new("outbound", outbound_run, outbound);
    return outbound;
}
