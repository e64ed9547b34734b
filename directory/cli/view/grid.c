#include "directory/cli/view/grid.h"

#include "directory/cli/view/render.h"

#define GAP 2
/* A longer cell pushes its own row to the right, instead of every row. */
#define WIDTH_MAX 64

struct column {
    const char *path;
    size_t width;
    bool hidden;
};

struct grid {
    char **specs; /* owns the columns' paths */
    struct column *columns;
    size_t column_count;
    GStringChunk *texts;
    GPtrArray *cells; /* row after row, the headings first */
};

static void cell_add(struct grid *grid, struct column *column, const char *text)
{
    size_t width = render_width(text);
    if (width <= WIDTH_MAX)
        column->width = MAX(column->width, width);
    g_ptr_array_add(grid->cells, g_string_chunk_insert(grid->texts, text));
}

struct grid *grid_new(const char *columns)
{
    struct grid *grid = g_new0(struct grid, 1);
    grid->specs = g_strsplit(columns, " ", -1);
    grid->column_count = g_strv_length(grid->specs);
    grid->columns = g_new0(struct column, grid->column_count);
    grid->texts = g_string_chunk_new(4096);
    grid->cells = g_ptr_array_new();
    for (size_t i = 0; i < grid->column_count; i++) {
        char *spec = grid->specs[i], *equals = strchr(spec, '=');
        grid->columns[i] = (struct column){equals ? equals + 1 : spec, 0, g_str_has_suffix(spec, "?")};
        g_autofree char *heading = g_ascii_strup(g_strdelimit(spec, "=?", '\0'), -1);
        cell_add(grid, &grid->columns[i], heading);
    }
    return grid;
}

void grid_free(struct grid *grid)
{
    g_strfreev(grid->specs);
    g_free(grid->columns);
    g_string_chunk_free(grid->texts);
    g_ptr_array_unref(grid->cells);
    g_free(grid);
}

void grid_add(struct grid *grid, const json_t *row)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (struct column *column = grid->columns; column < grid->columns + grid->column_count; column++) {
        const json_t *value = render_field(row, column->path);
        if (json_is_array(value)    ? json_array_size(value) > 0
            : json_is_object(value) ? json_object_size(value) > 0
                                    : value && !json_is_null(value))
            column->hidden = false;
        render_value(g_string_truncate(text, 0), value);
        cell_add(grid, column, text->str);
    }
}

void grid_render(const struct grid *grid, GString *out)
{
    if (grid->cells->len == grid->column_count)
        return;
    for (size_t first = 0; first < grid->cells->len; first += grid->column_count) {
        size_t padding = 0;
        for (size_t i = 0; i < grid->column_count; i++) {
            const char *text = grid->cells->pdata[first + i];
            if (grid->columns[i].hidden)
                continue;
            for (; padding; padding--)
                g_string_append_c(out, ' ');
            g_string_append(out, text);
            size_t used = render_width(text);
            padding = MAX(grid->columns[i].width, used) - used + GAP;
        }
        g_string_append_c(out, '\n');
    }
}

void grid_render_record(const json_t *object, GString *out)
{
    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)object, name, value) {
        if (json_is_null(value) || json_is_array(value))
            continue;
        render_bytes(out, slice_text(name));
        g_string_append_printf(out, "%*s", MAX(14 - (int)strlen(name), GAP), "");
        render_value(out, value);
        g_string_append_c(out, '\n');
    }
}
