#include "directory/cli/view/board.h"

#include "directory/cli/view/grid.h"
#include "directory/cli/view/render.h"

enum { AGENTS, PARTITIONS, KEYS, TABLE_COUNT };

static const struct {
    const char *list, *columns;
} tables[TABLE_COUNT] = {
    {"agents", "agent=id live reads/s=reads writes/s=writes size=bytes rows leaders copies weight"},
    {"partitions", "table partition leader reads/s=reads writes/s=writes size=bytes rows note?"},
    {"hot_keys", "table partition leader ops/s=rate hot_key=key"},
};

/* A copy with its figures as text for people. */
static json_t *row_word(const json_t *item)
{
    static const char *const rates[] = {"reads", "writes", "rate"};
    json_t *row = json_copy((json_t *)item), *bytes = json_object_get(item, "bytes");
    for (size_t i = 0; i < G_N_ELEMENTS(rates); i++) {
        json_t *value = json_object_get(item, rates[i]);
        double rate = json_number_value(value);
        if (json_is_number(value))
            json_object_set_new(row, rates[i], json_sprintf("%.*f", rate > 0 && rate < 10, rate));
    }
    if (json_is_number(bytes)) {
        g_autofree char *size =
            g_format_size_full((guint64)json_number_value(bytes), G_FORMAT_SIZE_IEC_UNITS);
        json_object_set_new(row, "bytes", json_string(size));
    }
    if (json_is_true(json_object_get(item, "appending")))
        json_object_set_new(row, "note", json_string("appending"));
    return row;
}

static void skew_render(GString *out, const json_t *skew, const char *figure)
{
    const json_t *value = json_object_get(skew, figure);
    if (json_is_number(value))
        g_string_append_printf(out, "%s %.2fx", figure, json_number_value(value));
    else
        g_string_append_printf(out, "%s -", figure);
}

static void heading_render(GString *out, const json_t *load)
{
    const json_t *skews = json_object_get(load, "skew");
    if (!json_array_size(skews))
        g_string_append(out, "No agents.\n");
    for (size_t i = 0; i < json_array_size(skews); i++) {
        render_sentence(out, "Skew of {store} agents (max over mean): ", json_array_get(skews, i));
        skew_render(out, json_array_get(skews, i), "traffic");
        skew_render(g_string_append(out, ", "), json_array_get(skews, i), "bytes");
        g_string_append_c(out, '\n');
    }
    if (json_integer_value(json_object_get(load, "untimed")) ||
        json_integer_value(json_object_get(load, "unsized")))
        render_sentence(
            out, "Of {partition_count} partitions, {untimed} have no rates yet and {unsized} no size.\n",
            load);
}

static void spots_render(GString *out, const json_t *spots)
{
    for (size_t i = 0; i < json_array_size(spots); i++) {
        const json_t *spot = json_array_get(spots, i), *key = json_object_get(spot, "key");
        render_sentence(g_string_append(out, i ? "" : "\n"), "Hot spot in {table}, partition {partition}",
                        spot);
        render_sentence(out, key && !json_is_null(key) ? ", key \"{key}\"" : "", spot);
        render_sentence(out, ": {cause}\n  {remedy}\n", spot);
    }
}

static size_t lines_of(const GString *text)
{
    size_t lines = 0;
    for (const char *at = text->str; (at = strchr(at, '\n')); at++)
        lines++;
    return lines;
}

void board_render(GString *out, const json_t *load, const json_t *hot_spots, size_t height)
{
    g_autoptr(GString) foot = g_string_new(NULL);
    heading_render(out, load);
    spots_render(foot, hot_spots);
    size_t shown[TABLE_COUNT], lines = lines_of(out) + lines_of(foot);
    for (size_t i = 0; i < TABLE_COUNT; i++) {
        shown[i] = json_array_size(json_object_get(load, tables[i].list));
        lines += shown[i] ? shown[i] + 2 : 0;
    }
    for (; lines > height; lines--) {
        size_t *longest = shown;
        for (size_t i = 1; i < TABLE_COUNT; i++)
            longest = shown[i] >= *longest ? &shown[i] : longest;
        if (*longest <= 1)
            break;
        --*longest;
    }
    for (size_t i = 0; i < TABLE_COUNT; i++) {
        g_autoptr(Grid) grid = grid_new(tables[i].columns);
        for (size_t j = 0; j < shown[i]; j++) {
            g_autoptr(json_t) row = row_word(json_array_get(json_object_get(load, tables[i].list), j));
            grid_add(grid, row);
        }
        grid_render(grid, g_string_append(out, shown[i] ? "\n" : ""));
    }
    g_string_append(out, foot->str);
}
