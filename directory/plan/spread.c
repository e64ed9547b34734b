/* Spreading copies: over zones first, then by weight, then so that no two agents share more than others. */
#include "directory/plan/copies.h"

/* Each choice looks at every agent, so a table that would take more looks than this repeats a pattern. */
#define LOOKS_MAX (1U << 25)
#define PATTERN_PER_AGENT_MIN 16

struct layout {
    const struct map *map;
    enum store store;
    uint32_t *in_table;
    uint32_t *overall;
    GHashTable *pairs; /* two slots to the partitions that they share */
    unsigned slack;    /* copies by which an agent may run ahead of its share, for the sake of variety */
};

bool plan_share_zone(const struct map *map, uint16_t a, uint16_t b)
{
    const char *zone = map_agent(map, a)->owner.zone;
    return zone && g_strcmp0(zone, map_agent(map, b)->owner.zone) == 0;
}

/* The other in-sync copies in an agent's zone. */
static unsigned neighbours(const struct map *map, const struct partition *partition, uint16_t slot)
{
    unsigned count = 0;
    for (unsigned i = 0; i < partition_synced(partition); i++)
        count +=
            partition_copy(partition, i) != slot && plan_share_zone(map, slot, partition_copy(partition, i));
    return count;
}

/* Adds `step` to the pairs of an agent with the first `count` copies, and sums them. Following a leader
 * counts apart, as that decides who can take over from it. */
static unsigned pairs_add(struct layout *layout, const struct partition *partition, unsigned count,
                          uint16_t slot, unsigned step)
{
    unsigned sum = 0;
    for (unsigned i = 0; i < count; i++) {
        unsigned other = partition_copy(partition, i);
        void *key = GUINT_TO_POINTER(i ? (AGENTS_MAX + MIN(other, slot)) * AGENTS_MAX + MAX(other, slot)
                                       : other * AGENTS_MAX + slot);
        unsigned shared = GPOINTER_TO_UINT(g_hash_table_lookup(layout->pairs, key)) + step;
        if (step)
            g_hash_table_insert(layout->pairs, key, GUINT_TO_POINTER(shared));
        sum += shared;
    }
    return sum;
}

struct layout *layout_new(const struct map *map, const struct table *table, enum store store)
{
    struct layout layout = {map, store, g_new0(uint32_t, map->agents->count + 1), map_count_copies(map),
                            g_hash_table_new(NULL, NULL)};
    g_assert(layout.overall);
    const struct partition *partition;
    if (table) {
        table_count_copies(table, layout.in_table);
        PAGED_EACH (partition, table->partitions)
            for (unsigned i = 1; i < partition_synced(partition); i++)
                pairs_add(&layout, partition, i, partition_copy(partition, i), 1);
    }
    return g_memdup2(&layout, sizeof layout);
}

void layout_free(struct layout *layout)
{
    if (!layout)
        return;
    g_free(layout->in_table);
    free(layout->overall);
    g_hash_table_unref(layout->pairs);
    g_free(layout);
}

static void layout_count(struct layout *layout, uint16_t slot, int step)
{
    layout->in_table[slot] += step;
    layout->overall[slot] += step;
}

static int load_order(const struct layout *layout, const uint32_t *counts, uint16_t a, uint16_t b,
                      unsigned allowance)
{
    return plan_share_compare(counts[a], map_agent(layout->map, a)->weight, counts[b] + allowance,
                              map_agent(layout->map, b)->weight);
}

uint16_t layout_choose(struct layout *layout, const struct partition *partition, const struct repute *reputes)
{
    const struct map *map = layout->map;
    uint16_t open[AGENTS_MAX], lightest = NO_AGENT, best = NO_AGENT;
    unsigned count = 0, fewest = UINT_MAX, synced = partition_synced(partition);
    for (uint16_t slot = 0; slot < map->agents->count; slot++) {
        if (!plan_is_candidate(map_agent(map, slot), layout->store) || partition_standing(partition, slot))
            continue;
        struct repute repute = reputes ? reputes[slot] : (struct repute){0};
        unsigned drawbacks = neighbours(map, partition, slot) + (repute.failing ? REPLICAS_MAX : 0);
        count = drawbacks < fewest ? 0 : count;
        fewest = MIN(fewest, drawbacks);
        if (drawbacks > fewest || repute.paused)
            continue;
        if (!count || load_order(layout, layout->in_table, slot, lightest, 0) < 0)
            lightest = slot;
        open[count++] = slot;
    }
    fewest = UINT_MAX;
    for (unsigned i = 0; i < count; i++) {
        if (load_order(layout, layout->in_table, open[i], lightest, layout->slack) > 0)
            continue;
        unsigned shared = pairs_add(layout, partition, synced, open[i], 0);
        if (shared < fewest ||
            (shared == fewest && load_order(layout, layout->overall, open[i], best, 0) < 0))
            best = open[i];
        fewest = MIN(fewest, shared);
    }
    if (best != NO_AGENT) {
        layout_count(layout, best, 1);
        pairs_add(layout, partition, synced, best, 1);
    }
    return best;
}

void layout_fill(struct layout *layout, struct partition *partition, unsigned replicas)
{
    while (partition_synced(partition) < replicas)
        partition_set_standing(partition, layout_choose(layout, partition, NULL), COPY_FOLLOWER);
}

static bool is_more_spare(const struct layout *layout, const struct partition *partition, uint16_t a,
                          uint16_t b)
{
    const struct map *map = layout->map;
    int order = map_agent(map, b)->owner.live - map_agent(map, a)->owner.live;
    order = order ? order : (int)neighbours(map, partition, a) - (int)neighbours(map, partition, b);
    return (order ? order : load_order(layout, layout->in_table, a, b, 0)) > 0;
}

void layout_trim(struct layout *layout, struct partition *partition, unsigned replicas)
{
    while (partition_synced(partition) > replicas) {
        uint16_t spare = partition->followers[0];
        for (unsigned i = 1; i < partition->follower_count; i++)
            if (is_more_spare(layout, partition, partition->followers[i], spare))
                spare = partition->followers[i];
        partition_set_standing(partition, spare, COPY_NONE);
        layout_count(layout, spare, -1);
    }
}

void plan_table(const struct map *map, enum store store, unsigned replicas, uint32_t count,
                struct partition *out)
{
    uint32_t agents = plan_count_candidates(map, store), planned = count;
    if (replicas > 1)
        planned = MIN(count, MAX(LOOKS_MAX / agents / replicas, agents * PATTERN_PER_AGENT_MIN));
    g_autofree uint16_t *leaders = g_new(uint16_t, planned);
    plan_first(map, store, planned, leaders);
    AUTO_LAYOUT layout = layout_new(map, NULL, store);
    for (uint32_t i = 0; i < planned; i++)
        layout_count(layout, leaders[i], 1);
    for (uint32_t i = 0; i < planned; i++) {
        /* The last rounds even out what the slack has let pass. */
        layout->slack = planned - i > 2 * agents;
        out[i] = (struct partition){.id = i, .leader = leaders[i]};
        layout_fill(layout, &out[i], replicas);
    }
    for (uint32_t i = planned; i < count; i++) {
        out[i] = out[i - planned];
        out[i].id = i;
    }
}
