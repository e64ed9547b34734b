/* Failing and waiting, for tests and benchmarks alike. Nothing here needs cmocka. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "router/base/clock.h"

/* Only a failing test waits this long, so it can suit the slowest machine. */
#define PATIENCE_MS 30000

/* Ends a failed check, and should not return. If it is NULL or returns, the program exits with 1. */
extern void (*check_hook)(void);

/* Prints the reason and the end of each noted log, then calls the hook. For the main thread only. */
G_NORETURN G_GNUC_PRINTF(1, 2) void check_fail(const char *format, ...);
void check_note_log(const char *path);
void check_forget_logs(const char *folder);

/* Sleeps a little, or fails if the deadline has passed. */
void check_pause(int64_t deadline_ms, const char *awaited);

#define REQUIRE(condition) ((condition) ? (void)0 : check_fail("%s: not true: %s", G_STRLOC, #condition))

#define WAIT_WITHIN(timeout_ms, condition)                                                                   \
    for (int64_t wait_end_ms = clock_ms() + (timeout_ms); !(condition);)                                     \
    check_pause(wait_end_ms, G_STRLOC ": " #condition)
#define WAIT_UNTIL(condition) WAIT_WITHIN(PATIENCE_MS, condition)

/* To show that something does not happen, which only time can show. */
#define REQUIRE_FOR(duration_ms, condition)                                                                  \
    for (int64_t hold_end_ms = clock_ms() + (duration_ms); REQUIRE(condition), clock_ms() < hold_end_ms;)    \
    g_usleep(50000)

/* A copy, or NULL for NULL, that lasts as long as the program. Any thread may call. */
const char *text_keep(const char *text);
/* The same, formatted. */
G_GNUC_PRINTF(1, 2) const char *textf(const char *format, ...);

/* In a function that ends in (format, ...): declares `name` as the formatted text, freed with the scope. */
#define FORMATTED(name, format)                                                                              \
    va_list name##_args;                                                                                     \
    va_start(name##_args, format);                                                                           \
    g_autofree char *name = g_strdup_vprintf(format, name##_args); /* NOLINT(bugprone-macro-parentheses) */  \
    va_end(name##_args)

#define LOCK_SCOPE(mutex) G_GNUC_UNUSED g_autoptr(GMutexLocker) scope_lock = g_mutex_locker_new(mutex)
