/* Bringing builtin partitions back to their count of copies. */
#include "directory/ops/commands.h"
#include "directory/ops/operation.h"
#include "directory/plan/upkeep.h"

#define KIND "repair"
/* One waits behind each that copies, so that a place is never idle. */
#define RUNNING_PER_MOVE 2
#define FAILURE_MEMORY_MS 3600000
#define FAILING_COUNT 6
#define FAILING_AFTER_MS 120000
#define PAUSE_MS 2000
#define PAUSE_MAX_MS 600000

struct failures {
    uint32_t count;
    int64_t first_ms;
    int64_t last_ms;
};

/* What the ledger tells of earlier repairs, so that it makes no difference which directory plans. */
struct record {
    uint32_t running;
    GHashTable *partitions; /* partition_key() to struct failures */
    struct repute *reputes; /* by slot */
};

static void *partition_key(uint64_t table, uint64_t partition)
{
    return GSIZE_TO_POINTER(table << 32 | partition);
}

static bool note_has(const struct note *note, const char *text)
{
    return memmem(note->json, note->len, text, strlen(text));
}

static void failure_add(struct failures *failures, int64_t at_ms)
{
    *failures =
        (struct failures){failures->count + 1, failures->count ? MIN(failures->first_ms, at_ms) : at_ms,
                          MAX(failures->last_ms, at_ms)};
}

static void failure_read(const struct draft *draft, json_t *operation, GHashTable *partitions,
                         struct failures *agents)
{
    g_autoptr(GDateTime) finished =
        g_date_time_new_from_iso8601(json_string_value(json_object_get(operation, "finished")), NULL);
    int64_t at_ms = g_date_time_to_unix(finished) * 1000 + g_date_time_get_microsecond(finished) / 1000;
    if (draft->wall_ms - at_ms > FAILURE_MEMORY_MS)
        return;
    json_t *step = json_array_get(json_object_get(operation, "steps"), 0);
    void *key = partition_key(number_of(operation, "table_id"), number_of(step, "partition"));
    if (!g_hash_table_contains(partitions, key))
        g_hash_table_insert(partitions, key, g_new0(struct failures, 1));
    failure_add(g_hash_table_lookup(partitions, key), at_ms);
    uint16_t slot = map_agent_slot(draft->map, slice_text(json_string_value(json_object_get(step, "to"))));
    if (slot != NO_AGENT)
        failure_add(&agents[slot], at_ms);
}

static bool is_paused(const struct draft *draft, const struct failures *failures, int64_t pauses)
{
    return failures->count && draft->wall_ms < failures->last_ms + MIN(pauses * PAUSE_MS, PAUSE_MAX_MS);
}

/* Several fail at once on a bad agent, so its pause grows more slowly than a partition's. */
static struct repute repute_of(const struct draft *draft, const struct failures *failures)
{
    return (struct repute){is_paused(draft, failures, failures->count),
                           failures->count >= FAILING_COUNT &&
                               failures->last_ms - failures->first_ms >= FAILING_AFTER_MS};
}

static struct record record_read(const struct draft *draft)
{
    uint16_t count = draft->map->agents->count;
    struct record record = {0, g_hash_table_new_full(NULL, NULL, NULL, g_free),
                            g_new0(struct repute, count + 1)};
    g_autofree struct failures *agents = g_new0(struct failures, count + 1);
    g_autoptr(GPtrArray) notes = ledger_list(draft->ledger, LEDGER_OPERATIONS);
    for (size_t i = 0; i < notes->len; i++) {
        /* This runs for each copy that is made, and parsing a thousand notes would take longer than that. */
        if (!note_has(notes->pdata[i], "\"kind\":\"" KIND "\"") ||
            note_has(notes->pdata[i], "\"state\":\"done\""))
            continue;
        g_autoptr(json_t) operation = note_json(notes->pdata[i]);
        if (json_is_string(json_object_get(operation, "finished")))
            failure_read(draft, operation, record.partitions, agents);
        else
            record.running++;
    }
    for (uint16_t slot = 0; slot < count; slot++)
        record.reputes[slot] = repute_of(draft, &agents[slot]);
    return record;
}

static void record_clear(struct record *record)
{
    g_hash_table_unref(record->partitions);
    g_free(record->reputes);
}

struct need {
    uint32_t table;
    uint32_t partition;
    unsigned rank; /* the lowest goes first */
};

static int need_compare(const void *a, const void *b)
{
    return (int)((const struct need *)a)->rank - (int)((const struct need *)b)->rank;
}

