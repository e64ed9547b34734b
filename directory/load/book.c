#include "directory/load/book.h"

#include "common/load/figures.h"
#include "directory/load/window.h"

/* Reports are paced to bring this many items a second, which takes about a twentieth of a core. */
#define ITEMS_PER_SECOND 25000
#define ITEMS_PER_REQUEST 25
/* A builtin agent's rate over less than this is mostly chance. */
#define COVERED_MIN_MS 250

/* Only the leader's reports say which time is covered. What followers served is added to its next. */
struct flow {
    struct window window;
    double reads; /* a second, in the leader's report that is being entered */
    double writes;
    double followed; /* reads */
};

struct hot_key {
    GBytes *key;
    struct flow flow;
};

struct entry {
    GList link; /* in its leader's list */
    uint16_t leader;
    bool appending;
    uint64_t leader_epoch;
    uint64_t shaped;    /* it has had its keys since this version, or an earlier one */
    int64_t changed_ms; /* when its leader or keys last changed */
    int64_t heard_ms;   /* when a leader last reported */
    int64_t bytes;
    int64_t rows;
    struct flow flow;
    GArray *hot_keys; /* or NULL */
    GBytes *busy_middle;
    int64_t busy_ms; /* when that was given */
    GBytes *size_middle;
};

struct reporter {
    GQueue led;
    int64_t heard_ms; /* 0 if never */
    uint32_t items;   /* in its last report */
};

struct book {
    const struct map *map;
    GHashTable *entries;
    uint64_t items; /* of all reporters */
    struct reporter reporters[AGENTS_MAX];
};

static void hot_key_clear(void *context)
{
    struct hot_key *hot = context;
    g_bytes_unref(hot->key);
    window_clear(&hot->flow.window);
}

static void entry_forget(struct entry *entry)
{
    window_clear(&entry->flow.window);
    g_clear_pointer(&entry->hot_keys, g_array_unref);
    g_clear_pointer(&entry->busy_middle, g_bytes_unref);
    g_clear_pointer(&entry->size_middle, g_bytes_unref);
    entry->flow = (struct flow){0};
    entry->bytes = entry->rows = FIGURE_UNKNOWN;
    entry->appending = false;
}

static void entry_free(void *entry)
{
    entry_forget(entry);
    g_free(entry);
}

struct book *book_new(void)
{
    struct book *book = g_new0(struct book, 1);
    book->entries = g_hash_table_new_full(partition_key_hash, NULL, NULL, entry_free);
    return book;
}

void book_free(struct book *book)
{
    g_hash_table_unref(book->entries);
    shared_unref(book->map);
    g_free(book);
}

const struct map *book_map(const struct book *book)
{
    return book->map;
}

static struct entry *entry_find(const struct book *book, uint32_t table, uint32_t id)
{
    return g_hash_table_lookup(book->entries, partition_key(table, id));
}

static void shift_take(struct book *book, const struct shift *shift, int64_t now_ms)
{
    struct entry *entry = entry_find(book, shift->table, shift->id);
    if (entry)
        g_queue_unlink(&book->reporters[entry->leader].led, &entry->link);
    if (!shift->after) {
        g_hash_table_remove(book->entries, partition_key(shift->table, shift->id));
        return;
    }
    bool fresh = !entry || shift->reshaped;
    if (!entry) {
        entry = g_new0(struct entry, 1);
        entry->link.data = entry;
        g_hash_table_insert(book->entries, partition_key(shift->table, shift->id), entry);
    }
    if (fresh) {
        entry_forget(entry);
        entry->shaped = shift->after->epoch;
    }
    if (fresh || entry->leader_epoch != shift->after->leader_epoch)
        entry->changed_ms = book->map ? now_ms : 0;
    entry->leader = shift->after->leader;
    entry->leader_epoch = shift->after->leader_epoch;
    g_queue_push_tail_link(&book->reporters[entry->leader].led, &entry->link);
}

