#include "directory/records/jsontext.h"

#include "directory/records/lines.h"

/* Not just any bracket: a CSV file's title may be "[draft]". */
bool jsontext_opens_array(struct slice text)
{
    text = lines_trim(text);
    if (!text.len || text.data[0] != '[')
        return false;
    text = lines_trim(slice_of(text.data + 1, text.len - 1));
    return !text.len || strchr("{[\"]", text.data[0]);
}

bool jsontext_detect(struct slice text)
{
    text = lines_trim(text);
    return (text.len && text.data[0] == '{') || jsontext_opens_array(text);
}

static size_t string_end(struct slice text, size_t quote_at)
{
    size_t at = quote_at + 1;
    while (at < text.len && text.data[at] != '"')
        at += text.data[at] == '\\' ? 2 : 1;
    return MIN(at + 1, text.len);
}

struct slice jsontext_first(struct slice text)
{
    size_t at = 0, depth = 0;
    while (at < text.len) {
        uint8_t byte = text.data[at];
        bool closes = byte == '}' || byte == ']';
        if (!depth && (closes || byte == ',' || byte == ':' || g_ascii_isspace(byte)))
            break;
        at = byte == '"' ? string_end(text, at) : at + 1;
        depth += byte == '{' || byte == '[';
        if (closes && !--depth)
            break;
    }
    return slice_of(text.data, at);
}

struct slice jsontext_inside(struct slice container)
{
    return container.len < 2 ? (struct slice){0} : slice_of(container.data + 1, container.len - 2);
}

bool jsontext_next(struct slice *inside, struct slice *item)
{
    size_t at = 0;
    while (at < inside->len &&
           (inside->data[at] == ',' || inside->data[at] == ':' || g_ascii_isspace(inside->data[at])))
        at++;
    if (at == inside->len)
        return false;
    *item = jsontext_first(slice_of(inside->data + at, inside->len - at));
    *inside = slice_of(item->data + item->len, inside->len - at - item->len);
    return item->len;
}

json_t *jsontext_parse(struct slice text, json_error_t *problem)
{
    return json_loadb((const char *)text.data, text.len,
                      JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, problem);
}

struct slice jsontext_string(struct slice string, struct buf *scratch)
{
    if (!memchr(string.data, '\\', string.len))
        return jsontext_inside(string);
    g_autoptr(json_t) decoded = jsontext_parse(string, NULL);
    scratch->len = 0;
    buf_add(scratch, json_string_value(decoded), json_string_length(decoded));
    return buf_slice(scratch);
}

struct slice jsontext_field(struct slice object, const char *name)
{
    struct slice inside = jsontext_inside(object), label, value;
    while (jsontext_next(&inside, &label) && jsontext_next(&inside, &value))
        if (slice_equal(jsontext_inside(label), slice_text(name)))
            return value;
    return slice_text("null");
}
