/* Commands on one key. */
#include "directory/ops/commands.h"
#include "directory/ops/operation.h"
#include "directory/plan/plan.h"

struct subject {
    const struct table *table;
    struct key_room stored_room;
    struct key_room text_room;
    struct slice stored;
    struct slice text;
    struct placement placement;
};

static char *part_write(char *out, char before, uint64_t number)
{
    uint8_t digits[20], *end = digits + sizeof digits, *first = decimal_before(end, number);
    *out++ = before;
    return mempcpy(out, first, (size_t)(end - first));
}

/* A pinned key's tag leaves out the epoch, which rises with every other key that joins its partition. */
void etag_write(char out[static ETAG_MAX], const struct table *table, struct placement placement)
{
    const struct partition *partition = table_partition(table, placement.partition);
    out = part_write(part_write(out, '"', table->id), '-', partition->id);
    out = part_write(out, '-', placement.pinned ? partition->leader_epoch : partition->epoch);
    if (placement.pinned)
        out = part_write(out, '-', placement.stamp);
    memcpy(out, "\"", 2);
}

/* Quotes are optional: shells eat them. */
static bool tag_is_listed(const char *header, const struct subject *subject)
{
    if (subject->placement.status != PARTDIR_OK)
        return false;
    char tag[ETAG_MAX];
    etag_write(tag, subject->table, subject->placement);
    g_auto(GStrv) listed = g_strsplit_set(header, "\", \t", -1);
    return g_strv_contains((const char *const *)listed, "*") ||
           g_strv_contains((const char *const *)listed, g_strstrip(g_strdelimit(tag, "\"", ' ')));
}

static bool subject_find(struct draft *draft, const struct command *command, struct subject *out,
                         struct outcome *outcome, struct error *error)
{
    if (!(out->table = table_find(draft->map, command->name, error)) ||
        !key_check(out->table->def.key_type, command->key, &out->stored_room, &out->stored, error))
        return false;
    out->text = key_text(out->table->def.key_type, out->stored, &out->text_room);
    out->placement = table_place_stored(out->table, out->stored);
    outcome->postponed = !draft_claim(draft, out->table, out->stored, command->decide == decide_assign);
    if (outcome->postponed)
        return false;
    if ((command->if_match && !tag_is_listed(command->if_match, out)) ||
        (command->if_none_match && tag_is_listed(command->if_none_match, out)))
        return error_set(error, ERR_PRECONDITION, "key %s %s; look it up again", quote(out->text).text,
                         out->placement.status != PARTDIR_OK ? "is not mapped"
                         : command->if_match                 ? "has moved since that ETag"
                                                             : "is already mapped");
    return true;
}

static bool idle_check(const struct subject *subject, struct error *error)
{
    struct pin pin;
    return !transfer_of_key(subject->table, subject->stored, &pin) ||
           error_set(error, ERR_CONFLICT, "key %s is being moved; wait for that operation or cancel it",
                     quote(subject->text).text);
}

static bool room_check(const struct subject *subject, struct error *error)
{
    return subject->placement.pinned || subject->table->pins.count < PINS_MAX ||
           error_set(error, ERR_CONFLICT, "a table holds at most %d pins", PINS_MAX);
}

static void place_describe(struct buf *out, const char *label, const struct map *map,
                           const struct table *table, uint32_t id)
{
    if (id == PARTDIR_NO_PARTITION)
        buf_printf(out, "%s no partition", label);
    else
        buf_printf(out, "%s partition %u on %s", label, id,
                   map_leader(map, table_partition(table, id))->owner.id);
}