void book_follow(struct book *book, const struct map *map, const GArray *shifts, int64_t now_ms)
{
    for (size_t i = 0; i < shifts->len; i++)
        shift_take(book, &g_array_index(shifts, struct shift, i), now_ms);
    for (uint16_t slot = 0; book->map && book->map->agents != map->agents && slot < map->agents->count;
         slot++) {
        const struct agent *agent = map_agent(map, slot);
        struct reporter *reporter = &book->reporters[slot];
        if (!agent || !agent->owner.live) {
            book->items -= reporter->items;
            reporter->heard_ms = reporter->items = 0;
        }
    }
    shared_unref(book->map);
    book->map = shared_ref(map);
}

static bool is_about(const struct statement *statement, const struct entry *entry)
{
    return entry && statement->version >= MAX(entry->shaped, entry->leader_epoch);
}

static void bytes_replace(GBytes **place, GBytes *bytes)
{
    g_bytes_unref(*place);
    *place = bytes ? g_bytes_ref(bytes) : NULL;
}

static void figures_enter(struct entry *entry, const struct partition_figures *figures, int64_t now_ms)
{
    entry->flow.reads = figures->reads;
    entry->flow.writes = figures->writes;
    entry->appending = figures->appending;
    if (figures->busy_middle) {
        bytes_replace(&entry->busy_middle, figures->busy_middle);
        entry->busy_ms = now_ms;
    }
    if (figures->bytes != FIGURE_UNKNOWN) {
        entry->bytes = figures->bytes;
        bytes_replace(&entry->size_middle, figures->size_middle);
    }
    if (figures->rows != FIGURE_UNKNOWN)
        entry->rows = figures->rows;
}

static double flow_weight(const struct flow *flow)
{
    return window_sum(&flow->window, 0, true).reads + flow->reads + flow->followed;
}

/* When there is no room, the key takes the place of the coldest. */
static struct flow *key_flow(struct entry *entry, GBytes *key)
{
    if (!entry->hot_keys) {
        entry->hot_keys = g_array_new(FALSE, FALSE, sizeof(struct hot_key));
        g_array_set_clear_func(entry->hot_keys, hot_key_clear);
    }
    GArray *keys = entry->hot_keys;
    struct hot_key *at = (struct hot_key *)keys->data;
    for (size_t i = 0; i < keys->len; i++)
        if (g_bytes_equal(at[i].key, key))
            return &at[i].flow;
    if (keys->len == BOOK_PARTITION_KEYS) {
        size_t coldest = 0;
        for (size_t i = 1; i < keys->len; i++)
            if (flow_weight(&at[i].flow) < flow_weight(&at[coldest].flow))
                coldest = i;
        g_array_remove_index_fast(keys, coldest);
    }
    g_array_append_vals(keys, &(struct hot_key){g_bytes_ref(key)}, 1);
    return &g_array_index(keys, struct hot_key, keys->len - 1).flow;
}

static void flow_close(struct flow *flow, int64_t from_ms, int64_t to_ms)
{
    double followed = flow->followed * 1000 / (double)(to_ms - from_ms);
    window_add(&flow->window,
               (struct period){from_ms, to_ms, (float)(flow->reads + followed), (float)flow->writes});
    *flow = (struct flow){flow->window};
}

static void entry_close(struct entry *entry, int64_t from_ms, int64_t now_ms)
{
    from_ms = MIN(MAX(from_ms, entry->changed_ms), now_ms - 1);
    entry->heard_ms = now_ms;
    entry->appending &= entry->flow.writes > 0;
    flow_close(&entry->flow, from_ms, now_ms);
    for (size_t i = entry->hot_keys ? entry->hot_keys->len : 0; i--;) {
        struct flow *flow = &g_array_index(entry->hot_keys, struct hot_key, i).flow;
        flow_close(flow, from_ms, now_ms);
        if (flow_weight(flow) == 0)
            g_array_remove_index_fast(entry->hot_keys, i);
    }
}

