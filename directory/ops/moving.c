/* Operations that wait while agents copy rows. The agents learn of a transfer from the map and report on it;
 * the commit that takes the last "ready" also switches the owner. */
#include "common/rows/internal.h"
#include "directory/ops/commands.h"
#include "directory/ops/operation.h"

#define SILENCE_MS 30000
#define ATTEMPTS_MAX 6

static const struct table *table_of(const struct draft *draft, json_t *operation)
{
    return map_table_by_id(draft->map, (uint32_t)number_of(operation, "table_id"));
}

static const struct transfer *transfer_of(const struct draft *draft, json_t *operation)
{
    const struct table *table = table_of(draft, operation);
    return table && move_is_awaited(operation)
               ? table_transfer(table, (uint32_t)number_of(operation, "transfer"))
               : NULL;
}

static void transfer_end(struct draft *draft, json_t *operation, bool apply)
{
    const struct transfer *transfer = transfer_of(draft, operation);
    if (transfer)
        change_end_transfer(&draft->change, table_of(draft, operation)->id, transfer->id, apply);
    draft_settle(draft);
    json_object_del(operation, "transfer");
    json_object_del(operation, "phase");
    json_object_del(operation, "sources");
}

void move_abort(struct draft *draft, json_t *operation)
{
    transfer_end(draft, operation, false);
}

struct sources {
    bool by_slot[AGENTS_MAX];
    bool everyone; /* a key is being unmapped, so each agent must vouch that it has no old copy */
};

static void source_mark(struct leg leg, void *context)
{
    struct sources *sources = context;
    sources->by_slot[leg.source] = true;
    sources->everyone |= leg.target == NO_AGENT;
}

void move_await(struct draft *draft, json_t *operation)
{
    const struct table *table = table_of(draft, operation);
    json_object_set_new(operation, "transfer", json_integer(table->next_transfer - 1));
    g_autoptr(json_t) sources = json_object();
    if (table->def.store != STORE_NONE) {
        struct sources found = {0};
        transfer_legs(table, transfer_of(draft, operation), source_mark, &found);
        for (uint16_t slot = 0; slot < draft->map->agents->count; slot++)
            if (found.by_slot[slot] || (found.everyone && map_agent(draft->map, slot) &&
                                        map_agent(draft->map, slot)->store == table->def.store))
                json_object_set_new(sources, map_agent(draft->map, slot)->owner.id, json_object());
    }
    if (!json_object_size(sources))
        transfer_end(draft, operation, true);
    else
        json_object_update_new(
            operation, json_pack("{s:s,s:O,s:i}", "phase", "queued", "sources", sources, "attempts", 0));
}

/* Adds up the sources, and sets the deadline by the one that has been silent longest. */
static void progress_sum(json_t *operation)
{
    json_int_t rows = 0, bytes = 0, total = 0, heard_ms = INT64_MAX - SILENCE_MS;
    const char *id;
    json_t *source;
    json_object_foreach (json_object_get(operation, "sources"), id, source) {
        rows += number_of(source, "rows");
        bytes += number_of(source, "bytes");
        total += number_of(source, "bytes_total");
        if (!json_is_true(json_object_get(source, "ready")))
            heard_ms = MIN(heard_ms, number_of(source, "heard_ms"));
    }
    json_object_update_new(operation,
                           json_pack("{s:{s:I,s:I,s:I},s:I}", "progress", "rows", rows, "bytes", bytes,
                                     "bytes_total", total, "deadline_ms", heard_ms + SILENCE_MS));
}

/* A new attempt voids every "ready" of the last, and so releases the sources from their promises. */
static void attempt_begin(struct draft *draft, json_t *operation)
{
    change_start_transfer(&draft->change, table_of(draft, operation)->id, transfer_of(draft, operation)->id);
    draft_settle(draft);
    const char *id;
    json_t *source;
    json_object_foreach (json_object_get(operation, "sources"), id, source) {
        json_object_clear(source);
        json_object_set_new(source, "heard_ms", json_integer(draft->wall_ms));
    }
    json_object_update_new(operation, json_pack("{s:s,s:I}", "phase", "copying", "attempts",
                                                number_of(operation, "attempts") + 1));
    progress_sum(operation);
}

static bool is_queued(const struct draft *draft, json_t *operation)
{
    const struct transfer *transfer = transfer_of(draft, operation);
    return transfer && !transfer->attempt;
}

