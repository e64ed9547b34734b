#include "router/map/edit.h"

#include <stdlib.h>

#define refuse(edit, ...) error_set((edit)->error, ERR_CORRUPT, __VA_ARGS__)

static bool agent_is_idle(struct edit *edit, uint16_t slot)
{
    uint32_t *counts = map_count_copies(edit->map);
    if (!counts)
        return error_no_memory(edit->error);
    bool idle = map_agent(edit->map, slot) && !counts[slot];
    free(counts);
    return idle || refuse(edit, "agent slot %u is empty or in use", slot);
}

static bool slot_set(struct edit *edit, uint16_t slot, struct agent_slot value)
{
    struct agent_slots *old = edit->map->agents;
    uint16_t count = slot < old->count ? old->count : slot + 1;
    struct agent_slots *slots = shared_new(sizeof *slots + count * sizeof value, NULL);
    if (!slots)
        return error_no_memory(edit->error);
    slots->count = count;
    memcpy(slots->at, old->at, old->count * sizeof value);
    slots->at[slot] = value;
    shared_unref(old);
    edit->map->agents = slots;
    return true;
}

bool edit_agent(struct edit *edit, uint16_t slot, const struct agent *agent)
{
    const struct agent *holder = map_agent(edit->map, slot);
    if (!agent && !agent_is_idle(edit, slot))
        return false;
    if (agent && (holder ? strcmp(holder->owner.id, agent->owner.id) != 0
                         : map_agent_slot(edit->map, slice_text(agent->owner.id)) != NO_AGENT))
        return refuse(edit, "agent %s is in the wrong slot", agent->owner.id);

    struct agent_slot value = agent && holder ? edit->map->agents->at[slot] : (struct agent_slot){0};
    value.agent = agent;
    return slot_set(edit, slot, value);
}

static bool slot_get(struct edit *edit, uint16_t slot, struct agent_slot *out)
{
    if (!map_agent(edit->map, slot))
        return refuse(edit, "agent slot %u is empty", slot);
    *out = edit->map->agents->at[slot];
    return true;
}

bool edit_agent_floor(struct edit *edit, uint16_t slot, uint64_t floor)
{
    struct agent_slot old;
    return slot_get(edit, slot, &old) &&
           slot_set(edit, slot, (struct agent_slot){old.agent, floor, old.cordoned});
}

bool edit_agent_cordon(struct edit *edit, uint16_t slot, bool cordoned)
{
    struct agent_slot old;
    return slot_get(edit, slot, &old) &&
           slot_set(edit, slot, (struct agent_slot){old.agent, old.floor, cordoned});
}

/* Inserts *id at rank, or removes what is there if id is NULL. */
static bool names_splice(struct edit *edit, uint32_t rank, const uint32_t *id)
{
    struct table_names *old = edit->map->names;
    uint32_t count = id ? old->count + 1 : old->count - 1, rest = rank + !id;
    struct table_names *names = shared_new(sizeof *names + count * sizeof *id, NULL);
    if (!names)
        return error_no_memory(edit->error);
    names->count = count;
    uint32_t *next = mempcpy(names->ids, old->ids, rank * sizeof *id);
    if (id)
        *next++ = *id;
    memcpy(next, old->ids + rest, (old->count - rest) * sizeof *id);
    shared_unref(old);
    edit->map->names = names;
    return true;
}

static void table_release(void *block)
{
    struct table *table = block;
    shared_unref(table->spans);
    shared_unref(table->partitions);
    shared_unref(table->pins.shards);
    shared_unref(table->marks.shards);
    shared_unref(table->transfers);
}

bool edit_add_table(struct edit *edit, uint32_t id, const struct definition *def, uint32_t next_partition)
{
    struct map *map = edit->map;
    struct slice name = slice_text(def->name);
    if (id < map->next_table || map_table(map, name) || map->names->count == TABLES_MAX)
        return refuse(edit, "table %s cannot be added as number %u", def->name, id);
    if ((def->hash == HASH_IDENTITY && def->key_type != KEY_INT) ||
        (!hash_is_wide(def->hash) && def->scheme != SCHEME_MODULO))
        return refuse(edit, "table %s has a hash that does not suit it", def->name);
    struct table *table = shared_new(sizeof *table, table_release);
    if (!table)
        return error_no_memory(edit->error);
    table->id = id;
    table->def = *def;
    table->next_partition = next_partition;
    table->pins.seed = table->marks.seed = map->mark.cluster;
    map->next_table = id + 1;
    return (paged_set(&map->tables, id, table) || error_no_memory(edit->error)) &&
           names_splice(edit, map_name_rank(map, name), &id);
}

