/* This agent's part in each transfer that the map shows. A source copies to the receivers, counts them as it
 * does followers, and promises so to the directory, which may then switch at any moment. It pauses its writes
 * for the switch only so that none is left in doubt. */
#include <inttypes.h>

#include "agent/replica/duty.h"

#define FIRST_REPORT_MS 500
#define PAUSE_MS 1000
/* Measuring is a scan of its own, and so only for a copy that takes a while. */
#define MEASURE_AFTER_MS 5000

struct duty *duty_find(const struct replica *replica, struct attempt_id id)
{
    for (size_t i = 0; i < replica->duties->len; i++) {
        struct duty *duty = replica->duties->pdata[i];
        if (duty->table->id == id.table && duty->transfer->id == id.transfer &&
            duty->transfer->attempt == id.attempt)
            return duty;
    }
    return NULL;
}

struct duty *duty_of(const struct replica *replica, const struct place *place)
{
    const struct transfer *transfer = place->transfer;
    return transfer
               ? duty_find(replica, (struct attempt_id){place->table->id, transfer->id, transfer->attempt})
               : NULL;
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
    g_array_unref(duty->inflows);
    g_clear_pointer(&duty->followers, g_array_unref);
    g_clear_pointer(&duty->sources, g_array_unref);
    extent_clear(&duty->extent);
    letter_clear(&duty->report);
    shared_unref(duty->map);
    g_free(duty);
}

void duty_break(struct duty *duty, const struct error *why, bool hopeless)
{
    if (!*duty->trouble.message) {
        duty->trouble = *why;
        duty->hopeless = hopeless;
        replica_wake_by(duty->replica, duty->replica->now_ms);
    }
    if (duty->stage == DUTY_PROMISED || duty->broken)
        return;
    duty->broken = true;
    for (size_t i = 0; i < duty->outflows->len; i++)
        link_prune(((struct outflow *)duty->outflows->pdata[i])->link);
}

bool duty_holds(const struct duty *duty, bool writing)
{
    if (duty->broken)
        return duty->stage == DUTY_PROMISED;
    return duty->part.unmaps || (writing && duty->replica->now_ms < duty->pause_ms);
}

/* Finding the keys takes as long as there are pins, so a worker does it. */
struct plan {
    struct task task;
    struct duty *duty;
    uint16_t slot;
    struct part part;
    struct extent extent;
    GArray *followers;
    GArray *sources;
    GArray *targets;
    struct extent *extents; /* by target */
};

static void slot_add(GArray *slots, uint16_t slot)
{
    for (size_t i = 0; i < slots->len; i++)
        if (g_array_index(slots, uint16_t, i) == slot)
            return;
    g_array_append_val(slots, slot);
}

static void plan_leg(struct leg leg, void *context)
{
    struct plan *plan = context;
    struct part *part = &plan->part;
    bool leads = leg.from->leader == plan->slot;
    part->leads |= leads;
    part->shared |= !leads;
    part->involved |=
        !leg.to || partition_standing(leg.from, plan->slot) != COPY_NONE || leg_feeds(leg, plan->slot);
    part->unmaps |= !leg.to;
    if (leg.to && leg_feeds(leg, plan->slot))
        slot_add(plan->sources, leg.from->leader);
    if (!leads)
        return;
    part->term = MAX(part->term, leg.from->term);
    uint16_t receivers[FOLLOWERS_MAX + 1];
    for (unsigned i = 0, count = leg_receivers(leg, receivers); i < count; i++)
        slot_add(plan->targets, receivers[i]);
    for (unsigned i = 1; i < partition_synced(leg.from); i++)
        slot_add(plan->followers, partition_copy(leg.from, i));
}

static void plan_run(struct task *task)
{
    struct plan *plan = (struct plan *)task;
    const struct duty *duty = plan->duty;
    transfer_legs(duty->table, duty->transfer, plan_leg, plan);
    if (plan->part.involved)
        extent_build(&plan->extent, duty->table, duty->transfer, (struct path){NO_AGENT, NO_AGENT});
    plan->extents = g_new(struct extent, plan->targets->len);
    for (size_t i = 0; i < plan->targets->len; i++)
        extent_build(&plan->extents[i], duty->table, duty->transfer,
                     (struct path){plan->slot, g_array_index(plan->targets, uint16_t, i)});
}

