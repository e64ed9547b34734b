/* Starting and ending rebalances and drains, and the switches that hold placement back. */
#include "directory/ops/goals.h"

#include "directory/ops/batches.h"
#include "directory/ops/commands.h"
#include "directory/plan/upkeep.h"

#define KIND_REBALANCE "rebalance"
#define KIND_DRAIN "drain"
/* An operation that has run this long is getting somewhere, or would have failed. */
#define LASTING_MS 60000

static bool is_dead(const struct map *map, uint16_t slot)
{
    return slot != NO_AGENT && map_agent(map, slot)->store == STORE_BUILTIN &&
           !map_agent(map, slot)->owner.live;
}

struct goals goals_read(const struct map *map, const GPtrArray *running)
{
    size_t count = map->agents->count + 1;
    struct goals goals = {json_array(), NULL, g_new0(json_t *, count), g_new0(bool, count),
                          .planned = json_array()};
    for (size_t i = 0; i < running->len; i++) {
        g_autoptr(json_t) operation = note_json(running->pdata[i]);
        goals.repairs += operation_is(operation, KIND_REPAIR);
        if (operation_is(operation, KIND_BALANCE))
            json_array_append(goals.planned, operation);
        if (!operation_is_goal(operation)) {
            if (!*goals.oldest.text)
                g_strlcpy(goals.oldest.text, text_of(operation, "started"), sizeof goals.oldest.text);
            continue;
        }
        json_array_append(goals.all, operation);
        uint16_t slot = map_agent_slot(map, slice_text(text_of(operation, "agent")));
        if (operation_is(operation, KIND_REBALANCE)) {
            goals.rebalance = operation;
        } else if (slot != NO_AGENT) {
            goals.drains[slot] = operation;
            goals.leaving[slot] = true;
            goals.burying |= is_dead(map, slot);
        }
    }
    return goals;
}

void goals_clear(struct goals *goals)
{
    json_decref(goals->all);
    json_decref(goals->planned);
    g_free(goals->drains);
    g_free(goals->leaving);
    *goals = (struct goals){0};
}

/* The drain of `slot`, if `closing` were drained too; they may be the same. */
struct prospect {
    const struct map *map;
    const bool *leaving;
    uint16_t slot;
    uint16_t closing;
};

/* `open` is how many agents are open to the partition now. Those that are not may keep a copy. */
static unsigned agents_left(const struct prospect *drain, struct demand demand,
                            const struct partition *partition, unsigned open)
{
    open -= plan_is_open(drain->map, drain->closing, demand);
    for (unsigned i = 0; i < partition_copies(partition); i++) {
        uint16_t other = partition_copy(partition, i);
        open += other != drain->closing && !drain->leaving[other] &&
                map_agent(drain->map, other)->owner.live && !plan_is_open(drain->map, other, demand);
    }
    return open;
}

static bool table_drain_check(const struct prospect *drain, const struct table *table, struct error *error)
{
    const struct map *map = drain->map;
    uint16_t slot = drain->slot;
    const struct partdir_owner *owner = &map_agent(map, slot)->owner;
    const struct partition *partition, *counted = NULL;
    unsigned open = 0, replicas = table->def.copies.replicas;
    PAGED_EACH (partition, table->partitions) {
        if (!partition_standing(partition, slot))
            continue;
        if (!owner->live && table->def.store != STORE_NONE && partition->leader == slot &&
            !partition->follower_count)
            return error_set(
                error, ERR_CONFLICT,
                "agent \"%s\" is not live, and has the only copy in sync of partition %u of table \"%s\"",
                owner->id, partition->id, table->def.name);
        struct demand demand = demand_of(&table->def, partition);
        if (!counted || counted->rules.labels != partition->rules.labels)
            open = plan_count_open(map, demand);
        counted = partition;
        unsigned left = agents_left(drain, demand, partition, open);
        if (left < replicas)
            return error_set(error, ERR_NO_AGENTS,
                             "table \"%s\" keeps %u %s, but without \"%s\" only %u live %s could hold "
                             "partition %u; add an agent%s first",
                             table->def.name, replicas, replicas == 1 ? "copy" : "copies",
                             map_agent(map, drain->closing)->owner.id, left, left == 1 ? "agent" : "agents",
                             partition->id, replicas > 1 ? " or lower \"replicas\"" : "");
    }
    return true;
}