bool edit_drop_table(struct edit *edit, uint32_t id)
{
    const struct table *table = map_table_by_id(edit->map, id);
    if (!table)
        return refuse(edit, "there is no table number %u", id);
    return names_splice(edit, map_name_rank(edit->map, slice_text(table->def.name)), NULL) &&
           (paged_set(&edit->map->tables, id, NULL) || error_no_memory(edit->error));
}

/* The block at index, copied first if another version shares it. `hold` references what a copy refers to. */
static void *own(struct edit *edit, struct paged **array, uint32_t index, size_t size, void (*hold)(void *))
{
    if (!paged_get(*array, index)) {
        refuse(edit, "there is no %s number %u", hold ? "table" : "partition", index);
        return NULL;
    }
    void **slot = paged_slot(array, index);
    if (slot && shared_alone(*slot))
        return *slot;
    void *copy = slot ? shared_copy(*slot, size) : NULL;
    if (!copy) {
        error_no_memory(edit->error);
        return NULL;
    }
    if (hold)
        hold(copy);
    shared_unref(*slot);
    return *slot = copy;
}

static void table_hold(void *block)
{
    struct table *table = block;
    shared_ref(table->spans);
    shared_ref(table->partitions);
    shared_ref(table->pins.shards);
    shared_ref(table->marks.shards);
    shared_ref(table->transfers);
}

struct table *edit_table(struct edit *edit, uint32_t id)
{
    return own(edit, &edit->map->tables, id, sizeof(struct table), table_hold);
}

/* For a change to a partition's leader or keys, which gives it a new epoch. */
static struct partition *touch(struct edit *edit, struct table *table, uint32_t id)
{
    struct partition *partition = own(edit, &table->partitions, id, sizeof *partition, NULL);
    if (partition && !edit->loading)
        partition->epoch = edit->map->mark.version;
    return partition;
}

bool edit_partition(struct edit *edit, struct table *table, const struct partition *value)
{
    bool known = true;
    for (unsigned i = 0; i < partition_copies(value); i++) {
        known = known && map_agent(edit->map, partition_copy(value, i));
        for (unsigned j = 0; j < i; j++)
            known = known && partition_copy(value, i) != partition_copy(value, j);
    }
    if (!known)
        return refuse(edit, "partition %u names an unknown agent, or one twice", value->id);

    const struct partition *old = table_partition(table, value->id);
    if (!old && !edit->loading && value->id < table->next_partition)
        return refuse(edit, "partition id %u was used before", value->id);
    if (!old && table->partition_count == PARTITIONS_MAX)
        return refuse(edit, "too many partitions");
    struct partition *partition = shared_new(sizeof *partition, NULL);
    if (!partition)
        return error_no_memory(edit->error);
    *partition = *value;
    partition->shared = (struct shared){.refs = 1};
    partition->pin_count = old ? old->pin_count : 0;
    partition->span_count = old ? old->span_count : 0;
    partition->rules = old ? old->rules : (struct rules){0};
    if (!edit->loading) {
        bool stays = old && old->leader == value->leader;
        partition->epoch = stays ? old->epoch : edit->map->mark.version;
        partition->leader_epoch = stays ? old->leader_epoch : edit->map->mark.version;
        partition->term = edit->map->mark.version;
    }
    if (partition->term > table->term)
        table->term = partition->term;
    table->partition_count += !old;
    if (value->id >= table->next_partition)
        table->next_partition = value->id + 1;
    return paged_set(&table->partitions, value->id, partition) || error_no_memory(edit->error);
}

bool edit_rules(struct edit *edit, struct table *table, uint32_t id, struct rules rules)
{
    if (rules.home && !map_agent(edit->map, rules.home - 1))
        return refuse(edit, "partition %u has an unknown home", id);
    struct partition *partition = own(edit, &table->partitions, id, sizeof *partition, NULL);
    if (partition)
        partition->rules = rules;
    return partition;
}

bool edit_drop_partition(struct edit *edit, struct table *table, uint32_t id)
{
    const struct partition *partition = table_partition(table, id);
    if (!partition || partition->pin_count || partition->span_count)
        return refuse(edit, "partition %u is missing or still holds keys", id);
    table->partition_count--;
    return paged_set(&table->partitions, id, NULL) || error_no_memory(edit->error);
}