static void plan_done(struct task *task)
{
    g_autofree struct plan *plan = (struct plan *)task;
    struct duty *duty = plan->duty;
    duty->planned = true;
    duty->part = plan->part;
    duty->extent = plan->extent;
    duty->followers = plan->followers;
    duty->sources = plan->sources;
    /* Their answers to its beats show a switch that no directory has told it of. */
    for (size_t i = 0; !duty->ended && i < plan->sources->len; i++)
        link_of(duty->replica, g_array_index(plan->sources, uint16_t, i))->transfers++;
    for (size_t i = 0; i < plan->targets->len; i++) {
        if (duty->ended)
            extent_clear(&plan->extents[i]);
        else
            outflow_add(duty, g_array_index(plan->targets, uint16_t, i), plan->extents[i]);
    }
    /* With this the floor passes the attempt, so after a crash the agent knows that it may have promised. */
    if (duty->outflows->len && !duty->broken)
        replica_flush(duty->replica, true);
    g_array_unref(plan->targets);
    g_free(plan->extents);
    duty_unref(duty);
}

static void duty_begin(struct replica *replica, const struct table *table, const struct transfer *transfer)
{
    struct duty *duty = g_new(struct duty, 1);
    *duty = (struct duty){replica, 1, shared_ref(replica->map), table, transfer};
    duty->outflows = g_ptr_array_new_with_free_func(outflow_free);
    duty->inflows = g_array_new(FALSE, FALSE, sizeof(struct inflow));
    duty->report_ms = replica->now_ms + FIRST_REPORT_MS;
    duty->measure_ms = replica->now_ms + (transfer->rate ? 0 : MEASURE_AFTER_MS);
    if (transfer->attempt <= replica->floor_at_start) {
        duty_break(duty, &(struct error){ERR_CONFLICT, "it was restarted"}, false);
        duty->stage = DUTY_PROMISED;
    }
    g_ptr_array_add(replica->duties, duty);

    struct plan *plan = g_new(struct plan, 1);
    *plan = (struct plan){{plan_run, plan_done},
                          duty_ref(duty),
                          replica->slot,
                          .followers = g_array_new(FALSE, FALSE, sizeof(uint16_t)),
                          .sources = g_array_new(FALSE, FALSE, sizeof(uint16_t)),
                          .targets = g_array_new(FALSE, FALSE, sizeof(uint16_t))};
    replica->host->work(replica->host, &plan->task);
}

static void duty_end(struct duty *duty, const struct table *table)
{
    const struct transfer *transfer = duty->transfer;
    duty->ended = true;
    for (size_t i = 0; i < duty->outflows->len; i++)
        ((struct outflow *)duty->outflows->pdata[i])->link->transfers--;
    for (size_t i = 0; duty->sources && i < duty->sources->len; i++)
        link_of(duty->replica, g_array_index(duty->sources, uint16_t, i))->transfers--;
    /* The table's audit would find what has left, but with pins it has far more to look through. */
    bool kept =
        table &&
        partition_standing(table_partition(table, transfer->partition), duty->replica->slot) != COPY_NONE &&
        transfer->kind >= TRANSFER_PARTITION;
    if (table && !kept && (table->pins.count || !table->spans))
        purge_duty(duty, NO_AGENT, NULL);
    duty_unref(duty);
}

void duties_follow_map(struct replica *replica)
{
    for (size_t i = replica->duties->len; i--;) {
        struct duty *duty = replica->duties->pdata[i];
        const struct table *table = map_table_by_id(replica->map, duty->table->id);
        const struct transfer *transfer = table ? table_transfer(table, duty->transfer->id) : NULL;
        if (transfer && transfer->attempt == duty->transfer->attempt)
            duty->closing = transfer->closing;
        else
            duty_end(g_ptr_array_steal_index(replica->duties, i), table);
    }
    const struct table *table;
    PAGED_EACH (table, replica->sound ? replica->map->tables : NULL) {
        for (uint32_t i = 0; i < table_transfer_count(table); i++) {
            const struct transfer *transfer = table->transfers->at[i];
            if (transfer->attempt &&
                !duty_find(replica, (struct attempt_id){table->id, transfer->id, transfer->attempt}))
                duty_begin(replica, table, transfer);
        }
    }
}

static void on_measured(struct duty *duty, struct path path, struct digest digest, const struct error *error)
{
    (void)path, (void)error;
    duty->bytes_total += digest.bytes;
}

static void duty_measure(struct duty *duty)
{
    duty->measure_ms = INT64_MAX;
    for (size_t i = 0; i < duty->outflows->len; i++) {
        const struct outflow *outflow = duty->outflows->pdata[i];
        if (outflow->stage <= OUT_COPYING)
            digest_start(duty, (struct path){duty->replica->slot, outflow->link->slot}, &outflow->extent, 0,
                         on_measured);
    }
}

