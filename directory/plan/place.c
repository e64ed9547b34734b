/* Placing partitions on agents, and keys on partitions. */
#include "directory/plan/plan.h"

/* In a table with more partitions, a new key goes to the best of this many from the cursor. */
#define ASSIGN_WINDOW 256

struct load {
    const struct agent *agent;
    uint16_t slot;
    uint64_t in_table;
    uint64_t overall;
};

bool plan_is_candidate(const struct agent *agent, enum store store)
{
    return agent && agent->owner.live && agent->store == store;
}

uint32_t plan_count_candidates(const struct map *map, enum store store)
{
    uint32_t count = 0;
    for (uint16_t slot = 0; slot < map->agents->count; slot++)
        count += plan_is_candidate(map_agent(map, slot), store);
    return count;
}

int plan_share_compare(uint64_t a, uint32_t weight_a, uint64_t b, uint32_t weight_b)
{
    uint64_t left = (2 * a + 1) * weight_b, right = (2 * b + 1) * weight_a;
    return (left > right) - (left < right);
}

/* Each table is spread by itself, as tables differ in size. The overall count settles ties, so that
 * small tables do not all start on one agent. */
static int load_compare(const void *left, const void *right, void *unused)
{
    (void)unused;
    const struct load *a = left, *b = right;
    int order = plan_share_compare(a->in_table, a->agent->weight, b->in_table, b->agent->weight);
    order = order ? order : plan_share_compare(a->overall, a->agent->weight, b->overall, b->agent->weight);
    return order ? order : strcmp(a->agent->owner.id, b->agent->owner.id);
}

/* The candidates for one table, least loaded first. `table` is NULL for a new one. */
static GSequence *loads_new(const struct map *map, const struct table *table, enum store store,
                            const uint32_t *overall)
{
    g_autofree uint32_t *in_table = g_new0(uint32_t, map->agents->count + 1);
    if (table)
        table_count_copies(table, in_table);
    GSequence *loads = g_sequence_new(g_free);
    for (uint16_t slot = 0; slot < map->agents->count; slot++) {
        struct load load = {map_agent(map, slot), slot, in_table[slot], overall[slot]};
        if (plan_is_candidate(load.agent, store))
            g_sequence_insert_sorted(loads, g_memdup2(&load, sizeof load), load_compare, NULL);
    }
    return loads;
}

static uint16_t loads_take(GSequence *loads, uint32_t *overall)
{
    GSequenceIter *first = g_sequence_get_begin_iter(loads);
    struct load *load = g_sequence_get(first);
    load->in_table++;
    load->overall = ++overall[load->slot];
    g_sequence_sort_changed(first, load_compare, NULL);
    return load->slot;
}

static uint32_t *overall_new(const struct map *map)
{
    uint32_t *overall = map_count_copies(map);
    g_assert(overall);
    return overall;
}

void plan_first(const struct map *map, enum store store, uint32_t count, uint16_t *leaders)
{
    g_autofree uint32_t *overall = overall_new(map);
    g_autoptr(GSequence) loads = loads_new(map, NULL, store, overall);
    for (uint32_t i = 0; i < count; i++)
        leaders[i] = loads_take(loads, overall);
}

GArray *plan_repair(const struct map *map, const bool *lost, uint32_t limit)
{
    GArray *moves = g_array_new(FALSE, FALSE, sizeof(struct planned_move));
    if (!plan_count_candidates(map, STORE_NONE))
        return moves;
    g_autofree uint32_t *overall = overall_new(map);
    const struct table *table;
    const struct partition *partition;
    PAGED_EACH (table, map->tables) {
        g_autoptr(GSequence) loads = NULL;
        PAGED_EACH (partition, table->partitions) {
            if (table->def.store != STORE_NONE || !lost[partition->leader] ||
                map_leader(map, partition)->owner.live)
                continue;
            if (moves->len == limit)
                return moves;
            loads = loads ? loads : loads_new(map, table, STORE_NONE, overall);
            struct planned_move move = {table->id, partition->id, loads_take(loads, overall)};
            g_array_append_val(moves, move);
        }
    }
    return moves;
}

uint32_t plan_assign(const struct map *map, const struct table *table, uint32_t random)
{
    const struct partition *live[ASSIGN_WINDOW];
    uint32_t count = 0, wanted = table->def.assign == ASSIGN_ROUND_ROBIN ? 1 : ASSIGN_WINDOW;
    uint32_t id = table->def.assign == ASSIGN_RANDOM && table->partition_count > ASSIGN_WINDOW
                      ? random / ASSIGN_WINDOW % table->next_partition
                      : table->assign_cursor;
    for (uint32_t seen = 0; seen < table->partition_count && count < wanted; seen++, id++) {
        const struct partition *partition = paged_next(table->partitions, &id);
        if (!partition) {
            id = 0;
            partition = paged_next(table->partitions, &id);
        }
        if (map_leader(map, partition)->owner.live)
            live[count++] = partition;
    }
    if (!count)
        return PARTDIR_NO_PARTITION;
    if (table->def.assign == ASSIGN_RANDOM)
        return live[random % count]->id;
    const struct partition *best = live[0];
    for (uint32_t i = 1; i < count; i++)
        best = live[i]->pin_count < best->pin_count ? live[i] : best;
    return best->id;
}

uint32_t plan_on_agent(const struct table *table, uint16_t slot)
{
    const struct partition *partition, *best = NULL;
    PAGED_EACH (partition, table->partitions)
        if (partition->leader == slot && (!best || partition->pin_count < best->pin_count))
            best = partition;
    return best ? best->id : PARTDIR_NO_PARTITION;
}
