#include "directory/api/render.h"

#include "common/labels/labels.h"
#include "directory/ops/operation.h"
#include "directory/plan/balance.h"
#include "directory/plan/copies.h"
#include "router/map/diff.h"

#define CHANGES_MAX 10000

static void render_states(struct buf *out, const struct map *map, const struct table *table)
{
    uint32_t counts[HEALTH_COUNT] = {0};
    const struct partition *partition;
    PAGED_EACH (partition, table->partitions)
        counts[plan_health(map, table, partition)]++;
    for (enum health health = 0; health < HEALTH_COUNT; health++)
        buf_printf(out, "%s\"%s\":%u", health ? "," : ",\"states\":{", health_names[health], counts[health]);
    buf_add_byte(out, '}');
}

void render_labels(struct buf *out, const char *labels)
{
    g_autoptr(json_t) object = labels ? labels_json(labels) : NULL;
    buf_add_text(out, object ? ",\"labels\":" : ",\"labels\":{}");
    if (object)
        json_add(out, object);
}

void render_table(struct buf *out, const struct map *map, const struct table *table)
{
    const struct definition *def = &table->def;
    render_text(out, "{\"name\":", def->name);
    render_text(out, ",\"scheme\":", scheme_names[def->scheme]);
    if (def->scheme == SCHEME_HASH || def->scheme == SCHEME_MODULO)
        render_text(out, ",\"hash\":", hash_names[def->hash]);
    else if (def->scheme == SCHEME_DIRECTORY)
        render_text(out, ",\"assign\":", assign_names[def->assign]);
    else if (def->scheme == SCHEME_LIST && table->spans)
        render_number(out, ",\"default\":", table->spans->at[0].partition);
    else if (def->scheme == SCHEME_LIST)
        buf_add_text(out, ",\"default\":null");
    render_text(out, ",\"key_type\":", key_type_names[def->key_type]);
    render_text(out, ",\"store\":", store_names[def->store]);
    render_number(out, ",\"replicas\":", def->copies.replicas);
    render_number(out, ",\"min_in_sync\":", def->copies.min_in_sync);
    if (def->copies.min_wanted > def->copies.min_in_sync)
        render_number(out, ",\"min_in_sync_pending\":", def->copies.min_wanted);
    else
        buf_add_text(out, ",\"min_in_sync_pending\":null");
    render_labels(out, def->policy.labels);
    render_flag(out, ",\"auto_balance\":", !def->policy.manual);
    render_number(out, ",\"split_bytes\":", policy_split_bytes(def->policy));
    /* The settings are a JSON object, whose fields become the table's. */
    if (def->policy.settings)
        buf_printf(out, ",%.*s", (int)strlen(def->policy.settings) - 2, def->policy.settings + 1);
    render_number(out, ",\"partitions\":", table->partition_count);
    render_states(out, map, table);
    render_number(out, ",\"pins\":", table->pins.count);
    render_number(out, ",\"marks\":", table->marks.count);
    render_number(out, ",\"version\":", map->mark.version);
    buf_add_byte(out, '}');
}

void span_index_build(struct span_index *index, const struct table *table)
{
    uint32_t count = table->spans ? table->spans->count : 0;
    *index = (struct span_index){table, g_hash_table_new(NULL, NULL), g_new(uint32_t, count + 1)};
    for (uint32_t place = count; place; place--) {
        void *partition = GUINT_TO_POINTER(table->spans->at[place - 1].partition);
        index->next[place] = GPOINTER_TO_UINT(g_hash_table_lookup(index->first, partition));
        g_hash_table_insert(index->first, partition, GUINT_TO_POINTER(place));
    }
}

void span_index_clear(struct span_index *index)
{
    g_clear_pointer(&index->first, g_hash_table_unref);
    g_clear_pointer(&index->next, g_free);
}

static void render_spans(struct buf *out, const struct span_index *index, uint32_t partition)
{
    const struct table *table = index->table;
    bool modulo = table->def.scheme == SCHEME_MODULO;
    buf_add_text(out, ",\"spans\":[");
    for (uint32_t place = GPOINTER_TO_UINT(g_hash_table_lookup(index->first, GUINT_TO_POINTER(partition)));
         place; place = index->next[place]) {
        g_autoptr(json_t) from =
            modulo ? json_integer(place - 1) : bound_json(table, table->spans->at[place - 1].from);
        g_autoptr(json_t) to =
            modulo ? json_integer(place) : bound_json(table, spans_end(table->spans, place - 1));
        render_next(out);
        buf_add_text(out, "{\"from\":");
        json_add(out, from);
        buf_add_text(out, ",\"to\":");
        json_add(out, to);
        buf_add_byte(out, '}');
    }
    buf_add_byte(out, ']');
}

