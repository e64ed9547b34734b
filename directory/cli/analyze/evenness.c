#include "directory/cli/analyze/evenness.h"

#include <math.h>

static struct amount sum_of(const struct amount *amounts, uint32_t count)
{
    struct amount sum = {0};
    for (uint32_t i = 0; i < count; i++)
        amount_add(&sum, amounts[i]);
    return sum;
}

static struct amount skew_of(const struct amount *amounts, uint32_t count)
{
    struct amount sum = sum_of(amounts, count), most = {0};
    for (uint32_t i = 0; i < count; i++)
        most = (struct amount){fmax(most.rows, amounts[i].rows), fmax(most.bytes, amounts[i].bytes)};
    return (struct amount){most.rows * count / sum.rows, most.bytes * count / sum.bytes};
}

struct amount *evenness_deal(const struct amount *partitions, uint32_t count, uint32_t agents)
{
    struct amount *sums = g_new0(struct amount, agents + 1);
    for (uint32_t i = 0; i < count; i++)
        amount_add(&sums[i % agents], partitions[i]);
    return sums;
}

static int bytes_compare(const void *left, const void *right, void *unused G_GNUC_UNUSED)
{
    const struct amount *a = left, *b = right;
    return (a->bytes > b->bytes) - (a->bytes < b->bytes);
}

static GSequenceIter *nearest_find(GSequence *amounts, struct amount ideal)
{
    GSequenceIter *above = g_sequence_search(amounts, &ideal, bytes_compare, NULL);
    GSequenceIter *below = g_sequence_iter_prev(above);
    if (g_sequence_iter_is_end(above))
        return below;
    const struct amount *more = g_sequence_get(above), *less = g_sequence_get(below);
    return more->bytes - ideal.bytes < ideal.bytes - less->bytes ? above : below;
}

/* Takes `wanted` of an agent's partitions, each the nearest to an equal part of what it has above `fair`. */
static void agent_relieve(const struct amount *partitions, uint32_t count, uint32_t agents, uint32_t agent,
                          uint32_t wanted, double fair, struct amount *sums)
{
    g_autoptr(GSequence) left = g_sequence_new(NULL);
    for (uint32_t i = agent; i < count; i += agents)
        g_sequence_insert_sorted(left, (void *)&partitions[i], bytes_compare, NULL);
    for (; wanted; wanted--) {
        struct amount ideal = {.bytes = (sums[agent].bytes - fair) / wanted};
        GSequenceIter *nearest = nearest_find(left, ideal);
        const struct amount *taken = g_sequence_get(nearest);
        amount_add(&sums[agents], *taken);
        amount_add(&sums[agent], (struct amount){-taken->rows, -taken->bytes});
        g_sequence_remove(nearest);
    }
}

struct evenness evenness_measure(const struct amount *partitions, uint32_t count, uint32_t agents)
{
    g_autofree struct amount *sums = evenness_deal(partitions, count, agents);
    struct evenness evenness = {skew_of(partitions, count), skew_of(sums, agents)};
    double bytes = sum_of(partitions, count).bytes;
    /* The fewest moves that leave the counts within one: the old agents keep the odd partitions. */
    evenness.moved_partitions = count / (agents + 1);
    uint32_t kept = count - evenness.moved_partitions;
    for (uint32_t agent = 0; agent < agents; agent++) {
        uint32_t has = (count + agents - 1 - agent) / agents, keeps = (kept + agents - 1 - agent) / agents;
        agent_relieve(partitions, count, agents, agent, has - keeps, bytes / (agents + 1), sums);
    }
    evenness.agents_after = skew_of(sums, agents + 1);
    evenness.moved_share = sums[agents].bytes / bytes;
    return evenness;
}
