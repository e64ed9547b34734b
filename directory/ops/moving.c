/* Operations that wait while agents copy rows: queueing their transfers, and starting and ending attempts. */
#include "directory/ops/legs.h"
#include "directory/ops/operation.h"
#include "directory/plan/copies.h"

#define SILENCE_MS 30000
#define CATCH_UP_MS 600000

const struct table *operation_table(const struct draft *draft, json_t *operation)
{
    return operation_is_goal(operation)
               ? NULL
               : map_table_by_id(draft->map, (uint32_t)number_of(operation, "table_id"));
}

const struct transfer *operation_transfer(const struct draft *draft, json_t *operation)
{
    const struct table *table = operation_table(draft, operation);
    return table && move_is_awaited(operation)
               ? table_transfer(table, (uint32_t)number_of(operation, "transfer"))
               : NULL;
}

static void survey_take(const struct draft *draft, json_t *operation, struct survey *out)
{
    legs_survey(draft->map, operation_table(draft, operation), operation_transfer(draft, operation), out);
}

/* An operator's move sets a partition's home. A rebalance or drain that takes it from there ends that. */
static struct rules rules_after(const struct partition *before, const struct partition *after,
                                json_t *operation)
{
    struct rules rules = after->rules;
    if (operation_is(operation, "move"))
        rules.home = after->leader + 1;
    else if (number_of(operation, "parent") && rules.home == before->leader + 1 &&
             after->leader != before->leader)
        rules.home = 0;
    return rules;
}

static void transfer_end(struct draft *draft, json_t *operation, bool apply)
{
    const struct table *table = operation_table(draft, operation);
    const struct transfer *transfer = operation_transfer(draft, operation);
    if (transfer)
        change_end_transfer(&draft->change, table->id, transfer->id, apply);
    if (transfer && apply && transfer->kind >= TRANSFER_PARTITION) {
        struct partition next = plan_switch(draft->map, table, transfer);
        draft_set_copies(draft, table, &next);
        draft_set_rules(draft, table, &next, rules_after(table_partition(table, next.id), &next, operation));
    }
    draft_settle(draft);
    for (const char *const *name =
             (const char *const[]){"transfer", "phase", "sources", "blocked_ms", "reopened", NULL};
         *name; name++)
        json_object_del(operation, *name);
}

void move_abort(struct draft *draft, json_t *operation)
{
    transfer_end(draft, operation, false);
}

void move_switch(struct draft *draft, json_t *operation)
{
    transfer_end(draft, operation, true);
    json_integer_set(json_object_get(operation, "steps_done"), number_of(operation, "steps_done") + 1);
}

void move_await(struct draft *draft, json_t *operation)
{
    json_object_set_new(operation, "transfer",
                        json_integer(operation_table(draft, operation)->next_transfer - 1));
    /* A prepared change is stored already, so nothing can be added to it. */
    struct survey survey = {0};
    if (!draft->prepared_applied)
        survey_take(draft, operation, &survey);
    if (survey.free)
        transfer_end(draft, operation, true);
    else
        json_object_update_new(operation, json_pack("{s:s,s:i}", "phase", "queued", "attempts", 0));
}

void move_sum_progress(const struct draft *draft, json_t *operation)
{
    json_int_t rows = 0, bytes = 0, total = 0, heard_ms = INT64_MAX - SILENCE_MS;
    const char *id, *awaited = operation_transfer(draft, operation)->closing ? "drained" : "ready";
    json_t *source;
    json_object_foreach (json_object_get(operation, "sources"), id, source) {
        rows += number_of(source, "rows");
        bytes += number_of(source, "bytes");
        total += number_of(source, "bytes_total");
        if (!json_is_true(json_object_get(source, awaited)))
            heard_ms = MIN(heard_ms, number_of(source, "heard_ms"));
    }
    json_object_update_new(operation,
                           json_pack("{s:{s:I,s:I,s:I},s:I}", "progress", "rows", rows, "bytes", bytes,
                                     "bytes_total", total, "deadline_ms", heard_ms + SILENCE_MS));
}

