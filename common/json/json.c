#include "common/json/json.h"

#include <inttypes.h>

json_t *json_read_object(struct slice text, struct error *error)
{
    if (text.len >= 3 && memcmp(text.data, "\xef\xbb\xbf", 3) == 0)
        text = slice_of(text.data + 3, text.len - 3);
    json_error_t problem;
    json_t *json = json_loadb(text.len ? (const char *)text.data : "", text.len,
                              JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL | JSON_DECODE_ANY, &problem);
    if (json_is_object(json))
        return json;
    if (json)
        error_format(error, ERR_BAD_JSON, "expected a JSON object");
    else
        error_format(error, ERR_BAD_JSON, "malformed JSON at line %d, column %d: %s", problem.line,
                     problem.column, problem.text);
    json_decref(json);
    return NULL;
}

bool json_only_fields(json_t *object, const char *known, struct error *error)
{
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
        const char *name = json_object_iter_key(at);
        if (!name_is_listed(known, name))
            return error_set(error, ERR_BAD_REQUEST, "unknown field %s; the fields here are: %s",
                             quote(slice_text(name)).text, known);
    }
    return true;
}

bool json_field_text(json_t *object, const char *name, const char **out, struct error *error)
{
    json_t *value = json_object_get(object, name);
    if (!value || json_is_null(value))
        return true;
    if (!json_is_string(value) || strlen(json_string_value(value)) != json_string_length(value))
        return error_set(error, ERR_BAD_REQUEST, "\"%s\" must be a string without NUL", name);
    *out = json_string_value(value);
    return true;
}

bool json_field_int(json_t *object, const char *name, int64_t min, int64_t max, int64_t *out,
                    struct error *error)
{
    json_t *value = json_object_get(object, name);
    if (!value || json_is_null(value))
        return true;
    if (!json_is_integer(value) || json_integer_value(value) < min || json_integer_value(value) > max)
        return error_set(error, ERR_BAD_REQUEST, "\"%s\" must be a whole number from %" PRId64 " to %" PRId64,
                         name, min, max);
    *out = json_integer_value(value);
    return true;
}

bool base64_read(struct slice encoded, struct buf *out, struct error *error)
{
    gsize len;
    g_autofree guchar *bytes = g_base64_decode((const char *)encoded.data, &len);
    /* GLib skips what it cannot read, which would quietly give other bytes. */
    g_autofree char *again = g_base64_encode(bytes, len);
    if (!slice_equal(slice_text(again), encoded))
        return error_set(error, ERR_BAD_KEY, "this is not standard, padded base64");
    buf_add(out, bytes, len);
    return true;
}

bool json_read_key(json_t *value, enum key_type type, struct buf *scratch, struct slice *text,
                   struct error *error)
{
    if (json_is_string(value)) {
        *text = slice_of(json_string_value(value), json_string_length(value));
        return true;
    }
    json_t *encoded = json_object_get(value, "base64");
    scratch->len = 0;
    if (json_is_integer(value) && type == KEY_INT)
        buf_printf(scratch, "%lld", json_integer_value(value));
    else if (json_object_size(value) != 1 || !json_is_string(encoded))
        return error_set(error, ERR_BAD_KEY, "a key of type %s must be a JSON string%s", key_type_names[type],
                         type == KEY_INT ? " or whole number" : "");
    else if (!base64_read(slice_of(json_string_value(encoded), json_string_length(encoded)), scratch, error))
        return false;
    *text = buf_slice(scratch);
    return !scratch->failed || error_no_memory(error);
}

bool json_read_stored_key(json_t *value, enum key_type type, struct buf *scratch, struct key_room *room,
                          struct slice *text, struct slice *stored, struct error *error)
{
    return json_read_key(value, type, scratch, text, error) && key_check(type, *text, room, stored, error);
}

json_t *json_key(struct slice text)
{
    json_t *string = json_stringn((const char *)text.data, text.len);
    if (string)
        return string;
    g_autofree char *encoded = g_base64_encode(text.data, text.len);
    return json_pack("{s:s}", "base64", encoded);
}

static int dump_piece(const char *data, size_t len, void *out)
{
    buf_add(out, data, len);
    return 0;
}

void json_add(struct buf *out, const json_t *value)
{
    if (json_dump_callback(value, dump_piece, out, JSON_COMPACT | JSON_ENCODE_ANY) != 0)
        out->failed = true;
}

/* Most text needs no escape, and so no jansson value. */
static bool add_plain(struct buf *out, struct slice text)
{
    for (size_t i = 0; i < text.len; i++)
        if (text.data[i] < ' ' || text.data[i] > '~' || text.data[i] == '"' || text.data[i] == '\\')
            return false;
    buf_add_byte(out, '"');
    buf_add(out, text.data, text.len);
    buf_add_byte(out, '"');
    return true;
}

void json_add_key(struct buf *out, struct slice text)
{
    if (add_plain(out, text))
        return;
    g_autoptr(json_t) key = json_key(text);
    json_add(out, key);
}

void json_add_text(struct buf *out, const char *text)
{
    if (!text) {
        buf_add_text(out, "null");
    } else if (!add_plain(out, slice_text(text))) {
        g_autofree char *valid = g_utf8_make_valid(text, -1);
        json_add_key(out, slice_text(valid));
    }
}
