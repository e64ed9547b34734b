/* Lookups, answered from memory on the server's own threads. */
#include "directory/api/handlers.h"
#include "directory/api/render.h"
#include "directory/ops/commands.h"
#include "router/map/marks.h"

#define BATCH_MAX 10000

bool route_reply(struct request *request, const struct map *map, const char *extra, struct error *error)
{
    struct key_room room, text_room;
    struct slice stored;
    const struct table *table = table_find(map, request->args[0], error);
    if (!table || !key_check(table->def.key_type, request->args[1], &room, &stored, error))
        return false;
    struct placement placement = table_place_stored(table, stored);
    if (placement.status != PARTDIR_OK && !extra)
        return unmapped_error(table, request->args[1], error);

    AUTO_BUF out = {0};
    render_text(&out, "{\"table\":", table->def.name);
    buf_add_text(&out, ",\"key\":");
    json_add_key(&out, key_text(table->def.key_type, stored, &text_room));
    render_flag(&out, ",\"pinned\":", placement.pinned);
    render_mark(&out, key_mark_of_stored(table, stored));
    render_number(&out, ",\"version\":", map->mark.version);
    render_flag(&out, ",\"stale\":", maplog_is_stale(api_of(request)->log));
    buf_add_byte(&out, ',');
    if (placement.status == PARTDIR_OK) {
        char etag[ETAG_MAX];
        etag_write(etag, table, placement);
        request_set_header(request, "ETag", etag);
    }
    render_route_fields(&out, map, table_partition(table, placement.partition));
    if (extra)
        buf_add_text(&out, extra);
    buf_add_byte(&out, '}');
    return request_reply(request, 200, TYPE_JSON, &out);
}

bool key_get(struct request *request, struct error *error)
{
    bool ok = route_reply(request, cell_enter(maplog_cell(api_of(request)->log)), NULL, error);
    cell_leave();
    return ok;
}

/* Routes are per partition, so marks go by the key's index. */
static void marks_render(struct buf *out, const struct table *table, const struct partdir_key *keys,
                         size_t first, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        enum partdir_mark mark = key_mark_of(table, slice_of(keys[i].data, keys[i].len));
        if (!mark)
            continue;
        render_next(out);
        render_number(out, "\"", first + i);
        render_text(out, "\":", key_mark_name(mark));
    }
}

/* Places keys[first] and up to PLACE_BATCH - 1 after it, and appends their marks. */
static bool group_place(const struct table *table, json_t *keys, size_t first, size_t count,
                        struct placement *out, struct buf *marks, struct error *error)
{
    struct partdir_key texts[PLACE_BATCH] = {0};
    struct buf scratch[PLACE_BATCH] = {0};
    size_t bad = count;
    for (size_t i = 0; i < count && bad == count; i++) {
        struct slice text = {0};
        if (!json_read_key(json_array_get(keys, first + i), table->def.key_type, &scratch[i], &text, error))
            bad = i;
        texts[i] = (struct partdir_key){text.data, text.len};
    }
    table_place_batch(table, texts, bad, out);
    if (table->marks.count)
        marks_render(marks, table, texts, first, bad);
    for (size_t i = 0; i < bad; i++) {
        struct key_room room;
        struct slice stored;
        if (out[i].status == PARTDIR_BAD_KEY &&
            !key_check(table->def.key_type, slice_of(texts[i].data, texts[i].len), &room, &stored, error))
            bad = i;
    }
    for (size_t i = 0; i < count; i++)
        if (scratch[i].data)
            buf_free(&scratch[i]);
    return bad == count || error_prefix(error, "keys[%zu]", first + bad);
}

static void batch_render(struct buf *out, const struct map *map, const struct table *table,
                         const struct placement *placements, size_t count)
{
    buf_add_text(out, ",\"partitions\":[");
    for (size_t i = 0; i < count; i++) {
        render_next(out);
        if (placements[i].status == PARTDIR_OK)
            buf_add_decimal(out, placements[i].partition);
        else
            buf_add_text(out, "null");
    }
    buf_add_text(out, "],\"routes\":{");
    g_autoptr(GHashTable) listed = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < count; i++) {
        uint32_t id = placements[i].partition;
        if (placements[i].status != PARTDIR_OK || !g_hash_table_add(listed, GUINT_TO_POINTER(id)))
            continue;
        render_next(out);
        render_number(out, "\"", id);
        buf_add_text(out, "\":{");
        render_route_fields(out, map, table_partition(table, id));
        buf_add_byte(out, '}');
    }
    buf_add_text(out, "}}");
}

bool keys_lookup(struct request *request, struct error *error)
{
    AUTO_MAP map = request_map(request);
    const struct table *table = table_find(map, request->args[0], error);
    g_autoptr(json_t) body = table ? json_read_object(buf_slice(&request->body), error) : NULL;
    if (!body || !json_only_fields(body, "keys", error))
        return false;
    json_t *keys = json_object_get(body, "keys");
    size_t count = json_array_size(keys);
    if (!json_is_array(keys))
        return error_set(error, ERR_BAD_REQUEST, "\"keys\" must be an array");
    if (count > BATCH_MAX)
        return error_set(error, ERR_TOO_LARGE, "a lookup takes at most %d keys, not %zu", BATCH_MAX, count);

    AUTO_BUF out = {0};
    render_number(&out, "{\"version\":", map->mark.version);
    render_flag(&out, ",\"stale\":", maplog_is_stale(api_of(request)->log));
    buf_add_text(&out, ",\"marks\":{");
    g_autofree struct placement *placements = g_new(struct placement, count + 1);
    for (size_t done = 0; done < count; done += PLACE_BATCH)
        if (!group_place(table, keys, done, MIN(count - done, PLACE_BATCH), placements + done, &out, error))
            return false;
    buf_add_byte(&out, '}');
    batch_render(&out, map, table, placements, count);
    return request_reply(request, 200, TYPE_JSON, &out);
}