static bool prospect_check(struct prospect drain, struct error *error)
{
    const struct table *table;
    PAGED_EACH (table, drain.map->tables)
        if (!table_drain_check(&drain, table, error))
            return false;
    return true;
}

bool drain_check(const struct map *map, const struct goals *goals, uint16_t slot, struct error *error)
{
    const bool *leaving = goals->leaving;
    for (uint16_t other = 0; !leaving[slot] && other < map->agents->count; other++)
        if (leaving[other] && prospect_check((struct prospect){map, leaving, other, other}, error) &&
            !prospect_check((struct prospect){map, leaving, other, slot}, error))
            return error_prefix(error, "\"%s\" is being drained", map_agent(map, other)->owner.id);
    return prospect_check((struct prospect){map, leaving, slot, slot}, error);
}

/* Joins `running` if there is one, whose further moves then have this rate. */
static void goal_start(struct draft *draft, const struct command *command, json_t *running, const char *agent,
                       struct outcome *outcome)
{
    outcome->running = true;
    outcome->operation = running ? (uint64_t)number_of(running, "id") : draft->last_operation + 1;
    if (running && number_of(running, "rate") != (json_int_t)command->rate) {
        json_object_set_new(running, "rate", json_integer((json_int_t)command->rate));
        operation_note(draft, running, NOTE_RUNNING);
    }
    if (running)
        return;
    g_autoptr(json_t) steps = json_array();
    const char *kind = agent ? KIND_DRAIN : KIND_REBALANCE;
    g_autoptr(json_t) goal = operation_new(draft, command, kind, NULL, steps);
    draft->last_operation++;
    if (agent)
        json_object_set_new(goal, "agent", json_string(agent));
    goal_advance(draft, goal, 0);
    operation_note(draft, goal, NOTE_RUNNING);
    draft_record(draft, command, &(struct history){kind, .operation = outcome->operation, .detail = agent});
}

static struct goals goals_of(const struct draft *draft)
{
    g_autoptr(GPtrArray) running = ledger_list(draft->ledger, LEDGER_RUNNING);
    return goals_read(draft->map, running);
}

bool decide_rebalance(struct draft *draft, const struct command *command, struct outcome *outcome,
                      struct error *error)
{
    (void)error;
    AUTO_GOALS goals = goals_of(draft);
    if (!goals.rebalance)
        batches_cut(draft, NO_AGENT);
    goal_start(draft, command, goals.rebalance, NULL, outcome);
    return true;
}

static void cordon_set(struct draft *draft, const struct command *command, uint16_t slot, bool cordoned)
{
    if (draft->map->agents->at[slot].cordoned == cordoned)
        return;
    change_agent_cordon(&draft->change, slot, cordoned);
    draft_record(
        draft, command,
        &(struct history){cordoned ? "cordon" : "uncordon", .detail = map_agent(draft->map, slot)->owner.id});
}

bool decide_drain(struct draft *draft, const struct command *command, struct outcome *outcome,
                  struct error *error)
{
    uint16_t slot;
    AUTO_GOALS goals = goals_of(draft);
    if (!agent_find(draft->map, command->name, &slot, error) ||
        (!goals.drains[slot] && !drain_check(draft->map, &goals, slot, error)))
        return false;
    cordon_set(draft, command, slot, true);
    if (!goals.drains[slot])
        batches_cut(draft, slot);
    goal_start(draft, command, goals.drains[slot], map_agent(draft->map, slot)->owner.id, outcome);
    return true;
}

bool decide_cordon(struct draft *draft, const struct command *command, struct outcome *outcome,
                   struct error *error)
{
    (void)outcome;
    uint16_t slot;
    AUTO_GOALS goals = goals_of(draft);
    if (!agent_find(draft->map, command->name, &slot, error))
        return false;
    if (!command->confirmed && goals.drains[slot])
        return error_set(error, ERR_CONFLICT, "agent \"%s\" is being drained; cancel operation %lld first",
                         map_agent(draft->map, slot)->owner.id, number_of(goals.drains[slot], "id"));
    cordon_set(draft, command, slot, command->confirmed);
    return true;
}

