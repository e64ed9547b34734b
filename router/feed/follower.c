#include "router/feed/follower.h"

static bool take_beat(const struct map *held, struct slice body, struct follower_step *out,
                      struct error *error)
{
    struct wire in = {body};
    struct mark mark;
    if (!mark_read(&in, &mark, error) || (held && !mark_follows(held->mark, mark, error)))
        return false;
    out->caught_up = held && held->mark.version == mark.version;
    out->stale = wire_number(&in, 1);
    out->sent_ms = (int64_t)wire_number(&in, INT64_MAX);
    out->stale |= in.failed;
    return true;
}

bool follower_take(struct snapshot_reader *reader, const struct map *held, const struct frame *frame,
                   struct follower_step *out, struct error *error)
{
    *out = (struct follower_step){0};
    if (frame->kind == FRAME_BEAT)
        return take_beat(held, frame->body, out, error);
    if (frame->kind == FRAME_CHANGE && held && !reader->draft) {
        struct change_frame change;
        return change_frame_read(frame->body, &change, error) &&
               (out->next = change_frame_follow(held, &change, error));
    }
    if (!snapshot_read(frame, reader, error) || !map_follows(held, reader->draft, error))
        return false;
    if (reader->complete)
        out->next = snapshot_finish(reader);
    return true;
}
