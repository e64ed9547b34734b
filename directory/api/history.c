/* Reading the history and the operations. */
#include "directory/api/handlers.h"

#define LIMIT_DEFAULT 100
#define LIMIT_MAX 100000

/* The query's filters, as the fields that a note must have. */
static json_t *filter_new(const struct request *request)
{
    json_t *filter = json_object();
    AUTO_MAP map = request_map(request);
    const struct table *table = map_table(map, request_query(request, "table"));
    for (const char *const *name = (const char *const[]){"table", "state", "key", NULL}; *name; name++) {
        struct key_room room, text_room;
        struct slice value = request_query(request, *name), stored;
        /* An int or uuid may be spelled otherwise than in the history. */
        if (table && strcmp(*name, "key") == 0 && key_parse(table->def.key_type, value, &room, &stored))
            value = key_text(table->def.key_type, stored, &text_room);
        if (value.data)
            json_object_set_new(filter, *name, json_key(value));
    }
    return filter;
}

static bool filter_passes(json_t *filter, const struct note *note)
{
    g_autoptr(json_t) fields = json_object_size(filter) ? note_json(note) : NULL;
    const char *name;
    json_t *wanted;
    json_object_foreach (filter, name, wanted)
        if (!json_equal(wanted, json_object_get(fields, name)))
            return false;
    return true;
}

static bool notes_reply(struct request *request, enum ledger_part part, const char *name, struct error *error)
{
    uint64_t limit = LIMIT_DEFAULT, before = UINT64_MAX;
    if (!request_query_number(request, "limit", LIMIT_MAX, &limit, error) ||
        !request_query_number(request, "before", VERSION_MAX, &before, error))
        return false;
    g_autoptr(json_t) filter = filter_new(request);
    g_autoptr(GPtrArray) notes = maplog_notes(api_of(request)->log, part);
    AUTO_BUF out = {0};
    buf_printf(&out, "{\"%s\":[", name);
    for (size_t i = notes->len, listed = 0; i-- && listed < limit;) {
        const struct note *note = notes->pdata[i];
        if (note->id < before && filter_passes(filter, note)) {
            buf_add_text(&out, listed++ ? "," : "");
            buf_add(&out, note->json, note->len);
        }
    }
    buf_add_text(&out, "]}");
    return request_reply(request, 200, TYPE_JSON, &out);
}

bool history_get(struct request *request, struct error *error)
{
    return notes_reply(request, LEDGER_HISTORY, "history", error);
}

bool operations_get(struct request *request, struct error *error)
{
    static const char *const states[] = {"running", "done", "failed", "cancelled", NULL};
    return request_query_choice(request, "state", states, &(int){0}, error) &&
           notes_reply(request, LEDGER_OPERATIONS, "operations", error);
}

bool operation_get(struct request *request, struct error *error)
{
    uint64_t id;
    bool running;
    if (!request_id(request, 0, "operation", &id, error))
        return false;
    json_t *operation = maplog_operation(api_of(request)->log, id, &running);
    return operation ? request_reply_json(request, 200, operation)
                     : error_set(error, ERR_NOT_FOUND,
                                 "there is no operation %" PRIu64 ", or it ended long ago", id);
}
