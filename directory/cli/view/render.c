#include "directory/cli/view/render.h"

#include "router/base/text.h"

void render_bytes(GString *out, struct slice bytes)
{
    for (size_t at = 0, width; at < bytes.len; at += MAX(width, 1)) {
        width = text_printable(slice_of(bytes.data + at, bytes.len - at));
        if (width)
            g_string_append_len(out, (const char *)bytes.data + at, width);
        else
            g_string_append_printf(out, "\\x%02x", bytes.data[at]);
    }
}

void render_json_text(GString *out, struct slice json)
{
    const char *at = (const char *)json.data, *end = at + json.len;
    for (bool indent = false; at < end; at = g_utf8_next_char(at)) {
        gunichar character = g_utf8_get_char(at);
        /* In a string these would be escaped, so they are only layout. */
        indent = character == '\n' || character == '\r' || character == '\t' || (indent && character == ' ');
        if (indent)
            continue;
        /* JSON allows DEL and the C1 controls raw. */
        if (g_unichar_iscntrl(character))
            g_string_append_printf(out, "\\u%04x", character);
        else
            g_string_append_unichar(out, character);
    }
}

void render_json(GString *out, const json_t *value)
{
    AUTO_BUF text = {0};
    json_add(&text, value);
    render_json_text(out, buf_slice(&text));
}

static void size_render(GString *out, const char *before, json_int_t bytes)
{
    g_autofree char *size = g_format_size_full(bytes, G_FORMAT_SIZE_IEC_UNITS);
    g_string_append_printf(out, "%s%s", before, size);
}

static void progress_render(GString *out, const json_t *progress)
{
    json_int_t bytes = json_integer_value(json_object_get(progress, "bytes"));
    json_int_t total = json_integer_value(json_object_get(progress, "bytes_total"));
    render_sentence(out, json_integer_value(json_object_get(progress, "rows")) == 1 ? "1 row" : "{rows} rows",
                    progress);
    size_render(out, ", ", bytes);
    if (total > bytes)
        size_render(out, " of ~", total);
}

static void span_render(GString *out, const json_t *span)
{
    const json_t *from = json_object_get(span, "from"), *to = json_object_get(span, "to");
    render_sentence(out, json_is_null(from) ? "(..., " : "[{from}, ", span);
    render_sentence(out, json_is_null(to) ? "...)" : "{to})", span);
}

/* Counts only the partitions that are not healthy. */
static void states_render(GString *out, const json_t *states)
{
    size_t start = out->len;
    const char *state;
    json_t *count;
    json_object_foreach ((json_t *)states, state, count) {
        if (!json_integer_value(count) || g_str_equal(state, "healthy"))
            continue;
        g_string_append_printf(out, "%s%lld ", out->len > start ? ", " : "", json_integer_value(count));
        render_bytes(out, slice_text(state));
    }
    if (out->len == start)
        g_string_append(out, "healthy");
}

void render_value(GString *out, const json_t *value)
{
    AUTO_BUF scratch = {0};
    struct slice key;
    struct error not_a_key;
    if (!value || json_is_null(value) || (json_is_array(value) && !json_array_size(value)) ||
        (json_is_object(value) && !json_object_size(value))) {
        g_string_append_c(out, '-');
    } else if (json_is_boolean(value)) {
        g_string_append(out, json_is_true(value) ? "yes" : "no");
    } else if (json_is_real(value)) {
        g_string_append_printf(out, "%g", json_real_value(value));
    } else if (json_is_array(value)) {
        for (size_t i = 0; i < json_array_size(value); i++)
            render_value(g_string_append(out, i ? ", " : ""), json_array_get(value, i));
    } else if (json_object_get(value, "from") && json_object_get(value, "to")) {
        span_render(out, value);
    } else if (json_object_get(value, "bytes_total")) {
        progress_render(out, value);
    } else if (json_object_get(value, "degraded")) {
        states_render(out, value);
    } else if (json_read_key((json_t *)value, KEY_INT, &scratch, &key, &not_a_key)) {
        render_bytes(out, key);
    } else {
        render_json(out, value);
    }
}

const json_t *render_field(const json_t *object, const char *path)
{
    size_t len = strcspn(path, ".");
    const json_t *field = json_object_getn(object, path, len);
    return path[len] ? render_field(field, path + len + 1) : field;
}

void render_sentence(GString *out, const char *pattern, const json_t *object)
{
    g_auto(GStrv) pieces = g_strsplit_set(pattern, "{}", -1);
    for (size_t i = 0; pieces[i]; i++) {
        if (i % 2)
            render_value(out, render_field(object, pieces[i]));
        else
            g_string_append(out, pieces[i]);
    }
}

size_t render_width(const char *text)
{
    size_t width = 0;
    for (; *text; text = g_utf8_next_char(text)) {
        gunichar character = g_utf8_get_char(text);
        if (character < 0x80)
            width++;
        else if (!g_unichar_iszerowidth(character))
            width += g_unichar_iswide(character) ? 2 : 1;
    }
    return width;
}
