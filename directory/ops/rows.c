/* Commands that serve row requests and guard rows. */
#include "directory/ops/commands.h"
#include "directory/ops/operation.h"
#include "router/rows/request.h"

static bool group_puts(const struct row_group *group)
{
    for (uint32_t i = 0; i < group->count; i++)
        if (group->ops[i].kind == ROW_PUT)
            return true;
    return false;
}

bool decide_resolve(struct draft *draft, const struct command *command, struct outcome *outcome,
                    struct error *error)
{
    const struct row_request *rows = command->prepared;
    struct command assign = *command;
    assign.decide = decide_assign;
    assign.name = rows->table;
    assign.unrecorded = rows->count > 1;
    uint32_t assigned = 0;
    const struct table *table = NULL;
    for (const struct row_group *group = rows->groups; group < rows->groups + rows->count && !draft->broken;
         group++) {
        table = map_table(draft->map, rows->table);
        if (!table || table->def.store != STORE_BUILTIN || table->def.scheme != SCHEME_DIRECTORY ||
            (rows->table_id != ANY_TABLE && rows->table_id != table->id))
            return true;
        if (!group_puts(group) || table_place(table, group->key).status != PARTDIR_UNMAPPED)
            continue;
        assign.key = group->key;
        if (!decide_assign(draft, &assign, outcome, error)) {
            if (!assigned)
                return false;
            break;
        }
        assigned++;
        draft_settle(draft);
    }
    g_autofree char *name = g_strndup((const char *)rows->table.data, rows->table.len);
    g_autofree char *detail = g_strdup_printf("%u keys of a batch", assigned);
    if (assigned && assign.unrecorded)
        draft_record(draft, command, &(struct history){"assign", name, .detail = detail});
    return true;
}

bool rows_resolve(const struct map *map, struct row_request *rows)
{
    struct error error;
    const struct table *table = table_find(map, rows->table, &error);
    if (table && rows->table_id != ANY_TABLE && rows->table_id != table->id)
        table =
            error_set(&error, ERR_NOT_FOUND, "table \"%s\" has been dropped", table->def.name) ? table : NULL;
    bool certain = table && map->mark.version >= rows->min_version;
    for (struct row_group *group = rows->groups; group < rows->groups + rows->count; group++) {
        struct key_room room;
        struct slice stored;
        if (table && table->def.store != STORE_BUILTIN) {
            error_format(&error, ERR_UNSUPPORTED, "table \"%s\" has store %s, which keeps no rows",
                         table->def.name, store_names[table->def.store]);
        } else if (table && key_check(table->def.key_type, group->key, &room, &stored, &error)) {
            const struct partition *partition =
                table_partition(table, table_place_stored(table, stored).partition);
            if (partition) {
                row_group_moved(group, map->mark.version, map_leader(map, partition)->owner.address);
                continue;
            }
            certain = unmapped_error(table, group->key, &error);
        }
        row_group_fail(group, &error);
    }
    return certain;
}

bool decide_reset_agent(struct draft *draft, const struct command *command, struct outcome *outcome,
                        struct error *error)
{
    (void)outcome;
    uint16_t slot = map_agent_slot(draft->map, command->name);
    const struct agent *agent = map_agent(draft->map, slot);
    if (!json_only_fields(command->body, "lose_rows", error))
        return false;
    if (!agent)
        return error_set(error, ERR_NOT_FOUND, "there is no agent %s", quote(command->name).text);
    const struct agent *running = g_hash_table_lookup(draft->registered, agent->owner.id);
    if (!running || running->store != agent->store || agent->store != STORE_BUILTIN || agent->owner.live)
        return error_set(error, ERR_CONFLICT, "agent \"%s\" is not running on a wrong data folder",
                         agent->owner.id);
    if (!json_is_true(json_object_get(command->body, "lose_rows")))
        return error_set(
            error, ERR_BAD_REQUEST,
            "this gives up every row that its present data folder lacks; confirm with {\"lose_rows\":true}");
    /* A source may have been told that this agent has a copy. */
    const struct table *table;
    PAGED_EACH (table, draft->map->tables)
        if (table_transfer_count(table))
            return error_set(error, ERR_CONFLICT, "table \"%s\" has moves under way; cancel them or wait",
                             table->def.name);
    change_agent(&draft->change, slot, running);
    change_agent_floor(&draft->change, slot, 0);
    draft_record(draft, command, &(struct history){"reset_agent", .detail = agent->owner.id});
    return true;
}
