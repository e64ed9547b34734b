/* What operators ask of placement: a table's policy, a partition's labels, and the places that they chose. */
#include "common/labels/labels.h"
#include "directory/ops/commands.h"
#include "directory/ops/operation.h"

void choice_keep(struct draft *draft, const struct table *table, const struct partition *partition,
                 struct rules rules)
{
    draft_set_rules(draft, table, partition, rules);
    if (rules.home == partition->leader + 1 && table_transfer_count(table))
        operations_cancel_planned(draft, (struct selection){.table = table, partition}, GAVE_WAY);
}

bool choice_start(struct draft *draft, const struct command *command, const struct table *table,
                  uint32_t partition, json_t *steps, const struct history *entry, struct outcome *outcome,
                  struct error *error)
{
    uint32_t id = table->id;
    if (steps && !operation_start(draft, command, table, steps, entry, outcome, error))
        return false;
    table = map_table_by_id(draft->map, id);
    const struct partition *chosen = command->dry_run ? NULL : table_partition(table, partition);
    if (chosen)
        choice_keep(draft, table, chosen,
                    rules_with_keys(chosen, json_is_string(json_object_get(command->body, "agent"))));
    return true;
}

void homes_clear(struct draft *draft, uint16_t slot)
{
    draft_settle(draft);
    const struct table *table;
    const struct partition *partition;
    PAGED_EACH (table, draft->map->tables) {
        PAGED_EACH (partition, table->partitions) {
            struct rules rules = partition->rules;
            rules.home = rules.home == slot + 1 ? 0 : rules.home;
            draft_set_rules(draft, table, partition, rules);
        }
    }
}

bool decide_rules(struct draft *draft, const struct command *command, struct outcome *outcome,
                  struct error *error)
{
    (void)outcome;
    const struct table *table = table_find(draft->map, command->name, error);
    const struct partition *partition = table ? partition_find(table, command->id, error) : NULL;
    if (!partition || !json_only_fields(command->body, "labels", error))
        return false;
    json_t *given = json_object_get(command->body, "labels");
    g_autofree char *labels = NULL;
    if (!given)
        return error_set(error, ERR_BAD_REQUEST, "give \"labels\", or {} as those for none");
    if (!labels_from_json(given, &labels, error))
        return false;
    if (g_strcmp0(labels, partition->rules.labels) == 0)
        return true;
    struct partition next = *partition;
    next.rules.labels = labels;
    if (labels &&
        !agents_suffice(draft->map, demand_of(&table->def, &next), table->def.copies.replicas, error))
        return false;
    draft_set_rules(draft, table, partition, next.rules);
    /* The new term has repair and the planner look at it again. */
    draft_set_copies(draft, table, partition);
    g_autofree char *detail =
        g_strdup_printf("partition %u asks for %s", partition->id, labels ? labels : "nothing");
    draft_record(draft, command, &(struct history){"labels", table->def.name, .detail = detail});
    return true;
}

bool decide_release(struct draft *draft, const struct command *command, struct outcome *outcome,
                    struct error *error)
{
    (void)outcome;
    const struct table *table = table_find(draft->map, command->name, error);
    int64_t only = -1;
    if (!table || !json_only_fields(command->body, "partition", error) ||
        !json_field_int(command->body, "partition", 0, INT32_MAX, &only, error) ||
        (only >= 0 && !partition_find(table, (uint64_t)only, error)))
        return false;
    uint32_t count = 0;
    const struct partition *partition;
    PAGED_EACH (partition, table->partitions) {
        struct rules rules = {partition->rules.labels, .solo = partition->rules.solo};
        if ((only < 0 || partition->id == only) && !rules_equal(rules, partition->rules)) {
            draft_set_rules(draft, table, partition, rules);
            count++;
        }
    }
    g_autofree char *detail = g_strdup_printf("%u partitions that operators had placed", count);
    if (count)
        draft_record(draft, command, &(struct history){"release", table->def.name, .detail = detail});
    return true;
}
