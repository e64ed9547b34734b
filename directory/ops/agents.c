/* Commands that follow from agents coming and going. */
#include "directory/ops/commands.h"
#include "directory/ops/operation.h"
#include "directory/plan/copies.h"

/* This bounds the notes of one commit. */
#define MEMBERSHIP_CHANGES_MAX 100

struct update {
    uint16_t slot;
    struct agent agent;
    const char *action;
};

static void update_add(GArray *updates, uint16_t slot, const struct agent *old, struct agent agent)
{
    bool was_live = old && old->owner.live;
    struct update update = {slot, agent,
                            old && was_live == agent.owner.live ? "agent_changed"
                            : agent.owner.live                  ? "agent_up"
                                                                : "agent_down"};
    if (!old || !agent_equal(old, &agent))
        g_array_append_val(updates, update);
}

/* Flags the agents that run, healthy, on the disks that the map knows. */
static bool *sound_agents(const struct map *map, GHashTable *registered)
{
    bool *sound = g_new0(bool, map->agents->count + 1);
    for (uint16_t slot = 0; slot < map->agents->count; slot++) {
        const struct agent *known = map_agent(map, slot);
        const struct agent *running = known ? g_hash_table_lookup(registered, known->owner.id) : NULL;
        sound[slot] = running && plan_is_candidate(running, known->store) && running->disk == known->disk;
    }
    return sound;
}

/* One of an agent's copies. */
struct holding {
    const struct map *map;
    uint16_t slot;
    const bool *sound;
    const struct table *table;
    const struct partition *partition;
};

/* Stops at the first of them that passes the test. */
static bool holding_find(struct holding *holding, bool (*test)(const struct holding *holding))
{
    const struct table *table;
    const struct partition *partition;
    PAGED_EACH (table, holding->map->tables) {
        PAGED_EACH (partition, table->partitions) {
            holding->table = table;
            holding->partition = partition;
            if (partition_standing(partition, holding->slot) && test(holding))
                return true;
        }
    }
    return false;
}

static bool has_no_sound_peer(const struct holding *holding)
{
    return partition_in_sync(holding->partition, holding->slot) &&
           !plan_flagged(holding->partition, holding->sound);
}

static bool is_last_but_for_behind(const struct holding *holding)
{
    const struct partition *partition = holding->partition;
    return partition->leader == holding->slot && !partition->follower_count && partition->behind_count;
}

static bool is_in_sync(const struct holding *holding)
{
    return partition_in_sync(holding->partition, holding->slot);
}

static bool is_only_fallback(const struct holding *holding)
{
    return holding->partition->behind_count == 1 &&
           plan_health(holding->map, holding->table, holding->partition) == HEALTH_UNAVAILABLE;
}

/* Takes an agent out of every partition of which it is not the last in-sync copy. */
static void copies_remove(struct draft *draft, uint16_t slot)
{
    draft_settle(draft);
    g_autofree bool *sound = sound_agents(draft->map, draft->registered);
    g_autofree uint32_t *leads = plan_count_leads(draft->map);
    sound[slot] = false;
    const struct table *table;
    const struct partition *partition;
    PAGED_EACH (table, draft->map->tables) {
        PAGED_EACH (partition, table->def.store == STORE_BUILTIN ? table->partitions : NULL) {
            if (!partition_standing(partition, slot))
                continue;
            struct partition next = *partition;
            copy_set heirs = plan_flagged(partition, sound);
            if (plan_withdraw(draft->map, &next, slot, COPY_NONE, heirs ? heirs : ~0U, leads))
                draft_set_copies(draft, table, &next);
        }
    }
}

/* Whether an agent may start afresh on another disk or store. */
static bool is_replaceable(const struct map *map, GHashTable *registered, uint16_t slot, enum store store)
{
    if (store != STORE_BUILTIN || map_agent(map, slot)->store != STORE_BUILTIN) {
        g_autofree uint32_t *copies = map_count_copies(map);
        return copies && !copies[slot];
    }
    g_autofree bool *sound = sound_agents(map, registered);
    return !holding_find(&(struct holding){map, slot, sound}, has_no_sound_peer);
}

