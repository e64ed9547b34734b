#include "directory/records/pinjsonl.h"

#include "common/json/json.h"
#include "directory/records/jsontext.h"
#include "directory/records/pincolumns.h"

static json_t *parse_object(struct slice line, struct error *error)
{
    json_error_t problem;
    json_t *json = json_loadb((const char *)line.data, line.len,
                              JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL | JSON_DECODE_ANY, &problem);
    if (json_is_object(json))
        return json;
    if (json)
        error_format(error, ERR_BAD_FILE, "expected an object such as {\"key\":\"acme\",\"partition\":3}");
    else if (json_error_code(&problem) == json_error_premature_end_of_input)
        error_format(error, ERR_BAD_FILE,
                     "the JSON does not end on this line; JSON Lines has one whole object on each line, so "
                     "convert pretty-printed JSON with jq -c");
    else if (json_error_code(&problem) == json_error_numeric_overflow)
        error_format(error, ERR_BAD_FILE, "a number does not fit in 64 bits; write it as a string");
    else
        error_format(error, ERR_BAD_FILE, "malformed JSON: %s", problem.text);
    json_decref(json);
    return NULL;
}

struct fields {
    json_t *key, *target;
    enum pinfile_target kind;
};

/* A null field is an absent one, so {"partition":3,"agent":null} names one target. */
static bool find_fields(json_t *object, const struct pinfile_options *options, struct fields *fields,
                        struct error *error)
{
    struct pincolumns columns = {.options = options};
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
        json_t *value = json_object_iter_value(at);
        if (json_is_null(value))
            continue;
        enum pincolumns_role role = pincolumns_add(&columns, slice_text(json_object_iter_key(at)));
        if (role == PINCOLUMNS_KEY)
            fields->key = value;
        else if (role == PINCOLUMNS_TARGET)
            fields->target = value;
    }
    fields->kind = columns.kind;
    if (pincolumns_found(&columns))
        return pincolumns_check_unique(&columns, "field", error);

    AUTO_BUF found = {0};
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at))
        if (!json_is_null(json_object_iter_value(at)))
            names_list(&found, slice_text(json_object_iter_key(at)));
    return pincolumns_missing(&columns, "field", &found, error);
}

/* `text` borrows from value or scratch. */
static bool read_text(json_t *value, const char *what, struct buf *scratch, struct slice *text,
                      struct error *error)
{
    if (json_is_integer(value)) {
        json_int_t number = json_integer_value(value);
        scratch->len = 0;
        buf_add(scratch, "-", number < 0);
        buf_add_decimal(scratch, number < 0 ? -(uint64_t)number : (uint64_t)number);
        *text = buf_slice(scratch);
        return !scratch->failed || error_no_memory(error);
    }
    if (!json_is_string(value))
        return error_set(error, ERR_BAD_FILE,
                         "the %s must be a string, or a whole number without a point or exponent", what);
    *text = slice_of(json_string_value(value), json_string_length(value));
    return text->len || error_set(error, ERR_BAD_FILE, "the %s is empty", what);
}

static bool read_key(json_t *value, struct buf *scratch, struct slice *key, struct error *error)
{
    if (!json_is_object(value))
        return read_text(value, "key", scratch, key, error);
    if (json_read_key(value, KEY_STRING, scratch, key, error))
        return key->len || error_set(error, ERR_BAD_FILE, "the key is empty");
    if (error->code == ERR_BAD_KEY)
        error_format(error, ERR_BAD_FILE,
                     "a key that is an object must be {\"base64\":\"...\"}, in standard, padded base64");
    return false;
}

bool pinjsonl_read(struct lines lines, const struct pinfile_options *options, pinfile_visit *visit,
                   void *context, struct error *error)
{
    if (jsontext_opens_array(lines.rest))
        return error_set(error, ERR_BAD_FILE,
                         "the file is a JSON array, but JSON Lines has one object on each line; convert it "
                         "with jq -c '.[]'");
    AUTO_BUF key = {0};
    AUTO_BUF target = {0};
    for (; lines.rest.len; lines_skip_bom(&lines)) {
        struct slice line;
        if (!lines_next(&lines, &line, error))
            return false;
        line = lines_trim(line);
        if (!line.len)
            continue;
        g_autoptr(json_t) object = parse_object(line, error);
        struct fields fields = {0};
        if (!object || !find_fields(object, options, &fields, error))
            return error_prefix(error, "line %zu", lines.number);
        struct pinfile_row pin = {.line = lines.number, .kind = fields.kind};
        if (!read_key(fields.key, &key, &pin.key, error) ||
            !read_text(fields.target, "partition or agent", &target, &pin.target, error) ||
            !visit(&pin, context, error))
            return error_prefix(error, "line %zu", lines.number);
    }
    return true;
}

void pinjsonl_write_row(struct buf *out, struct slice key, enum pinfile_target kind, struct slice target)
{
    buf_add_text(out, "{\"key\":");
    json_add_key(out, key);
    if (kind == PINFILE_AGENT) {
        buf_add_text(out, ",\"agent\":");
        json_add_key(out, target);
    } else {
        buf_add_text(out, ",\"partition\":");
        buf_add(out, target.data, target.len);
    }
    buf_add_text(out, "}\n");
}
