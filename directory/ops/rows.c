/* Commands that serve row requests. */
#include "directory/ops/commands.h"
#include "directory/ops/operation.h"
#include "directory/plan/copies.h"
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

/* With no copy to promote there is nothing to say, and the leader may still answer. */
static bool availability_check(const struct map *map, const struct table *table,
                               const struct partition *partition, struct error *error)
{
    return !partition->behind_count || plan_health(map, table, partition) != HEALTH_UNAVAILABLE ||
           error_set(
               error, ERR_UNAVAILABLE,
               "partition %u is unavailable, as no copy in sync is live; bring back %s, or give up recent "
               "writes with `partdir promote %s %u AGENT`",
               partition->id, map_leader(map, partition)->owner.id, table->def.name, partition->id);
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
            if (!partition) {
                certain = unmapped_error(table, group->key, &error);
            } else if (availability_check(map, table, partition, &error)) {
                row_group_moved(group, map->mark.version, map_leader(map, partition)->owner.address);
                continue;
            }
        }
        row_group_fail(group, &error);
    }
    return certain;
}
