/* This agent's part in each transfer that the map shows: finding it out, and reporting on it. */
#include "agent/replica/state.h"
#include "common/json/json.h"
#include "common/telemetry/log.h"

#define PROGRESS_MS 500
/* Measuring is a scan of its own, and so only for a copy that takes a while. */
#define MEASURE_AFTER_MS 5000
#define STILL_READY_MS 2000
#define REPORT_RETRY_MS 100

struct duty *duty_find(const struct replica *replica, uint32_t table, uint32_t transfer)
{
    for (size_t i = 0; i < replica->duties->len; i++) {
        struct duty *duty = replica->duties->pdata[i];
        if (duty->table->id == table && duty->transfer->id == transfer)
            return duty;
    }
    return NULL;
}

struct duty *duty_ref(struct duty *duty)
{
    duty->refs++;
    return duty;
}

void duty_unref(struct duty *duty)
{
    if (--duty->refs)
        return;
    g_ptr_array_unref(duty->outflows);
    g_clear_pointer(&duty->inflows, g_array_unref);
    extent_clear(&duty->incoming.extent);
    buf_free(&duty->incoming.sample);
    buf_free(&duty->clear_resume);
    buf_free(&duty->report.body);
    buf_free(&duty->report.reply);
    shared_unref(duty->map);
    g_free(duty);
}

void duty_break(struct duty *duty, const struct error *why, bool hopeless)
{
    if (!*duty->trouble.message) {
        duty->trouble = *why;
        duty->hopeless = hopeless;
    }
    duty->spoiled = true;
    for (size_t i = 0; i < duty->outflows->len; i++) {
        struct outflow *outflow = duty->outflows->pdata[i];
        outflow->stage = OUT_BROKEN;
        buf_free(&outflow->tail);
    }
    replica_wake_by(duty->replica, duty->replica->now_ms);
}

void holding_mark(struct duty *duty, struct holding *holding, enum side side)
{
    for (size_t i = 0; i < extent_cover_count(&holding->extent); i++)
        mark_put_range(&duty->replica->batch.records, duty, side, extent_cover(&holding->extent, i));
    holding->marked = true;
}

void holding_note(struct duty *duty, struct holding *holding, enum side side, struct slice stored,
                  struct slice record)
{
    if (!holding->sample.len)
        buf_add(&holding->sample, stored.data, stored.len);
    /* A key that is assigned to a moving partition lies outside the extent that was planned. */
    if (holding->marked && extent_holds(&holding->extent, record))
        return;
    AUTO_BUF from = {0};
    AUTO_BUF to = {0};
    layout_key(&from, duty->table, stored);
    layout_key(&to, duty->table, stored);
    layout_key_end(&to);
    mark_put_range(&duty->replica->batch.records, duty, side,
                   (struct range){buf_slice(&from), buf_slice(&to)});
}

struct share {
    uint16_t target;
    struct extent extent;
};

/* Finding the keys takes as long as there are pins, so a worker does it. */
struct plan {
    struct task task;
    struct duty *duty;
    uint16_t slot;
    GArray *shares;
    bool receives;
    struct extent incoming;
};

static void plan_leg(struct leg leg, void *context)
{
    struct plan *plan = context;
    plan->receives |= leg.target == plan->slot;
    /* Every agent has a part in unmapping a key: see outflow_tend(). */
    bool known = leg.source != plan->slot && leg.target != NO_AGENT;
    for (size_t i = 0; i < plan->shares->len && !known; i++)
        known = g_array_index(plan->shares, struct share, i).target == leg.target;
    if (!known)
        g_array_append_vals(plan->shares, &(struct share){leg.target}, 1);
}

static void plan_run(struct task *task)
{
    struct plan *plan = (struct plan *)task;
    const struct duty *duty = plan->duty;
    transfer_legs(duty->table, duty->transfer, plan_leg, plan);
    if (plan->receives)
        extent_build(&plan->incoming, duty->table, duty->transfer, (struct leg){NO_AGENT, plan->slot});
    for (size_t i = 0; i < plan->shares->len; i++) {
        struct share *share = &g_array_index(plan->shares, struct share, i);
        extent_build(&share->extent, duty->table, duty->transfer, (struct leg){plan->slot, share->target});
    }
}

static void plan_done(struct task *task)
{
    g_autofree struct plan *plan = (struct plan *)task;
    struct duty *duty = plan->duty;
    struct replica *replica = duty->replica;
    duty->planned = true;
    duty->receives = plan->receives;
    duty->incoming.extent = plan->incoming;

    bool begins = !duty->ended && !duty->inherited && plan->shares->len;
    for (size_t i = 0; i < plan->shares->len; i++) {
        const struct share *share = &g_array_index(plan->shares, struct share, i);
        struct outflow *outflow = outflow_of(duty, share->target);
        outflow->holding.extent = share->extent;
        if (begins)
            holding_mark(duty, &outflow->holding, SIDE_OUT);
    }
    /* With this the floor passes the attempt, so after a crash the agent knows that it may have promised. */
    struct error error;
    if (begins)
        replica_flush(replica, true, &error);
    g_array_unref(plan->shares);
    duty_unref(duty);
}

static void duty_begin(struct replica *replica, const struct table *table, const struct transfer *transfer)
{
    struct duty *duty = g_new(struct duty, 1);
    *duty = (struct duty){replica, 1, shared_ref(replica->map), table, transfer};
    duty->outflows = g_ptr_array_new_with_free_func(outflow_free);
    duty->report_ms = replica->now_ms + PROGRESS_MS;
    duty->measure_ms = replica->now_ms + (transfer->rate ? 0 : MEASURE_AFTER_MS);
    duty->first_clock = replica->identity.clock;
    duty->inherited = duty->promised = transfer->attempt <= replica->floor_at_start;
    if (duty->inherited)
        duty_break(duty, &(struct error){ERR_CONFLICT, "it was restarted"}, false);
    g_ptr_array_add(replica->duties, duty);

    struct plan *plan = g_new(struct plan, 1);
    *plan = (struct plan){{plan_run, plan_done},
                          duty_ref(duty),
                          replica->slot,
                          g_array_new(FALSE, FALSE, sizeof(struct share))};
    replica->host->work(replica->host, &plan->task);
}

