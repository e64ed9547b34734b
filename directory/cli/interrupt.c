#include "directory/cli/interrupt.h"

#include <glib.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

static _Atomic(const char *) note;

static void on_interrupt(int number)
{
    const char *text = note;
    G_GNUC_UNUSED ssize_t written = write(STDERR_FILENO, text, strlen(text));
    raise(number);
}

void interrupt_say(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    g_autofree char *line = g_strdup_printf("\npartdir: %s\n", text);
    /* Interned, so that the handler never sees a freed note. */
    note = g_intern_string(line);
    struct sigaction old, once = {.sa_handler = on_interrupt, .sa_flags = SA_RESETHAND};
    /* A background job ignores it. */
    if (sigaction(SIGINT, NULL, &old) == 0 && old.sa_handler != SIG_IGN)
        sigaction(SIGINT, &once, NULL);
}
