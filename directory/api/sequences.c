/* Showing the sequences behind a table's ids, and interleaving them across its servers. */
#include "directory/api/canvass.h"
#include "directory/api/handlers.h"

#define STRIDE_MAX 1024

static GArray *servers_read(const struct request *request, const struct map *map, struct error *error)
{
    const struct table *table = map ? canvass_table(map, request->args[0], error) : NULL;
    g_autoptr(GArray) servers = table ? canvass_new(api_of(request), map, table, "sequences", error) : NULL;
    return servers && canvass_run(servers, error) ? g_steal_pointer(&servers) : NULL;
}

/* Lists what each server has said, and raises the members of `highest` to the maxima. */
static json_t *sequences_list(GArray *servers, json_t *highest)
{
    json_t *list = json_array(), *value;
    const char *name;
    EACH_RESPONDENT (server, servers)
        json_object_foreach (json_object_get(server->reply, "highest"), name, value) {
            json_t *known = json_object_get(highest, name);
            if (!known || json_integer_value(known) < json_integer_value(value))
                json_object_set(highest, name, value);
            json_array_append_new(list, json_pack("{s:s,s:s,s:O}", "sequence", name, "agent",
                                                  server->agent->owner.id, "highest", value));
        }
    return list;
}

bool sequences_get(struct request *request, struct error *error)
{
    AUTO_MAP map = request_map(request);
    g_autoptr(GArray) servers = servers_read(request, map, error);
    g_autoptr(json_t) highest = json_object();
    return servers && request_reply_json(request, 200,
                                         json_pack("{s:s,s:o}", "table", request->args[0].data, "sequences",
                                                   sequences_list(servers, highest)));
}

bool sequences_interleave(struct request *request, struct error *error)
{
    g_autoptr(json_t) body = body_read(request, error);
    int64_t stride = 0;
    bool dry_run = false;
    if (!body || !json_only_fields(body, "stride", error) ||
        !json_field_int(body, "stride", 1, STRIDE_MAX, &stride, error) ||
        !request_query_flag(request, "dry_run", &dry_run, error))
        return false;
    AUTO_MAP map = maplog_newest(api_of(request)->log, error);
    g_autoptr(GArray) servers = servers_read(request, map, error);
    if (!servers)
        return false;
    stride = stride ? stride : servers->len;
    if (stride < servers->len)
        return error_set(error, ERR_BAD_REQUEST, "the stride must be at least %u, the number of servers",
                         servers->len);

    g_autoptr(json_t) highest = json_object();
    g_autoptr(json_t) list = sequences_list(servers, highest);
    size_t row = 0;
    json_int_t index = 0;
    EACH_RESPONDENT (server, servers) {
        for (size_t left = json_object_size(json_object_get(server->reply, "highest")); left; left--)
            json_object_set_new(json_array_get(list, row++), "remainder", json_integer(index));
        server->body =
            json_pack("{s:O,s:I,s:I}", "highest", highest, "index", index++, "stride", (json_int_t)stride);
    }
    if (!dry_run && !canvass_run(servers, error))
        return error_prefix(error, "only some servers may be interleaved, so repeat this");
    return request_reply_json(request, 200,
                              json_pack("{s:s,s:I,s:b,s:O}", "table", request->args[0].data, "stride",
                                        (json_int_t)stride, "dry_run", dry_run, "sequences", list));
}
