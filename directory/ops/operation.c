#include "directory/ops/operation.h"

#include <inttypes.h>

#include "common/telemetry/log.h"
#include "directory/ops/commands.h"

#define STEP_DEADLINE_MS 60000
#define STEPS_KEPT 20

static json_int_t number_of(json_t *object, const char *name)
{
    return json_integer_value(json_object_get(object, name));
}

static void operation_note(struct draft *draft, json_t *operation, enum note_kind kind)
{
    AUTO_BUF json = {0};
    json_add(&json, operation);
    note_put(&draft->notes, kind, (uint64_t)number_of(operation, "id"), buf_slice(&json));
    draft->notes.failed |= json.failed;
}

static void operation_end(struct draft *draft, json_t *operation, const char *state, const char *why)
{
    json_t *steps = json_object_get(operation, "steps");
    while (json_array_size(steps) > STEPS_KEPT)
        json_array_remove(steps, json_array_size(steps) - 1);
    json_object_set_new(operation, "state", json_string(state));
    json_object_set_new(operation, "error", json_pack("s?", why));
    json_object_set_new(operation, "finished", json_string(timestamp_of(draft->wall_ms).text));
    json_object_del(operation, "deadline_ms");
    operation_note(draft, operation, NOTE_ENDED);
}

/* Runs steps up to the end of this commit, and counts them in the operation. */
static bool operation_step(struct draft *draft, json_t *operation, struct error *error)
{
    json_t *steps = json_object_get(operation, "steps");
    size_t done = (size_t)number_of(operation, "steps_done"), total = json_array_size(steps);
    for (bool more = done < total; more && !draft->broken;) {
        json_t *step = json_array_get(steps, done);
        if (!step_run(draft, (uint32_t)number_of(operation, "table_id"), step, error))
            return false;
        json_integer_set(json_object_get(operation, "steps_done"), (json_int_t)++done);
        more = done < total && !step_ends_commit(step, json_array_get(steps, done));
    }
    return true;
}

/* Writes down where the operation stands; true if it has more to do. */
static bool operation_save(struct draft *draft, json_t *operation, const struct error *failure)
{
    if (failure || number_of(operation, "steps_done") == number_of(operation, "steps_total")) {
        operation_end(draft, operation, failure ? "failed" : "done", failure ? failure->message : NULL);
        return false;
    }
    json_object_set_new(operation, "deadline_ms", json_integer(draft->wall_ms + STEP_DEADLINE_MS));
    operation_note(draft, operation, NOTE_RUNNING);
    return true;
}

/* Adds the partitions that steps move or relabel, each plus one; false if one was there already. Pins are
 * left out: they follow their partition wherever it goes. */
static bool partitions_disjoint(GHashTable *busy, json_t *steps, bool add)
{
    size_t index;
    json_t *step;
    json_array_foreach (steps, index, step) {
        for (const char *const *name = (const char *const[]){"partition", "with", NULL}; *name; name++) {
            void *key = GSIZE_TO_POINTER(number_of(step, *name) + 1);
            if (!json_object_get(step, *name) || json_object_get(step, "key"))
                continue;
            if (add)
                g_hash_table_add(busy, key);
            else if (g_hash_table_contains(busy, key))
                return false;
        }
    }
    return true;
}

static bool conflict_check(const struct draft *draft, const struct table *table, json_t *steps,
                           struct error *error)
{
    g_autoptr(GPtrArray) running = ledger_list(draft->ledger, LEDGER_RUNNING);
    for (size_t i = 0; i < running->len; i++) {
        g_autoptr(json_t) other = note_json(running->pdata[i]);
        if (number_of(other, "table_id") != table->id)
            continue;
        g_autoptr(GHashTable) busy = g_hash_table_new(NULL, NULL);
        partitions_disjoint(busy, json_object_get(other, "steps"), true);
        if (!partitions_disjoint(busy, steps, false))
            return error_set(error, ERR_CONFLICT, "operation %lld is still running on the same partition",
                             number_of(other, "id"));
    }
    return true;
}

bool operation_start(struct draft *draft, const struct command *command, const struct table *table,
                     json_t *steps, const struct history *entry, struct outcome *outcome, struct error *error)
{
    if (!conflict_check(draft, table, steps, error))
        return false;
    if (command->dry_run) {
        outcome->preview = json_incref(steps);
        return true;
    }
    struct history started = *entry;
    started.operation = draft->last_operation + 1;
    g_autoptr(json_t) operation = json_pack(
        "{s:I,s:s,s:s,s:i,s:s,s:s,s:n,s:I,s:s,s:n,s:i,s:I,s:O}", "id", (json_int_t)started.operation, "kind",
        entry->action, "table", table->def.name, "table_id", table->id, "actor", command->actor, "state",
        "running", "error", "version", (json_int_t)draft->map->mark.version, "started",
        timestamp_of(draft->wall_ms).text, "finished", "steps_done", 0, "steps_total",
        (json_int_t)json_array_size(steps), "steps", steps);
    started.table = json_string_value(json_object_get(operation, "table"));
    bool ok = operation_step(draft, operation, error);
    if (!ok && !number_of(operation, "steps_done"))
        return false;
    outcome->operation = ++draft->last_operation;
    outcome->running = operation_save(draft, operation, ok ? NULL : error);
    draft_record(draft, command, &started);
    return true;
}

bool decide_advance(struct draft *draft, const struct command *command, struct outcome *outcome,
                    struct error *error)
{
    bool running;
    g_autoptr(json_t) operation = ledger_operation(draft->ledger, command->id, &running);
    if (!operation || !running)
        return true;
    bool ok = draft->wall_ms <= number_of(operation, "deadline_ms")
                  ? operation_step(draft, operation, error)
                  : error_set(error, ERR_CONFLICT, "its next step did not run within %d s",
                              STEP_DEADLINE_MS / 1000);
    json_integer_set(json_object_get(operation, "version"), (json_int_t)draft->map->mark.version);
    outcome->operation = command->id;
    outcome->running = operation_save(draft, operation, ok ? NULL : error);
    return true;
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
    outcome->operation = command->id;
    draft_record(draft, command,
                 &(struct history){"cancel", json_string_value(json_object_get(operation, "table")),
                                   .operation = command->id, "its remaining steps were not run"});
    return true;
}

bool decide_nothing(struct draft *draft, const struct command *command, struct outcome *outcome,
                    struct error *error)
{
    (void)draft, (void)command, (void)outcome, (void)error;
    return true;
}
