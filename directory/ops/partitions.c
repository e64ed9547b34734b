/* Commands on one partition. */
#include "directory/ops/commands.h"
#include "directory/ops/operation.h"
#include "directory/plan/copies.h"

static bool subject_find(const struct draft *draft, const struct command *command, const char *fields,
                         const struct table **table, const struct partition **partition, struct error *error)
{
    return json_only_fields(command->body, fields, error) &&
           (*table = table_find(draft->map, command->name, error)) &&
           (*partition = partition_find(*table, command->id, error));
}

static bool relabel_check(const struct table *table, struct error *error)
{
    return table->def.scheme != SCHEME_MODULO ||
           error_set(error, ERR_CONFLICT,
                     "a modulo table has a fixed count of partitions, which can only be moved");
}

bool decide_move(struct draft *draft, const struct command *command, struct outcome *outcome,
                 struct error *error)
{
    const struct table *table;
    const struct partition *partition;
    const char *agent = NULL;
    uint16_t slot;
    if (!subject_find(draft, command, "agent", &table, &partition, error) ||
        !json_field_text(command->body, "agent", &agent, error))
        return false;
    if (!agent)
        return error_set(error, ERR_BAD_REQUEST, "give the new leader as \"agent\"");
    if (!target_find(draft->map, table, slice_text(agent), &slot, error))
        return false;
    if (slot == partition->leader) {
        struct rules rules = partition->rules;
        rules.home = slot + 1;
        if (!command->dry_run)
            choice_keep(draft, table, partition, rules);
        return true;
    }
    if (!target_find_open(draft->map, table, partition, slice_text(agent), &slot, error))
        return false;
    g_autoptr(json_t) steps =
        json_pack("[o]", step_hand_over(draft->map, partition, map_agent(draft->map, slot)));
    g_autofree char *detail = g_strdup_printf("partition %u from %s to %s", partition->id,
                                              map_leader(draft->map, partition)->owner.id, agent);
    return operation_start(draft, command, table, steps, &(struct history){"move", .detail = detail}, outcome,
                           error);
}

static bool bound_at_key(const struct table *table, const struct partition *partition, json_t *key,
                         struct buf *at, struct error *error)
{
    AUTO_BUF scratch = {0};
    struct key_room room;
    struct slice text, stored;
    uint8_t position_room[8];
    if (!json_read_stored_key(key, table->def.key_type, &scratch, &room, &text, &stored, error))
        return error_prefix(error, "\"at\"");
    struct slice position = table_position(table, stored, position_room);
    buf_add(at, position.data, position.len);
    if (!scheme_has_positions(table->def.scheme))
        return true;

    uint32_t index = spans_find(table->spans, position);
    if (table->spans->at[index].partition != partition->id)
        return error_set(error, ERR_CONFLICT, "key %s falls in partition %u, not %u", quote(text).text,
                         table->spans->at[index].partition, partition->id);
    return plan_cuts_spans(table, partition, position) ||
           error_set(error, ERR_CONFLICT, "partition %u already starts at key %s", partition->id,
                     quote(text).text);
}

bool decide_split(struct draft *draft, const struct command *command, struct outcome *outcome,
                  struct error *error)
{
    const struct table *table;
    const struct partition *partition;
    if (!subject_find(draft, command, "at", &table, &partition, error) || !relabel_check(table, error))
        return false;
    AUTO_BUF at = {0};
    json_t *key = json_object_get(command->body, "at");
    if (key && !json_is_null(key)) {
        if (!bound_at_key(table, partition, key, &at, error))
            return false;
    } else if (!plan_middle(table, partition, &at)) {
        return error_set(error, ERR_CONFLICT, "partition %u has no span wide enough to split", partition->id);
    }
    if (table->spans && table->spans->count >= SPANS_MAX)
        return error_set(error, ERR_CONFLICT, "a table has at most %d spans", SPANS_MAX);
    outcome->new_partition = table->next_partition;
    g_autoptr(json_t) steps = json_pack("[o]", step_split(table, partition, buf_slice(&at)));
    g_autofree char *detail = g_strdup_printf("partition %u out of %u", table->next_partition, partition->id);
    return operation_start(draft, command, table, steps, &(struct history){"split", .detail = detail},
                           outcome, error);
}

bool decide_merge(struct draft *draft, const struct command *command, struct outcome *outcome,
                  struct error *error)
{
    const struct table *table;
    const struct partition *partition, *other;
    int64_t with = -1;
    if (!subject_find(draft, command, "with", &table, &partition, error) || !relabel_check(table, error) ||
        !json_field_int(command->body, "with", 0, INT32_MAX, &with, error))
        return false;
    if (with < 0 || with == partition->id)
        return error_set(error, ERR_BAD_REQUEST, "give another partition as \"with\"");
    if (!(other = partition_find(table, (uint64_t)with, error)))
        return false;
    if (other->rules.labels && other->rules.labels != partition->rules.labels)
        return error_set(error, ERR_CONFLICT,
                         "partition %u asks for the labels %s, and partition %u does not", other->id,
                         other->rules.labels, partition->id);
    g_autoptr(json_t) steps = json_array();
    const struct agent *leader = map_leader(draft->map, partition);
    uint16_t slot;
    bool apart = other->leader != partition->leader;
    if (apart && !target_find(draft->map, table, slice_text(leader->owner.id), &slot, error))
        return false;
    if (apart && table->def.copies.replicas == 1)
        json_array_append_new(steps, step_hand_over(draft->map, other, leader));
    json_array_append_new(steps, step_merge(partition->id, other->id));
    g_autofree char *detail = g_strdup_printf("partition %u into %u", other->id, partition->id);
    return operation_start(draft, command, table, steps, &(struct history){"merge", .detail = detail},
                           outcome, error);
}

