#include "directory/cli/analyze/chart.h"

#include <math.h>

#include "directory/cli/analyze/advice.h"
#include "directory/cli/view/grid.h"
#include "directory/cli/view/render.h"

#define BAR "########################################"
#define BARS_MAX 16
#define FULLEST_SHOWN 5
#define LABEL_CHARACTERS 40

json_t *chart_label(const json_t *value)
{
    g_autoptr(GString) text = g_string_new(NULL);
    render_value(text, value);
    if (g_utf8_strlen(text->str, -1) > LABEL_CHARACTERS) {
        g_string_truncate(text, g_utf8_offset_to_pointer(text->str, LABEL_CHARACTERS - 3) - text->str);
        g_string_append(text, "...");
    }
    return json_string(text->str);
}

json_t *chart_size(double bytes)
{
    /* GLib would put a no-break space between them. */
    g_autofree char *number =
        g_format_size_full((guint64)bytes, G_FORMAT_SIZE_IEC_UNITS | G_FORMAT_SIZE_ONLY_VALUE);
    g_autofree char *unit =
        g_format_size_full((guint64)bytes, G_FORMAT_SIZE_IEC_UNITS | G_FORMAT_SIZE_ONLY_UNIT);
    return json_sprintf("%s %s", number, unit);
}

static double rows_of(const json_t *item)
{
    return json_number_value(json_object_get(item, "rows"));
}

static int fullest_first(const void *left, const void *right)
{
    double a = rows_of(*(json_t *const *)left), b = rows_of(*(json_t *const *)right);
    return (a < b) - (a > b);
}

void chart_render(GString *out, const char *heading, const char *label, const json_t *items,
                  double total_rows)
{
    size_t count = json_array_size(items);
    g_autoptr(GPtrArray) order = g_ptr_array_new();
    double most = 1;
    for (size_t i = 0; i < count; i++) {
        g_ptr_array_add(order, json_array_get(items, i));
        most = fmax(most, rows_of(order->pdata[i]));
    }
    bool abridged = count > BARS_MAX;
    if (abridged)
        g_ptr_array_sort(order, fullest_first);
    g_autofree char *columns = g_strdup_printf("%s=label rank? rows bytes share distribution", heading);
    g_autoptr(Grid) grid = grid_new(columns);
    for (size_t i = 0; i < count; i++) {
        if (abridged && i >= FULLEST_SHOWN && i != count / 2 && i != count - 1)
            continue;
        const json_t *item = order->pdata[i];
        double rows = rows_of(item);
        g_autoptr(json_t) row = json_pack(
            "{s:o,s:o?,s:I,s:o,s:s,s:s%}", "label", chart_label(json_object_get(item, label)), "rank",
            abridged ? json_sprintf("%zu of %zu", i + 1, count) : NULL, "rows", (json_int_t)rows, "bytes",
            chart_size(json_number_value(json_object_get(item, "bytes"))), "share",
            percent_of(rows / total_rows).text, "distribution", rows ? BAR : "-",
            (size_t)fmax(round(rows / most * (sizeof BAR - 1)), 1));
        grid_add(grid, row);
    }
    grid_render(grid, g_string_append_c(out, '\n'));
}
