#include "directory/load/statement.h"

#include "common/bytes/bytes.h"
#include "common/json/json.h"
#include "common/load/figures.h"
#include "common/load/shifts.h"

#define RATE_MAX 1e12
/* A pebibyte, so that JSON readers keep every digit. */
#define AMOUNT_MAX (INT64_C(1) << 50)

struct reading {
    struct statement *out;
    const struct map *map;
    GHashTable *seen;
};

static bool rate_read(json_t *item, const char *name, double *out, struct error *error)
{
    json_t *value = json_object_get(item, name);
    *out = json_number_value(value);
    return !value || json_is_null(value) || (json_is_number(value) && *out >= 0 && *out <= RATE_MAX) ||
           error_set(error, ERR_BAD_REQUEST, "\"%s\" must be a number from 0 to 1e12, for each second", name);
}

static bool field_require(json_t *item, const char *name, struct error *error)
{
    json_t *value = json_object_get(item, name);
    return (value && !json_is_null(value)) || error_set(error, ERR_BAD_REQUEST, "give \"%s\"", name);
}

/* `table` is NULL if the map has none of that name, as when it has just been dropped. */
static bool item_open(const struct reading *reading, json_t *item, const char *fields,
                      const struct table **table, struct error *error)
{
    const char *name = "";
    if (!json_is_object(item))
        return error_set(error, ERR_BAD_REQUEST, "expected an object");
    if (!json_only_fields(item, fields, error) || !field_require(item, "table", error) ||
        !json_field_text(item, "table", &name, error))
        return false;
    *table = map_table(reading->map, slice_text(name));
    return true;
}

static bool is_held(const struct reading *reading, const struct table *table, uint32_t id)
{
    bool held = table && partition_standing(table_partition(table, id), reading->out->agent) != COPY_NONE;
    reading->out->ignored += !held;
    return held;
}

static bool bound_read(json_t *item, const char *name, struct buf *out, struct error *error)
{
    const char *text = NULL;
    return json_field_text(item, name, &text, error) &&
           (!text || base64_read(slice_text(text), out, error) ||
            error_set(error, ERR_BAD_REQUEST, "\"%s\" must be base64", name));
}

/* NULL unless the partition can be split there. */
static GBytes *bound_keep(const struct table *table, uint32_t id, struct buf *bytes)
{
    struct slice bound = buf_slice(bytes);
    enum scheme scheme = table->def.scheme;
    if (!bound.len || scheme == SCHEME_MODULO ||
        !(scheme == SCHEME_HASH ? bound.len == 8 : key_stored_valid(table->def.key_type, bound)))
        return NULL;
    if (scheme_has_positions(scheme)) {
        const struct span *span = &table->spans->at[spans_find(table->spans, bound)];
        if (span->partition != id ||
            (slice_equal(span->from, bound) && table_partition(table, id)->span_count == 1))
            return NULL;
    }
    return buf_to_bytes(bytes);
}

static bool partition_read(const struct reading *reading, json_t *item, struct error *error)
{
    const struct table *table;
    struct partition_figures figures = {.bytes = FIGURE_UNKNOWN, .rows = FIGURE_UNKNOWN};
    int64_t id = 0;
    AUTO_BUF busy = {0};
    AUTO_BUF size = {0};
    if (!item_open(reading, item,
                   "table, partition, reads, writes, bytes, rows, appending, busy_middle, size_middle",
                   &table, error) ||
        !field_require(item, "partition", error) ||
        !json_field_int(item, "partition", 0, PARTITION_ID_MAX, &id, error) ||
        !rate_read(item, "reads", &figures.reads, error) ||
        !rate_read(item, "writes", &figures.writes, error) ||
        !json_field_int(item, "bytes", 0, AMOUNT_MAX, &figures.bytes, error) ||
        !json_field_int(item, "rows", 0, AMOUNT_MAX, &figures.rows, error) ||
        !bound_read(item, "busy_middle", &busy, error) || !bound_read(item, "size_middle", &size, error))
        return false;
    json_t *appending = json_object_get(item, "appending");
    if (appending && !json_is_null(appending) && !json_is_boolean(appending))
        return error_set(error, ERR_BAD_REQUEST, "\"appending\" must be true or false");
    figures.id = (uint32_t)id;
    if (!is_held(reading, table, figures.id))
        return true;
    if (!g_hash_table_add(reading->seen, partition_key(table->id, figures.id)))
        return error_set(error, ERR_BAD_REQUEST, "partition %u of table %s is given twice", figures.id,
                         table->def.name);
    figures.table = table->id;
    figures.appending = json_is_true(appending) && table->def.scheme == SCHEME_RANGE;
    figures.busy_middle = bound_keep(table, figures.id, &busy);
    figures.size_middle = bound_keep(table, figures.id, &size);
    g_array_append_val(reading->out->partitions, figures);
    return true;
}

