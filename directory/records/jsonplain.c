#include "directory/records/jsonplain.h"

#include <glib.h>

#define DEPTH_MAX 32
/* A longer number may overflow a double. */
#define DIGITS_MAX 300

struct scan {
    const uint8_t *at, *end;
};

static bool take(struct scan *scan, uint8_t byte)
{
    bool found = scan->at < scan->end && *scan->at == byte;
    scan->at += found;
    return found;
}

static void spaces_pass(struct scan *scan)
{
    while (take(scan, ' ') || take(scan, '\n') || take(scan, '\r') || take(scan, '\t'))
        ;
}

static bool take_mark(struct scan *scan, uint8_t byte)
{
    if (take(scan, byte))
        return true;
    spaces_pass(scan);
    return take(scan, byte);
}

static bool take_word(struct scan *scan, const char *word)
{
    bool found = slice_starts(slice_of(scan->at, (size_t)(scan->end - scan->at)), slice_text(word));
    scan->at += found ? strlen(word) : 0;
    return found;
}

static bool take_digits(struct scan *scan)
{
    const uint8_t *first = scan->at;
    while (scan->at < scan->end && g_ascii_isdigit(*scan->at))
        scan->at++;
    return scan->at > first && scan->at - first <= DIGITS_MAX;
}

static bool escape_pass(struct scan *scan)
{
    if (!take(scan, 'u'))
        return scan->at < scan->end && *scan->at && strchr("\"\\/bfnrt", *scan->at++);
    unsigned code = 0;
    for (int i = 0; i < 4; i++) {
        if (scan->at == scan->end || !g_ascii_isxdigit(*scan->at))
            return false;
        code = code * 16 + (unsigned)g_ascii_xdigit_value((char)*scan->at++);
    }
    return code && (code < 0xd800 || code > 0xdfff);
}

/* From just after the opening quote. */
static bool string_pass(struct scan *scan)
{
    const uint8_t *first = scan->at;
    uint8_t bits = 0;
    do {
        const uint8_t *at = scan->at;
        while (at < scan->end && *at >= ' ' && *at != '"' && *at != '\\')
            bits |= *at++;
        scan->at = at;
        if (take(scan, '"'))
            return bits < 0x80 || g_utf8_validate_len((const char *)first, (size_t)(at - first), NULL);
    } while (take(scan, '\\') && escape_pass(scan));
    return false;
}

static bool value_pass(struct scan *scan, unsigned depth);

static bool members_pass(struct scan *scan, uint8_t closer, unsigned depth)
{
    if (take_mark(scan, closer))
        return true;
    do {
        if (closer == '}' && !(take_mark(scan, '"') && string_pass(scan) && take_mark(scan, ':')))
            return false;
        spaces_pass(scan);
        if (depth == DEPTH_MAX || !value_pass(scan, depth + 1))
            return false;
    } while (take_mark(scan, ','));
    return take(scan, closer);
}

static bool value_pass(struct scan *scan, unsigned depth)
{
    if (take(scan, '"'))
        return string_pass(scan);
    if (take(scan, '{'))
        return members_pass(scan, '}', depth);
    if (take(scan, '['))
        return members_pass(scan, ']', depth);
    if (take_word(scan, "true") || take_word(scan, "false") || take_word(scan, "null"))
        return true;
    take(scan, '-');
    return (take(scan, '0') || take_digits(scan)) && (!take(scan, '.') || take_digits(scan));
}

size_t jsonplain_length(struct slice text)
{
    struct scan scan = {text.data, text.data + text.len};
    return take(&scan, '{') && members_pass(&scan, '}', 0) ? (size_t)(scan.at - text.data) : 0;
}