bool decide_promote(struct draft *draft, const struct command *command, struct outcome *outcome,
                    struct error *error)
{
    (void)outcome;
    const struct table *table;
    const struct partition *partition;
    const char *agent = NULL;
    uint16_t slot;
    if (!subject_find(draft, command, "agent, lose_writes", &table, &partition, error) ||
        !json_field_text(command->body, "agent", &agent, error))
        return false;
    if (!agent)
        return error_set(error, ERR_BAD_REQUEST, "give the copy to promote as \"agent\"");
    if (plan_health(draft->map, table, partition) != HEALTH_UNAVAILABLE)
        return error_set(error, ERR_CONFLICT,
                         "partition %u has a live copy in sync, so it needs no promotion", partition->id);
    if (!target_find(draft->map, table, slice_text(agent), &slot, error))
        return false;
    if (partition_standing(partition, slot) != COPY_BEHIND)
        return error_set(error, ERR_CONFLICT, "agent \"%s\" holds no copy of partition %u", agent,
                         partition->id);
    if (!json_is_true(json_object_get(command->body, "lose_writes")))
        return error_set(
            error, ERR_BAD_REQUEST,
            "this loses every write to partition %u since %s fell behind, and part of a batch if it "
            "was catching up; confirm with \"lose_writes\":true",
            partition->id, agent);
    g_autofree char *detail = g_strdup_printf("partition %u from %s to %s, which was behind", partition->id,
                                              map_leader(draft->map, partition)->owner.id, agent);
    draft_set_copies(draft, table, &(struct partition){.id = partition->id, .leader = slot});
    draft_record(draft, command, &(struct history){"promote", table->def.name, .detail = detail});
    moves_admit(draft, NULL);
    return true;
}

static bool range_bound(const struct table *table, json_t *body, const char *name, struct buf *out,
                        struct error *error)
{
    AUTO_BUF scratch = {0};
    struct key_room room;
    struct slice text, stored;
    json_t *key = json_object_get(body, name);
    if (!key || json_is_null(key))
        return true;
    if (!json_read_stored_key(key, table->def.key_type, &scratch, &room, &text, &stored, error))
        return error_prefix(error, "\"%s\"", name);
    buf_add(out, stored.data, stored.len);
    return !out->failed || error_no_memory(error);
}

bool decide_move_range(struct draft *draft, const struct command *command, struct outcome *outcome,
                       struct error *error)
{
    const struct table *table = table_find(draft->map, command->name, error);
    AUTO_BUF from = {0};
    AUTO_BUF to = {0};
    uint32_t partition;
    uint16_t slot;
    if (!table || !json_only_fields(command->body, "keys, from, to, partition, agent", error))
        return false;
    if (!json_object_get(command->body, "from") && !json_object_get(command->body, "to"))
        return error_set(error, ERR_BAD_REQUEST, "give \"keys\", or a range as \"from\" and \"to\"");
    if (table->def.scheme != SCHEME_RANGE)
        return error_set(error, ERR_BAD_REQUEST,
                         "only a range table keeps a range of keys together; move keys or partitions");
    if (!range_bound(table, command->body, "from", &from, error) ||
        !range_bound(table, command->body, "to", &to, error) ||
        !destination_read(draft->map, table, command->body, &partition, &slot, error))
        return false;
    if (to.len && slice_compare(buf_slice(&from), buf_slice(&to)) >= 0)
        return error_set(error, ERR_BAD_REQUEST, "\"from\" must be below \"to\"");
    if (table->spans->count + 2 > SPANS_MAX)
        return error_set(error, ERR_CONFLICT, "a table has at most %d spans", SPANS_MAX);

    g_autoptr(GHashTable) involved = g_hash_table_new(NULL, NULL);
    bool in_place = true;
    for (uint32_t i = 0; i < table->spans->count; i++) {
        const struct partition *holder = table_partition(table, table->spans->at[i].partition);
        if (span_overlaps(table->spans, i, buf_slice(&from), buf_slice(&to))) {
            g_hash_table_add(involved, GSIZE_TO_POINTER(holder->id + 1));
            in_place &= partition == PARTDIR_NO_PARTITION ? holder->leader == slot : holder->id == partition;
        }
    }
    if (in_place) {
        uint32_t id = table->id;
        g_autoptr(GList) holders = g_hash_table_get_keys(involved);
        for (const GList *holder = holders; holder; holder = holder->next)
            choice_start(draft, command, map_table_by_id(draft->map, id), GPOINTER_TO_UINT(holder->data) - 1,
                         NULL, NULL, outcome, error);
        return true;
    }
    g_autoptr(json_t) steps = json_array();
    if (partition == PARTDIR_NO_PARTITION)
        json_array_append_new(
            steps, step_add_partition(partition = table->next_partition, map_agent(draft->map, slot)));
    json_array_append_new(steps,
                          step_move_range(table, buf_slice(&from), buf_slice(&to), partition, involved));
    outcome->new_partition = partition;
    g_autofree char *detail =
        g_strdup_printf("a range to partition %u on %s", partition, map_agent(draft->map, slot)->owner.id);
    return choice_start(draft, command, table, partition, steps, &(struct history){"move", .detail = detail},
                        outcome, error);
}
