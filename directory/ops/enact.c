/* Turning a plan's moves into operations, a few at a time. */
#include "common/bytes/bytes.h"
#include "directory/ops/commands.h"
#include "directory/ops/goals.h"

/* These bound the notes and the time of one commit. */
#define STARTED_MAX 100
#define TRIED_MAX 200

/* Moves that make one operation. */
struct batch {
    const struct move *first;
    size_t count;
    bool copies;
    uint64_t spends; /* of the budget */
};

static bool is_cut(const struct move *move)
{
    return move->kind >= MOVE_SPLIT;
}

/* Moves that need no rows copied take one commit, however many. */
static struct batch batch_at(const struct plan *plan, size_t index)
{
    const struct move *first = plan_move(plan, index);
    bool is_free = map_table_by_id(plan->map, first->table)->def.store == STORE_NONE && !is_cut(first);
    struct batch batch = {first};
    for (const struct move *move = first; index + batch.count < plan->moves->len && batch.count < STEPS_MAX;
         move++) {
        if (batch.count && (move->table != first->table || is_cut(first) || is_cut(move) ||
                            (is_free ? (move->reason == REASON_DRAIN) != (first->reason == REASON_DRAIN)
                                     : move->partition != first->partition)))
            break;
        batch.count++;
        batch.copies |= move->kind == MOVE_FOLLOWER || move->kind == MOVE_LEADER;
        batch.spends += move->reason == REASON_TRAFFIC || move->reason == REASON_BYTES ? move->bytes : 0;
    }
    return batch;
}

/* Whether the partition, and the agents of the move, are as they were planned for. */
static bool move_holds(const struct map *map, const struct plan *plan, const struct move *move)
{
    const struct table *now = map_table_by_id(map, move->table),
                       *then = map_table_by_id(plan->map, move->table);
    const struct partition *a = table_partition(now, move->partition),
                           *b = table_partition(then, move->partition);
    return a && a->term == b->term && rules_equal(a->rules, b->rules) &&
           now->def.policy.labels == then->def.policy.labels &&
           now->def.policy.manual == then->def.policy.manual &&
           map_agent(map, move->to) == map_agent(plan->map, move->to) &&
           map_agent(map, move->from) == map_agent(plan->map, move->from) &&
           (is_cut(move) || !map->agents->at[move->to].cordoned) &&
           (move->kind != MOVE_SPLIT || !scheme_has_positions(now->def.scheme) ||
            plan_cuts_spans(now, a, bytes_slice(move->at))) &&
           (move->kind != MOVE_ISOLATE || table_place_stored(now, bytes_slice(move->at)).partition == a->id);
}

static void steps_add(const struct map *map, const struct table *table, const struct move *move,
                      json_t *steps)
{
    const struct partition *partition = table_partition(table, move->partition);
    const struct agent *from = map_agent(map, move->from), *to = map_agent(map, move->to);
    struct key_room room;
    json_t *step;
    if (move->kind == MOVE_ISOLATE) {
        json_array_append_new(steps, step_split_solo(table, partition));
        step = step_pin(key_text(table->def.key_type, bytes_slice(move->at), &room), table->next_partition,
                        partition->id);
    } else if (move->kind == MOVE_SPLIT) {
        step = step_split(table, partition, bytes_slice(move->at));
    } else if (move->kind == MOVE_FOLLOWER) {
        step = step_replacing(step_add_copy(partition->id, to), from);
    } else {
        step = step_hand_over(map, partition, to);
        step = move->kind == MOVE_LEADER ? step_replacing(step, from) : step;
    }
    json_object_set_new(step, "reason", json_string(reason_names[move->reason]));
    json_array_append_new(steps, step);
}

static char *batch_describe(const struct map *map, const struct batch *batch)
{
    const struct move *first = batch->first, *last = first + batch->count - 1;
    const char *reason = reason_names[first->reason];
    if (first->partition != last->partition)
        return g_strdup_printf("%zu partitions (%s)", batch->count, reason);
    if (is_cut(first))
        return g_strdup_printf("%s partition %u (%s)",
                               first->kind == MOVE_SPLIT ? "split" : "a hot key out of", first->partition,
                               reason);
    return g_strdup_printf(
        "%s of partition %u from %s to %s (%s)", first->kind == MOVE_LEAD ? "the lead" : "a copy",
        first->partition, map_agent(map, first->from)->owner.id, map_agent(map, first->to)->owner.id, reason);
}

/* Returns how many steps it has started. A batch that no longer fits the map is left for the next plan. */
static size_t batch_start(struct draft *draft, const struct command *command, const struct plan *plan,
                          const struct batch *batch, const char *kind, struct outcome *outcome)
{
    const struct table *table = map_table_by_id(draft->map, batch->first->table);
    g_autoptr(json_t) steps = json_array();
    for (const struct move *move = batch->first; move < batch->first + batch->count; move++) {
        if (table && move_holds(draft->map, plan, move))
            steps_add(draft->map, table, move, steps);
        else if (!table || table->def.store != STORE_NONE)
            return 0;
    }
    size_t count = json_array_size(steps);
    g_autofree char *detail = batch_describe(plan->map, batch);
    return count && operation_start(draft, command, table, steps, &(struct history){kind, .detail = detail},
                                    outcome, &(struct error){0})
               ? count
               : 0;
}

/* The goal that a batch serves, or NULL. */
static json_t *goal_of(const struct goals *goals, const struct batch *batch)
{
    for (const struct move *move = batch->first; move < batch->first + batch->count; move++)
        if (goals->drains[move->from])
            return goals->drains[move->from];
    return goals->rebalance;
}

