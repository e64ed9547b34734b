/* The kinds of step: how each is written down, and what it does to the map. */
#include <inttypes.h>

#include "directory/ops/operation.h"

struct job {
    struct draft *draft;
    const struct table *table;
    json_t *operation;
    json_t *step;
    uint32_t id;
    const struct partition *partition;
    struct buf scratch;
    struct key_room room;
};

static uint64_t field_number(const struct job *job, const char *name)
{
    return (uint64_t)number_of(job->step, name);
}

static bool field_key(struct job *job, const char *name, struct slice *stored, struct error *error)
{
    struct slice text;
    return json_read_stored_key(json_object_get(job->step, name), job->table->def.key_type, &job->scratch,
                                &job->room, &text, stored, error);
}

static bool field_agent(const struct job *job, uint16_t *slot, struct error *error)
{
    json_t *to = json_object_get(job->step, "to");
    return target_find_open(job->draft->map, job->table, job->partition,
                            slice_of(json_string_value(to), json_string_length(to)), slot, error);
}

static bool partition_add(const struct job *job, uint64_t id, struct partition copies, struct error *error)
{
    if (id != job->table->next_partition)
        return error_set(error, ERR_CONFLICT, "partition id %" PRIu64 " has been taken meanwhile", id);
    if (job->table->partition_count >= PARTITIONS_MAX || id > PARTITION_ID_MAX)
        return error_set(error, ERR_CONFLICT, "a table has at most %d partitions", PARTITIONS_MAX);
    copies.id = (uint32_t)id;
    draft_set_copies(job->draft, job->table, &copies);
    draft_set_rules(job->draft, job->table, &(struct partition){.id = copies.id}, copies.rules);
    return true;
}

static void transfer_begin(const struct job *job, struct transfer transfer, struct slice keys)
{
    transfer.rate = (uint64_t)number_of(job->operation, "rate");
    change_transfer(&job->draft->change, job->table->id, &transfer, keys);
    draft_settle(job->draft);
    if (!job->draft->broken)
        move_await(job->draft, job->operation);
}

/* Refusing now is kinder than a move that times out. */
static bool source_check(const struct job *job, const struct transfer *transfer, struct leg leg,
                         struct error *error)
{
    if (!leg.from || job->table->def.store == STORE_NONE || leg_is_free(transfer, leg))
        return true;
    const struct partdir_owner *owner = &map_leader(job->draft->map, leg.from)->owner;
    return owner->live ||
           error_set(error, ERR_CONFLICT, "agent \"%s\", which holds the rows, is not live", owner->id);
}

/* So that they can be taken back if the operation fails. */
static void added_note(const struct job *job, uint32_t first, uint32_t end)
{
    json_t *added = json_array();
    for (uint32_t id = first; id < end && id - first < STEPS_MAX; id++)
        json_array_append_new(added, json_integer(id));
    json_object_set_new(job->operation, "added", added);
}

json_t *step_add_partition(uint32_t id, const struct agent *agent)
{
    return json_pack("{s:s,s:i,s:s}", "step", "add_partition", "partition", id, "to", agent->owner.id);
}

static bool run_add_partition(struct job *job, struct error *error)
{
    uint16_t slot;
    struct partition partition;
    added_note(job, job->id, job->id + 1);
    if (!field_agent(job, &slot, error) ||
        !partition_place(job->draft->map, job->table, job->id, slot, &partition, error))
        return false;
    partition.rules = rules_with_keys(&partition, true);
    return partition_add(job, job->id, partition, error);
}

json_t *step_hand_over(const struct map *map, const struct partition *partition, const struct agent *to)
{
    return json_pack("{s:s,s:i,s:s,s:s,s:I}", "step", "hand_over", "partition", partition->id, "from",
                     map_leader(map, partition)->owner.id, "to", to->owner.id, "leader_epoch",
                     (json_int_t)partition->leader_epoch);
}

static bool agent_ready(struct job *job, enum transfer_kind kind, struct error *error)
{
    uint16_t replaced = map_agent_slot(job->draft->map, slice_text(text_of(job->step, "replaces")));
    struct transfer transfer = {.kind = kind, .partition = job->id, .leaving = (uint16_t)(replaced + 1)};
    if (!field_agent(job, &transfer.agent, error) ||
        !source_check(job, &transfer, (struct leg){job->partition, job->partition, transfer.agent}, error))
        return false;
    transfer_begin(job, transfer, (struct slice){0});
    return true;
}

static bool run_hand_over(struct job *job, struct error *error)
{
    if (job->partition->leader_epoch != field_number(job, "leader_epoch"))
        return error_set(error, ERR_CONFLICT, "partition %u has changed leader meanwhile", job->id);
    return agent_ready(job, TRANSFER_PARTITION, error);
}

