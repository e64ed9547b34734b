#include "directory/cli/http/events.h"

#include "directory/cli/input.h"

static bool field_take(struct slice line, const char *prefix, struct buf *out)
{
    size_t len = strlen(prefix);
    if (line.len < len || memcmp(line.data, prefix, len) != 0)
        return false;
    len += line.len > len && line.data[len] == ' ';
    if (out->len)
        buf_add_byte(out, '\n');
    buf_add(out, line.data + len, line.len - len);
    return true;
}

bool sse_reader_feed(struct sse_reader *reader, struct slice line)
{
    line = input_line_trim(line);
    if (reader->complete)
        reader->name.len = reader->data.len = 0;
    if (!field_take(line, "event:", &reader->name))
        field_take(line, "data:", &reader->data);
    reader->complete = !line.len;
    return reader->complete && reader->data.len;
}

void sse_reader_clear(struct sse_reader *reader)
{
    buf_free(&reader->name);
    buf_free(&reader->data);
    *reader = (struct sse_reader){0};
}