/* How many more operations may start that copy, and that only hand over. Automatic work leaves half of the
 * places to people, and a goal keeps one waiting behind each so that none is idle. */
static void room_count(const struct draft *draft, const struct goals *goals, bool automatic,
                       int64_t room[static 2])
{
    room[true] = automatic ? MAX(draft->moves_max / 2, 1) : 2 * draft->moves_max;
    room[false] = HAND_OVERS_MAX / 2;
    size_t index;
    json_t *operation;
    json_array_foreach (goals->planned, index, operation) {
        json_t *steps = json_object_get(operation, "steps");
        room[json_array_size(steps) > 1 || json_object_get(json_array_get(steps, 0), "replaces")]--;
    }
}

static size_t goal_index(const struct goals *goals, const json_t *goal)
{
    size_t index = 0;
    while (index < json_array_size(goals->all) && json_array_get(goals->all, index) != goal)
        index++;
    return index;
}

/* Returns the next move that is to start. */
static size_t agenda_start(struct draft *draft, struct command command, const struct goals *goals,
                           json_int_t *left, struct outcome *outcome)
{
    const struct agenda *agenda = command.prepared;
    int64_t room[2];
    room_count(draft, goals, agenda->automatic, room);
    command.automatic = true;
    size_t next = agenda->next, steps = 0;
    for (size_t tried = 0, started = 0; next < agenda->plan->moves->len && started < STARTED_MAX &&
                                        tried < TRIED_MAX && steps < STEPS_MAX && !draft->broken;
         tried++) {
        struct batch batch = batch_at(agenda->plan, next);
        json_t *goal = goal_of(goals, &batch);
        if (room[batch.copies] <= 0)
            break;
        next += batch.count;
        /* The moves that follow may only make up for this one. */
        if (agenda->automatic && batch.spends && (int64_t)outcome->bytes_spent >= agenda->allowance)
            return agenda->plan->moves->len;
        if (!agenda->automatic && !goal)
            continue;
        if (goal) {
            command.parent = (uint64_t)number_of(goal, "id");
            command.rate = (uint64_t)number_of(goal, "rate");
            command.actor = text_of(goal, "actor");
        }
        size_t count = batch_start(draft, &command, agenda->plan, &batch, KIND_BALANCE, outcome);
        if (!count)
            continue;
        started++;
        steps += count;
        outcome->bytes_spent += batch.spends;
        room[batch.copies] -= outcome->running;
        if (outcome->running)
            left[goal_index(goals, goal)] += (json_int_t)count;
        else if (goal && !outcome->failed)
            goal_advance(draft, goal, (json_int_t)count);
    }
    return next;
}

/* Another directory has planned since, as when this one was frozen. */
static bool is_overtaken(const struct draft *draft, const struct agenda *agenda)
{
    if (ledger_last_operation(draft->ledger) <= agenda->known)
        return false;
    g_autoptr(GPtrArray) notes = ledger_list(draft->ledger, LEDGER_OPERATIONS);
    for (size_t i = notes->len; i-- && ((const struct note *)notes->pdata[i])->id > agenda->known;) {
        g_autoptr(json_t) operation = note_json(notes->pdata[i]);
        if (operation_is(operation, KIND_BALANCE))
            return true;
    }
    return false;
}

bool decide_steer(struct draft *draft, const struct command *command, struct outcome *outcome,
                  struct error *error)
{
    (void)error;
    const struct agenda *agenda = command->prepared;
    const struct plan *plan = agenda->plan;
    g_autoptr(GPtrArray) running = ledger_list(draft->ledger, LEDGER_RUNNING);
    AUTO_GOALS goals = goals_read(draft->map, running);
    g_autofree json_int_t *left = g_new0(json_int_t, json_array_size(goals.all) + 1);
    size_t next = plan ? plan->moves->len : 0;
    bool overtaken = plan && is_overtaken(draft, agenda);
    if (plan && !overtaken && !(agenda->automatic && (draft->map->paused || json_array_size(goals.all))))
        next = agenda_start(draft, *command, &goals, left, outcome);
    outcome->moves_taken = next - agenda->next;
    while (plan && !agenda->automatic && next < plan->moves->len) {
        struct batch batch = batch_at(plan, next);
        left[goal_index(&goals, goal_of(&goals, &batch))] += (json_int_t)batch.count;
        next += batch.count;
    }
    goals_review(draft, &goals, left, overtaken ? 0 : agenda->settled);
    return true;
}

bool decide_failover(struct draft *draft, const struct command *command, struct outcome *outcome,
                     struct error *error)
{
    (void)error;
    g_autofree bool *lost = agents_flag(draft->map, draft->map->paused ? NULL : command->prepared);
    for (uint16_t slot = 0; slot < draft->map->agents->count; slot++)
        lost[slot] = lost[slot] && !map_agent(draft->map, slot)->owner.live &&
                     map_agent(draft->map, slot)->store == STORE_NONE;
    g_autoptr(Plan) plan = plan_balance(&(struct brief){draft->base, .scope = SCOPE_VACATE, .leaving = lost});
    struct command failover = *command;
    failover.automatic = true;
    /* A table that is busy with another operation does not hold up the others. */
    for (size_t next = 0, started = 0, steps = 0;
         next < plan->moves->len && started < STARTED_MAX && steps < STEPS_MAX && !draft->broken;) {
        struct batch batch = batch_at(plan, next);
        size_t count = batch_start(draft, &failover, plan, &batch, "failover", outcome);
        next += batch.count;
        started += count > 0;
        steps += count;
    }
    return true;
}