static bool bound_suits(const struct table *table, struct slice bound)
{
    switch (table->def.scheme) {
    case SCHEME_RANGE:
        return !bound.len || key_stored_valid(table->def.key_type, bound);
    case SCHEME_HASH:
    case SCHEME_MODULO:
        return !bound.len || bound.len == 8;
    default:
        return !bound.len;
    }
}

bool edit_spans(struct edit *edit, struct table *table, const struct span *list, uint32_t count)
{
    if (table->spans || table->def.scheme == SCHEME_DIRECTORY)
        return refuse(edit, "table %s takes no new spans", table->def.name);
    for (uint32_t i = 0; i < count; i++) {
        if (!bound_suits(table, list[i].from) ||
            (table->def.scheme == SCHEME_MODULO && bound_number(list[i].from) != i))
            return refuse(edit, "a bound does not suit table %s", table->def.name);
        struct partition *partition = touch(edit, table, list[i].partition);
        if (!partition)
            return false;
        partition->span_count++;
    }
    table->spans = spans_new(list, count, table->def.scheme == SCHEME_HASH, edit->error);
    return table->spans;
}

/* Adds `step` to the span count of each span's partition that differs from what `other` has there. */
static bool spans_recount(struct edit *edit, struct table *table, const struct spans *spans,
                          const struct spans *other, int step)
{
    for (uint32_t i = 0, j = 0; i < spans->count; i++) {
        while (j < other->count && slice_compare(other->at[j].from, spans->at[i].from) < 0)
            j++;
        if (j < other->count && other->at[j].partition == spans->at[i].partition &&
            slice_equal(other->at[j].from, spans->at[i].from) &&
            slice_equal(spans_end(other, j), spans_end(spans, i)))
            continue;
        struct partition *partition = touch(edit, table, spans->at[i].partition);
        if (!partition)
            return false;
        partition->span_count += step;
    }
    return true;
}

bool edit_move_spans(struct edit *edit, struct table *table, uint32_t from, uint32_t to, struct slice at,
                     struct slice end)
{
    struct spans *old = table->spans;
    if (!old || table->def.scheme == SCHEME_MODULO || !bound_suits(table, at) || !bound_suits(table, end) ||
        (end.len && slice_compare(at, end) >= 0))
        return refuse(edit, "the spans of table %s cannot move so", table->def.name);
    struct spans *spans =
        spans_relabel(old, from, to, at, end, table->def.scheme == SCHEME_HASH, edit->error);
    if (!spans)
        return false;
    table->spans = spans;
    bool ok = spans_recount(edit, table, old, spans, -1) && spans_recount(edit, table, spans, old, 1);
    shared_unref(old);
    return ok;
}

bool edit_move_pins(struct edit *edit, struct table *table, uint32_t from, uint32_t to, struct slice at)
{
    AUTO_BUF moved = {0};
    struct pin_cursor cursor = {&table->pins};
    struct pin pin;
    while (pins_next(&cursor, &pin)) {
        if (pin.partition == from && slice_compare(pin.key, at) >= 0) {
            pin.partition = to;
            pin_put(&moved, &pin);
        }
    }
    return moved.failed ? error_no_memory(edit->error) : edit_pins(edit, table, buf_slice(&moved));
}

struct pin_edit {
    struct edit *edit;
    struct table *table;
};

/* One end of a key's move. Where that end is no pin, the key left or entered its scheme's partition. */
static bool pin_end(const struct pin_edit *job, struct slice key, uint32_t pinned_to, int step)
{
    bool pinned = pinned_to != PARTDIR_NO_PARTITION;
    uint32_t id = pinned || job->edit->loading ? pinned_to : table_scheme_partition(job->table, key);
    if (id == PARTDIR_NO_PARTITION)
        return true;
    struct partition *partition = touch(job->edit, job->table, id);
    if (partition && pinned)
        partition->pin_count += step;
    return partition;
}

static bool pin_changed(void *job, const struct pin *pin, uint32_t was, struct error *error)
{
    (void)error;
    return pin_end(job, pin->key, was, -1) && pin_end(job, pin->key, pin->partition, 1);
}

bool edit_pins(struct edit *edit, struct table *table, struct slice entries)
{
    struct pins_update update = {
        .key_type = table->def.key_type,
        .keep_stamps = edit->loading,
        .stamp = (uint16_t)edit->map->mark.version,
        .changed = pin_changed,
        .context = &(struct pin_edit){edit, table},
    };
    return pins_apply(&table->pins, entries, &update, edit->error);
}
