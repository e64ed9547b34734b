#include "agent/api/mapshare.h"

static enum stream_step share_next(void *writer, struct stream *stream, GBytes **piece)
{
    (void)stream;
    return feed_snapshot_next(writer, piece) ? STREAM_PIECE : STREAM_END;
}

static void share_release(void *state)
{
    g_autofree struct snapshot_writer *writer = state;
    shared_unref(writer->map);
}

bool map_share(struct request *request, const struct map *map, struct error *error)
{
    static const struct stream_source source = {FEED_TYPE, share_next, share_release};
    uint64_t since;
    if (!feed_query_read(request, &since, error))
        return false;
    if (!map)
        return error_set(error, ERR_UNAVAILABLE, "this agent has no map yet");
    struct snapshot_writer *writer = g_new0(struct snapshot_writer, 1);
    if (since == FEED_NO_MAP || since < map->mark.version)
        writer->map = shared_ref(map);
    return request_stream(request, &source, writer);
}