static void on_counted(struct duty *duty, struct path path, struct digest digest, const struct error *error)
{
    (void)path;
    struct error refusal;
    error_format(&refusal, ERR_CONFLICT,
                 "the key holds %" PRIu64 " rows, which would be left unmapped; delete them first",
                 digest.rows);
    if (error || digest.rows)
        duty_break(duty, error ? error : &refusal, !error);
    duty->vetted = true;
}

static void on_purged(struct duty *duty, uint16_t source)
{
    (void)source;
    duty->vetted = true;
}

/* An unmapped key can be given to any agent with no copying, so first none may have rows of it. */
static void duty_vet(struct duty *duty)
{
    duty->vetting = true;
    if (duty->part.leads)
        digest_start(duty, (struct path){duty->replica->slot, NO_AGENT}, &duty->extent, INT64_MAX,
                     on_counted);
    else
        purge_duty(duty, NO_AGENT, on_purged);
}

/* The next leader knows nothing of the leases that this one is waiting out, nor of its doubts. */
static bool is_in_command(struct duty *duty)
{
    struct replica *replica = duty->replica;
    bool level = !replica->journal.leads_doubts || !duty->part.leads;
    for (size_t i = 0; i < duty->followers->len; i++) {
        const struct link *link = link_of(replica, g_array_index(duty->followers, uint16_t, i));
        level &= link->bond.levelled >= MIN(duty->part.term, link->kin.term);
    }
    if (pulse_cleared(replica->pulse, replica->now_ms) >= duty->part.term)
        return level;
    replica_wake_by(replica, replica->now_ms + POLL_MS);
    return false;
}

static bool is_past_barrier(const struct duty *duty)
{
    bool past = true;
    for (size_t i = 0; i < duty->followers->len; i++)
        past &= link_has(link_of(duty->replica, g_array_index(duty->followers, uint16_t, i)), duty->barrier);
    for (size_t i = 0; i < duty->outflows->len; i++)
        past &= link_has(((const struct outflow *)duty->outflows->pdata[i])->link, duty->barrier);
    return past;
}

static void duty_advance(struct duty *duty)
{
    struct replica *replica = duty->replica;
    if (duty->part.unmaps && !duty->vetting)
        duty_vet(duty);
    if (replica->now_ms >= duty->measure_ms)
        duty_measure(duty);
    bool copied = duty->vetted || !duty->part.unmaps;
    for (size_t i = 0; i < duty->outflows->len; i++) {
        struct outflow *outflow = duty->outflows->pdata[i];
        outflow_tend(outflow);
        const struct sighting *seen = &outflow->link->seen;
        copied &= outflow->stage == OUT_VERIFIED && seen->leased && !seen->stamp.leaving;
    }
    if (duty->stage == DUTY_COPYING && copied && !duty->broken && is_in_command(duty)) {
        duty->stage = DUTY_COUNTING;
        duty->barrier = replica->serial;
    }
    if (duty->stage == DUTY_COUNTING && !duty->broken && is_past_barrier(duty)) {
        replica->identity.proven = MAX(replica->identity.proven, duty->transfer->attempt);
        if (replica_flush(replica, true))
            duty->stage = DUTY_PROMISED;
    }
    if (duty->stage == DUTY_PROMISED && !duty->pause_ms && (duty->closing || !duty->part.shared) &&
        !*duty->trouble.message)
        duty->pause_ms = replica->now_ms + PAUSE_MS;
    /* The time is for the directory to switch in. Draining has a limit of its own, in each write's deadline.
     */
    if (duty->writes_wait && replica->now_ms < duty->pause_ms)
        duty->pause_ms = replica->now_ms + PAUSE_MS;
}

void duty_tend(struct duty *duty)
{
    if (!duty->planned || !(duty->part.leads || duty->part.unmaps))
        return;
    if (duty->replica->running && !duty->replica->failed && !duty->broken)
        duty_advance(duty);
    if (*duty->trouble.message)
        duty_report(duty, duty->hopeless ? REPORT_FAILED : REPORT_BROKEN);
    else if (duty->stage != DUTY_PROMISED)
        duty_report(duty, REPORT_COPYING);
    else if (!duty_holds(duty, true))
        duty_report(duty, REPORT_READY);
    else if (!duty->writes_wait)
        duty_report(duty, REPORT_DRAINED);
}