bool decide_assign(struct draft *draft, const struct command *command, struct outcome *outcome,
                   struct error *error)
{
    struct subject subject;
    if (!subject_find(draft, command, &subject, outcome, error))
        return false;
    const struct table *table = subject.table;
    if (subject.placement.status == PARTDIR_OK)
        return true;
    if (table->def.scheme != SCHEME_DIRECTORY)
        return error_set(error, ERR_UNMAPPED,
                         "key %s is in no list, and table \"%s\" has no default; pin it with PUT",
                         quote(subject.text).text, table->def.name);
    /* Anywhere but where a waiting import will pin it, the key would gain rows that nobody copies. */
    struct pin awaited;
    uint32_t partition = transfer_of_key(table, subject.stored, &awaited)
                             ? awaited.partition
                             : plan_assign(draft->map, table, g_rand_int(draft->random));
    if (partition == PARTDIR_NO_PARTITION)
        return error_set(error, ERR_NO_AGENTS, "no partition of table \"%s\" has a live agent",
                         table->def.name);
    if (!room_check(&subject, error))
        return false;
    uint32_t table_id = table->id;
    partition = partition_at_rest(draft, table, partition);
    table = map_table_by_id(draft->map, table_id);
    change_pin(&draft->change, table->id, subject.stored, partition);
    change_assign_cursor(&draft->change, table->id, partition + 1);
    if (command->unrecorded)
        return true;
    AUTO_BUF detail = {0};
    place_describe(&detail, "to", draft->map, table, partition);
    draft_record(draft, command,
                 &(struct history){"assign", table->def.name, subject.text, 0, buf_text(&detail)});
    return true;
}

/* Finds the partition that the body means, and adds the step that makes it if there is none yet. */
static bool target_choose(const struct map *map, const struct subject *subject, json_t *body, json_t *steps,
                          uint32_t *partition, struct error *error)
{
    const struct table *table = subject->table;
    uint16_t slot;
    if (!json_only_fields(body, "partition, agent", error) ||
        !destination_read(map, table, body, partition, &slot, error))
        return false;
    if (*partition != PARTDIR_NO_PARTITION)
        return true;
    const struct partition *current = table_partition(table, subject->placement.partition);
    *partition = current && current->leader == slot ? current->id : plan_on_agent(table, slot);
    if (*partition == PARTDIR_NO_PARTITION) {
        *partition = table->next_partition;
        json_array_append_new(steps, step_add_partition(*partition, map_agent(map, slot)));
    }
    return true;
}

bool decide_pin(struct draft *draft, const struct command *command, struct outcome *outcome,
                struct error *error)
{
    struct subject subject;
    uint32_t partition;
    g_autoptr(json_t) steps = json_array();
    if (!subject_find(draft, command, &subject, outcome, error) ||
        !target_choose(draft->map, &subject, command->body, steps, &partition, error) ||
        !room_check(&subject, error) || !idle_check(&subject, error))
        return false;
    if (subject.placement.pinned && subject.placement.partition == partition)
        return choice_start(draft, command, subject.table, partition, NULL, NULL, outcome, error);
    AUTO_BUF detail = {0};
    place_describe(&detail, "from", draft->map, subject.table, subject.placement.partition);
    if (json_array_size(steps))
        buf_printf(&detail, " to new partition %u on %s", partition,
                   json_string_value(json_object_get(command->body, "agent")));
    else
        place_describe(&detail, " to", draft->map, subject.table, partition);
    json_array_append_new(steps, step_pin(subject.text, partition, subject.placement.partition));
    return choice_start(draft, command, subject.table, partition, steps,
                        &(struct history){"pin", .key = subject.text, .detail = buf_text(&detail)}, outcome,
                        error);
}

bool decide_unpin(struct draft *draft, const struct command *command, struct outcome *outcome,
                  struct error *error)
{
    struct subject subject;
    if (!subject_find(draft, command, &subject, outcome, error) || !idle_check(&subject, error))
        return false;
    if (!subject.placement.pinned)
        return true;
    uint32_t home = table_scheme_partition(subject.table, subject.stored);
    AUTO_BUF detail = {0};
    place_describe(&detail, "from", draft->map, subject.table, subject.placement.partition);
    place_describe(&detail, " to", draft->map, subject.table, home);
    g_autoptr(json_t) steps = json_pack("[o]", step_unpin(subject.text, subject.placement.partition, home));
    return operation_start(draft, command, subject.table, steps,
                           &(struct history){"unpin", .key = subject.text, .detail = buf_text(&detail)},
                           outcome, error);
}
