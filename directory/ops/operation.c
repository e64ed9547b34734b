#include "directory/ops/operation.h"

#include <inttypes.h>

#include "common/telemetry/log.h"
#include "directory/ops/commands.h"

#define STEP_DEADLINE_MS 60000
#define STEPS_KEPT 20
#define TENDED_MAX 20

void operation_note(struct draft *draft, json_t *operation, enum note_kind kind)
{
    AUTO_BUF json = {0};
    json_object_set_new(operation, "version", json_integer((json_int_t)draft->map->mark.version));
    json_add(&json, operation);
    note_put(&draft->notes, kind, (uint64_t)number_of(operation, "id"), buf_slice(&json));
    draft->notes.failed |= json.failed;
}

static bool is_awaited(const struct table *table, uint32_t id)
{
    for (uint32_t i = 0; i < table_transfer_count(table); i++) {
        const struct transfer *transfer = table->transfers->at[i];
        if (transfer->kind == TRANSFER_KEYS || transfer->partition == id ||
            (transfer->kind == TRANSFER_MERGE && transfer->into == id))
            return true;
    }
    return false;
}

/* Takes back a partition that was made for keys that never came. */
static void partitions_retract(struct draft *draft, json_t *operation)
{
    const struct table *table = operation_table(draft, operation);
    size_t index;
    json_t *id;
    json_array_foreach (table ? json_object_get(operation, "added") : NULL, index, id) {
        const struct partition *partition = table_partition(table, (uint32_t)json_integer_value(id));
        if (partition && !partition->pin_count && !partition->span_count && !is_awaited(table, partition->id))
            change_drop_partition(&draft->change, table->id, partition->id);
    }
    draft_settle(draft);
}

void goal_advance(const struct draft *draft, json_t *goal, json_int_t steps)
{
    json_int_t done = number_of(goal, "steps_done") + steps;
    json_object_update_new(goal, json_pack("{s:I,s:I,s:I}", "steps_done", done, "steps_total",
                                           MAX(done, number_of(goal, "steps_total")), "deadline_ms",
                                           (json_int_t)draft->wall_ms + GOAL_STALL_MS));
}

static void parent_credit(struct draft *draft, json_t *operation)
{
    bool running;
    uint64_t id = (uint64_t)number_of(operation, "parent");
    g_autoptr(json_t) goal = id ? ledger_operation(draft->ledger, id, &running) : NULL;
    if (goal && running) {
        goal_advance(draft, goal, number_of(operation, "steps_done"));
        operation_note(draft, goal, NOTE_RUNNING);
    }
}

void operation_end(struct draft *draft, json_t *operation, const char *state, const char *why)
{
    if (strcmp(state, "done") != 0) {
        move_abort(draft, operation);
        partitions_retract(draft, operation);
    } else {
        parent_credit(draft, operation);
    }
    json_t *steps = json_object_get(operation, "steps");
    while (json_array_size(steps) > STEPS_KEPT)
        json_array_remove(steps, json_array_size(steps) - 1);
    g_autofree char *reason = why ? g_utf8_make_valid(why, -1) : NULL;
    json_object_update_new(operation, json_pack("{s:s,s:s?,s:s}", "state", state, "error", reason, "finished",
                                                timestamp_of(draft->wall_ms).text));
    json_object_del(operation, "deadline_ms");
    json_object_del(operation, "added");
    json_object_del(operation, "waiting");
    operation_note(draft, operation, NOTE_ENDED);
}

/* Runs steps up to the end of this commit, and counts them in the operation. */
static bool operation_step(struct draft *draft, json_t *operation, struct error *error)
{
    json_t *steps = json_object_get(operation, "steps");
    size_t done = (size_t)number_of(operation, "steps_done"), total = json_array_size(steps);
    for (bool more = done < total; more && !draft->broken && !move_is_awaited(operation);) {
        json_t *step = json_array_get(steps, done);
        if (!step_run(draft, operation, step, error))
            return false;
        if (move_is_awaited(operation))
            break;
        json_integer_set(json_object_get(operation, "steps_done"), (json_int_t)++done);
        more = done < total && !step_ends_commit(step, json_array_get(steps, done));
    }
    return true;
}

