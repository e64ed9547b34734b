/* The two streams of changes: server-sent events for any client, and frames for libpartdir. */
#include "common/feed/feed.h"
#include "directory/api/handlers.h"
#include "router/base/clock.h"

struct subscriber {
    struct api *api;
    struct stream *stream;
    bool frames;
    bool has_map;
    uint64_t version; /* what it has been sent */
    uint64_t beat;    /* the last heartbeat it was sent; none matches at first */
    bool greeted;
    GBytes *queued;
    struct snapshot_writer snapshot;
};

static GBytes *beat_new(const struct subscriber *subscriber, struct mark mark)
{
    AUTO_BUF out = {0};
    bool stale = maplog_is_stale(subscriber->api->log) || mark.version < subscriber->version;
    if (subscriber->frames)
        frame_put_beat(&out, mark, stale, clock_ms());
    else
        buf_printf(&out, "event: heartbeat\ndata: {\"version\":%" PRIu64 ",\"stale\":%s}\n\n", mark.version,
                   stale ? "true" : "false");
    return buf_to_bytes(&out);
}

static enum stream_step subscriber_next(void *state, struct stream *stream, GBytes **piece)
{
    struct subscriber *subscriber = state;
    struct hub *hub = &subscriber->api->hub;
    subscriber->stream = stream;
    if ((*piece = g_steal_pointer(&subscriber->queued)) || feed_snapshot_next(&subscriber->snapshot, piece))
        return STREAM_PIECE;

    g_autoptr(GMutexLocker) held = g_mutex_locker_new(&hub->lock);
    struct mark mark = hub->map->mark;
    const struct hub_entry *entry = subscriber->has_map ? hub_entry(hub, subscriber->version + 1) : NULL;
    bool behind = !subscriber->has_map || subscriber->version < mark.version;
    if (subscriber->frames && !subscriber->greeted && behind) {
        /* A router checks whose map this is before it takes any of it. */
        *piece = beat_new(subscriber, mark);
    } else if (entry) {
        *piece = g_bytes_ref(subscriber->frames ? entry->header : entry->event);
        subscriber->queued = subscriber->frames ? g_bytes_ref(entry->change) : NULL;
        subscriber->version++;
    } else if (behind) {
        subscriber->has_map = true;
        subscriber->version = mark.version;
        if (subscriber->frames)
            subscriber->snapshot.map = shared_ref(hub->map);
        *piece = subscriber->frames ? g_bytes_new_static("", 0) : reset_event(mark.version);
    } else if (subscriber->beat != hub->beat) {
        subscriber->beat = hub->beat;
        *piece = beat_new(subscriber, mark);
    } else {
        g_hash_table_add(hub->waiting, stream);
        return STREAM_WAIT;
    }
    subscriber->greeted = true;
    return STREAM_PIECE;
}

static void subscriber_release(void *state)
{
    struct subscriber *subscriber = state;
    struct hub *hub = &subscriber->api->hub;
    g_mutex_lock(&hub->lock);
    g_hash_table_remove(hub->waiting, subscriber->stream);
    g_mutex_unlock(&hub->lock);
    shared_unref(subscriber->snapshot.map);
    g_clear_pointer(&subscriber->queued, g_bytes_unref);
    g_free(subscriber);
}

static bool subscribe(struct request *request, bool frames, uint64_t since)
{
    static const struct stream_source as_events = {"text/event-stream", subscriber_next, subscriber_release};
    static const struct stream_source as_frames = {FEED_TYPE, subscriber_next, subscriber_release};
    bool has_map = since != FEED_NO_MAP;
    struct subscriber subscriber = {api_of(request), NULL, frames, has_map, has_map ? since : 0, UINT64_MAX};
    return request_stream(request, frames ? &as_frames : &as_events,
                          g_memdup2(&subscriber, sizeof subscriber));
}

bool watch_get(struct request *request, struct error *error)
{
    struct hub *hub = &api_of(request)->hub;
    g_mutex_lock(&hub->lock);
    uint64_t since = hub->map->mark.version;
    g_mutex_unlock(&hub->lock);
    const char *last = request_header(request, "Last-Event-ID");
    if (!request_query_number(request, "since", VERSION_MAX, &since, error))
        return false;
    if (last && *last && !number_parse(slice_text(last), VERSION_MAX, &since))
        return error_set(error, ERR_BAD_REQUEST, "Last-Event-ID must be a version");
    return subscribe(request, false, since);
}

bool feed_get(struct request *request, struct error *error)
{
    uint64_t since;
    return feed_query_read(request, &since, error) && subscribe(request, true, since);
}