void moves_admit(struct draft *draft, json_t *current)
{
    uint32_t active = 0, queued = 0;
    const struct table *table;
    PAGED_EACH (table, draft->map->tables)
        for (uint32_t i = 0; i < table_transfer_count(table); i++)
            ++*(table->transfers->at[i]->attempt ? &active : &queued);
    /* A prepared change is stored already, so nothing can be added to it. */
    if (!queued || draft->prepared_applied)
        return;
    bool others = queued > (current && is_queued(draft, current));
    g_autoptr(GPtrArray) running = others ? ledger_list(draft->ledger, LEDGER_RUNNING) : g_ptr_array_new();
    for (size_t i = 0; i < running->len && active < draft->moves_max && !draft->broken; i++) {
        const struct note *note = running->pdata[i];
        bool is_current = current && (json_int_t)note->id == number_of(current, "id");
        g_autoptr(json_t) operation = is_current ? json_incref(current) : note_json(note);
        if (!is_queued(draft, operation))
            continue;
        attempt_begin(draft, operation);
        if (!is_current)
            operation_note(draft, operation, NOTE_RUNNING);
        active++;
    }
    if (current && active < draft->moves_max && !draft->broken && is_queued(draft, current))
        attempt_begin(draft, current);
}

static json_t *operation_awaiting(const struct draft *draft, json_t *report)
{
    g_autoptr(GPtrArray) running = ledger_list(draft->ledger, LEDGER_RUNNING);
    for (size_t i = 0; i < running->len; i++) {
        g_autoptr(json_t) operation = note_json(running->pdata[i]);
        const struct transfer *transfer = transfer_of(draft, operation);
        if (transfer && number_of(operation, "table_id") == number_of(report, "table") &&
            transfer->id == number_of(report, "transfer"))
            return transfer->attempt && (json_int_t)transfer->attempt == number_of(report, "attempt")
                       ? g_steal_pointer(&operation)
                       : NULL;
    }
    return NULL;
}

/* Raises the floor of every agent that took part, if `commit`. Fails if a target cannot take over. */
static bool parties_visit(struct draft *draft, json_t *operation, bool commit, struct error *error)
{
    uint64_t attempt = transfer_of(draft, operation)->attempt;
    const char *id;
    json_t *source, *target;
    size_t index;
    g_autoptr(json_t) parties = json_object();
    json_object_foreach (json_object_get(operation, "sources"), id, source) {
        json_object_set(parties, id, json_true());
        json_array_foreach (json_object_get(source, "targets"), index, target) {
            uint16_t slot;
            if (!target_find(draft->map, table_of(draft, operation),
                             slice_of(json_string_value(target), json_string_length(target)), &slot, error))
                return false;
            json_object_set(parties, json_string_value(target), json_true());
        }
    }
    json_object_foreach (commit ? parties : NULL, id, source) {
        uint16_t slot = map_agent_slot(draft->map, slice_text(id));
        if (slot != NO_AGENT && draft->map->agents->at[slot].floor < attempt)
            change_agent_floor(&draft->change, slot, attempt);
    }
    return true;
}

static bool all_ready(json_t *operation)
{
    const char *id;
    json_t *source;
    json_object_foreach (json_object_get(operation, "sources"), id, source)
        if (!json_is_true(json_object_get(source, "ready")))
            return false;
    return true;
}

bool decide_report(struct draft *draft, const struct command *command, struct outcome *outcome,
                   struct error *error)
{
    json_t *report = command->body, *targets = json_object_get(report, "targets");
    const char *agent = "", *name = "", *problem = "";
    int state;
    if (!json_field_text(report, "agent", &agent, error) || !json_field_text(report, "state", &name, error) ||
        !json_field_text(report, "problem", &problem, error) ||
        !choice_parse("state", slice_text(name), report_states, REPORT_STATE_COUNT, &state, error))
        return false;
    /* A report on an attempt that is over is late, not wrong. */
    g_autoptr(json_t) operation = operation_awaiting(draft, report);
    json_t *source = json_object_get(json_object_get(operation, "sources"), agent);
    if (!source || (state <= REPORT_READY && json_is_true(json_object_get(source, "ready"))))
        return true;
    json_object_update_new(source,
                           json_pack("{s:b,s:I,s:I,s:I,s:I,s:O*}", "ready", state == REPORT_READY, "rows",
                                     number_of(report, "rows"), "bytes", number_of(report, "bytes"),
                                     "bytes_total", number_of(report, "bytes_total"), "heard_ms",
                                     (json_int_t)draft->wall_ms, "targets", targets));
    progress_sum(operation);

    struct error failure;
    bool switching = all_ready(operation);
    bool ok = state <= REPORT_READY ? parties_visit(draft, operation, switching, &failure) || !switching
                                    : error_set(&failure, ERR_CONFLICT, "agent %s: %s", agent, problem);
    if (ok && switching) {
        transfer_end(draft, operation, true);
        json_integer_set(json_object_get(operation, "steps_done"), number_of(operation, "steps_done") + 1);
        outcome->switched = true;
    } else if (!ok && state != REPORT_FAILED && number_of(operation, "attempts") < ATTEMPTS_MAX) {
        attempt_begin(draft, operation);
        ok = true;
    }
    operation_continue(draft, operation, ok ? NULL : &failure, outcome);
    return true;
}
