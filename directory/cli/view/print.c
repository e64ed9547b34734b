#include "directory/cli/view/print.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "directory/cli/view/render.h"

#define BAR "####################"
#define BAR_WIDTH ((int)sizeof BAR - 1)

static char *status_drawn;

static void text_print(GString *text, const char *ending)
{
    printf("%s%s", text->str, ending);
    g_string_free(text, true);
}

void print_json(const json_t *value)
{
    GString *text = g_string_new(NULL);
    render_json(text, value);
    text_print(text, "\n");
}

void print_json_text(struct slice json)
{
    GString *text = g_string_new(NULL);
    render_json_text(text, json);
    text_print(text, "\n");
}

void print_value(struct slice value)
{
    if (!value.len)
        return;
    if (!isatty(STDOUT_FILENO)) {
        fwrite(value.data, 1, value.len, stdout);
        return;
    }
    GString *text = g_string_new(NULL);
    for (size_t start = 0, at = 0; at <= value.len; at++) {
        if (at < value.len && value.data[at] != '\n' && value.data[at] != '\t')
            continue;
        render_bytes(text, slice_of(value.data + start, at - start));
        if (at < value.len)
            g_string_append_c(text, value.data[at]);
        start = at + 1;
    }
    text_print(text, value.data[value.len - 1] == '\n' ? "" : "\n");
}

void print_sentence(const char *pattern, const json_t *object)
{
    GString *text = g_string_new(NULL);
    render_sentence(text, pattern, object);
    text_print(text, "\n");
}

void print_grid(const struct grid *grid)
{
    GString *text = g_string_new(NULL);
    grid_render(grid, text);
    text_print(text, "");
}

void print_rows(const char *columns, const json_t *rows, const char *if_empty)
{
    g_autoptr(Grid) grid = grid_new(columns);
    for (size_t i = 0; i < json_array_size(rows); i++)
        grid_add(grid, json_array_get(rows, i));
    print_grid(grid);
    if (!json_array_size(rows))
        puts(if_empty);
}

void print_record(const json_t *object)
{
    GString *text = g_string_new(NULL);
    grid_render_record(object, text);
    text_print(text, "");
}

bool print_flush(struct error *error)
{
    return (fflush(stdout) == 0 && !ferror(stdout)) ||
           error_set(error, ERR_INTERNAL, "cannot write standard output: %s", strerror(errno));
}

void print_note(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *raw = g_strdup_vprintf(format, args);
    va_end(args);
    g_autoptr(GString) text = g_string_new(NULL);
    render_bytes(text, slice_text(raw));
    fprintf(stderr, "partdir: %s\n", text->str);
}

void print_obstacles(const char *message, const json_t *obstacles)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t i = 0; i < json_array_size(obstacles); i++) {
        g_string_append(text, "  - ");
        render_value(text, json_array_get(obstacles, i));
        g_string_append_c(text, '\n');
    }
    /* The message may be cut short, so only the start of the first is sure to be in it. */
    g_autofree char *start = g_strndup(json_string_value(json_array_get(obstacles, 0)), 8);
    const char *list = start ? strstr(message, start) : NULL;
    g_autofree char *lead = g_strndup(message, list ? (size_t)(list - message) : strlen(message));
    print_note("%s", g_strchomp(lead));
    fputs(text->str, stderr);
}

void print_activity(const char *line)
{
    if (g_strcmp0(line, status_drawn) == 0 || !isatty(STDERR_FILENO))
        return;
    g_free(status_drawn);
    status_drawn = g_strdup(line);
    fprintf(stderr, "\r%s\033[K", line);
}

void print_progress(const char *label, int64_t done, int64_t total, const char *detail)
{
    int percent = total > 0 ? (int)(CLAMP(done, 0, total) * 100 / total) : 0;
    g_autofree char *line = g_strdup_printf("%s [%-*.*s] %3d%%  %s", label, BAR_WIDTH,
                                            percent * BAR_WIDTH / 100, BAR, percent, detail);
    print_activity(line);
}

void print_progress_end(void)
{
    if (status_drawn)
        fputs("\r\033[K", stderr);
    g_clear_pointer(&status_drawn, g_free);
}