static void render_agents(struct buf *out, const char *label, const struct map *map, const uint16_t *slots,
                          size_t count)
{
    buf_add_text(out, label);
    for (size_t i = 0; i < count; i++)
        render_text(out, i ? "," : "", map_agent(map, slots[i])->owner.id);
    buf_add_byte(out, ']');
}

void render_partition_health(struct buf *out, const struct map *map, const struct table *table,
                             const struct partition *partition)
{
    render_agents(out, ",\"behind\":[", map, &partition->followers[partition->follower_count],
                  partition->behind_count);
    render_text(out, ",\"state\":", health_names[plan_health(map, table, partition)]);
    const struct agent *home = map_agent(map, partition->rules.home - 1);
    render_labels(out, partition->rules.labels);
    render_text(out, ",\"home\":", home ? home->owner.id : NULL);
    render_flag(out, ",\"keys_chosen\":", partition->rules.keys_chosen);
    render_flag(out, ",\"solo\":", partition->rules.solo);
}

void render_partition_fields(struct buf *out, const struct map *map, const struct partition *partition,
                             const struct span_index *spans)
{
    render_number(out, "\"id\":", partition->id);
    render_number(out, ",\"epoch\":", partition->epoch);
    render_text(out, ",\"leader\":", map_leader(map, partition)->owner.id);
    render_agents(out, ",\"followers\":[", map, partition->followers, partition->follower_count);
    render_number(out, ",\"pins\":", partition->pin_count);
    if (spans)
        render_spans(out, spans, partition->id);
}

struct listing {
    struct buf *out;
    const struct map *map;
    size_t count;
    struct span_index spans;
};

static const char *const change_types[] = {"agent",     "agent_removed",     "table", "table_dropped",
                                           "partition", "partition_removed", "pin",   "unpin"};

/* Those of change_types, whose bits are the lowest, and one more. */
#define LISTED_KINDS (((1U << G_N_ELEMENTS(change_types)) - 1) | PARTDIR_EVENT_MARK)

static bool render_change(const struct difference *difference, void *context)
{
    struct listing *listing = context;
    struct buf *out = listing->out;
    const struct partdir_event *event = &difference->event;
    render_next(out);
    render_text(out, "{\"type\":",
                event->kind == PARTDIR_EVENT_MARK ? "mark" : change_types[__builtin_ctz(event->kind)]);
    if (event->table)
        render_text(out, ",\"table\":", event->table);
    if (event->kind == PARTDIR_EVENT_AGENT) {
        buf_add_text(out, ",\"agent\":");
        render_owner(out, event->owner);
    } else if (event->kind == PARTDIR_EVENT_AGENT_REMOVED) {
        render_text(out, ",\"id\":", event->owner->id);
    } else if (event->kind == PARTDIR_EVENT_TABLE) {
        buf_add_text(out, ",\"definition\":");
        render_table(out, listing->map, difference->table);
    } else if (event->kind == PARTDIR_EVENT_PARTITION) {
        if (difference->spans_changed && listing->spans.table != difference->table) {
            span_index_clear(&listing->spans);
            span_index_build(&listing->spans, difference->table);
        }
        render_next(out);
        render_partition_fields(out, listing->map, difference->partition,
                                difference->spans_changed ? &listing->spans : NULL);
    } else if (event->kind == PARTDIR_EVENT_PARTITION_REMOVED) {
        render_number(out, ",\"id\":", event->partition);
    } else if (event->key) {
        buf_add_text(out, ",\"key\":");
        json_add_key(out, slice_of(event->key, event->key_len));
        if (event->kind == PARTDIR_EVENT_MARK)
            render_mark(out, event->mark);
        else
            render_number(out, ",\"partition\":", event->partition);
    }
    buf_add_byte(out, '}');
    return ++listing->count <= CHANGES_MAX;
}

bool render_changes(struct buf *out, const struct map *before, const struct map *after)
{
    struct listing listing = {out, after};
    render_number(out, "{\"version\":", after->mark.version);
    buf_add_text(out, ",\"changes\":[");
    bool whole = map_diff(before, after, LISTED_KINDS, render_change, &listing);
    buf_add_text(out, "]}");
    span_index_clear(&listing.spans);
    return whole;
}
