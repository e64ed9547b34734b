/* Reporting the size of each partition. The store is read seldom and by key, so that a split needs no new
 * reading. */
#include "agent/mover/state.h"
#include "common/bytes/bytes.h"

#define TICK_MS 500
#define RETELL_MS 30000
/* A table rests for a multiple of what it cost to read: a short one once keys have come or gone. */
#define REST_LONG 200
#define REST_SHORT 20
#define REST_LONG_MIN_MS 30000
#define REST_SHORT_MIN_MS 1000

struct weight {
    uint64_t rows;
    uint64_t bytes;
};

struct weighing {
    GHashTable *keys; /* stored key to struct weight; NULL if the last reading failed */
    uint64_t shape;   /* of the table, when it was read */
    int64_t read_ms;
    int64_t cost_ms;
};

static void weighing_free(void *context)
{
    g_autofree struct weighing *weighing = context;
    g_clear_pointer(&weighing->keys, g_hash_table_unref);
}

static void key_weigh(struct slice stored, uint64_t rows, uint64_t bytes, void *keys)
{
    g_hash_table_insert(keys, g_bytes_new(stored.data, stored.len),
                        g_memdup2(&(struct weight){rows, bytes}, sizeof(struct weight)));
}

/* The last version that changed the keys of a partition on this agent; 0 if it has none. */
static uint64_t shape_of(const struct table *table, uint16_t slot)
{
    uint64_t shape = 0;
    const struct partition *partition;
    PAGED_EACH (partition, table->partitions)
        if (partition->leader == slot)
            shape = MAX(shape, partition->epoch);
    return shape;
}

static void table_weigh(struct driver *driver, const struct map *map, const struct table *table,
                        uint64_t shape, struct weighing *weighing)
{
    int64_t start_ms = clock_ms();
    int64_t rest_ms = shape != weighing->shape ? MAX(weighing->cost_ms * REST_SHORT, REST_SHORT_MIN_MS)
                                               : MAX(weighing->cost_ms * REST_LONG, REST_LONG_MIN_MS);
    if (weighing->read_ms && start_ms < weighing->read_ms + rest_ms)
        return;
    g_autoptr(json_t) layout = layout_json(table);
    GHashTable *keys =
        g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, g_free);
    if (!driver->tenants(driver, map->mark.cluster, layout, key_weigh, keys, &(struct error){0}))
        g_clear_pointer(&keys, g_hash_table_unref);
    g_clear_pointer(&weighing->keys, g_hash_table_unref);
    *weighing = (struct weighing){keys, shape, clock_ms(), clock_ms() - start_ms};
}

static void partitions_add(const struct table *table, uint16_t slot, GHashTable *keys, json_t *items)
{
    g_autofree struct weight *sums = g_new0(struct weight, table->next_partition);
    GHashTableIter each;
    void *key, *value;
    for (g_hash_table_iter_init(&each, keys); g_hash_table_iter_next(&each, &key, &value);) {
        uint32_t id = table_place_stored(table, bytes_slice(key)).partition;
        if (id != PARTDIR_NO_PARTITION) {
            sums[id].rows += ((const struct weight *)value)->rows;
            sums[id].bytes += ((const struct weight *)value)->bytes;
        }
    }
    const struct partition *partition;
    PAGED_EACH (partition, table->partitions)
        if (partition->leader == slot)
            json_array_append_new(items,
                                  json_pack("{s:s,s:i,s:I,s:I}", "table", table->def.name, "partition",
                                            partition->id, "rows", (json_int_t)sums[partition->id].rows,
                                            "bytes", (json_int_t)sums[partition->id].bytes));
}

struct sizer {
    struct mover *mover;
    GHashTable *weighings; /* by table id */
    uint64_t told;         /* a sum of what the last report rested on */
    int64_t told_ms;
    unsigned failures;
};

/* Returns a number that changes whenever a report would. */
static uint64_t tables_weigh(struct sizer *sizer, const struct map *map, uint16_t slot)
{
    GHashTable *kept = g_hash_table_new_full(NULL, NULL, NULL, weighing_free);
    uint64_t sum = 0;
    const struct table *table;
    PAGED_EACH (table, map->tables) {
        uint64_t shape = table->def.store == sizer->mover->options.store ? shape_of(table, slot) : 0;
        void *weighing;
        if (!shape)
            continue;
        if (!g_hash_table_steal_extended(sizer->weighings, GUINT_TO_POINTER(table->id), NULL, &weighing))
            weighing = g_new0(struct weighing, 1);
        g_hash_table_insert(kept, GUINT_TO_POINTER(table->id), weighing);
        table_weigh(sizer->mover->options.driver, map, table, shape, weighing);
        sum += shape + ((struct weighing *)weighing)->read_ms;
    }
    g_hash_table_unref(sizer->weighings);
    sizer->weighings = kept;
    return sum;
}

static void sizes_tell(struct sizer *sizer, CURL *curl, const struct map *map)
{
    const char *agent = sizer->mover->options.agent;
    uint16_t slot = map_agent_slot(map, slice_text(agent));
    uint64_t sum = tables_weigh(sizer, map, slot);
    if (!sum || (sum == sizer->told && clock_ms() < sizer->told_ms + RETELL_MS))
        return;
    json_t *items = json_array();
    GHashTableIter each;
    void *id, *weighing;
    for (g_hash_table_iter_init(&each, sizer->weighings); g_hash_table_iter_next(&each, &id, &weighing);)
        if (((struct weighing *)weighing)->keys)
            partitions_add(map_table_by_id(map, GPOINTER_TO_UINT(id)), slot,
                           ((struct weighing *)weighing)->keys, items);
    /* The shortest period, so as not to dilute traffic that the user's application reports. */
    g_autoptr(json_t) report = json_pack("{s:I,s:i,s:o}", "version", (json_int_t)map->mark.version,
                                         "period_ms", 1, "partitions", items);
    g_autofree char *path = g_strdup_printf("/v1/agents/%s/load", agent);
    if (mover_tell(sizer->mover, curl, &sizer->failures, path, report, &(struct error){0})) {
        sizer->told = sum;
        sizer->told_ms = clock_ms();
    }
}

void *sizer_run(void *mover)
{
    struct sizer sizer = {mover, g_hash_table_new(NULL, NULL)};
    CURL *curl = outbound_handle(sizer.mover->outbound);
    for (;; g_usleep(TICK_MS * 1000L)) {
        AUTO_MAP map = mover_map(mover, 0, &(struct error){0});
        if (map)
            sizes_tell(&sizer, curl, map);
    }
    return NULL;
}
