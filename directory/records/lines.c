#include "directory/records/lines.h"

#include <glib.h>

static const struct {
    const char *magic;
    const char *advice;
} not_text[] = {
    {"PK\x03\x04", "a workbook (.xlsx, .ods) or a zip archive; save the sheet as CSV UTF-8, or unzip it"},
    {"\xd0\xcf\x11\xe0", "an .xls workbook; save the sheet as CSV UTF-8"},
    {"\x1f\x8b", "compressed with gzip; gunzip it first"},
    {"\xff\xfe", "UTF-16; save it as UTF-8, or convert it with iconv -f UTF-16 -t UTF-8"},
    {"\xfe\xff", "UTF-16; save it as UTF-8, or convert it with iconv -f UTF-16 -t UTF-8"},
};

static bool starts_with(struct slice text, const char *prefix)
{
    return text.len >= strlen(prefix) && memcmp(text.data, prefix, strlen(prefix)) == 0;
}

static struct slice take(struct lines *lines, size_t len)
{
    struct slice taken = slice_of(lines->rest.data, len);
    lines->rest = slice_of(taken.data + len, lines->rest.len - len);
    return taken;
}

bool lines_open(struct lines *lines, struct slice file, struct error *error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(not_text); i++)
        if (starts_with(file, not_text[i].magic))
            return error_set(error, ERR_BAD_FILE, "the file is %s", not_text[i].advice);
    *lines = (struct lines){.rest = file};
    lines_skip_bom(lines);
    return true;
}

void lines_skip_bom(struct lines *lines)
{
    if (starts_with(lines->rest, "\xef\xbb\xbf"))
        take(lines, 3);
}

bool lines_next(struct lines *lines, struct slice *line, struct error *error)
{
    const uint8_t *data = lines->rest.data;
    size_t len = 0, limit = MIN(lines->rest.len, LINES_MAX_BYTES + 1);
    /* Most lines are printable ASCII, which needs no second look. */
    while (len < limit && (int8_t)data[len] >= ' ')
        len++;
    size_t checked = len;
    while (len < limit && data[len] != '\n' && data[len] != '\r')
        len++;
    if (len < limit)
        len += data[len] == '\r' && len + 1 < lines->rest.len && data[len + 1] == '\n' ? 2 : 1;
    *line = take(lines, len);
    lines->number++;
    if (len > LINES_MAX_BYTES)
        return error_set(error, ERR_BAD_FILE, "line %zu: longer than 1 MiB; put each row on its own line",
                         lines->number);

    const char *bad;
    if (g_utf8_validate_len((const char *)data + checked, len - checked, &bad))
        return true;
    return error_set(error, ERR_BAD_FILE, "line %zu: not UTF-8 text (%s) in %s; save the file as UTF-8",
                     lines->number, *bad ? "an invalid byte" : "a NUL byte, as in UTF-16",
                     quote(lines_trim(*line)).text);
}

void lines_pass(struct lines *lines, size_t len)
{
    struct slice text = lines->rest;
    bool breaks = len && (memchr(text.data, '\n', len) || memchr(text.data, '\r', len));
    for (size_t i = 0; breaks && i < len; i++)
        lines->number +=
            text.data[i] == '\n' || (text.data[i] == '\r' && (i + 1 == text.len || text.data[i + 1] != '\n'));
    take(lines, len);
}

struct slice lines_trim(struct slice text)
{
    while (text.len && g_ascii_isspace(text.data[0]))
        text = slice_of(text.data + 1, text.len - 1);
    while (text.len && g_ascii_isspace(text.data[text.len - 1]))
        text.len--;
    return text;
}
