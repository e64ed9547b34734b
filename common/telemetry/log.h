/* One line per event on standard error. */
#pragma once

#include <stdint.h>

__attribute__((format(printf, 2, 3))) void log_line(const char *level, const char *format, ...);

#define log_info(...) log_line("info", __VA_ARGS__)
#define log_warn(...) log_line("warn", __VA_ARGS__)
#define log_error(...) log_line("error", __VA_ARGS__)

/* Milliseconds since 1970 as 2027-01-02T15:04:05.678Z. */
struct timestamp {
    char text[32];
};
struct timestamp timestamp_of(int64_t wall_ms);
