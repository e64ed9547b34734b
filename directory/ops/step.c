/* The kinds of step: how each is written down, and what it does to the map. */
#include <inttypes.h>

#include "directory/ops/operation.h"

json_t *bound_json(const struct table *table, struct slice bound)
{
    struct key_room room;
    if (!bound.len)
        return json_null();
    if (table->def.scheme == SCHEME_HASH)
        return json_sprintf("%016" PRIx64, bound_number(bound));
    if (table->def.scheme == SCHEME_MODULO)
        return json_integer((json_int_t)bound_number(bound));
    return json_key(key_text(table->def.key_type, bound, &room));
}

struct job {
    struct draft *draft;
    const struct table *table;
    json_t *step;
    uint32_t id;
    const struct partition *partition;
    struct buf scratch;
    struct key_room room;
};

static uint64_t field_number(const struct job *job, const char *name)
{
    return (uint64_t)json_integer_value(json_object_get(job->step, name));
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
    return target_find(job->draft->map, job->table, slice_of(json_string_value(to), json_string_length(to)),
                       slot, error);
}

static bool partition_add(const struct job *job, uint64_t id, uint16_t leader, struct error *error)
{
    if (id != job->table->next_partition)
        return error_set(error, ERR_CONFLICT, "partition id %" PRIu64 " has been taken meanwhile", id);
    if (job->table->partition_count >= PARTITIONS_MAX || id > PARTITION_ID_MAX)
        return error_set(error, ERR_CONFLICT, "a table has at most %d partitions", PARTITIONS_MAX);
    change_partition(&job->draft->change, job->table->id,
                     &(struct partition){.id = (uint32_t)id, .leader = leader});
    return true;
}

json_t *step_add_partition(uint32_t id, const struct agent *agent)
{
    return json_pack("{s:s,s:i,s:s}", "step", "add_partition", "partition", id, "to", agent->owner.id);
}

static bool run_add_partition(struct job *job, struct error *error)
{
    uint16_t slot;
    return field_agent(job, &slot, error) && partition_add(job, job->id, slot, error);
}

json_t *step_hand_over(const struct map *map, const struct partition *partition, const struct agent *to)
{
    return json_pack("{s:s,s:i,s:s,s:s,s:I}", "step", "hand_over", "partition", partition->id, "from",
                     map_leader(map, partition)->owner.id, "to", to->owner.id, "leader_epoch",
                     (json_int_t)partition->leader_epoch);
}

static bool run_hand_over(struct job *job, struct error *error)
{
    struct partition moved = {.id = job->id};
    if (job->partition->leader_epoch != field_number(job, "leader_epoch"))
        return error_set(error, ERR_CONFLICT, "partition %u has changed leader meanwhile", job->id);
    if (!field_agent(job, &moved.leader, error))
        return false;
    change_partition(&job->draft->change, job->table->id, &moved);
    return true;
}

json_t *step_split(const struct table *table, const struct partition *partition, struct slice at)
{
    return json_pack("{s:s,s:i,s:i,s:o}", "step", "split", "partition", partition->id, "new_partition",
                     table->next_partition, "at", bound_json(table, at));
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
    if (!partition_add(job, upper, job->partition->leader, error))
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
    if (other->leader != job->partition->leader)
        return error_set(error, ERR_CONFLICT, "partitions %u and %u are no longer on one agent", job->id,
                         other->id);
    struct buf *change = &job->draft->change;
    if (other->span_count)
        change_move_spans(change, job->table->id, other->id, job->id, (struct slice){0});
    if (other->pin_count)
        change_move_pins(change, job->table->id, other->id, job->id, (struct slice){0});
    change_drop_partition(change, job->table->id, other->id);
    return true;
}

json_t *step_pin(struct slice key, uint32_t partition)
{
    return json_pack("{s:s,s:o,s:i}", "step", "pin", "key", json_key(key), "partition", partition);
}

json_t *step_unpin(struct slice key, uint32_t partition)
{
    return json_pack("{s:s,s:o,s:i}", "step", "unpin", "key", json_key(key), "partition", partition);
}

static bool pin_set(struct job *job, uint32_t partition, struct error *error)
{
    struct slice stored;
    if (!field_key(job, "key", &stored, error))
        return false;
    change_pin(&job->draft->change, job->table->id, stored, partition);
    return true;
}

static bool run_pin(struct job *job, struct error *error)
{
    return pin_set(job, job->id, error);
}

static bool run_unpin(struct job *job, struct error *error)
{
    return pin_set(job, PARTDIR_NO_PARTITION, error);
}

static const struct {
    const char *name;
    bool (*run)(struct job *job, struct error *error);
} kinds[] = {
    {"add_partition", run_add_partition},
    {"hand_over", run_hand_over},
    {"split", run_split},
    {"merge", run_merge},
    {"pin", run_pin},
    {"unpin", run_unpin},
};

static bool step_is(json_t *step, const char *kind)
{
    return g_strcmp0(json_string_value(json_object_get(step, "step")), kind) == 0;
}

bool step_run(struct draft *draft, uint32_t table, json_t *step, struct error *error)
{
    struct job job = {draft, map_table_by_id(draft->map, table), step};
    if (!job.table)
        return error_set(error, ERR_CONFLICT, "the table has been dropped");
    job.id = (uint32_t)field_number(&job, "partition");
    if (!step_is(step, "add_partition") && !(job.partition = partition_find(job.table, job.id, error)))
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