static void operation_save(struct draft *draft, json_t *operation, const struct error *failure,
                           struct outcome *outcome)
{
    bool ends = failure || number_of(operation, "steps_done") == number_of(operation, "steps_total");
    bool has_moved = json_object_get(operation, "attempts");
    if (ends)
        operation_end(draft, operation, failure ? "failed" : "done", failure ? failure->message : NULL);
    if (has_moved)
        moves_admit(draft, operation);
    outcome->operation = (uint64_t)number_of(operation, "id");
    outcome->failed = failure;
    outcome->running = !ends;
    outcome->needs_driving = !ends && (!move_is_awaited(operation) || draft->prepared_applied);
    if (ends)
        return;
    /* A transfer has its own deadline once it has begun, and none while it is queued. */
    if (!move_is_awaited(operation))
        json_object_set_new(operation, "deadline_ms", json_integer(draft->wall_ms + STEP_DEADLINE_MS));
    operation_note(draft, operation, NOTE_RUNNING);
}

void operation_continue(struct draft *draft, json_t *operation, const struct error *failure,
                        struct outcome *outcome)
{
    struct error error;
    /* The agents see a switch before anything is built on it. */
    if (!failure && !outcome->switched && !operation_step(draft, operation, &error))
        failure = &error;
    operation_save(draft, operation, failure, outcome);
}

json_t *operation_new(const struct draft *draft, const struct command *command, const char *kind,
                      const struct table *table, json_t *steps)
{
    json_t *operation = json_pack(
        "{s:I,s:s,s:s?,s:o*,s:o*,s:s,s:s,s:n,s:i,s:s,s:n,s:i,s:I,s:O}", "id",
        (json_int_t)draft->last_operation + 1, "kind", kind, "table", table ? table->def.name : NULL,
        "table_id", table ? json_integer(table->id) : NULL, "parent",
        command->parent ? json_integer((json_int_t)command->parent) : NULL, "actor", command->actor, "state",
        "running", "error", "version", 0, "started", timestamp_of(draft->wall_ms).text, "finished",
        "steps_done", 0, "steps_total", (json_int_t)json_array_size(steps), "steps", steps);
    if (command->rate && (!table || table->def.store != STORE_NONE))
        json_object_set_new(operation, "rate", json_integer((json_int_t)command->rate));
    return operation;
}

static void operations_cancel(struct draft *draft, json_t *operations, const char *why)
{
    size_t index;
    json_t *operation;
    json_array_foreach (operations, index, operation) {
        /* The ledger does not show what an earlier command of this commit has cancelled. */
        void *claim = GSIZE_TO_POINTER(number_of(operation, "id"));
        if (g_hash_table_add(draft->cancelled, claim))
            operation_end(draft, operation, "cancelled", why);
    }
    if (json_array_size(operations))
        moves_admit(draft, NULL);
}

bool operation_start(struct draft *draft, const struct command *command, const struct table *table,
                     json_t *steps, const struct history *entry, struct outcome *outcome, struct error *error)
{
    g_autoptr(json_t) yielding = json_array();
    if (!conflict_check(draft, table, steps, command->automatic ? NULL : yielding, error))
        return false;
    if (json_array_size(yielding) && !command->dry_run) {
        /* The planner will plan again, so people need not wait for it. */
        operations_cancel(draft, yielding, GAVE_WAY);
        outcome->postponed = true;
        return false;
    }
    if (table_transfer_count(table) == TRANSFERS_MAX)
        return error_set(error, ERR_OVERLOADED, "table \"%s\" has %d moves waiting", table->def.name,
                         TRANSFERS_MAX);
    if (command->dry_run) {
        outcome->preview = json_incref(steps);
        return true;
    }
    struct history started = *entry;
    started.operation = draft->last_operation + 1;
    g_autoptr(json_t) operation = operation_new(draft, command, entry->action, table, steps);
    started.table = json_string_value(json_object_get(operation, "table"));
    bool ok = operation_step(draft, operation, error);
    if (!ok && !number_of(operation, "steps_done"))
        return false;
    draft->last_operation++;
    operation_save(draft, operation, ok ? NULL : error, outcome);
    draft_record(draft, command, &started);
    return true;
}

