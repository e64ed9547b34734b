#include "directory/ops/draft.h"

#include <inttypes.h>

#include "common/telemetry/log.h"
#include "directory/plan/board.h"

void draft_open(struct draft *draft, const struct map *base, const struct ledger *ledger)
{
    *draft = (struct draft){.map = map_draft(base), .base = base, .ledger = ledger};
    g_assert(draft->map);
    draft->map->mark.version++;
    draft->last_operation = ledger ? ledger_last_operation(ledger) : 0;
    draft->claims = g_hash_table_new(NULL, NULL);
    draft->cancelled = g_hash_table_new(NULL, NULL);
}

void draft_close(struct draft *draft)
{
    shared_unref(draft->map);
    buf_free(&draft->change);
    buf_free(&draft->notes);
    g_hash_table_unref(draft->claims);
    g_hash_table_unref(draft->cancelled);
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

void draft_set_rules(struct draft *draft, const struct table *table, const struct partition *partition,
                     struct rules rules)
{
    if (!rules_equal(partition->rules, rules))
        change_rules(&draft->change, table->id, partition->id, rules);
}

struct rules rules_with_keys(const struct partition *partition, bool by_agent)
{
    struct rules rules = partition->rules;
    rules.keys_chosen = true;
    rules.home = by_agent ? partition->leader + 1 : rules.home;
    return rules;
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

bool agent_find(const struct map *map, struct slice id, uint16_t *slot, struct error *error)
{
    *slot = map_agent_slot(map, id);
    return *slot != NO_AGENT || error_set(error, ERR_NOT_FOUND, "there is no agent %s", quote(id).text);
}

bool target_find(const struct map *map, const struct table *table, struct slice id, uint16_t *slot,
                 struct error *error)
{
    if (!agent_find(map, id, slot, error))
        return false;
    const struct agent *agent = map_agent(map, *slot);
    if (!agent->owner.live)
        return error_set(error, ERR_CONFLICT, "agent \"%s\" is not live", agent->owner.id);
    return plan_is_candidate(agent, table->def.store) ||
           error_set(error, ERR_CONFLICT, "agent \"%s\" runs store %s, but the table needs %s",
                     agent->owner.id, store_names[agent->store], store_names[table->def.store]);
}

static char *demand_text(struct demand demand)
{
    const char *const *labels = demand.labels;
    return g_strconcat(labels[0] ? labels[0] : "", labels[0] && labels[1] ? "," : "", labels[1], NULL);
}

bool target_find_open(const struct map *map, const struct table *table, const struct partition *partition,
                      struct slice id, uint16_t *slot, struct error *error)
{
    if (!target_find(map, table, id, slot, error))
        return false;
    const struct agent *agent = map_agent(map, *slot);
    struct demand demand = demand_of(&table->def, partition);
    if (map->agents->at[*slot].cordoned)
        return error_set(error, ERR_CONFLICT, "agent \"%s\" is cordoned; uncordon it first", agent->owner.id);
    g_autofree char *labels = demand_text(demand);
    return demand_is_met(demand, agent) ||
           error_set(error, ERR_CONFLICT,
                     "agent \"%s\" lacks the labels %s, which table \"%s\" asks for here", agent->owner.id,
                     labels, table->def.name);
}

bool *agents_flag(const struct map *map, const char *const *ids)
{
    bool *flags = g_new0(bool, map->agents->count + 1);
    for (; ids && *ids; ids++)
        flags[MIN(map_agent_slot(map, slice_text(*ids)), map->agents->count)] = true;
    return flags;
}

bool agents_suffice(const struct map *map, struct demand demand, unsigned replicas, struct error *error)
{
    const char *store = store_names[demand.store];
    uint32_t live = plan_count_candidates(map, demand.store), open = plan_count_open(map, demand);
    if (!live)
        return error_set(error, ERR_NO_AGENTS, "no live agent runs store \"%s\"; start a partdir-agent first",
                         store);
    g_autofree char *labels = demand_text(demand);
    bool one = replicas == 1, cordons = plan_count_open(map, (struct demand){demand.store}) < live;
    return open >= replicas ||
           error_set(error, ERR_NO_AGENTS, "%u %s %u live %s with store \"%s\"%s%s%s, but there %s %u",
                     replicas, one ? "copy needs" : "copies need", replicas, one ? "agent" : "agents", store,
                     *labels ? " and labels " : "", labels, cordons ? ", not cordoned" : "",
                     open == 1 ? "is" : "are", open);
}

bool partition_place(const struct map *map, const struct table *table, uint32_t id, uint16_t leader,
                     struct partition *out, struct error *error)
{
    *out = (struct partition){.id = id, .leader = leader};
    if (table->def.copies.replicas == 1)
        return true;
    if (!agents_suffice(map, demand_of(&table->def, NULL), table->def.copies.replicas, error))
        return error_prefix(error, "this needs a new partition");
    g_autoptr(Board) board = board_new(&(struct brief){map}, table->def.store);
    struct piece piece = board_piece(board, board_deck(board, table, &table->def), out);
    for (unsigned copies = 1; copies < table->def.copies.replicas; copies++)
        board_add_copy(board, &piece);
    *out = piece.now;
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
    return agent ? target_find_open(map, table, NULL, slice_text(agent), slot, error)
                 : target_find(map, table, slice_text(map_leader(map, found)->owner.id), slot, error);
}

bool unmapped_error(const struct table *table, struct slice key, struct error *error)
{
    return error_set(error, ERR_UNMAPPED, "key %s is not mapped in table \"%s\"", quote(key).text,
                     table->def.name);
}