/* Drops spare copies, and lists the partitions that then lack one. */
static void table_prune(struct draft *draft, const struct command *command, const struct table *table,
                        const bool *overdue, GArray *needs)
{
    AUTO_LAYOUT layout = NULL;
    uint32_t dropped = 0;
    unsigned fewest = REPLICAS_MAX;
    const struct partition *partition;
    PAGED_EACH (partition, table->partitions) {
        struct partition next = *partition;
        if (plan_prune(draft->map, table, overdue, &layout, &next))
            draft_set_copies(draft, table, &next);
        dropped += partition_copies(partition) - partition_copies(&next);
        fewest = MIN(fewest, partition_synced(&next));
        struct need need = {table->id, next.id, partition_synced(&next)};
        if (plan_wants_copy(draft->map, table, overdue, &next))
            g_array_append_val(needs, need);
    }
    if (dropped) {
        g_autofree char *detail = g_strdup_printf("%u copies that were spare, or away for too long", dropped);
        draft_record(draft, command, &(struct history){"drop_copies", table->def.name, .detail = detail});
    }
    struct redundancy copies = table->def.copies;
    if (copies.min_in_sync < copies.min_wanted && fewest >= copies.min_wanted) {
        copies.min_in_sync = copies.min_wanted;
        change_redundancy(&draft->change, table->id, copies);
        g_autofree char *detail = g_strdup_printf("min_in_sync %u now applies", copies.min_in_sync);
        draft_record(draft, command, &(struct history){"replicas", table->def.name, .detail = detail});
    }
}

/* Takes out those that must pause. Others that have failed go last, so that they cannot hold up the rest. */
static void needs_order(const struct draft *draft, const struct record *record, GArray *needs)
{
    struct need *all = (struct need *)needs->data;
    size_t kept = 0;
    for (size_t i = 0; i < needs->len; i++) {
        const struct failures *failures =
            g_hash_table_lookup(record->partitions, partition_key(all[i].table, all[i].partition));
        all[i].rank += failures ? REPLICAS_MAX : 0;
        if (!failures || !is_paused(draft, failures, 1 << MIN(failures->count, 16)))
            all[kept++] = all[i];
    }
    g_array_sort(g_array_set_size(needs, kept), need_compare);
}

/* What is worked out once for each table that gets a repair. */
struct site {
    struct layout *layout;
    struct footprint busy;
};

static void site_free(void *context)
{
    g_autofree struct site *site = context;
    layout_free(site->layout);
    footprint_clear(&site->busy);
}

static struct site *site_of(const struct draft *draft, GHashTable *sites, const struct table *table)
{
    struct site *site = g_hash_table_lookup(sites, GUINT_TO_POINTER(table->id));
    if (!site) {
        site = g_new(struct site, 1);
        *site =
            (struct site){layout_new(draft->map, table, STORE_BUILTIN), footprint_of_running(draft, table)};
        g_hash_table_insert(sites, GUINT_TO_POINTER(table->id), site);
    }
    return site;
}

static bool repair_start(struct draft *draft, const struct command *command, GHashTable *sites,
                         const struct need *need, const struct repute *reputes, struct outcome *outcome)
{
    const struct table *table = map_table_by_id(draft->map, need->table);
    struct site *site = site_of(draft, sites, table);
    if (footprint_has(&site->busy, need->partition))
        return false;
    const struct agent *agent =
        map_agent(draft->map, layout_choose(site->layout, table_partition(table, need->partition), reputes));
    if (!agent)
        return false;
    g_autoptr(json_t) steps = json_pack("[o]", step_add_copy(need->partition, agent));
    g_autofree char *detail =
        g_strdup_printf("a copy of partition %u on %s", need->partition, agent->owner.id);
    struct error ignored;
    return operation_start(draft, command, table, steps, &(struct history){KIND, .detail = detail}, outcome,
                           &ignored);
}

bool decide_repair(struct draft *draft, const struct command *command, struct outcome *outcome,
                   struct error *error)
{
    (void)error;
    g_autofree bool *overdue = agents_flag(draft->map, command->prepared);
    g_autoptr(GArray) needs = g_array_new(FALSE, FALSE, sizeof(struct need));
    const struct table *table;
    PAGED_EACH (table, draft->map->tables)
        if (table->def.store == STORE_BUILTIN)
            table_prune(draft, command, table, overdue, needs);
    moves_admit(draft, NULL);
    outcome->unfinished = needs->len;
    if (!needs->len)
        return true;

    __attribute__((cleanup(record_clear))) struct record record = record_read(draft);
    needs_order(draft, &record, needs);
    g_autoptr(GHashTable) sites = g_hash_table_new_full(NULL, NULL, NULL, site_free);
    for (size_t i = 0;
         i < needs->len && record.running < RUNNING_PER_MOVE * draft->moves_max && !draft->broken; i++)
        record.running += repair_start(draft, command, sites, &g_array_index(needs, struct need, i),
                                       record.reputes, outcome);
    return true;
}