static void attempt_begin(struct draft *draft, json_t *operation, const struct survey *survey,
                          json_int_t attempts)
{
    change_transfer_phase(&draft->change, operation_table(draft, operation)->id,
                          operation_transfer(draft, operation)->id, PHASE_COPYING);
    draft_settle(draft);
    json_t *sources = json_object();
    for (uint16_t slot = 0; slot < draft->map->agents->count; slot++)
        if (survey->sources[slot])
            json_object_set_new(sources, map_agent(draft->map, slot)->owner.id,
                                json_pack("{s:I}", "heard_ms", (json_int_t)draft->wall_ms));
    json_object_update_new(
        operation, json_pack("{s:s,s:o,s:I}", "phase", "copying", "sources", sources, "attempts", attempts));
    json_object_del(operation, "blocked_ms");
    move_sum_progress(draft, operation);
}

void move_restart(struct draft *draft, json_t *operation)
{
    struct survey survey;
    survey_take(draft, operation, &survey);
    attempt_begin(draft, operation, &survey, number_of(operation, "attempts") + 1);
}

/* A transfer has no deadline while it waits for its turn, but has one while it waits for a copy. */
static bool queued_tend(struct draft *draft, json_t *operation, uint16_t laggard, struct error *error)
{
    const struct agent *agent = map_agent(draft->map, laggard);
    json_t *since = json_object_get(operation, "blocked_ms");
    if (agent && since &&
        draft->wall_ms - json_integer_value(since) > (agent->owner.live ? CATCH_UP_MS : SILENCE_MS))
        return error_set(error, ERR_CONFLICT, "agent \"%s\" has a copy that is behind, and did not catch up",
                         agent->owner.id);
    if (!agent == !since && !json_object_get(operation, "sources"))
        return true;
    json_object_set_new(operation, "phase", json_string("queued"));
    json_object_del(operation, "sources");
    json_object_del(operation, "deadline_ms");
    if (agent)
        json_object_set_new(operation, "blocked_ms", json_integer(draft->wall_ms));
    else
        json_object_del(operation, "blocked_ms");
    operation_note(draft, operation, NOTE_RUNNING);
    return true;
}

bool move_tend(struct draft *draft, json_t *operation, bool *switched, struct error *error)
{
    const struct transfer *transfer = operation_transfer(draft, operation);
    /* The ledger does not yet show the deadline of an attempt that began in this commit. */
    if (transfer->attempt)
        return transfer->attempt == draft->map->mark.version ||
               draft->wall_ms <= number_of(operation, "deadline_ms") ||
               error_set(error, ERR_CONFLICT, "an agent that holds the rows stopped reporting");
    struct survey survey;
    survey_take(draft, operation, &survey);
    if (!survey.free)
        return queued_tend(draft, operation, survey.laggard, error);
    move_switch(draft, operation);
    *switched = true;
    return true;
}

/* What sources and receivers have promised holds only for the copies that the attempt began with. */
static void attempts_void(struct draft *draft)
{
    draft_settle(draft);
    const struct table *table;
    PAGED_EACH (table, draft->map->tables) {
        if (!table_transfer_count(table) || !legs_may_be_disturbed(draft->base, draft->map, table))
            continue;
        for (uint32_t i = 0; i < table_transfer_count(table); i++) {
            const struct transfer *transfer = table->transfers->at[i];
            if (transfer->attempt && transfer->attempt < draft->map->mark.version &&
                legs_are_disturbed(draft->base, draft->map, table, transfer))
                change_transfer_phase(&draft->change, table->id, transfer->id, PHASE_QUEUED);
        }
    }
    draft_settle(draft);
}

static bool is_queued(const struct draft *draft, json_t *operation)
{
    const struct transfer *transfer = operation_transfer(draft, operation);
    return transfer && !transfer->attempt;
}

