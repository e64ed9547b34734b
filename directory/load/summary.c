#include "directory/load/summary.h"

#include <inttypes.h>
#include <math.h>

#include "common/bytes/bytes.h"
#include "common/load/figures.h"
#include "directory/load/window.h"
#include "directory/ops/operation.h"

const char *const figure_names[FIGURE_COUNT + 1] = {"traffic", "reads", "writes", "bytes", "rows"};

struct agent_total {
    const struct agent *agent;
    bool cordoned;
    uint32_t leaders;
    uint32_t copies;
    double figures[FIGURE_COUNT];
};

struct ranked {
    double figure;
    const struct table *table;
    const struct partition *partition;
    const struct gauge *gauge;
};

static double gauge_figure(const struct gauge *gauge, enum figure figure)
{
    if (figure >= FIGURE_BYTES)
        return figure == FIGURE_ROWS && (gauge->rows || gauge->sized) ? (double)gauge->rows
               : gauge->sized                                         ? (double)gauge->bytes
                                                                      : NAN;
    if (!gauge->timed)
        return NAN;
    return figure == FIGURE_READS    ? gauge->reads
           : figure == FIGURE_WRITES ? gauge->writes
                                     : gauge_traffic(gauge);
}

static void totals_add(struct agent_total *totals, const struct partition *partition,
                       const struct gauge *gauge)
{
    totals[partition->leader].leaders++;
    for (unsigned i = 0; i < partition_copies(partition); i++) {
        struct agent_total *total = &totals[partition_copy(partition, i)];
        total->copies++;
        for (enum figure figure = i ? FIGURE_BYTES : 0; figure < FIGURE_COUNT; figure++)
            total->figures[figure] += fmax(gauge_figure(gauge, figure), 0);
    }
}

static int descending(double a, double b)
{
    return (a < b) - (a > b);
}

static int total_compare(const void *left, const void *right, void *sort)
{
    const struct agent_total *a = left, *b = right;
    int order = descending(a->figures[GPOINTER_TO_INT(sort)], b->figures[GPOINTER_TO_INT(sort)]);
    return order ? order : strcmp(a->agent->owner.id, b->agent->owner.id);
}

static int ranked_compare(const void *a, const void *b)
{
    return descending(((const struct ranked *)a)->figure, ((const struct ranked *)b)->figure);
}

static int key_compare(const void *a, const void *b)
{
    return descending(((const struct key_figures *)a)->rate, ((const struct key_figures *)b)->rate);
}

/* The most for a unit of weight, over the mean for one; NAN if there is no load. */
static double skew_of(const GArray *totals, enum store store, enum figure figure)
{
    double most = 0, sum = 0, weight = 0;
    for (size_t i = 0; i < totals->len; i++) {
        const struct agent_total *total = &g_array_index(totals, struct agent_total, i);
        if (total->agent->store != store || !total->agent->owner.live || (total->cordoned && !total->copies))
            continue;
        most = MAX(most, total->figures[figure] / total->agent->weight);
        sum += total->figures[figure];
        weight += total->agent->weight;
    }
    return sum > 0 ? most * weight / sum : NAN;
}

static void skews_render(struct buf *out, const GArray *totals)
{
    bool present[STORE_COUNT] = {0};
    for (size_t i = 0; i < totals->len; i++)
        present[g_array_index(totals, struct agent_total, i).agent->store] = true;
    const char *comma = "";
    for (enum store store = 0; store < STORE_COUNT; store++) {
        if (!present[store])
            continue;
        buf_printf(out, "%s{\"store\":\"%s\"", comma, store_names[store]);
        figure_add(out, "traffic", skew_of(totals, store, FIGURE_TRAFFIC));
        figure_add(out, "bytes", skew_of(totals, store, FIGURE_BYTES));
        buf_add_byte(out, '}');
        comma = ",";
    }
}

static void total_render(struct buf *out, const struct agent_total *total)
{
    const struct agent *agent = total->agent;
    buf_printf(out, "{\"id\":\"%s\",\"store\":\"%s\",\"live\":%s,\"leaders\":%u,\"copies\":%u",
               agent->owner.id, store_names[agent->store], agent->owner.live ? "true" : "false",
               total->leaders, total->copies);
    figure_add(out, "weight", (double)agent->weight / WEIGHT_UNIT);
    for (enum figure figure = 0; figure < FIGURE_COUNT; figure++)
        figure_add(out, figure_names[figure], total->figures[figure]);
    buf_add_byte(out, '}');
}