json_t *step_add_copy(uint32_t partition, const struct agent *to)
{
    return json_pack("{s:s,s:i,s:s}", "step", "add_copy", "partition", partition, "to", to->owner.id);
}

json_t *step_replacing(json_t *step, const struct agent *agent)
{
    json_object_set_new(step, "replaces", json_string(agent->owner.id));
    return step;
}

static bool run_add_copy(struct job *job, struct error *error)
{
    return agent_ready(job, TRANSFER_COPY, error);
}

json_t *step_split(const struct table *table, const struct partition *partition, struct slice at)
{
    return json_pack("{s:s,s:i,s:i,s:o}", "step", "split", "partition", partition->id, "new_partition",
                     table->next_partition, "at", bound_json(table, at));
}

json_t *step_split_solo(const struct table *table, const struct partition *partition)
{
    json_t *step = step_split(table, partition, (struct slice){0});
    json_object_set_new(step, "solo", json_true());
    return step;
}

static bool run_split(struct job *job, struct error *error)
{
    const struct table *table = job->table;
    json_t *bound = json_object_get(job->step, "at");
    struct slice at = {0};
    if (table->def.scheme == SCHEME_HASH && json_is_string(bound))
        at = bound_of_number(g_ascii_strtoull(json_string_value(bound), NULL, 16), job->room.bytes);
    else if (!json_is_null(bound) && !field_key(job, "at", &at, error))
        return false;
    uint64_t upper = field_number(job, "new_partition");
    struct partition copies = *job->partition;
    if ((copies.rules.solo = json_is_true(json_object_get(job->step, "solo")))) {
        copies.rules.keys_chosen = false;
        added_note(job, (uint32_t)upper, (uint32_t)upper + 1);
    }
    if (!partition_add(job, upper, copies, error))
        return false;
    if (at.len)
        (scheme_has_positions(table->def.scheme) ? change_move_spans : change_move_pins)(
            &job->draft->change, table->id, job->id, (uint32_t)upper, at);
    return true;
}

json_t *step_merge(uint32_t partition, uint32_t with)
{
    return json_pack("{s:s,s:i,s:i}", "step", "merge", "partition", partition, "with", with);
}

static bool run_merge(struct job *job, struct error *error)
{
    const struct partition *other = partition_find(job->table, field_number(job, "with"), error);
    if (!other)
        return false;
    struct transfer transfer = {.kind = TRANSFER_MERGE, .partition = other->id, .into = job->id};
    if (!source_check(job, &transfer, (struct leg){other, job->partition, NO_AGENT}, error))
        return false;
    struct rules rules = job->partition->rules;
    rules.keys_chosen |= other->rules.keys_chosen;
    rules.solo = false;
    draft_set_rules(job->draft, job->table, job->partition, rules);
    transfer_begin(job, transfer, (struct slice){0});
    return true;
}

static json_t *step_key(const char *kind, struct slice key, uint32_t partition, uint32_t other)
{
    return json_pack("{s:s,s:o,s:i,s:o?}", "step", kind, "key", json_key(key), "partition", partition,
                     "other", other == PARTDIR_NO_PARTITION ? NULL : json_integer(other));
}

json_t *step_pin(struct slice key, uint32_t partition, uint32_t other)
{
    return step_key("pin", key, partition, other);
}

json_t *step_unpin(struct slice key, uint32_t partition, uint32_t other)
{
    return step_key("unpin", key, partition, other);
}

static bool pin_set(struct job *job, uint32_t partition, struct error *error)
{
    struct slice stored;
    if (!field_key(job, "key", &stored, error))
        return false;
    const struct table *table = job->table;
    const struct partition *source = table_partition(table, table_place_stored(table, stored).partition);
    const struct partition *target = table_partition(
        table, partition == TRANSFER_UNPIN ? table_scheme_partition(table, stored) : partition);
    struct transfer transfer = {.kind = TRANSFER_KEYS};
    if (!source_check(job, &transfer, (struct leg){source, target, NO_AGENT}, error))
        return false;
    const struct map *map = job->draft->map;
    for (uint16_t slot = 0; !target && table->def.store != STORE_NONE && slot < map->agents->count; slot++)
        if (map_agent(map, slot) && map_agent(map, slot)->store == table->def.store &&
            !map_agent(map, slot)->owner.live)
            return error_set(
                error, ERR_CONFLICT,
                "agent \"%s\" may hold an old copy of the key, and is not live; start it or forget it",
                map_agent(map, slot)->owner.id);
    if (!target && source && source->behind_count)
        return error_set(
            error, ERR_CONFLICT,
            "agent \"%s\" may hold an old copy of the key, and is behind; wait until it catches up",
            map_agent(map, partition_copy(source, partition_synced(source)))->owner.id);
    AUTO_BUF entry = {0};
    pin_put(&entry, &(struct pin){stored, partition});
    job->draft->change.failed |= entry.failed;
    transfer_begin(job, transfer, buf_slice(&entry));
    return true;
}

