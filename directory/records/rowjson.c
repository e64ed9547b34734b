#include "directory/records/rowjson.h"

#include "directory/records/jsonpaths.h"
#include "directory/records/jsonplain.h"
#include "directory/records/jsontext.h"
#include "directory/records/names.h"

#define UNWRAP_ADVICE "if the records are in a field, take them out with jq .FIELD"
/* A text that was cut short fails within its last character or escape. */
#define CUT_MARGIN 16

struct reader {
    const struct rowfile *file;
    struct lines lines;
    rowfile_visit *visit;
    void *context;
    struct buf name, key, row;
    size_t records;
};

/* The next byte that is not white space, or -1 at the end. */
static int peek(struct lines *lines)
{
    for (; lines_refill(lines); lines_pass(lines, 1)) {
        lines_skip_bom(lines);
        if (!lines->rest.len)
            break;
        if (!g_ascii_isspace(lines->rest.data[0]))
            return lines->rest.data[0];
    }
    return -1;
}

static bool accept_byte(struct lines *lines, char byte)
{
    bool found = peek(lines) == byte;
    lines_pass(lines, found);
    return found;
}

static bool unexpected(struct lines lines, const char *expected, struct error *error)
{
    size_t number = lines.number + 1;
    struct slice found = slice_of(lines.rest.data, MIN(lines.rest.len, 20));
    return error_set(error, ERR_BAD_FILE, "line %zu: expected %s, but found %s", number, expected,
                     found.len ? quote(found).text : "the end of the file");
}

static bool syntax_check(struct lines start, struct slice object, struct error *error)
{
    json_error_t problem;
    g_autoptr(json_t) parsed = jsontext_parse(object, &problem);
    if (object.len > PARTDIR_VALUE_MAX && (parsed || problem.position > PARTDIR_VALUE_MAX - CUT_MARGIN))
        return error_set(error, ERR_BAD_FILE, "the value is larger than 1 MiB; " UNWRAP_ADVICE);
    if (parsed)
        return true;
    size_t first = start.number;
    lines_pass(&start, MAX(problem.position, 1) - 1);
    if (json_error_code(&problem) == json_error_invalid_utf8)
        error_format(error, ERR_BAD_FILE, "not UTF-8 text; save the file as UTF-8");
    else
        error_format(error, ERR_BAD_FILE, "malformed JSON: %s", problem.text);
    return start.number != first && error_prefix(error, "the record breaks on line %zu", start.number + 1);
}

static void on_list_of_records(struct slice path, struct slice value, void *found)
{
    (void)path;
    *(bool *)found |= value.data[0] == '[' && jsontext_detect(jsontext_inside(value));
}

static bool wraps_records(struct slice object)
{
    AUTO_BUF path = {0};
    bool found = false;
    jsonpaths_walk(object, &path, on_list_of_records, &found);
    return found;
}

static bool fields_refuse(struct slice object, const struct names_search *search, struct error *error)
{
    AUTO_BUF found = {0};
    struct slice inside = jsontext_inside(object), name, value;
    while (jsontext_next(&inside, &name) && jsontext_next(&inside, &value))
        names_list(&found, jsontext_inside(name));
    names_check(search, "field", &found, error);
    return wraps_records(object) && error_set(error, ERR_BAD_FILE, "%s; " UNWRAP_ADVICE, error->message);
}

/* How many bytes are a sign and digits. */
static size_t whole_part(struct slice value)
{
    size_t digits = value.data[0] == '-';
    while (digits < value.len && g_ascii_isdigit(value.data[digits]))
        digits++;
    return digits;
}

/* A number is taken as it is spelled. 1.0 and 1e0 would be other keys than 1, so a key must be whole. */
static bool text_read(struct slice value, const char *field, bool whole, struct buf *scratch,
                      struct slice *text, struct error *error)
{
    if (value.data[0] == '"') {
        *text = jsontext_string(value, scratch);
        return !scratch->failed || error_no_memory(error);
    }
    size_t digits = whole_part(value);
    *text = value;
    return (whole ? digits == value.len : digits > 0) ||
           error_set(error, ERR_BAD_FILE, "field %s is %s; it must be a string or a %snumber",
                     quote(slice_text(field)).text, quote(value).text, whole ? "whole " : "");
}

struct nested_search {
    struct names_search *names;
    struct slice *value;
};

