#include "router/base/error.h"

#include <stdarg.h>
#include <stdio.h>

#include "router/base/text.h"

#define ERROR_ROW(name, text, status) [name] = {text, status},
static const struct {
    const char *name;
    unsigned status;
} codes[] = {ERROR_CODES(ERROR_ROW)};

void error_format(struct error *error, enum error_code code, const char *format, ...)
{
    struct error fresh = {.code = code};
    va_list args;
    va_start(args, format);
    vsnprintf(fresh.message, sizeof fresh.message, format, args);
    va_end(args);
    *error = fresh;
}

const char *error_name(enum error_code code)
{
    return codes[code].name;
}

enum error_code error_named(struct slice name)
{
    size_t code = sizeof codes / sizeof codes[0] - 1;
    while (code != ERR_INTERNAL && !slice_equal(name, slice_text(codes[code].name)))
        code--;
    return code;
}

unsigned error_status(enum error_code code)
{
    return codes[code].status;
}

struct quoted quote(struct slice bytes)
{
    struct quoted out = {"\""};
    size_t len = 1, at = 0;
    while (at < bytes.len && len < sizeof out.text - 12) {
        size_t width = text_printable(slice_of(bytes.data + at, bytes.len - at));
        if (width) {
            memcpy(out.text + len, bytes.data + at, width);
            len += width;
            at += width;
        } else {
            len += (size_t)snprintf(out.text + len, 5, "\\x%02x", bytes.data[at++]);
        }
    }
    snprintf(out.text + len, 5, "%s\"", at < bytes.len ? "..." : "");
    return out;
}
