#include "common/telemetry/log.h"

#include <glib.h>
#include <stdio.h>

struct timestamp timestamp_of(int64_t wall_ms)
{
    struct timestamp out;
    struct tm parts;
    time_t seconds = wall_ms / 1000;
    size_t len = strftime(out.text, sizeof out.text, "%FT%T", gmtime_r(&seconds, &parts));
    g_snprintf(out.text + len, sizeof out.text - len, ".%03dZ", (int)(wall_ms % 1000));
    return out;
}

void log_line(const char *level, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    /* Whatever the message quotes, it stays one line. */
    for (char *at = g_strchomp(text); *at; at++)
        if (g_ascii_iscntrl(*at))
            *at = ' ';
    fprintf(stderr, "%s %s %s\n", timestamp_of(g_get_real_time() / 1000).text, level, text);
}