static void on_nested(struct slice path, struct slice value, void *context)
{
    const struct nested_search *search = context;
    if (names_offer(search->names, path))
        *search->value = value;
}

/* A name with a dot that no outer field has is a path. */
static void nested_find(struct reader *reader, struct slice object, struct nested_search search)
{
    reader->name.len = 0;
    if (search.names->wanted && !search.names->matches && strchr(search.names->wanted, '.'))
        jsonpaths_walk(object, &reader->name, on_nested, &search);
}

static bool fields_read(struct reader *reader, struct rowfile_record *record, struct error *error)
{
    struct names_search key = {reader->file->key_field}, row = {reader->file->row_field};
    struct slice inside = jsontext_inside(record->value), name, value;
    while (jsontext_next(&inside, &name) && jsontext_next(&inside, &value)) {
        name = jsontext_string(name, &reader->name);
        if (names_offer(&key, name))
            record->key = value;
        if (names_offer(&row, name))
            record->row = value;
    }
    nested_find(reader, record->value, (struct nested_search){&key, &record->key});
    nested_find(reader, record->value, (struct nested_search){&row, &record->row});
    if (!record->key.len || !names_settled(&key))
        return fields_refuse(record->value, &key, error);
    if (!names_settled(&row))
        return fields_refuse(record->value, &row, error);
    return text_read(record->key, key.wanted, true, &reader->key, &record->key, error) &&
           (!record->row.len || text_read(record->row, row.wanted, false, &reader->row, &record->row, error));
}

static void on_field(struct slice path, struct slice value, void *context)
{
    struct reader *reader = context;
    uint8_t first = value.data[0];
    enum rowfile_kind kind = first == '"' || whole_part(value) == value.len ? ROWFILE_TEXT
                             : first == 'n'                                 ? ROWFILE_NULL
                             : first == '[' || first == '{'                 ? ROWFILE_LIST
                                                                            : ROWFILE_SCALAR;
    reader->file->visit_field(path, kind, first == '"' ? jsontext_string(value, &reader->key) : value,
                              reader->file->field_context);
}

static bool fields_visit(struct reader *reader, struct slice object, struct error *error)
{
    struct slice rest = reader->lines.rest;
    if (!reader->records++ && !lines_trim(slice_of(rest.data + object.len, rest.len - object.len)).len &&
        wraps_records(object))
        return error_set(error, ERR_BAD_FILE, "the file is one object; " UNWRAP_ADVICE);
    jsonpaths_walk(object, &reader->name, on_field, reader);
    return !(reader->name.failed || reader->key.failed) || error_no_memory(error);
}

static bool record_read(struct reader *reader, struct error *error)
{
    struct lines *lines = &reader->lines;
    if (peek(lines) != '{')
        return unexpected(*lines, "a JSON object", error);
    /* The bound keeps jansson from building a whole file that is one object. */
    struct slice window = slice_of(lines->rest.data, MIN(lines->rest.len, PARTDIR_VALUE_MAX + 1));
    size_t plain = jsonplain_length(slice_of(window.data, MIN(window.len, PARTDIR_VALUE_MAX)));
    struct rowfile_record record = {lines->number + 1,
                                    .value = plain ? slice_of(window.data, plain) : jsontext_first(window)};
    record.bytes = record.value.len;
    if (!(plain || reader->file->read_before || syntax_check(*lines, record.value, error)) ||
        !(reader->file->visit_field ? fields_visit(reader, record.value, error)
                                    : fields_read(reader, &record, error)))
        return error_prefix(error, "line %zu", record.line);
    lines_pass(lines, record.value.len);
    return reader->visit(&record, reader->context, error);
}

static bool elements_read(struct reader *reader, struct error *error)
{
    if (accept_byte(&reader->lines, ']'))
        return true;
    do {
        if (!record_read(reader, error))
            return false;
    } while (accept_byte(&reader->lines, ','));
    return accept_byte(&reader->lines, ']') || unexpected(reader->lines, "a comma or ]", error);
}

bool rowjson_read(const struct rowfile *file, struct lines lines, rowfile_visit *visit, void *context,
                  struct error *error)
{
    struct reader reader = {file, lines, visit, context};
    bool ok = true;
    while (ok && peek(&reader.lines) >= 0)
        ok = accept_byte(&reader.lines, '[') ? elements_read(&reader, error) : record_read(&reader, error);
    buf_free(&reader.name);
    buf_free(&reader.key);
    buf_free(&reader.row);
    return ok;
}
