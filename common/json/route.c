#include "common/json/route.h"

#include "router/map/marks.h"

void render_owner_fields(struct buf *out, const struct partdir_owner *owner)
{
    render_text(out, "\"id\":", owner->id);
    render_text(out, ",\"address\":", owner->address);
    render_text(out, ",\"endpoint\":", owner->endpoint);
    render_text(out, ",\"zone\":", owner->zone);
    render_flag(out, ",\"live\":", owner->live);
}

void render_owner(struct buf *out, const struct partdir_owner *owner)
{
    buf_add_byte(out, '{');
    render_owner_fields(out, owner);
    buf_add_byte(out, '}');
}

void render_mark(struct buf *out, enum partdir_mark mark)
{
    render_text(out, ",\"mark\":", key_mark_name(mark));
}

void render_route_fields(struct buf *out, const struct map *map, const struct partition *partition)
{
    if (!partition) {
        buf_add_text(out, "\"partition\":null,\"epoch\":null,\"owner\":null,\"followers\":[]");
        return;
    }
    render_number(out, "\"partition\":", partition->id);
    render_number(out, ",\"epoch\":", partition->epoch);
    buf_add_text(out, ",\"owner\":");
    render_owner(out, &map_leader(map, partition)->owner);
    buf_add_text(out, ",\"followers\":[");
    for (size_t i = 0; i < partition->follower_count; i++) {
        render_next(out);
        render_owner(out, &map_agent(map, partition->followers[i])->owner);
    }
    buf_add_byte(out, ']');
}