static void place_render(struct buf *out, const struct map *map, const struct table *table, uint32_t id)
{
    buf_printf(out, "{\"table\":\"%s\",\"partition\":%u,\"leader\":\"%s\"", table->def.name, id,
               map_leader(map, table_partition(table, id))->owner.id);
}

static void middle_render(struct buf *out, const char *name, const struct table *table, GBytes *middle)
{
    g_autoptr(json_t) bound = middle ? bound_json(table, bytes_slice(middle)) : json_null();
    buf_printf(out, ",\"%s\":", name);
    json_add(out, bound);
}

static void ranked_render(struct buf *out, const struct map *map, const struct ranked *ranked)
{
    place_render(out, map, ranked->table, ranked->partition->id);
    for (enum figure figure = 0; figure < FIGURE_COUNT; figure++)
        figure_add(out, figure_names[figure], gauge_figure(ranked->gauge, figure));
    middle_render(out, "busy_middle", ranked->table, ranked->gauge->busy_middle);
    middle_render(out, "size_middle", ranked->table, ranked->gauge->size_middle);
    buf_printf(out, ",\"appending\":%s}", ranked->gauge->appending ? "true" : "false");
}

static void key_render(struct buf *out, const struct map *map, const struct key_figures *hot)
{
    const struct table *table = map_table_by_id(map, hot->table);
    struct key_room room;
    place_render(out, map, table, hot->partition);
    buf_add_text(out, ",\"key\":");
    json_add_key(out, key_text(table->def.key_type, bytes_slice(hot->key), &room));
    figure_add(out, "rate", hot->rate);
    buf_add_byte(out, '}');
}

void summary_render(struct buf *out, const struct summary_query *query, const struct loads *loads,
                    GArray *keys)
{
    const struct map *map = query->map;
    g_autoptr(GArray) totals = g_array_new(FALSE, TRUE, sizeof(struct agent_total));
    g_autoptr(GArray) ranking = g_array_new(FALSE, FALSE, sizeof(struct ranked));
    g_array_set_size(totals, map->agents->count);
    for (uint16_t slot = 0; slot < map->agents->count; slot++)
        g_array_index(totals, struct agent_total, slot).cordoned = map->agents->at[slot].cordoned;
    size_t untimed = 0, unsized = 0;
    const struct table *table;
    const struct partition *partition;
    PAGED_EACH (table, map->tables) {
        PAGED_EACH (partition, !query->table || table == query->table ? table->partitions : NULL) {
            const struct gauge *gauge = loads_find(loads, table->id, partition->id);
            struct ranked ranked = {fmax(gauge_figure(gauge, query->sort), -1), table, partition, gauge};
            g_array_append_val(ranking, ranked);
            totals_add((struct agent_total *)totals->data, partition, gauge);
            untimed += !gauge->timed;
            unsized += !gauge->sized;
        }
    }
    for (uint16_t slot = map->agents->count; slot--;) {
        const struct agent *agent = map_agent(map, slot);
        g_array_index(totals, struct agent_total, slot).agent = agent;
        if (!agent || (query->table && agent->store != query->table->def.store))
            g_array_remove_index_fast(totals, slot);
    }
    g_array_sort_with_data(totals, total_compare, GINT_TO_POINTER(query->sort));
    g_array_sort(ranking, ranked_compare);
    g_array_sort(keys, key_compare);

    buf_printf(out,
               "{\"version\":%" PRIu64 ",\"window_ms\":%d,\"partition_count\":%u,\"untimed\":%zu,"
               "\"unsized\":%zu,\"skew\":[",
               map->mark.version, WINDOW_MS, ranking->len, untimed, unsized);
    skews_render(out, totals);
    buf_add_text(out, "],\"agents\":[");
    for (size_t i = 0; i < totals->len; i++) {
        buf_add_text(out, i ? "," : "");
        total_render(out, &g_array_index(totals, struct agent_total, i));
    }
    buf_add_text(out, "],\"partitions\":[");
    for (size_t i = 0; i < MIN(ranking->len, query->limit); i++) {
        buf_add_text(out, i ? "," : "");
        ranked_render(out, map, &g_array_index(ranking, struct ranked, i));
    }
    buf_add_text(out, "],\"hot_keys\":[");
    for (size_t i = 0; i < MIN(keys->len, query->limit); i++) {
        buf_add_text(out, i ? "," : "");
        key_render(out, map, &g_array_index(keys, struct key_figures, i));
    }
    buf_add_text(out, "]}");
}
