#include "common/feed/feed.h"

bool feed_query_read(const struct request *request, uint64_t *since, struct error *error)
{
    uint64_t format = 0;
    *since = FEED_NO_MAP;
    if (!request_query_number(request, "format", UINT32_MAX, &format, error) ||
        !request_query_number(request, "since", VERSION_MAX, since, error))
        return false;
    return format == MAP_FORMAT ||
           error_set(error, ERR_UNSUPPORTED,
                     "this server serves feed format %d; a directory's /v1/watch is the JSON stream",
                     MAP_FORMAT);
}

bool feed_snapshot_next(struct snapshot_writer *writer, GBytes **piece)
{
    AUTO_BUF out = {0};
    if (writer->map && snapshot_write(writer, &out)) {
        *piece = buf_to_bytes(&out);
        return true;
    }
    shared_unref(writer->map);
    *writer = (struct snapshot_writer){0};
    return false;
}
