#include "directory/cli/view/screen.h"

#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "directory/cli/view/render.h"

#define ENTER "\033[?1049h\033[?25l"
#define LEAVE "\033[?25h\033[?1049l"

static volatile sig_atomic_t entered;

static struct winsize window_size(void)
{
    struct winsize size;
    return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row && size.ws_col
               ? size
               : (struct winsize){24, 80};
}

size_t screen_height(void)
{
    return window_size().ws_row;
}

void screen_leave(void)
{
    if (entered && write(STDOUT_FILENO, LEAVE, strlen(LEAVE)) > 0)
        entered = false;
}

static void on_signal(int number)
{
    screen_leave();
    raise(number);
}

/* Also after Ctrl-Z, whose handler has reset itself. */
static void screen_enter(void)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGQUIT, SIGHUP, SIGTSTP};
    struct sigaction old, once = {.sa_handler = on_signal, .sa_flags = SA_RESETHAND};
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
        if (sigaction(numbers[i], NULL, &old) == 0 && old.sa_handler != SIG_IGN)
            sigaction(numbers[i], &once, NULL);
    entered = true;
    fputs(ENTER, stdout);
}

void screen_draw(const char *text)
{
    struct winsize size = window_size();
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    g_autoptr(GString) frame = g_string_new("\033[H");
    for (size_t i = 0; lines[i] && i < size.ws_row; i++) {
        /* The last column stays empty, as erasing the rest of a full line would take its last character. */
        for (char *end = strchr(lines[i], '\0'); render_width(lines[i]) >= size.ws_col;)
            *(end = g_utf8_prev_char(end)) = '\0';
        g_string_append_printf(frame, "%s%s\033[K", i ? "\n" : "", lines[i]);
    }
    if (!entered)
        screen_enter();
    printf("%s\033[J", frame->str);
    fflush(stdout);
}
