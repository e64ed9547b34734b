/* Reading the map's tables, partitions and agents, and the directory's own state. */
#include "directory/api/handlers.h"
#include "directory/api/render.h"
#include "directory/plan/copies.h"

bool home_get(struct request *request, struct error *error)
{
    (void)error;
    AUTO_BUF out = {0};
    buf_add_text(&out, "partdir " PARTDIR_VERSION "\n\n"
                       "With D set to this server's URL, try:\n\n"
                       "  curl $D/v1/agents\n"
                       "  curl $D/v1/tables/tenants -X PUT -d '{\"scheme\":\"directory\"}'\n"
                       "  curl $D/v1/tables/tenants/keys/acme -X POST\n"
                       "  curl $D/v1/tables/tenants/keys/acme\n"
                       "  curl $D/v1/tables/tenants/keys/acme -X PUT -d '{\"agent\":\"a2\"}'\n"
                       "  curl $D/v1/history\n"
                       "  curl $D/v1/watch -N");
    return request_reply(request, 200, "text/plain; charset=utf-8", &out);
}

bool health_get(struct request *request, struct error *error)
{
    (void)error;
    struct maplog *log = api_of(request)->log;
    AUTO_MAP map = request_map(request);
    return request_reply_json(request, 200,
                              json_pack("{s:s,s:o,s:I,s:b,s:b,s:b}", "status", "ok", "cluster",
                                        json_sprintf("%016" PRIx64, map->mark.cluster), "version",
                                        (json_int_t)map->mark.version, "stale", maplog_is_stale(log),
                                        "planner", maplog_is_planner(log), "paused", map->paused));
}

void list_begin(struct buf *out, const struct map *map, const char *name)
{
    buf_printf(out, "{\"version\":%" PRIu64 ",\"%s\":[", map->mark.version, name);
}

bool list_reply(struct request *request, struct buf *out)
{
    buf_add_text(out, "]}");
    return request_reply(request, 200, TYPE_JSON, out);
}

static int slot_compare(const void *a, const void *b, void *map)
{
    return strverscmp(map_agent(map, *(const uint16_t *)a)->owner.id,
                      map_agent(map, *(const uint16_t *)b)->owner.id);
}

bool agents_get(struct request *request, struct error *error)
{
    AUTO_MAP map = request_map(request);
    g_autofree uint32_t *copies = map_count_copies(map);
    if (!copies)
        return error_no_memory(error);
    g_autofree uint32_t *leads = plan_count_leads(map);
    g_autoptr(GArray) slots = g_array_new(FALSE, FALSE, sizeof(uint16_t));
    for (uint16_t slot = 0; slot < map->agents->count; slot++)
        if (map_agent(map, slot))
            g_array_append_val(slots, slot);
    g_array_sort_with_data(slots, slot_compare, (void *)map);

    AUTO_BUF out = {0};
    list_begin(&out, map, "agents");
    for (size_t i = 0; i < slots->len; i++) {
        uint16_t slot = g_array_index(slots, uint16_t, i);
        const struct agent *agent = map_agent(map, slot);
        buf_add_text(&out, i ? ",{" : "{");
        render_owner_fields(&out, &agent->owner);
        buf_printf(&out, ",\"store\":\"%s\",\"weight\":%.7g,\"partitions\":%u,\"leads\":%u",
                   store_names[agent->store], (double)agent->weight / WEIGHT_UNIT, copies[slot], leads[slot]);
        render_labels(&out, agent->labels);
        render_flag(&out, ",\"cordoned\":", map->agents->at[slot].cordoned);
        buf_add_byte(&out, '}');
    }
    return list_reply(request, &out);
}

bool tables_get(struct request *request, struct error *error)
{
    (void)error;
    AUTO_MAP map = request_map(request);
    AUTO_BUF out = {0};
    list_begin(&out, map, "tables");
    for (size_t i = 0; i < map->names->count; i++) {
        render_next(&out);
        render_table(&out, map, map_table_by_id(map, map->names->ids[i]));
    }
    return list_reply(request, &out);
}

bool table_reply(struct request *request, const struct map *map, struct error *error)
{
    const struct table *table = table_find(map, request->args[0], error);
    if (!table)
        return false;
    AUTO_BUF out = {0};
    render_table(&out, map, table);
    return request_reply(request, 200, TYPE_JSON, &out);
}

bool table_get(struct request *request, struct error *error)
{
    AUTO_MAP map = request_map(request);
    return table_reply(request, map, error);
}

struct partition_listing {
    const struct map *map;
    struct span_index spans;
    uint32_t next;
    bool begun;
    bool ended;
};

static enum stream_step partitions_next(void *state, struct stream *stream, GBytes **piece)
{
    (void)stream;
    struct partition_listing *listing = state;
    if (listing->ended)
        return STREAM_END;
    AUTO_BUF out = {0};
    if (!listing->begun)
        list_begin(&out, listing->map, "partitions");
    const struct partition *partition = NULL;
    for (;
         out.len < PIECE_BYTES && (partition = paged_next(listing->spans.table->partitions, &listing->next));
         listing->next++) {
        buf_add_text(&out, listing->begun ? ",{" : "{");
        render_partition_fields(&out, listing->map, partition, &listing->spans);
        render_partition_health(&out, listing->map, listing->spans.table, partition);
        buf_add_byte(&out, '}');
        listing->begun = true;
    }
    if ((listing->ended = !partition))
        buf_add_text(&out, "]}\n");
    *piece = buf_to_bytes(&out);
    return STREAM_PIECE;
}

static void partitions_release(void *state)
{
    g_autofree struct partition_listing *listing = state;
    span_index_clear(&listing->spans);
    shared_unref(listing->map);
}

/* Streamed, so that slow clients do not each hold the whole of a long listing. */
bool partitions_get(struct request *request, struct error *error)
{
    static const struct stream_source source = {TYPE_JSON, partitions_next, partitions_release};
    AUTO_MAP map = request_map(request);
    const struct table *table = table_find(map, request->args[0], error);
    if (!table)
        return false;
    struct partition_listing listing = {shared_ref(map)};
    span_index_build(&listing.spans, table);
    return request_stream(request, &source, g_memdup2(&listing, sizeof listing));
}
