#include "directory/cli/load/parcel.h"

#include "router/base/clock.h"

#define PARCEL_WRITES 2000
#define PARCEL_BYTES (2 * 1024 * 1024)
#define RETRY_MS 30000
#define PAUSE_MIN_MS 100
#define PAUSE_MAX_MS 2000

struct parcel *parcel_new(struct slice table)
{
    struct parcel *parcel = g_new0(struct parcel, 1);
    parcel->call = call_new("POST", "/v1/tables/*/batch", &table);
    parcel->lines = g_array_new(false, false, sizeof(size_t));
    call_set_request_id(parcel->call, NULL);
    buf_add_text(&parcel->call->body, "{\"atomic\":false,\"writes\":[");
    return parcel;
}

void parcel_free(struct parcel *parcel)
{
    call_free(parcel->call);
    g_array_unref(parcel->lines);
    g_free(parcel);
}

void parcel_add(struct parcel *parcel, const struct rowfile_record *record)
{
    struct buf *body = &parcel->call->body;
    buf_add_text(body, parcel->lines->len ? ",{\"key\":" : "{\"key\":");
    json_add_key(body, record->key);
    if (record->row.len) {
        buf_add_text(body, ",\"row\":");
        json_add_key(body, record->row);
    }
    /* As JSON, the value would be parsed and its numbers respelled. */
    buf_add_text(body, ",\"encoding\":\"text\",\"value\":");
    json_add_key(body, record->value);
    buf_add_byte(body, '}');
    g_array_append_vals(parcel->lines, &record->line, 1);
}

bool parcel_is_full(const struct parcel *parcel)
{
    return parcel->lines->len == PARCEL_WRITES || parcel->call->body.len >= PARCEL_BYTES;
}

bool parcel_result(const struct parcel *parcel, size_t index, struct error *error)
{
    json_t *result = json_array_get(json_object_get(parcel->call->reply, "results"), index);
    const char *code, *message;
    if (json_object_get(result, "version"))
        return true;
    if (json_unpack(result, "{s:{s:s,s:s}}", "error", "code", &code, "message", &message) == 0)
        error_format(error, error_named(slice_text(code)), "%s", message);
    else
        *error = parcel->error;
    /* A try whose reply was lost may have written it. */
    if (parcel->call->in_doubt && error->code != ERR_UNMAPPED && error->code != ERR_OUTCOME_UNKNOWN)
        return error_set(error, ERR_OUTCOME_UNKNOWN, "it may have been written by an earlier try; then: %s",
                         error->message);
    return false;
}

static bool may_pass(enum error_code code)
{
    return (error_status(code) == 503 && code != ERR_TOO_FEW_COPIES) || code == ERR_OUTCOME_UNKNOWN;
}

/* Keeps a write's success, and any doubt about it, from an earlier try. */
static void results_merge(json_t *results, json_t *earlier)
{
    for (size_t i = 0; i < json_array_size(earlier); i++) {
        json_t *old = json_array_get(earlier, i);
        const char *code = json_string_value(json_object_get(json_object_get(old, "error"), "code"));
        if (!json_object_get(json_array_get(results, i), "version") &&
            (!code || g_str_equal(code, error_name(ERR_OUTCOME_UNKNOWN))))
            json_array_set(results, i, old);
    }
}

/* True if another try could do better. */
static bool parcel_try(struct parcel *parcel, struct failover *directories)
{
    struct call *call = parcel->call;
    g_autoptr(json_t) earlier = g_steal_pointer(&call->reply);
    if (!failover_send(directories, call, &parcel->error)) {
        call->reply = g_steal_pointer(&earlier);
        return may_pass(parcel->error.code);
    }
    error_format(&parcel->error, ERR_INTERNAL, "the reply has no result for this write");
    results_merge(json_object_get(call->reply, "results"), json_object_get(earlier, "results"));
    struct error error;
    for (size_t i = 0; i < parcel->lines->len; i++)
        if (!parcel_result(parcel, i, &error) && may_pass(error.code))
            return true;
    return false;
}

/* The whole batch goes again: under the same id, a write that was applied just gives its first result. */
void parcel_send(struct parcel *parcel, struct failover *directories)
{
    buf_add_text(&parcel->call->body, "]}");
    int64_t deadline_ms = clock_ms() + RETRY_MS;
    for (int pause_ms = PAUSE_MIN_MS; parcel_try(parcel, directories) && clock_ms() < deadline_ms;
         pause_ms = MIN(2 * pause_ms, PAUSE_MAX_MS))
        g_usleep(pause_ms * 1000UL);
}