static bool run_pin(struct job *job, struct error *error)
{
    return pin_set(job, job->id, error);
}

static bool run_unpin(struct job *job, struct error *error)
{
    return pin_set(job, TRANSFER_UNPIN, error);
}

static int id_compare(const void *a, const void *b)
{
    return (GPOINTER_TO_SIZE(a) > GPOINTER_TO_SIZE(b)) - (GPOINTER_TO_SIZE(a) < GPOINTER_TO_SIZE(b));
}

/* Null stands for too many to list. */
static json_t *involved_json(GHashTable *involved)
{
    if (g_hash_table_size(involved) > STEPS_MAX)
        return json_null();
    json_t *ids = json_array();
    g_autoptr(GList) sorted = g_list_sort(g_hash_table_get_keys(involved), id_compare);
    for (GList *link = sorted; link; link = link->next)
        json_array_append_new(ids, json_integer((json_int_t)GPOINTER_TO_SIZE(link->data) - 1));
    return ids;
}

json_t *step_move_range(const struct table *table, struct slice from, struct slice to, uint32_t partition,
                        GHashTable *involved)
{
    return json_pack("{s:s,s:o,s:o,s:i,s:o}", "step", "move_range", "from", bound_json(table, from), "to",
                     bound_json(table, to), "partition", partition, "partitions", involved_json(involved));
}

static bool run_move_range(struct job *job, struct error *error)
{
    struct transfer transfer = {.kind = TRANSFER_RANGE, .partition = job->id};
    AUTO_BUF from = {0};
    if (!json_is_null(json_object_get(job->step, "from")) && !field_key(job, "from", &transfer.from, error))
        return false;
    buf_add(&from, transfer.from.data, transfer.from.len);
    transfer.from = buf_slice(&from);
    if (!json_is_null(json_object_get(job->step, "to")) && !field_key(job, "to", &transfer.to, error))
        return false;
    job->draft->change.failed |= from.failed;
    transfer_begin(job, transfer, (struct slice){0});
    return true;
}

json_t *step_move_keys(uint64_t count, GHashTable *involved)
{
    return json_pack("{s:s,s:I,s:o}", "step", "move_keys", "keys", (json_int_t)count, "partitions",
                     involved_json(involved));
}

static bool run_move_keys(struct job *job, struct error *error)
{
    (void)error;
    uint32_t id = job->table->id, partitions = job->table->next_partition,
             transfers = job->table->next_transfer;
    draft_apply_prepared(job->draft);
    const struct table *table = map_table_by_id(job->draft->map, id);
    if (!job->draft->broken && table->next_transfer != transfers) {
        added_note(job, partitions, table->next_partition);
        move_await(job->draft, job->operation);
    }
    return true;
}

static const struct {
    const char *name;
    bool (*run)(struct job *job, struct error *error);
} kinds[] = {
    {"add_partition", run_add_partition},
    {"hand_over", run_hand_over},
    {"add_copy", run_add_copy},
    {"split", run_split},
    {"merge", run_merge},
    {"pin", run_pin},
    {"unpin", run_unpin},
    {"move_range", run_move_range},
    {"move_keys", run_move_keys},
};

static bool step_is(json_t *step, const char *kind)
{
    return g_strcmp0(json_string_value(json_object_get(step, "step")), kind) == 0;
}

bool step_run(struct draft *draft, json_t *operation, json_t *step, struct error *error)
{
    struct job job = {draft, operation_table(draft, operation), operation, step};
    if (!job.table)
        return error_set(error, ERR_CONFLICT, "the table has been dropped");
    job.id = (uint32_t)field_number(&job, "partition");
    if (!step_is(step, "add_partition") && !step_is(step, "move_keys") &&
        !(job.partition = partition_find(job.table, job.id, error)))
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        if (step_is(step, kinds[i].name)) {
            bool ok = kinds[i].run(&job, error);
            buf_free(&job.scratch);
            draft_settle(draft);
            return ok;
        }
    }
    return error_set(error, ERR_UNSUPPORTED, "a step is from a newer release");
}

/* An agent learns that it leads a partition before that partition is relabelled. */
bool step_ends_commit(json_t *step, json_t *next)
{
    return step_is(step, "hand_over") && !step_is(next, "hand_over");
}
