/* Sources' reports on a transfer. Once all are ready they are told to pause their writes, and the commit that
 * takes the last "drained" also switches the owner. */
#include "common/rows/internal.h"
#include "directory/ops/commands.h"
#include "directory/ops/legs.h"
#include "directory/ops/operation.h"

#define ATTEMPTS_MAX 6
#define REOPENINGS_MAX 40

static json_t *operation_awaiting(const struct draft *draft, json_t *report)
{
    g_autoptr(GPtrArray) running = ledger_list(draft->ledger, LEDGER_RUNNING);
    for (size_t i = 0; i < running->len; i++) {
        g_autoptr(json_t) operation = note_json(running->pdata[i]);
        const struct transfer *transfer = operation_transfer(draft, operation);
        if (transfer && number_of(operation, "table_id") == number_of(report, "table") &&
            transfer->id == number_of(report, "transfer"))
            return transfer->attempt && (json_int_t)transfer->attempt == number_of(report, "attempt")
                       ? g_steal_pointer(&operation)
                       : NULL;
    }
    return NULL;
}

static bool target_check(const struct draft *draft, json_t *operation, struct slice id, struct error *error)
{
    uint16_t slot;
    return target_find(draft->map, operation_table(draft, operation), id, &slot, error);
}

/* Raises the floor of every agent that took part. Fails instead if one cannot take over. */
static bool parties_commit(struct draft *draft, json_t *operation, struct error *error)
{
    const struct transfer *transfer = operation_transfer(draft, operation);
    struct survey survey;
    legs_survey(draft->map, operation_table(draft, operation), transfer, &survey);
    const struct agent *heir = map_agent(draft->map, survey.dead_heir);
    if (heir && !target_check(draft, operation, slice_text(heir->owner.id), error))
        return false;
    const char *id;
    json_t *source, *target;
    size_t index;
    g_autoptr(json_t) parties = json_object();
    json_object_foreach (json_object_get(operation, "sources"), id, source) {
        json_object_set(parties, id, json_true());
        json_array_foreach (json_object_get(source, "targets"), index, target) {
            if (!target_check(draft, operation,
                              slice_of(json_string_value(target), json_string_length(target)), error))
                return false;
            json_object_set(parties, json_string_value(target), json_true());
        }
    }
    json_object_foreach (parties, id, source) {
        uint16_t slot = map_agent_slot(draft->map, slice_text(id));
        if (slot != NO_AGENT && draft->map->agents->at[slot].floor < transfer->attempt)
            change_agent_floor(&draft->change, slot, transfer->attempt);
    }
    return true;
}

static enum report_state source_state(json_t *source)
{
    return json_is_true(json_object_get(source, "drained")) ? REPORT_DRAINED
           : json_is_true(json_object_get(source, "ready")) ? REPORT_READY
                                                            : REPORT_COPYING;
}

static enum report_state least_state(json_t *operation)
{
    enum report_state least = REPORT_DRAINED;
    const char *id;
    json_t *source;
    json_object_foreach (json_object_get(operation, "sources"), id, source)
        least = MIN(least, source_state(source));
    return least;
}

static void closing_begin(struct draft *draft, json_t *operation)
{
    change_transfer_phase(&draft->change, operation_table(draft, operation)->id,
                          operation_transfer(draft, operation)->id, PHASE_CLOSING);
    draft_settle(draft);
    json_object_set_new(operation, "phase", json_string("closing"));
    /* Those that were ready first had nothing more to say until now. */
    const char *id;
    json_t *source;
    json_object_foreach (json_object_get(operation, "sources"), id, source)
        json_object_set_new(source, "heard_ms", json_integer(draft->wall_ms));
}