int64_t book_enter(struct book *book, const struct statement *statement, int64_t now_ms)
{
    struct reporter *reporter = &book->reporters[statement->agent];
    int64_t length_ms = statement->length_ms ? statement->length_ms
                        : reporter->heard_ms ? CLAMP(now_ms - reporter->heard_ms, 1, WINDOW_MS)
                                             : LOAD_PAUSE_MIN_MS;
    double seconds = (double)length_ms / 1000;
    for (size_t i = 0; i < statement->partitions->len; i++) {
        const struct partition_figures *figures =
            &g_array_index(statement->partitions, struct partition_figures, i);
        struct entry *entry = entry_find(book, figures->table, figures->id);
        if (is_about(statement, entry) && entry->leader == statement->agent)
            figures_enter(entry, figures, now_ms);
        else if (is_about(statement, entry))
            entry->flow.followed += figures->reads * seconds;
    }
    for (size_t i = 0; i < statement->keys->len; i++) {
        const struct key_figures *figures = &g_array_index(statement->keys, struct key_figures, i);
        struct entry *entry = entry_find(book, figures->table, figures->partition);
        if (is_about(statement, entry) && entry->leader == statement->agent)
            key_flow(entry, figures->key)->reads = figures->rate;
        else if (is_about(statement, entry))
            key_flow(entry, figures->key)->followed += figures->rate * seconds;
    }
    for (GList *link = reporter->led.head; link; link = link->next)
        if (is_about(statement, link->data))
            entry_close(link->data, now_ms - length_ms, now_ms);

    book->items -= reporter->items;
    reporter->items = ITEMS_PER_REQUEST + statement->partitions->len + statement->keys->len;
    book->items += reporter->items;
    reporter->heard_ms = now_ms;
    return CLAMP((int64_t)book->items * 1000 / ITEMS_PER_SECOND, LOAD_PAUSE_MIN_MS, LOAD_PAUSE_MAX_MS);
}

void book_consult(const struct book *book, const struct book_query *query, const struct table *table,
                  uint32_t partition)
{
    const struct entry *entry = entry_find(book, table->id, partition);
    if (!entry || !entry->heard_ms || query->now_ms - entry->heard_ms > BOOK_EXPIRY_MS ||
        entry->shaped > query->map->mark.version)
        return;
    struct gauge *gauge = loads_add(query->loads, table->id, partition);
    gauge->sized = entry->bytes != FIGURE_UNKNOWN;
    gauge->bytes = MAX(entry->bytes, 0);
    gauge->rows = MAX(entry->rows, 0);
    bytes_replace(&gauge->size_middle, entry->size_middle);

    bool lenient = table->def.store != STORE_BUILTIN;
    struct window_sum sum = window_sum(&entry->flow.window, query->since_ms, lenient);
    gauge->timed = lenient
                       ? sum.covered_ms > 0
                       : sum.covered_ms >= COVERED_MIN_MS && query->now_ms - entry->heard_ms <= BOOK_BRIEF_MS;
    if (!gauge->timed)
        return;
    double seconds = (double)sum.covered_ms / 1000;
    gauge->reads = sum.reads / seconds;
    gauge->writes = sum.writes / seconds;
    gauge->appending = entry->appending;
    if (entry->heard_ms - entry->busy_ms < WINDOW_MS)
        bytes_replace(&gauge->busy_middle, entry->busy_middle);
    for (size_t i = 0; entry->hot_keys && i < entry->hot_keys->len; i++) {
        const struct hot_key *hot = &g_array_index(entry->hot_keys, struct hot_key, i);
        double rate = window_sum(&hot->flow.window, query->since_ms, lenient).reads / seconds;
        /* It is an estimate, where the partition's traffic is a count. */
        if (gauge_traffic(gauge) > 0)
            rate = MIN(rate, gauge_traffic(gauge));
        if (rate > gauge->hot_rate) {
            gauge->hot_rate = rate;
            bytes_replace(&gauge->hot_key, hot->key);
        }
        if (rate > 0 && query->keys)
            g_array_append_vals(query->keys,
                                &(struct key_figures){table->id, partition, g_bytes_ref(hot->key), rate}, 1);
    }
}