bool decide_pause(struct draft *draft, const struct command *command, struct outcome *outcome,
                  struct error *error)
{
    (void)outcome, (void)error;
    if (draft->map->paused == command->confirmed)
        return true;
    change_pause(&draft->change, command->confirmed);
    draft_record(draft, command,
                 &(struct history){command->confirmed ? "pause" : "resume", .detail = "automatic work"});
    operations_cancel_planned(draft, (struct selection){0}, "automatic work was paused");
    return true;
}

static json_int_t steps_running(const struct goals *goals, json_t *goal)
{
    json_int_t steps = 0;
    size_t index;
    json_t *operation;
    json_array_foreach (goals->planned, index, operation)
        if (number_of(operation, "parent") == number_of(goal, "id"))
            steps += number_of(operation, "steps_total");
    return steps;
}

static void goal_review(struct draft *draft, const struct goals *goals, json_t *goal, json_int_t left,
                        bool met, const char *obstacle)
{
    json_int_t running = steps_running(goals, goal), done = number_of(goal, "steps_done");
    json_object_set_new(goal, "steps_total", json_integer(done + running + left));
    bool lasting =
        *goals->oldest.text && strcmp(goals->oldest.text, timestamp_of(draft->wall_ms - LASTING_MS).text) < 0;
    if ((lasting || goals->repairs) &&
        number_of(goal, "deadline_ms") < draft->wall_ms + GOAL_STALL_MS - LASTING_MS)
        goal_advance(draft, goal, 0);
    if (obstacle && !running && !left)
        json_object_set_new(goal, "waiting", json_string(obstacle));
    else
        json_object_del(goal, "waiting");
    bool busy = running || draft->last_operation != ledger_last_operation(draft->ledger), is_running;
    g_autoptr(json_t) before = ledger_operation(draft->ledger, (uint64_t)number_of(goal, "id"), &is_running);
    if (met && !running)
        operation_end(draft, goal, "done", NULL);
    else if (!busy && draft->wall_ms > number_of(goal, "deadline_ms"))
        operation_end(draft, goal, "failed", obstacle ? obstacle : "it has made no progress for 10 minutes");
    else if (!json_equal(goal, before))
        operation_note(draft, goal, NOTE_RUNNING);
}

static uint32_t count_wanting(const struct map *map, const bool *overdue)
{
    uint32_t count = 0;
    const struct table *table;
    const struct partition *partition;
    PAGED_EACH (table, map->tables)
        PAGED_EACH (partition, table->def.store == STORE_BUILTIN ? table->partitions : NULL)
            count += plan_wants_copy(map, table, overdue, partition);
    return count;
}

/* False, saying why, while the agent is still needed. The copies of one that is down are dropped before they
 * are made again. */
static bool drain_is_met(const struct map *map, const struct goals *goals, uint16_t slot, struct error *why)
{
    g_autofree uint32_t *copies = map_count_copies(map);
    g_assert(copies);
    if (slot != NO_AGENT && copies[slot])
        return drain_check(map, goals, slot, why) &&
               error_set(why, ERR_CONFLICT,
                         "%u copies wait for another operation, or for an agent that is down or behind",
                         copies[slot]);
    uint32_t wanting = is_dead(map, slot) ? count_wanting(map, goals->leaving) : 0;
    return !wanting || error_set(why, ERR_CONFLICT, "%u partitions are getting a new copy", wanting);
}

void goals_review(struct draft *draft, const struct goals *goals, const json_int_t *left, uint64_t settled)
{
    size_t index;
    json_t *goal;
    json_array_foreach (goals->all, index, goal) {
        bool known = number_of(goal, "id") <= (json_int_t)settled, drains = goal != goals->rebalance;
        uint16_t slot = map_agent_slot(draft->map, slice_text(text_of(goal, "agent")));
        struct error why;
        bool met = drains ? drain_is_met(draft->map, goals, slot, &why) : known;
        if (met && slot != NO_AGENT)
            homes_clear(draft, slot);
        goal_review(draft, goals, goal, left[index], met, drains && !met && known ? why.message : NULL);
    }
}