static GArray *membership_updates(const struct map *map, GHashTable *registered)
{
    GArray *updates = g_array_new(FALSE, FALSE, sizeof(struct update));
    g_autoptr(GHashTable) known = g_hash_table_new(g_str_hash, g_str_equal);
    for (uint16_t slot = 0; slot < map->agents->count; slot++) {
        const struct agent *old = map_agent(map, slot);
        if (!old)
            continue;
        const struct agent *current = g_hash_table_lookup(registered, old->owner.id);
        struct agent agent = current ? *current : *old;
        agent.owner.live &= current != NULL;
        /* Its partitions are never quietly emptied: it stays down until its rows are back or given up. */
        bool replaced = agent.disk != old->disk || agent.store != old->store;
        if (replaced && !is_replaceable(map, registered, slot, agent.store)) {
            agent.disk = old->disk;
            agent.store = old->store;
            agent.owner.live = false;
        }
        g_hash_table_add(known, (void *)old->owner.id);
        update_add(updates, slot, old, agent);
    }
    GHashTableIter iterator;
    void *id, *agent;
    uint16_t slot = 0;
    for (g_hash_table_iter_init(&iterator, registered); g_hash_table_iter_next(&iterator, &id, &agent);) {
        while (map_agent(map, slot))
            slot++;
        if (slot < AGENTS_MAX && !g_hash_table_contains(known, id))
            update_add(updates, slot++, NULL, *(const struct agent *)agent);
    }
    return updates;
}

bool membership_differs(const struct map *map, GHashTable *registered)
{
    g_autoptr(GArray) updates = membership_updates(map, registered);
    return updates->len;
}

bool decide_membership(struct draft *draft, const struct command *command, struct outcome *outcome,
                       struct error *error)
{
    (void)outcome, (void)error;
    g_autoptr(GArray) updates = membership_updates(draft->map, draft->registered);
    for (size_t i = 0; i < MIN(updates->len, MEMBERSHIP_CHANGES_MAX); i++) {
        const struct update *update = &g_array_index(updates, struct update, i);
        g_autofree char *detail =
            g_strdup_printf("%s at %s", update->agent.owner.id, update->agent.owner.address);
        const struct agent *old = map_agent(draft->map, update->slot);
        bool replaced = old && old->disk != update->agent.disk;
        if (replaced)
            copies_remove(draft, update->slot);
        change_agent(&draft->change, update->slot, &update->agent);
        if (replaced)
            change_agent_floor(&draft->change, update->slot, 0);
        draft_record(draft, command, &(struct history){update->action, .detail = detail});
    }
    moves_admit(draft, NULL);
    return true;
}

static bool is_receiving(const struct map *map, uint16_t slot)
{
    const struct table *table;
    PAGED_EACH (table, map->tables)
        for (uint32_t i = 0; i < table_transfer_count(table); i++)
            if (table->transfers->at[i]->kind >= TRANSFER_PARTITION && table->transfers->at[i]->agent == slot)
                return true;
    return false;
}

bool decide_forget_agent(struct draft *draft, const struct command *command, struct outcome *outcome,
                         struct error *error)
{
    (void)outcome;
    uint16_t slot;
    if (!agent_find(draft->map, command->name, &slot, error))
        return false;
    const char *id = map_agent(draft->map, slot)->owner.id;
    g_autofree uint32_t *copies = map_count_copies(draft->map);
    if (!copies)
        return error_no_memory(error);
    if (g_hash_table_contains(draft->registered, id))
        return error_set(error, ERR_CONFLICT, "agent \"%s\" is still running; stop it first", id);
    struct holding holding = {draft->map, slot};
    if (is_receiving(draft->map, slot) || holding_find(&holding, is_in_sync))
        return error_set(error, ERR_CONFLICT, "agent \"%s\" still holds %u partitions; drain it first", id,
                         copies[slot]);
    if (holding_find(&holding, is_only_fallback))
        return error_set(
            error, ERR_CONFLICT,
            "partition %u of table \"%s\" is unavailable, and agent \"%s\" has the only other copy",
            holding.partition->id, holding.table->def.name, id);
    copies_remove(draft, slot);
    homes_clear(draft, slot);
    change_forget_agent(&draft->change, slot);
    draft_record(draft, command, &(struct history){"forget_agent", .detail = id});
    moves_admit(draft, NULL);
    return true;
}

bool decide_reset_agent(struct draft *draft, const struct command *command, struct outcome *outcome,
                        struct error *error)
{
    (void)outcome;
    uint16_t slot;
    if (!json_only_fields(command->body, "lose_rows", error) ||
        !agent_find(draft->map, command->name, &slot, error))
        return false;
    const struct agent *agent = map_agent(draft->map, slot);
    const struct agent *running = g_hash_table_lookup(draft->registered, agent->owner.id);
    if (!running || running->store != agent->store || agent->store == STORE_NONE || agent->owner.live)
        return error_set(error, ERR_CONFLICT, "agent \"%s\" is not running on a wrong data folder",
                         agent->owner.id);
    struct holding holding = {draft->map, slot};
    if (holding_find(&holding, is_last_but_for_behind))
        return error_set(
            error, ERR_CONFLICT,
            "partition %u of table \"%s\" has an older copy that would be lost; promote that first",
            holding.partition->id, holding.table->def.name);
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
    copies_remove(draft, slot);
    change_agent(&draft->change, slot, running);
    change_agent_floor(&draft->change, slot, 0);
    draft_record(draft, command, &(struct history){"reset_agent", .detail = agent->owner.id});
    return true;
}
