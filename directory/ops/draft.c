#include "directory/ops/draft.h"

#include <inttypes.h>

#include "common/telemetry/log.h"
#include "directory/plan/copies.h"

void draft_open(struct draft *draft, const struct map *base, const struct ledger *ledger)
{
    *draft = (struct draft){.map = map_draft(base), .base = base, .ledger = ledger};
    g_assert(draft->map);
    draft->map->mark.version++;
    draft->last_operation = ledger_last_operation(ledger);
    draft->claims = g_hash_table_new(NULL, NULL);
}

void draft_close(struct draft *draft)
{
    shared_unref(draft->map);
    buf_free(&draft->change);
    buf_free(&draft->notes);
    g_hash_table_unref(draft->claims);
}

void draft_settle(struct draft *draft)
{
    if (draft->broken || draft->settled == draft->change.len)
        return;
    struct slice rest = slice_of(draft->change.data + draft->settled, draft->change.len - draft->settled);
    draft->settled = draft->change.len;
    draft->broken = draft->change.failed ? !error_no_memory(&draft->breakage)
                                         : !change_apply(draft->map, rest, false, &draft->breakage);
}

void draft_apply_prepared(struct draft *draft)
{
    draft->prepared_applied = true;
    draft->broken = !change_apply(draft->map, draft->prepared, false, &draft->breakage);
}

void draft_set_copies(struct draft *draft, const struct table *table, const struct partition *partition)
{
    /* A change has no use for these, and a failover of thousands of partitions is half the size without. */
    struct partition copies = *partition;
    copies.epoch = copies.leader_epoch = copies.term = 0;
    change_partition(&draft->change, table->id, &copies);
}

bool draft_claim(struct draft *draft, const struct table *table, struct slice stored, bool assigning)
{
    /* A collision only postpones a command. */
    void *key = GSIZE_TO_POINTER(pins_hash(&table->pins, stored) + table->id), *held;
    if (g_hash_table_lookup_extended(draft->claims, key, NULL, &held))
        return held && assigning;
    g_hash_table_insert(draft->claims, key, GINT_TO_POINTER(assigning));
    return true;
}

static void field_add(struct buf *out, const char *label, const char *text)
{
    if (text) {
        buf_add_text(out, label);
        json_add_text(out, text);
    }
}

void draft_record(struct draft *draft, const struct command *command, const struct history *entry)
{
    AUTO_BUF json = {0};
    buf_add_text(&json, "{\"version\":");
    buf_add_decimal(&json, draft->map->mark.version);
    field_add(&json, ",\"time\":", timestamp_of(draft->wall_ms).text);
    field_add(&json, ",\"actor\":", command->actor);
    field_add(&json, ",\"client\":", command->client);
    field_add(&json, ",\"action\":", entry->action);
    field_add(&json, ",\"table\":", entry->table);
    if (entry->key.len) {
        buf_add_text(&json, ",\"key\":");
        json_add_key(&json, entry->key);
    }
    if (entry->operation) {
        buf_add_text(&json, ",\"operation\":");
        buf_add_decimal(&json, entry->operation);
    }
    field_add(&json, ",\"detail\":", entry->detail);
    buf_add_byte(&json, '}');
    note_put(&draft->notes, strcmp(entry->action, "assign") == 0 ? NOTE_ASSIGNMENT : NOTE_CHANGE,
             draft->map->mark.version, buf_slice(&json));
    draft->notes.failed |= json.failed;
}

const struct table *table_find(const struct map *map, struct slice name, struct error *error)
{
    const struct table *table = map_table(map, name);
    if (!table)
        error_format(error, ERR_NOT_FOUND, "there is no table %s", quote(name).text);
    return table;
}

const struct partition *partition_find(const struct table *table, uint64_t id, struct error *error)
{
    const struct partition *partition = id <= PARTITION_ID_MAX ? table_partition(table, (uint32_t)id) : NULL;
    if (!partition)
        error_format(error, ERR_NOT_FOUND, "table \"%s\" has no partition %" PRIu64, table->def.name, id);
    return partition;
}

bool target_find(const struct map *map, const struct table *table, struct slice id, uint16_t *slot,
                 struct error *error)
{
    *slot = map_agent_slot(map, id);
    const struct agent *agent = map_agent(map, *slot);
    if (!agent)
        return error_set(error, ERR_NOT_FOUND, "there is no agent %s", quote(id).text);
    if (!agent->owner.live)
        return error_set(error, ERR_CONFLICT, "agent \"%s\" is not live", agent->owner.id);
    return plan_is_candidate(agent, table->def.store) ||
           error_set(error, ERR_CONFLICT, "agent \"%s\" runs store %s, but the table needs %s",
                     agent->owner.id, store_names[agent->store], store_names[table->def.store]);
}

bool *agents_flag(const struct map *map, const char *const *ids)
{
    bool *flags = g_new0(bool, map->agents->count + 1);
    for (; ids && *ids; ids++)
        flags[MIN(map_agent_slot(map, slice_text(*ids)), map->agents->count)] = true;
    return flags;
}

bool agents_suffice(const struct map *map, enum store store, unsigned replicas, struct error *error)
{
    uint32_t live = plan_count_candidates(map, store);
    if (!live)
        return error_set(error, ERR_NO_AGENTS, "no live agent runs store \"%s\"; start a partdir-agent first",
                         store_names[store]);
    return live >= replicas ||
           error_set(error, ERR_NO_AGENTS, "%u copies need %u live agents with store \"%s\", but there %s %u",
                     replicas, replicas, store_names[store], live == 1 ? "is" : "are", live);
}

bool partition_place(const struct map *map, const struct table *table, uint32_t id, uint16_t leader,
                     struct partition *out, struct error *error)
{
    *out = (struct partition){.id = id, .leader = leader};
    if (table->def.copies.replicas == 1)
        return true;
    if (!agents_suffice(map, table->def.store, table->def.copies.replicas, error))
        return error_prefix(error, "this needs a new partition");
    AUTO_LAYOUT layout = layout_new(map, table, table->def.store);
    layout_fill(layout, out, table->def.copies.replicas);
    return true;
}

bool destination_read(const struct map *map, const struct table *table, json_t *body, uint32_t *partition,
                      uint16_t *slot, struct error *error)
{
    const char *agent = NULL;
    int64_t id = -1;
    if (!json_field_text(body, "agent", &agent, error) ||
        !json_field_int(body, "partition", 0, INT32_MAX, &id, error))
        return false;
    if ((id >= 0) == (agent != NULL))
        return error_set(error, ERR_BAD_REQUEST, "give either \"partition\" or \"agent\"");
    *partition = (uint32_t)id;
    const struct partition *found = agent ? NULL : partition_find(table, (uint64_t)id, error);
    if (!agent && !found)
        return false;
    if (found && table->def.store == STORE_NONE) {
        *slot = found->leader;
        return true;
    }
    return target_find(map, table, slice_text(agent ? agent : map_leader(map, found)->owner.id), slot, error);
}

bool unmapped_error(const struct table *table, struct slice key, struct error *error)
{
    return error_set(error, ERR_UNMAPPED, "key %s is not mapped in table \"%s\"", quote(key).text,
                     table->def.name);
}
