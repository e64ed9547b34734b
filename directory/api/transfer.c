/* Importing and exporting pins. */
#include "common/server/stream.h"
#include "directory/api/handlers.h"
#include "directory/api/vetting.h"
#include "directory/ops/commands.h"
#include "directory/ops/import.h"
#include "directory/ops/operation.h"

#define IMPORT_ATTEMPTS 5

static bool format_read(const struct request *request, enum pinfile_format *format, struct error *error)
{
    int choice = -1;
    if (!request_query_choice(request, "format", (const char *const[]){"csv", "jsonl", NULL}, &choice, error))
        return false;
    if (choice >= 0)
        *format = choice ? PINFILE_JSONL : PINFILE_CSV;
    return true;
}

/* Plans and commits until the plan holds. Returns a map that shows the result. */
static const struct map *import_commit(struct request *request, struct import *import,
                                       const struct command *command, struct outcome *outcome,
                                       struct error *error)
{
    for (int attempt = 1;; attempt++) {
        AUTO_MAP map = request_map(request);
        if (!import_plan(import, map, error))
            return NULL;
        if (command->dry_run || !(import->added + import->moved))
            return shared_ref(map);
        g_autoptr(GBytes) change = buf_to_bytes(&import->change);
        import->outdated = false;
        const struct map *result =
            maplog_commit_prepared(api_of(request)->log, command, change, outcome, error);
        if (result || error->code != ERR_CONFLICT || !import->outdated || attempt == IMPORT_ATTEMPTS)
            return result;
    }
}

static bool import_finish(struct request *request, struct import *import, struct error *error)
{
    struct address client = request_client(request);
    struct command command = {decide_import, .actor = request->actor, .client = client.host,
                              .prepared = import};
    struct outcome outcome = {0};
    bool wait;
    if (!operating_read(request, &command, &wait, error))
        return false;
    buf_free(&request->body);
    import->rate = command.rate;
    AUTO_MAP result = import_commit(request, import, &command, &outcome, error);
    if (!result)
        return false;
    g_autoptr(json_t) obstacles = json_array();
    if (command.dry_run && import->reroutes) {
        g_autoptr(json_t) steps = json_pack("[o]", step_move_keys(import->moved, import->involved));
        steps_vet(api_of(request), result, map_table_by_id(result, import->table), steps,
                  buf_slice(&import->change), obstacles);
    }
    if (json_array_size(obstacles))
        return obstacles_reply(request, MOVE_WOULD_FAIL, obstacles);
    json_t *reply = json_pack("{s:s,s:I,s:I,s:I,s:I,s:I}", "table", request->args[0].data, "keys",
                              (json_int_t)pinset_count(&import->pins), "added", (json_int_t)import->added,
                              "moved", (json_int_t)import->moved, "unchanged", (json_int_t)import->unchanged,
                              "copied", (json_int_t)import->copied);
    json_t *operation = outcome.operation ? json_integer((json_int_t)outcome.operation) : NULL;
    json_object_update_new(reply, command.dry_run
                                      ? json_pack("{s:b}", "dry_run", true)
                                      : json_pack("{s:o?,s:s}", "operation", operation, "state", "done"));
    operation_await(request, &outcome, wait, result, reply);
    return true;
}

bool pins_import(struct request *request, struct error *error)
{
    __attribute__((cleanup(import_clear))) struct import import = {0};
    struct pinfile_options options = {PINFILE_DETECT, (const char *)request_query(request, "key_column").data,
                                      (const char *)request_query(request, "target_column").data};
    /* The table, or a partition that the file names, may just have been made through another directory. */
    AUTO_MAP map =
        format_read(request, &options.format, error) ? maplog_newest(api_of(request)->log, error) : NULL;
    return map && import_read(&import, map, request->args[0], buf_slice(&request->body), &options, error) &&
           import_finish(request, &import, error);
}

bool keys_move(struct request *request, struct error *error)
{
    __attribute__((cleanup(import_clear))) struct import import = {0};
    g_autoptr(json_t) body = json_read_object(buf_slice(&request->body), error);
    if (body && !json_object_get(body, "keys"))
        return range_move(request, g_steal_pointer(&body), error);
    AUTO_MAP map = body ? maplog_newest(api_of(request)->log, error) : NULL;
    return map && import_keys(&import, map, request->args[0], body, error) &&
           import_finish(request, &import, error);
}

struct export
{
    const struct map *map;
    const struct table *table;
    enum pinfile_format format;
    enum pinfile_target target;
    struct pin_cursor cursor;
    bool begun;
};

static enum stream_step export_next(void *state, struct stream *stream, GBytes **piece)
{
    (void)stream;
    struct export *export = state;
    enum key_type type = export->table->def.key_type;
    AUTO_BUF out = {0};
    if (!export->begun)
        pinfile_write_header(&out, export->format, export->target);
    export->begun = true;
    for (struct pin pin; out.len < PIECE_BYTES && !out.failed && pins_next(&export->cursor, &pin);) {
        struct key_room room;
        uint8_t digits[20], *end = digits + sizeof digits, *first = decimal_before(end, pin.partition);
        struct slice target = slice_of(first, (size_t)(end - first));
        if (export->target == PINFILE_AGENT)
            target =
                slice_text(map_leader(export->map, table_partition(export->table, pin.partition))->owner.id);
        pinfile_write_row(&out, export->format, type, key_text(type, pin.key, &room), export->target, target);
    }
    if (!out.len && !out.failed)
        return STREAM_END;
    *piece = buf_to_bytes(&out);
    return STREAM_PIECE;
}

static void export_release(void *state)
{
    shared_unref(((struct export *)state)->map);
    g_free(state);
}

bool pins_export(struct request *request, struct error *error)
{
    static const struct stream_source csv = {"text/csv; charset=utf-8", export_next, export_release};
    static const struct stream_source jsonl = {"application/x-ndjson", export_next, export_release};
    AUTO_MAP map = request_map(request);
    struct export export = {.table = table_find(map, request->args[0], error), .format = PINFILE_CSV};
    int by_agent = 0;
    if (!export.table || !format_read(request, &export.format, error) ||
        !request_query_choice(request, "target", (const char *const[]){"partition", "agent", NULL}, &by_agent,
                              error))
        return false;
    export.map = shared_ref(map);
    export.target = by_agent ? PINFILE_AGENT : PINFILE_PARTITION;
    export.cursor.pins = &export.table->pins;
    g_autofree char *version = g_strdup_printf("%" PRIu64, map->mark.version);
    request_set_header(request, "Partdir-Version", version);
    return request_stream(request, export.format == PINFILE_CSV ? &csv : &jsonl,
                          g_memdup2(&export, sizeof export));
}