static bool key_read(const struct reading *reading, json_t *item, struct error *error)
{
    const struct table *table;
    struct key_figures figures = {0};
    AUTO_BUF scratch = {0};
    struct key_room room;
    struct slice text, stored = {0};
    if (!item_open(reading, item, "table, key, rate", &table, error) || !field_require(item, "key", error) ||
        !field_require(item, "rate", error) || !rate_read(item, "rate", &figures.rate, error) ||
        (table && !json_read_stored_key(json_object_get(item, "key"), table->def.key_type, &scratch, &room,
                                        &text, &stored, error)))
        return false;
    figures.partition = table ? table_place_stored(table, stored).partition : PARTDIR_NO_PARTITION;
    if (!is_held(reading, table, figures.partition))
        return true;
    GArray *keys = reading->out->keys;
    for (size_t i = 0; i < keys->len; i++) {
        const struct key_figures *other = &g_array_index(keys, struct key_figures, i);
        if (other->table == table->id && slice_equal(bytes_slice(other->key), stored))
            return error_set(error, ERR_BAD_REQUEST, "key %s is given twice", quote(text).text);
    }
    figures.table = table->id;
    figures.key = g_bytes_new(stored.data, stored.len);
    g_array_append_val(keys, figures);
    return true;
}

static bool list_read(const struct reading *reading, json_t *body, const char *name, size_t max,
                      bool (*item_read)(const struct reading *reading, json_t *item, struct error *error),
                      struct error *error)
{
    json_t *list = json_object_get(body, name);
    if (list && !json_is_null(list) && !json_is_array(list))
        return error_set(error, ERR_BAD_REQUEST, "\"%s\" must be an array", name);
    if (json_array_size(list) > max)
        return error_set(error, ERR_TOO_LARGE, "\"%s\" may have at most %zu items", name, max);
    for (size_t i = 0; i < json_array_size(list); i++)
        if (!item_read(reading, json_array_get(list, i), error))
            return error_prefix(error, "%s[%zu]", name, i);
    return true;
}

static void partition_figures_clear(void *context)
{
    struct partition_figures *figures = context;
    g_bytes_unref(figures->busy_middle);
    g_bytes_unref(figures->size_middle);
}

static void key_figures_clear(void *figures)
{
    g_bytes_unref(((struct key_figures *)figures)->key);
}

GArray *key_figures_new(void)
{
    GArray *keys = g_array_new(FALSE, FALSE, sizeof(struct key_figures));
    g_array_set_clear_func(keys, key_figures_clear);
    return keys;
}

bool statement_read(struct statement *out, const struct map *map, struct slice agent, struct slice body,
                    struct error *error)
{
    *out = (struct statement){map_agent_slot(map, agent),
                              .partitions = g_array_new(FALSE, FALSE, sizeof(struct partition_figures)),
                              key_figures_new()};
    g_array_set_clear_func(out->partitions, partition_figures_clear);
    if (out->agent == NO_AGENT)
        return error_set(error, ERR_NOT_FOUND, "there is no agent %s", quote(agent).text);
    g_autoptr(json_t) json = json_read_object(body, error);
    g_autoptr(GHashTable) seen = g_hash_table_new(partition_key_hash, NULL);
    struct reading reading = {out, map, seen};
    int64_t version = (int64_t)map->mark.version;
    bool ok = json && json_only_fields(json, "partitions, hot_keys, period_ms, version", error) &&
              json_field_int(json, "version", 0, VERSION_MAX, &version, error) &&
              json_field_int(json, "period_ms", 1, LOAD_PERIOD_MAX_MS, &out->length_ms, error) &&
              list_read(&reading, json, "partitions", LOAD_PARTITIONS_MAX, partition_read, error) &&
              list_read(&reading, json, "hot_keys", LOAD_KEYS_MAX, key_read, error);
    /* A version from the future would vouch for a size through every split to come. */
    out->version = MIN((uint64_t)version, map->mark.version);
    return ok;
}

void statement_clear(struct statement *statement)
{
    g_clear_pointer(&statement->partitions, g_array_unref);
    g_clear_pointer(&statement->keys, g_array_unref);
}
