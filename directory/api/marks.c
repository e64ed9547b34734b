/* Marking keys, and listing the marks. */
#include "router/map/marks.h"

#include "directory/api/handlers.h"
#include "directory/api/render.h"
#include "directory/ops/commands.h"
#include "router/base/clock.h"
#include "router/rows/transport.h"

#define CONFIRM_MS 5000
#define ASK_MS 1000
#define RETRY_US 20000

/* Asks for a row under a wrong table id. An agent holds that until it serves from the sender's version, and
 * then answers with its own. */
static bool agent_has_map(const struct api *api, const struct map *map, const struct table *table,
                          const struct agent *agent)
{
    struct row_group group = {slice_text("0"), &(struct row_op){ROW_GET}, 1};
    struct row_request rows = {slice_text(table->def.name), .groups = &group, .count = 1};
    struct row_send send = {.call = &(struct row_call){.request = &rows}, .timeout_ms = ASK_MS};
    g_strlcpy(send.address, agent->owner.address, sizeof send.address);
    row_header_put(&send.body, &rows, table->id ^ 1, map->mark.version);
    row_group_put(&send.body, &group, true);
    CURL *curl = http_handle(api->token);
    bool answered = curl && row_send_prepare(curl, &send, "") &&
                    http_result(curl, curl_easy_perform(curl)) == 200 &&
                    row_result_read(&(struct wire){buf_slice(&send.reply)}, &group);
    curl_easy_cleanup(curl);
    buf_free(&send.body);
    buf_free(&send.reply);
    buf_free(&group.data);
    return answered && group.verdict == ROW_MOVED && group.version >= map->mark.version;
}

/* Followers are waited for because they answer stale reads, but those may lag, so only the leader counts. */
static bool copies_confirm(const struct request *request, struct error *error)
{
    AUTO_MAP map = request_map(request);
    const struct table *table = map_table(map, request->args[0]);
    if (!table || table->def.store != STORE_BUILTIN)
        return true;
    const struct partition *partition =
        table_partition(table, table_place(table, request->args[1]).partition);
    for (unsigned i = 0; partition && i < partition_synced(partition); i++) {
        const struct agent *agent = map_agent(map, partition_copy(partition, i));
        if (agent->owner.live && !agent_has_map(api_of(request), map, table, agent) && i == 0)
            return error_set(
                error, ERR_OUTCOME_UNKNOWN,
                "the map has the change, but the key's leader %s has not confirmed it; repeat the "
                "request",
                agent->owner.id);
    }
    return true;
}

/* Without a body it unmarks. A request that changes nothing is confirmed too, so that it can be repeated. */
static bool mark_commit(struct request *request, json_t *body, struct error *error)
{
    struct address client = request_client(request);
    struct command command = {decide_mark,      .actor = request->actor, .client = client.host,
                              request->args[0], request->args[1],        .body = body};
    AUTO_MAP map = maplog_commit_prepared(api_of(request)->log, &command, NULL, &(struct outcome){0}, error);
    if (!map)
        return false;
    /* Each try is on the newest map, which may have replaced a dead leader. */
    for (int64_t deadline_ms = clock_ms() + CONFIRM_MS; !copies_confirm(request, error); g_usleep(RETRY_US))
        if (clock_ms() >= deadline_ms)
            return false;
    return route_reply(request, map, "", error);
}

bool key_mark(struct request *request, struct error *error)
{
    g_autoptr(json_t) body = body_read(request, error);
    return body && mark_commit(request, body, error);
}

bool key_unmark(struct request *request, struct error *error)
{
    return mark_commit(request, NULL, error);
}

static int entry_compare(const void *a, const void *b)
{
    return slice_compare(((const struct pin *)a)->key, ((const struct pin *)b)->key);
}

bool marks_get(struct request *request, struct error *error)
{
    AUTO_MAP map = request_map(request);
    const struct table *table = table_find(map, request->args[0], error);
    if (!table)
        return false;
    g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(struct pin));
    struct pin_cursor cursor = {&table->marks};
    for (struct pin entry; pins_next(&cursor, &entry);)
        g_array_append_val(entries, entry);
    g_array_sort(entries, entry_compare);

    AUTO_BUF out = {0};
    list_begin(&out, map, "marks");
    for (size_t i = 0; i < entries->len; i++) {
        const struct pin *entry = &g_array_index(entries, struct pin, i);
        struct key_room room;
        buf_add_text(&out, i ? ",{\"key\":" : "{\"key\":");
        json_add_key(&out, key_text(table->def.key_type, entry->key, &room));
        render_mark(&out, entry->partition);
        buf_add_byte(&out, '}');
    }
    return list_reply(request, &out);
}
