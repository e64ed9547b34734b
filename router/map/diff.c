#include "router/map/diff.h"

#define OWNERSHIP (PARTDIR_EVENT_LOST | PARTDIR_EVENT_GAINED)
#define PARTITIONS (PARTDIR_EVENT_PARTITION | PARTDIR_EVENT_PARTITION_REMOVED)

struct walk {
    const struct map *before;
    const struct map *after;
    unsigned kinds;
    diff_visit *visit;
    void *context;
    const struct table *table;
    bool spans_changed;
    enum partdir_mark mark;
};

static bool report(const struct walk *walk, enum partdir_event_kind kind, const struct partition *partition,
                   const struct agent *agent, struct slice key)
{
    struct difference difference = {
        .event = {.kind = kind,
                  .partition = partition ? partition->id : PARTDIR_NO_PARTITION,
                  .version = walk->after->mark.version,
                  .epoch = partition ? partition->epoch : 0,
                  .table = walk->table ? walk->table->def.name : NULL,
                  .owner = agent ? &agent->owner : NULL,
                  .key = key.data,
                  .key_len = key.len,
                  .mark = walk->mark},
        .table = walk->table,
        .partition = partition,
        .spans_changed = walk->spans_changed,
    };
    return !(walk->kinds & kind) || walk->visit(&difference, walk->context);
}

static const struct slice no_key;

static bool same_partition(const struct partition *a, const struct partition *b)
{
    return a->epoch == b->epoch && a->follower_count == b->follower_count &&
           memcmp(a->followers, b->followers, a->follower_count * sizeof a->followers[0]) == 0;
}

static bool diff_partition(const struct walk *walk, const struct partition *old, const struct partition *new,
                           bool table_stays)
{
    /* By leader epoch, not by name: an agent that lost a partition and won it back must hear of both. */
    bool handed_over = !old || !new || old->leader_epoch != new->leader_epoch;
    const struct agent *was = old ? map_leader(walk->before, old) : NULL;
    if (old && handed_over && !report(walk, PARTDIR_EVENT_LOST, new ? new : old, was, no_key))
        return false;
    if (!new)
        return !table_stays || report(walk, PARTDIR_EVENT_PARTITION_REMOVED, old, was, no_key);
    const struct agent *leader = map_leader(walk->after, new);
    return ((old && same_partition(old, new)) ||
            report(walk, PARTDIR_EVENT_PARTITION, new, leader, no_key)) &&
           (!handed_over || report(walk, PARTDIR_EVENT_GAINED, new, leader, no_key));
}

struct pin_walk {
    const struct walk *walk;
    const struct table *old;
};

static bool diff_pin(void *context, const struct pin *before, const struct pin *after)
{
    const struct pin_walk *pins = context;
    const struct walk *walk = pins->walk;
    const struct pin *pin = after ? after : before;
    const struct partition *partition = table_partition(after ? walk->table : pins->old, pin->partition);
    struct key_room room;
    return report(walk, after ? PARTDIR_EVENT_PIN : PARTDIR_EVENT_UNPIN, partition,
                  map_leader(after ? walk->after : walk->before, partition),
                  key_text(walk->table->def.key_type, pin->key, &room));
}

static bool diff_mark(void *context, const struct pin *before, const struct pin *after)
{
    struct walk walk = *(const struct walk *)context;
    struct key_room room;
    walk.mark = after ? after->partition : PARTDIR_MARK_NONE;
    return report(&walk, PARTDIR_EVENT_MARK, NULL, NULL,
                  key_text(walk.table->def.key_type, (after ? after : before)->key, &room));
}

static bool diff_table(struct walk walk, const struct table *old, const struct table *new)
{
    static const struct table empty;
    const struct table *a = old ? old : &empty, *b = new ? new : &empty;
    walk.table = new ? new : old;
    walk.spans_changed = a->spans != b->spans;
    if (!old && !report(&walk, PARTDIR_EVENT_TABLE, NULL, NULL, no_key))
        return false;
    if (walk.kinds & (new ? PARTITIONS | OWNERSHIP : OWNERSHIP))
        for (uint32_t id = 0; paged_next_difference(a->partitions, b->partitions, &id); id++)
            if (!diff_partition(&walk, table_partition(a, id), table_partition(b, id), new))
                return false;
    if (!new)
        return report(&walk, PARTDIR_EVENT_TABLE_DROPPED, NULL, NULL, no_key);
    if (walk.kinds & PARTDIR_EVENT_MARK && !pins_diff(&a->marks, &b->marks, diff_mark, &walk))
        return false;
    return !(walk.kinds & (PARTDIR_EVENT_PIN | PARTDIR_EVENT_UNPIN)) ||
           pins_diff(&a->pins, &b->pins, diff_pin, &(struct pin_walk){&walk, a});
}

bool map_diff(const struct map *before, const struct map *after, unsigned kinds, diff_visit *visit,
              void *context)
{
    static struct agent_slots no_agents;
    static const struct map empty = {.agents = &no_agents};
    struct walk walk = {before ? before : &empty, after, kinds, visit, context};
    before = walk.before;
    bool agents_differ = before->agents != after->agents;

    for (uint16_t slot = 0; agents_differ && slot < after->agents->count; slot++) {
        const struct agent *agent = map_agent(after, slot);
        if (agent && agent != map_agent(before, slot) &&
            !report(&walk, PARTDIR_EVENT_AGENT, NULL, agent, no_key))
            return false;
    }
    for (uint32_t id = 0; paged_next_difference(before->tables, after->tables, &id); id++)
        if (!diff_table(walk, map_table_by_id(before, id), map_table_by_id(after, id)))
            return false;
    for (uint16_t slot = 0; agents_differ && slot < before->agents->count; slot++) {
        const struct agent *agent = map_agent(before, slot);
        if (agent && agent != map_agent(after, slot) &&
            map_agent_slot(after, slice_text(agent->owner.id)) == NO_AGENT &&
            !report(&walk, PARTDIR_EVENT_AGENT_REMOVED, NULL, agent, no_key))
            return false;
    }
    return report(&walk, PARTDIR_EVENT_VERSION, NULL, NULL, no_key);
}