static unsigned lane_of(const struct draft *draft, json_t *operation)
{
    return transfer_is_hand_over(operation_table(draft, operation), operation_transfer(draft, operation));
}

/* One that has become free needs no attempt; move_tend() applies it. `room` is by lane. */
static bool admit(struct draft *draft, json_t *operation, int64_t *room)
{
    if (draft->broken || !is_queued(draft, operation) || room[lane_of(draft, operation)] <= 0)
        return false;
    struct survey survey;
    survey_take(draft, operation, &survey);
    if (survey.free || survey.laggard != NO_AGENT)
        return false;
    room[lane_of(draft, operation)]--;
    /* Only attempts that broke count towards giving up. */
    attempt_begin(draft, operation, &survey, MAX(number_of(operation, "attempts"), 1));
    return true;
}

static bool is_leaving(const struct table *table, uint32_t id)
{
    for (uint32_t i = 0; i < table_transfer_count(table); i++)
        if (table->transfers->at[i]->kind >= TRANSFER_MERGE && table->transfers->at[i]->partition == id)
            return true;
    return false;
}

uint32_t partition_at_rest(struct draft *draft, const struct table *table, uint32_t id)
{
    if (!store_is_external(table->def.store) || !is_leaving(table, id))
        return id;
    const struct partition *leaving = table_partition(table, id), *other;
    PAGED_EACH (other, table->partitions)
        if (other->leader == leaving->leader && !other->rules.solo &&
            other->rules.labels == leaving->rules.labels && !is_leaving(table, other->id))
            return other->id;
    if (table->partition_count >= PARTITIONS_MAX || table->next_partition > PARTITION_ID_MAX)
        return id;
    struct partition added = {.id = table->next_partition, .leader = leaving->leader};
    draft_set_copies(draft, table, &added);
    draft_set_rules(draft, table, &added, (struct rules){leaving->rules.labels});
    draft_settle(draft);
    return added.id;
}

bool transfer_is_hand_over(const struct table *table, const struct transfer *transfer)
{
    return transfer->kind == TRANSFER_PARTITION &&
           partition_in_sync(table_partition(table, transfer->partition), transfer->agent);
}

void moves_admit(struct draft *draft, json_t *current)
{
    if (draft->prepared_applied)
        return;
    attempts_void(draft);
    int64_t room[2] = {draft->moves_max, HAND_OVERS_MAX};
    uint32_t queued[2] = {0};
    const struct table *table;
    PAGED_EACH (table, draft->map->tables) {
        for (uint32_t i = 0; i < table_transfer_count(table); i++) {
            const struct transfer *transfer = table->transfers->at[i];
            room[transfer_is_hand_over(table, transfer)] -= transfer->attempt != 0;
            queued[transfer_is_hand_over(table, transfer)] += !transfer->attempt;
        }
    }
    if (current && is_queued(draft, current))
        queued[lane_of(draft, current)]--;
    bool others = (queued[0] && room[0] > 0) || (queued[1] && room[1] > 0);
    g_autoptr(GPtrArray) running = others ? ledger_list(draft->ledger, LEDGER_RUNNING) : g_ptr_array_new();
    /* Repairs and people's moves go before the planner's. */
    for (int planned = 0; planned < 2; planned++) {
        for (size_t i = 0; i < running->len && ((queued[0] && room[0] > 0) || (queued[1] && room[1] > 0));
             i++) {
            const struct note *note = running->pdata[i];
            bool is_current = current && (json_int_t)note->id == number_of(current, "id");
            g_autoptr(json_t) operation = is_current ? json_incref(current) : note_json(note);
            if (operation_is(operation, KIND_BALANCE) == planned && admit(draft, operation, room) &&
                !is_current)
                operation_note(draft, operation, NOTE_RUNNING);
        }
        if (current && operation_is(current, KIND_BALANCE) == planned)
            admit(draft, current, room);
    }
}