static void duty_end(struct duty *duty)
{
    duty->ended = true;
    for (size_t i = 0; i < duty->outflows->len; i++)
        outflow_end(duty->outflows->pdata[i]);
    purge_add(duty->replica, duty);
    duty_unref(duty);
}

void duties_follow_map(struct replica *replica)
{
    for (size_t i = replica->duties->len; i--;) {
        const struct duty *duty = replica->duties->pdata[i];
        const struct table *table = map_table_by_id(replica->map, duty->table->id);
        const struct transfer *transfer = table ? table_transfer(table, duty->transfer->id) : NULL;
        if (!transfer || transfer->attempt != duty->transfer->attempt)
            duty_end(g_ptr_array_steal_index(replica->duties, i));
    }
    const struct table *table;
    PAGED_EACH (table, replica->sound ? replica->map->tables : NULL)
        for (uint32_t i = 0; i < table_transfer_count(table); i++)
            if (table->transfers->at[i]->attempt &&
                !duty_find(replica, table->id, table->transfers->at[i]->id))
                duty_begin(replica, table, table->transfers->at[i]);
}

static enum report_state duty_state(const struct duty *duty)
{
    if (*duty->trouble.message)
        return duty->hopeless ? REPORT_FAILED : REPORT_BROKEN;
    for (size_t i = 0; i < duty->outflows->len; i++)
        if (((const struct outflow *)duty->outflows->pdata[i])->stage != OUT_READY)
            return REPORT_COPYING;
    return REPORT_READY;
}

static void report_done(struct letter *letter)
{
    struct duty *duty = (struct duty *)((char *)letter - offsetof(struct duty, report));
    duty->reporting = false;
    if (letter->status != 200)
        duty->report_ms = duty->replica->now_ms + REPORT_RETRY_MS;
    duty_unref(duty);
}

static void report_send(struct duty *duty, enum report_state state)
{
    struct replica *replica = duty->replica;
    if (*duty->trouble.message && state != duty->reported)
        log_warn("table %s: transfer %u is %s: %s", duty->table->def.name, duty->transfer->id,
                 report_states[state], duty->trouble.message);
    json_t *targets = json_array();
    for (size_t i = 0; i < duty->outflows->len; i++) {
        const struct agent *target =
            map_agent(duty->map, ((const struct outflow *)duty->outflows->pdata[i])->target);
        if (target)
            json_array_append_new(targets, json_string(target->owner.id));
    }
    g_autofree char *problem = g_utf8_make_valid(duty->trouble.message, -1);
    g_autoptr(json_t) report = json_pack(
        "{s:I,s:I,s:I,s:s,s:s,s:s,s:o,s:I,s:I,s:I}", "table", (json_int_t)duty->table->id, "transfer",
        (json_int_t)duty->transfer->id, "attempt", (json_int_t)duty->transfer->attempt, "agent",
        replica->identity.agent, "state", report_states[state], "problem", problem, "targets", targets,
        "rows", (json_int_t)duty->rows, "bytes", (json_int_t)duty->bytes, "bytes_total",
        (json_int_t)(state == REPORT_READY ? duty->bytes
                     : duty->bytes_total   ? MAX(duty->bytes, duty->bytes_total)
                                           : 0));
    duty->report.body.len = duty->report.reply.len = 0;
    json_add(&duty->report.body, report);
    duty->report.path = REPORT_PATH;
    duty->report.done = report_done;
    duty->reporting = true;
    duty->reported = state;
    duty->report_ms = replica->now_ms + (state == REPORT_COPYING ? PROGRESS_MS : STILL_READY_MS);
    replica->host->send(replica->host, &duty_ref(duty)->report);
}

static void on_measured(struct duty *duty, struct leg leg, struct digest digest, const struct error *error)
{
    (void)leg, (void)error;
    duty->bytes_total += digest.bytes;
}

static void duty_measure(struct duty *duty)
{
    duty->measure_ms = INT64_MAX;
    for (size_t i = 0; i < duty->outflows->len; i++) {
        const struct outflow *outflow = duty->outflows->pdata[i];
        if (outflow->stage == OUT_COPYING)
            digest_start(duty, (struct leg){duty->replica->slot, outflow->target}, &outflow->holding.extent,
                         0, on_measured);
    }
}

void duty_tend(struct duty *duty)
{
    struct replica *replica = duty->replica;
    for (size_t i = 0; i < duty->outflows->len; i++) {
        if (duty->planned)
            outflow_tend(duty->outflows->pdata[i]);
        outflow_settle(duty->outflows->pdata[i]);
    }
    if (duty->planned && replica->now_ms >= duty->measure_ms)
        duty_measure(duty);
    if (!duty->planned || !duty->outflows->len || duty->reporting)
        return;
    enum report_state state = duty_state(duty);
    struct error error;
    if (state == REPORT_READY) {
        replica->identity.proven = MAX(replica->identity.proven, duty->transfer->attempt);
        if (replica->proven_on_disk < duty->transfer->attempt && !replica_flush(replica, true, &error))
            return;
        duty->promised = true;
    }
    if (replica->now_ms >= duty->report_ms || state != duty->reported)
        report_send(duty, state);
    replica_wake_by(replica, duty->report_ms);
}
