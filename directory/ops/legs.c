#include "directory/ops/legs.h"

struct surveying {
    const struct map *map;
    const struct transfer *transfer;
    struct survey *out;
    bool unmaps;
};

static void leg_survey(struct leg leg, void *context)
{
    struct surveying *job = context;
    struct survey *out = job->out;
    out->free = out->free && leg_is_free(job->transfer, leg);
    out->sources[leg.from->leader] = true;
    if (!leg.to) {
        job->unmaps = true;
        if (leg.from->behind_count)
            out->laggard = partition_copy(leg.from, partition_synced(leg.from));
        return;
    }
    for (unsigned i = partition_synced(leg.from); i < partition_copies(leg.from); i++)
        if (leg_feeds(leg, partition_copy(leg.from, i)))
            out->laggard = partition_copy(leg.from, i);
    uint16_t heir = job->transfer->kind == TRANSFER_PARTITION ? leg.agent : leg.to->leader;
    if (!map_agent(job->map, heir)->owner.live)
        out->dead_heir = heir;
}

void legs_survey(const struct map *map, const struct table *table, const struct transfer *transfer,
                 struct survey *out)
{
    *out = (struct survey){true, NO_AGENT, NO_AGENT};
    struct surveying job = {map, transfer, out};
    if (table->def.store != STORE_NONE)
        transfer_legs(table, transfer, leg_survey, &job);
    /* Each agent must vouch that it has no old copy of a key that is being unmapped. */
    for (uint16_t slot = 0; job.unmaps && slot < map->agents->count; slot++)
        out->sources[slot] = map_agent(map, slot) && map_agent(map, slot)->store == table->def.store;
}

struct comparison {
    const struct map *before;
    const struct map *now;
    const struct table *old;
    bool any_disk;
    bool disturbed;
};

static bool disk_differs(const struct comparison *job, uint16_t slot)
{
    const struct agent *a = map_agent(job->before, slot), *b = map_agent(job->now, slot);
    return a && (!b || a->disk != b->disk);
}

static struct comparison comparison_of(const struct map *before, const struct map *now,
                                       const struct table *table)
{
    struct comparison job = {before, now, map_table_by_id(before, table->id)};
    for (uint16_t slot = 0; before->agents != now->agents && slot < before->agents->count; slot++)
        job.any_disk |= disk_differs(&job, slot);
    return job;
}

static bool copies_differ(const struct comparison *job, const struct partition *partition)
{
    const struct partition *old = partition ? table_partition(job->old, partition->id) : NULL;
    bool differ =
        old && (old->leader != partition->leader || old->follower_count != partition->follower_count);
    for (unsigned i = 0; old && i < partition_synced(old); i++)
        differ |= !partition_in_sync(partition, partition_copy(old, i)) ||
                  (job->any_disk && disk_differs(job, partition_copy(old, i)));
    return differ;
}

bool legs_may_be_disturbed(const struct map *before, const struct map *now, const struct table *table)
{
    struct comparison job = comparison_of(before, now, table);
    if (!job.old)
        return false;
    for (uint32_t id = 0; paged_next_difference(job.old->partitions, table->partitions, &id); id++)
        if (copies_differ(&job, table_partition(table, id)))
            return true;
    return job.any_disk;
}

static void leg_compare(struct leg leg, void *context)
{
    struct comparison *job = context;
    job->disturbed = job->disturbed || copies_differ(job, leg.from) || disk_differs(job, leg.agent) ||
                     (leg.to ? copies_differ(job, leg.to) : job->any_disk);
}

bool legs_are_disturbed(const struct map *before, const struct map *now, const struct table *table,
                        const struct transfer *transfer)
{
    struct comparison job = comparison_of(before, now, table);
    transfer_legs(table, transfer, leg_compare, &job);
    return job.disturbed;
}
