#include "common/server/stream.h"

#include "common/server/exchange.h"

#define BLOCK_BYTES 4096 /* used only for HTTP/1.0; chunks go through the connection's own memory */

struct stream {
    struct server *server;
    struct MHD_Connection *connection;
    const struct stream_source *source;
    void *state;
    GBytes *piece;
    size_t sent;
    enum stream_step last;
    GList link;

    GMutex lock; /* a suspend and the note of it happen together, or a wake could fall between them */
    bool suspended;
    bool woken;
};

void stream_wake(struct stream *stream)
{
    g_autoptr(GMutexLocker) held = g_mutex_locker_new(&stream->lock);
    stream->woken = true;
    if (stream->suspended)
        MHD_resume_connection(stream->connection);
    stream->suspended = false;
}

void streams_wake_all(struct server *server)
{
    g_autoptr(GMutexLocker) held = g_mutex_locker_new(&server->streams_lock);
    for (GList *link = server->streams.head; link; link = link->next)
        stream_wake(link->data);
}

/* True if a wake has come since the last call; otherwise suspends the connection if asked to. */
static bool stream_was_woken(struct stream *stream, bool suspend)
{
    g_autoptr(GMutexLocker) held = g_mutex_locker_new(&stream->lock);
    bool woken = stream->woken;
    stream->woken = false;
    if (!woken && suspend) {
        stream->suspended = true;
        MHD_suspend_connection(stream->connection);
    }
    return woken;
}

static ssize_t stream_read(void *context, uint64_t position, char *out, size_t room)
{
    (void)position;
    struct stream *stream = context;
    size_t filled = 0;
    while (filled < room) {
        if (stream->piece) {
            size_t size, len;
            const char *data = g_bytes_get_data(stream->piece, &size);
            if ((len = MIN(size - stream->sent, room - filled)))
                memcpy(out + filled, data + stream->sent, len);
            filled += len;
            if ((stream->sent += len) == size)
                g_clear_pointer(&stream->piece, g_bytes_unref);
            continue;
        }
        if (stream->last == STREAM_END || stream->last == STREAM_FAILED)
            break;
        if (stream->last == STREAM_WAIT && !stream_was_woken(stream, !filled))
            return (ssize_t)filled;
        stream->sent = 0;
        stream->last = stream->source->next(stream->state, stream, &stream->piece);
        if (stream->last == STREAM_PIECE && !stream->piece)
            stream->last = STREAM_FAILED;
        if (stream->last == STREAM_WAIT && stream->server->closing)
            stream->last = STREAM_END;
    }
    if (filled)
        return (ssize_t)filled;
    return stream->last == STREAM_END ? MHD_CONTENT_READER_END_OF_STREAM : MHD_CONTENT_READER_END_WITH_ERROR;
}

static void stream_free(void *context)
{
    struct stream *stream = context;
    stream->source->release(stream->state);
    g_mutex_lock(&stream->server->streams_lock);
    g_queue_unlink(&stream->server->streams, &stream->link);
    g_mutex_unlock(&stream->server->streams_lock);
    g_clear_pointer(&stream->piece, g_bytes_unref);
    g_free(stream);
}

bool request_stream(struct request *request, const struct stream_source *source, void *state)
{
    struct exchange *exchange = exchange_of(request);
    struct stream *stream = g_new(struct stream, 1);
    *stream = (struct stream){exchange->server, exchange->connection, source, state, .link.data = stream};
    g_mutex_lock(&stream->server->streams_lock);
    g_queue_push_tail_link(&stream->server->streams, &stream->link);
    g_mutex_unlock(&stream->server->streams_lock);

    struct MHD_Response *response =
        MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, BLOCK_BYTES, stream_read, stream, stream_free);
    if (response) {
        MHD_add_response_header(response, MHD_HTTP_HEADER_CACHE_CONTROL, "no-store");
        /* A CSV file can be valid JavaScript, which another site could otherwise load as a script. */
        MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
        MHD_add_response_header(response, "X-Accel-Buffering", "no");
    } else {
        stream_free(stream);
    }
    exchange_answer(exchange, MHD_HTTP_OK, source->type, response);
    return true;
}
