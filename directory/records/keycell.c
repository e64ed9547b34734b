#include "directory/records/keycell.h"

#include <csv.h>

enum spelling { BARE, QUOTED, ESCAPED };

static bool starts_formula(uint8_t byte)
{
    return byte == '=' || byte == '+' || byte == '-' || byte == '@';
}

static bool is_separator(uint8_t byte)
{
    return byte == ',' || byte == ';' || byte == '\t';
}

bool keycell_read(struct csvfile_cell cell, struct buf *scratch, struct slice *key, struct error *error)
{
    const uint8_t *text = cell.text.data;
    size_t len = cell.text.len;
    *key = cell.text;
    if (cell.quoted || len < 2 || text[0] != '\'' || !(starts_formula(text[1]) || text[1] == '%'))
        return true;

    /* GLib's decoders allocate for every key. */
    scratch->len = 0;
    for (size_t at = 1; at < len; at++) {
        uint8_t byte = text[at];
        if (byte == '%') {
            if (len - at < 3 || !g_ascii_isxdigit(text[at + 1]) || !g_ascii_isxdigit(text[at + 2]))
                return error_set(error, ERR_BAD_FILE,
                                 "in the escaped key %s, %% needs two hex digits; write %%25 for a percent "
                                 "sign, or put the cell in quotes to take it as it is",
                                 quote(cell.text).text);
            byte = g_ascii_xdigit_value(text[at + 1]) * 16 + g_ascii_xdigit_value(text[at + 2]);
            at += 2;
        }
        buf_add_byte(scratch, byte);
    }
    *key = buf_slice(scratch);
    return !scratch->failed || error_no_memory(error);
}

/* The length of the character at `at`, or 0 if it is a control character or not UTF-8. */
static size_t printable_width(struct slice key, size_t at)
{
    if (key.data[at] < 0x80)
        return g_ascii_isprint(key.data[at]);
    gunichar character = g_utf8_get_char_validated((const char *)key.data + at, (gssize)(key.len - at));
    return g_unichar_validate(character) && !g_unichar_iscntrl(character) ? g_utf8_skip[key.data[at]] : 0;
}

static enum spelling spelling_of(struct slice key)
{
    uint8_t first = key.data[0];
    if (first == '\t')
        return ESCAPED;
    bool bom = key.len >= 3 && memcmp(key.data, "\xef\xbb\xbf", 3) == 0;
    bool quoted = bom || first == '\'' || first == ' ' || key.data[key.len - 1] == ' ';
    /* A spreadsheet that splits on another separator may ignore our quotes, start a cell after any
     * separator in the key, and drop the spaces and quotes at its front. */
    bool cell_start = true;
    for (size_t at = 0, width; at < key.len; at += width) {
        uint8_t byte = key.data[at];
        width = byte == '\t' ? 1 : printable_width(key, at);
        if (!width || (cell_start && starts_formula(byte)))
            return ESCAPED;
        quoted |= is_separator(byte) || byte == '"';
        cell_start = is_separator(byte) || (cell_start && (byte == ' ' || byte == '"'));
    }
    return quoted ? QUOTED : BARE;
}

static void write_escaped(struct buf *out, struct slice key)
{
    static const char hex[] = "0123456789ABCDEF";
    buf_add_byte(out, '\'');
    for (size_t at = 0; at < key.len;) {
        uint8_t byte = key.data[at];
        size_t width = printable_width(key, at);
        bool special = byte == '%' || byte == '"' || is_separator(byte) || (byte == ' ' && at + 1 == key.len);
        if (width && !special && (at > 0 || starts_formula(byte))) {
            buf_add(out, key.data + at, width);
            at += width;
        } else {
            buf_add(out, (char[]){'%', hex[byte >> 4], hex[byte & 15]}, 3);
            at++;
        }
    }
}

static void write_quoted(struct buf *out, struct slice key)
{
    size_t most = 2 * key.len + 2;
    if (buf_reserve(out, most))
        out->len += csv_write(out->data + out->len, most, key.data, key.len);
}

void keycell_write(struct buf *out, struct slice key, bool always_quote)
{
    enum spelling spelling = spelling_of(key);
    if (spelling == ESCAPED)
        write_escaped(out, key);
    else if (spelling == QUOTED || always_quote)
        write_quoted(out, key);
    else
        buf_add(out, key.data, key.len);
}