/* Lets every source resume its writes. They keep their copies, and say anew when they are ready. */
static bool closing_undo(struct draft *draft, json_t *operation, struct error *error)
{
    json_int_t count = number_of(operation, "reopenings") + 1;
    json_object_update_new(operation, json_pack("{s:s,s:I,s:I}", "phase", "copying", "reopenings", count,
                                                "reopened", (json_int_t)draft->map->mark.version));
    change_transfer_phase(&draft->change, operation_table(draft, operation)->id,
                          operation_transfer(draft, operation)->id, PHASE_REOPENED);
    draft_settle(draft);
    const char *id;
    json_t *source;
    json_object_foreach (json_object_get(operation, "sources"), id, source)
        json_object_update_new(source, json_pack("{s:b,s:b,s:I}", "ready", false, "drained", false,
                                                 "heard_ms", (json_int_t)draft->wall_ms));
    move_sum_progress(draft, operation);
    return count < REOPENINGS_MAX ||
           error_set(error, ERR_CONFLICT, "writes could not be held within max_pause in %d tries: %s",
                     REOPENINGS_MAX, text_of(operation, "blocker"));
}

/* A mover fixes its keys when it begins, so it would leave behind one that joined the partition since. */
static bool extent_check(const struct draft *draft, json_t *operation, struct error *error)
{
    const struct table *table = operation_table(draft, operation);
    const struct transfer *transfer = operation_transfer(draft, operation);
    return !store_is_external(table->def.store) || transfer->kind < TRANSFER_MERGE ||
           table_partition(table, transfer->partition)->epoch <= transfer->attempt ||
           error_set(error, ERR_CONFLICT, "the keys of partition %u changed meanwhile", transfer->partition);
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
    /* A report on an attempt that is over, or that a later one has overtaken, is late, not wrong. */
    g_autoptr(json_t) operation = operation_awaiting(draft, report);
    json_t *source = json_object_get(json_object_get(operation, "sources"), agent);
    if (!source || (source_state(source) != REPORT_COPYING && state <= (int)source_state(source)) ||
        (state < REPORT_BROKEN && number_of(report, "version") < number_of(operation, "reopened")))
        return true;
    struct error failure;
    if (*problem && state < REPORT_BROKEN)
        json_object_set_new(operation, "blocker", json_string(problem));
    if (state == REPORT_BLOCKED) {
        operation_continue(draft, operation, closing_undo(draft, operation, &failure) ? NULL : &failure,
                           outcome);
        return true;
    }
    if (json_array_size(json_object_get(report, "obstacles")))
        json_object_set(operation, "obstacles", json_object_get(report, "obstacles"));
    json_object_update_new(source, json_pack("{s:b,s:b,s:I,s:I,s:I,s:I,s:O*}", "ready",
                                             state == REPORT_READY || state == REPORT_DRAINED, "drained",
                                             state == REPORT_DRAINED, "rows", number_of(report, "rows"),
                                             "bytes", number_of(report, "bytes"), "bytes_total",
                                             number_of(report, "bytes_total"), "heard_ms",
                                             (json_int_t)draft->wall_ms, "targets", targets));
    enum report_state least = least_state(operation);
    if (least == REPORT_READY && !operation_transfer(draft, operation)->closing)
        closing_begin(draft, operation);
    move_sum_progress(draft, operation);

    bool switching = least == REPORT_DRAINED;
    bool ok = state <= REPORT_DRAINED ? extent_check(draft, operation, &failure) &&
                                            (!switching || parties_commit(draft, operation, &failure))
              : json_object_get(operation, "obstacles")
                  ? error_set(&failure, ERR_CONFLICT, "%s", problem)
                  : error_set(&failure, ERR_CONFLICT, "agent %s: %s", agent, problem);
    if (ok && switching) {
        move_switch(draft, operation);
        outcome->switched = true;
    } else if (!ok && state != REPORT_FAILED && number_of(operation, "attempts") < ATTEMPTS_MAX) {
        move_restart(draft, operation);
        ok = true;
    }
    operation_continue(draft, operation, ok ? NULL : &failure, outcome);
    return true;
}
