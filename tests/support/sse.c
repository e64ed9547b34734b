#include "tests/support/sse.h"

#include "router/http/client.h"

struct sse {
    CURLM *multi;
    CURL *curl;
    struct curl_slist *headers;
    struct buf received;
    size_t parsed;
    struct sse_event event;
};

static void sse_receive(struct sse *sse, int64_t deadline_ms)
{
    size_t before = sse->received.len;
    int running;
    while (curl_multi_perform(sse->multi, &running) == CURLM_OK && sse->received.len == before) {
        if (!running || clock_ms() >= deadline_ms)
            check_fail("the stream %s after: %s", running ? "fell silent" : "ended",
                       buf_text(&sse->received));
        curl_multi_poll(sse->multi, NULL, 0, 100, NULL);
    }
}

struct sse *sse_open(const char *url, const char *header)
{
    struct sse *sse = g_new0(struct sse, 1);
    sse->multi = curl_multi_init();
    sse->curl = http_handle(NULL);
    sse->headers = header ? curl_slist_append(NULL, header) : NULL;
    curl_easy_setopt(sse->curl, CURLOPT_URL, url);
    curl_easy_setopt(sse->curl, CURLOPT_HTTPHEADER, sse->headers);
    curl_easy_setopt(sse->curl, CURLOPT_WRITEFUNCTION, http_collect);
    curl_easy_setopt(sse->curl, CURLOPT_WRITEDATA, &sse->received);
    curl_multi_add_handle(sse->multi, sse->curl);
    sse_receive(sse, clock_ms() + PATIENCE_MS);

    const char *type = NULL;
    curl_easy_getinfo(sse->curl, CURLINFO_CONTENT_TYPE, &type);
    if (!type || !g_str_has_prefix(type, "text/event-stream"))
        check_fail("%s is not an event stream: %s", url, buf_text(&sse->received));
    return sse;
}

void sse_close(struct sse *sse)
{
    curl_multi_remove_handle(sse->multi, sse->curl);
    curl_easy_cleanup(sse->curl);
    curl_multi_cleanup(sse->multi);
    curl_slist_free_all(sse->headers);
    json_decref(sse->event.data);
    buf_free(&sse->received);
    g_free(sse);
}

static char *line_read(struct sse *sse, int64_t deadline_ms)
{
    uint8_t *end;
    while (!(end = memchr(sse->received.data + sse->parsed, '\n', sse->received.len - sse->parsed)))
        sse_receive(sse, deadline_ms);
    uint8_t *start = sse->received.data + sse->parsed;
    sse->parsed += end + 1 - start;
    return g_strndup((char *)start, end - start);
}

const struct sse_event *sse_next(struct sse *sse)
{
    int64_t deadline_ms = clock_ms() + PATIENCE_MS;
    struct sse_event *event = &sse->event;
    json_decref(event->data);
    *event = (struct sse_event){.name = "message", .id = -1};
    for (;;) {
        g_autofree char *line = line_read(sse, deadline_ms);
        if (!*line && event->data)
            return event;
        if (g_str_has_prefix(line, "id: "))
            event->id = g_ascii_strtoll(line + strlen("id: "), NULL, 10);
        if (g_str_has_prefix(line, "event: "))
            event->name = g_intern_string(line + strlen("event: "));
        if (g_str_has_prefix(line, "data: ") &&
            !(event->data = json_loads(line + strlen("data: "), JSON_ALLOW_NUL, NULL)))
            check_fail("an event is not JSON: %s", line);
    }
}

const struct sse_event *sse_skip_heartbeats(struct sse *sse)
{
    WAIT_UNTIL(strcmp(sse_next(sse)->name, "heartbeat") != 0);
    return &sse->event;
}