/* An operator's move waits for its target to come back. The planner would rather choose another. */
static bool planned_check(const struct draft *draft, json_t *operation, struct error *error)
{
    const struct transfer *transfer = operation_transfer(draft, operation);
    if (!operation_is(operation, KIND_BALANCE) || !transfer || transfer->kind < TRANSFER_PARTITION)
        return true;
    const struct table *table = operation_table(draft, operation);
    const struct partition *partition = table_partition(table, transfer->partition);
    const char *id = map_agent(draft->map, transfer->agent)->owner.id;
    uint16_t slot;
    return target_find_open(draft->map, table, partition, slice_text(id), &slot, error) &&
           (partition_standing(partition, slot) != COPY_BEHIND ||
            error_set(error, ERR_CONFLICT, "agent \"%s\" has fallen behind", id));
}

/* Goes on with an operation, or ends one that cannot; false if it is simply waiting. */
static bool operation_tend(struct draft *draft, json_t *operation, struct outcome *outcome)
{
    struct error error;
    bool awaited = move_is_awaited(operation), ok;
    outcome->switched = false;
    if (!operation_table(draft, operation))
        ok = error_set(&error, ERR_CONFLICT, "the table has been dropped");
    else if (awaited)
        ok = planned_check(draft, operation, &error) &&
             move_tend(draft, operation, &outcome->switched, &error);
    else
        ok = draft->wall_ms <= number_of(operation, "deadline_ms") ||
             error_set(&error, ERR_CONFLICT, "its next step did not run in time");
    if (ok && awaited && !outcome->switched)
        return false;
    operation_continue(draft, operation, ok ? NULL : &error, outcome);
    return true;
}

bool decide_advance(struct draft *draft, const struct command *command, struct outcome *outcome,
                    struct error *error)
{
    (void)error;
    g_autoptr(GPtrArray) running = ledger_list(draft->ledger, LEDGER_RUNNING);
    for (size_t i = 0, tended = 0; i < running->len && tended < TENDED_MAX && !draft->broken; i++) {
        const struct note *note = running->pdata[i];
        g_autoptr(json_t) operation = !command->id || note->id == command->id ? note_json(note) : NULL;
        tended += operation && !operation_is_goal(operation) && operation_tend(draft, operation, outcome);
    }
    moves_admit(draft, NULL);
    return true;
}

static bool is_selected(const struct draft *draft, json_t *operation, struct selection which)
{
    json_t *step = json_array_get(json_object_get(operation, "steps"), 0);
    return operation_is(operation, KIND_BALANCE) &&
           (!which.table || operation_table(draft, operation) == which.table) &&
           (which.partition ? number_of(step, "partition") == which.partition->id
                            : number_of(operation, "parent") == (json_int_t)which.parent);
}

void operations_cancel_planned(struct draft *draft, struct selection which, const char *why)
{
    g_autoptr(GPtrArray) running = ledger_list(draft->ledger, LEDGER_RUNNING);
    g_autoptr(json_t) selected = json_array();
    for (size_t i = 0; i < running->len; i++) {
        g_autoptr(json_t) operation = note_json(running->pdata[i]);
        if (is_selected(draft, operation, which))
            json_array_append(selected, operation);
    }
    operations_cancel(draft, selected, why);
}

bool decide_cancel(struct draft *draft, const struct command *command, struct outcome *outcome,
                   struct error *error)
{
    bool running;
    g_autoptr(json_t) operation = ledger_operation(draft->ledger, command->id, &running);
    if (!operation)
        return error_set(error, ERR_NOT_FOUND, "there is no operation %" PRIu64, command->id);
    if (!running)
        return error_set(error, ERR_CONFLICT, "operation %" PRIu64 " has already ended", command->id);
    operation_end(draft, operation, "cancelled", NULL);
    operations_cancel_planned(draft, (struct selection){command->id}, NULL);
    moves_admit(draft, NULL);
    outcome->operation = command->id;
    draft_record(draft, command,
                 &(struct history){"cancel", json_string_value(json_object_get(operation, "table")),
                                   .operation = command->id, "keys that had not moved stay where they were"});
    return true;
}

bool decide_nothing(struct draft *draft, const struct command *command, struct outcome *outcome,
                    struct error *error)
{
    (void)draft, (void)command, (void)outcome, (void)error;
    return true;
}
