#include "directory/ops/setbacks.h"

#include "directory/ops/operation.h"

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

static void *partition_key(uint64_t table, uint64_t partition)
{
    return GSIZE_TO_POINTER(table << 32 | partition);
}

static bool note_has(const struct note *note, const char *text)
{
    return memmem(note->json, note->len, text, strlen(text));
}

/* This runs for each copy that is made, and parsing a thousand notes would take longer than that. An operator
 * who cancels a repair does not want it back at once, while the planner's moves are cancelled all the time.
 */
static bool is_setback(const struct note *note)
{
    bool repairs = note_has(note, "\"kind\":\"" KIND_REPAIR "\"");
    return (repairs && note_has(note, "\"state\":\"cancelled\"")) ||
           ((repairs || note_has(note, "\"kind\":\"" KIND_BALANCE "\"")) &&
            note_has(note, "\"state\":\"failed\""));
}

static void failure_add(struct failures *failures, int64_t at_ms)
{
    *failures =
        (struct failures){failures->count + 1, failures->count ? MIN(failures->first_ms, at_ms) : at_ms,
                          MAX(failures->last_ms, at_ms)};
}

static void failure_read(const struct map *map, json_t *operation, struct setbacks *setbacks,
                         struct failures *agents)
{
    g_autoptr(GDateTime) finished = g_date_time_new_from_iso8601(text_of(operation, "finished"), NULL);
    int64_t at_ms = g_date_time_to_unix(finished) * 1000 + g_date_time_get_microsecond(finished) / 1000;
    if (setbacks->wall_ms - at_ms > FAILURE_MEMORY_MS)
        return;
    json_t *step =
        json_array_get(json_object_get(operation, "steps"), (size_t)number_of(operation, "steps_done"));
    void *key = partition_key(number_of(operation, "table_id"), number_of(step, "partition"));
    if (!g_hash_table_contains(setbacks->partitions, key))
        g_hash_table_insert(setbacks->partitions, key, g_new0(struct failures, 1));
    failure_add(g_hash_table_lookup(setbacks->partitions, key), at_ms);
    uint16_t slot = map_agent_slot(map, slice_text(text_of(step, "to")));
    /* A hand-over copies nothing, and dozens fail at once when their target stops. */
    if (slot != NO_AGENT && (!operation_is(operation, KIND_BALANCE) || json_object_get(step, "replaces")))
        failure_add(&agents[slot], at_ms);
}

static bool is_paused(const struct setbacks *setbacks, const struct failures *failures, int64_t pauses)
{
    return failures->count && setbacks->wall_ms < failures->last_ms + MIN(pauses * PAUSE_MS, PAUSE_MAX_MS);
}

struct setbacks setbacks_read(const struct map *map, const GPtrArray *notes, int64_t wall_ms)
{
    uint16_t count = map->agents->count;
    struct setbacks setbacks = {wall_ms, g_hash_table_new_full(NULL, NULL, NULL, g_free),
                                g_new0(struct repute, count + 1)};
    g_autofree struct failures *agents = g_new0(struct failures, count + 1);
    for (size_t i = 0; i < notes->len; i++) {
        g_autoptr(json_t) operation = is_setback(notes->pdata[i]) ? note_json(notes->pdata[i]) : NULL;
        if (operation)
            failure_read(map, operation, &setbacks, agents);
    }
    /* Several fail at once on a bad agent, so its pause grows more slowly than a partition's. */
    for (uint16_t slot = 0; slot < count; slot++) {
        const struct failures *failures = &agents[slot];
        setbacks.reputes[slot] = (struct repute){
            is_paused(&setbacks, failures, failures->count),
            failures->count >= FAILING_COUNT && failures->last_ms - failures->first_ms >= FAILING_AFTER_MS};
        setbacks.any_paused |= setbacks.reputes[slot].paused;
    }
    return setbacks;
}

void setbacks_clear(struct setbacks *setbacks)
{
    g_hash_table_unref(setbacks->partitions);
    g_free(setbacks->reputes);
}

struct repute setbacks_of_partition(const struct setbacks *setbacks, uint32_t table, uint32_t partition)
{
    const struct failures *failures =
        g_hash_table_lookup(setbacks->partitions, partition_key(table, partition));
    return (struct repute){failures && is_paused(setbacks, failures, 1 << MIN(failures->count, 16)),
                           failures};
}
