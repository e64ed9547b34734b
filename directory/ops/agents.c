/* Commands that follow from agents coming and going. */
#include "directory/ops/commands.h"
#include "directory/ops/operation.h"
#include "directory/plan/plan.h"

/* These bound the notes of one commit. */
#define MEMBERSHIP_CHANGES_MAX 100
#define FAILOVER_TABLES_MAX 100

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

static GArray *membership_updates(const struct map *map, GHashTable *registered)
{
    GArray *updates = g_array_new(FALSE, FALSE, sizeof(struct update));
    g_autofree uint32_t *copies = NULL;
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
        if (replaced && !copies)
            copies = map_count_copies(map);
        if (replaced && (!copies || copies[slot])) {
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
        change_agent(&draft->change, update->slot, &update->agent);
        const struct agent *old = map_agent(draft->map, update->slot);
        if (old && old->disk != update->agent.disk)
            change_agent_floor(&draft->change, update->slot, 0);
        draft_record(draft, command, &(struct history){update->action, .detail = detail});
    }
    return true;
}

bool decide_forget_agent(struct draft *draft, const struct command *command, struct outcome *outcome,
                         struct error *error)
{
    (void)outcome;
    uint16_t slot = map_agent_slot(draft->map, command->name);
    const struct agent *agent = map_agent(draft->map, slot);
    if (!agent)
        return error_set(error, ERR_NOT_FOUND, "there is no agent %s", quote(command->name).text);
    const char *id = agent->owner.id;
    g_autofree uint32_t *copies = map_count_copies(draft->map);
    if (!copies)
        return error_no_memory(error);
    if (g_hash_table_contains(draft->registered, id))
        return error_set(error, ERR_CONFLICT, "agent \"%s\" is still running; stop it first", id);
    if (copies[slot])
        return error_set(error, ERR_CONFLICT, "agent \"%s\" still holds %u partitions", id, copies[slot]);
    change_forget_agent(&draft->change, slot);
    draft_record(draft, command, &(struct history){"forget_agent", .detail = id});
    return true;
}

bool decide_failover(struct draft *draft, const struct command *command, struct outcome *outcome,
                     struct error *error)
{
    g_autofree bool *lost = g_new0(bool, draft->map->agents->count + 1);
    for (const char *const *id = command->prepared; *id; id++)
        lost[MIN(map_agent_slot(draft->map, slice_text(*id)), draft->map->agents->count)] = true;
    g_autoptr(GArray) plan = plan_repair(draft->map, lost, STEPS_MAX);
    const struct planned_move *moves = (const struct planned_move *)plan->data;

    bool ok = true;
    for (size_t next = 0, started = 0; next < plan->len && started < FAILOVER_TABLES_MAX && !draft->broken;) {
        const struct table *table = map_table_by_id(draft->map, moves[next].table);
        g_autoptr(json_t) steps = json_array();
        for (; next < plan->len && moves[next].table == table->id; next++)
            json_array_append_new(steps,
                                  step_hand_over(draft->map, table_partition(table, moves[next].partition),
                                                 map_agent(draft->map, moves[next].to)));
        g_autofree char *detail =
            g_strdup_printf("%zu partitions of agents that are down", json_array_size(steps));
        /* A table that is busy with another operation does not hold up the others. */
        ok = operation_start(draft, command, table, steps, &(struct history){"failover", .detail = detail},
                             outcome, error);
        started += ok;
    }
    return ok || outcome->operation;
}
