#include "tests/support/check.h"

#include <stdio.h>
#include <stdlib.h>

#define TAIL_LINES 12
#define PAUSE_US 10000

void (*check_hook)(void);
static GQueue logs = G_QUEUE_INIT;

static void log_print_tail(void *path, void *unused G_GNUC_UNUSED)
{
    g_autofree char *text = NULL;
    size_t start;
    if (!g_file_get_contents(path, &text, &start, NULL))
        return;
    for (int lines = 0; start && (text[start - 1] != '\n' || lines++ < TAIL_LINES);)
        start--;
    fprintf(stderr, "--- %s\n%s", (char *)path, text + start);
}

void check_fail(const char *format, ...)
{
    FORMATTED(reason, format);
    fflush(stdout);
    g_queue_foreach(&logs, log_print_tail, NULL);
    fprintf(stderr, "FAILED: %.4000s\n", reason);
    if (check_hook)
        check_hook();
    exit(1);
}

void check_note_log(const char *path)
{
    void *kept = (void *)g_intern_string(path);
    if (!g_queue_find(&logs, kept))
        g_queue_push_tail(&logs, kept);
}

void check_forget_logs(const char *folder)
{
    for (GList *link = logs.head, *next; link; link = next) {
        next = link->next;
        if (g_str_has_prefix(link->data, folder))
            g_queue_delete_link(&logs, link);
    }
}

void check_pause(int64_t deadline_ms, const char *awaited)
{
    if (clock_ms() >= deadline_ms)
        check_fail("gave up waiting for %s", awaited);
    g_usleep(PAUSE_US);
}

/* g_intern_string() leaks its table each time that grows, which the sanitizer reports. */
const char *text_keep(const char *text)
{
    static GMutex lock;
    static GStringChunk *kept;
    LOCK_SCOPE(&lock);
    if (!kept)
        kept = g_string_chunk_new(BUFSIZ);
    return text ? g_string_chunk_insert_const(kept, text) : NULL;
}

const char *textf(const char *format, ...)
{
    FORMATTED(text, format);
    return text_keep(text);
}
