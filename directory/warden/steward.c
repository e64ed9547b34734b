#include "directory/warden/steward.h"

#include "common/telemetry/log.h"
#include "directory/ops/commands.h"
#include "directory/warden/forecast.h"
#include "directory/warden/pace.h"
#include "router/base/clock.h"

#define TICK_MS 100
#define BUSY_TICK_MS 5
#define STEER_MS 1000
/* Between plans. Planning takes at most one part in LOOK_COST of a core. */
#define LOOK_MS 1000
#define LOOK_COST 50
/* The parts of a split are measured for this long, or until slow reporters have been heard. */
#define MEASURE_MS 3500
#define MEASURE_MAX_MS 45000

struct steward {
    struct proposal proposal;
    struct steward_options options;
    struct workers *workers;
    struct pace pace;
    bool busy; /* with a worker or the log, which then read what follows */
    bool hurrying;

    const struct map *map;
    struct goals goals;
    uint64_t setting; /* changes with the agents, the goals and the pause */
    uint64_t traffic; /* changes with the operations that carry out plans */

    struct forecast forecast;
    uint64_t planned_setting;
    uint64_t known; /* the last operation before the plan */
    int64_t look_ms;
    int64_t cost_ms;
    bool has_cut;
    uint32_t timed; /* in the last plan that was acted on */

    struct agenda agenda;
    uint64_t steered_traffic;
    int64_t steer_ms;
};

static void look(void *context);

static uint64_t mix(uint64_t hash, uint64_t value)
{
    return XXH3_64bits_withSeed(&value, sizeof value, hash);
}

static uint64_t ids_mix(uint64_t hash, json_t *operations)
{
    for (size_t i = 0; i < json_array_size(operations); i++)
        hash = mix(hash, (uint64_t)number_of(json_array_get(operations, i), "id"));
    return hash;
}

/* The ledger is read after the map, so it is never the older. */
static void map_take(struct steward *steward, const struct map *map)
{
    shared_unref(steward->map);
    steward->map = shared_ref(map);
    g_autoptr(GPtrArray) running = maplog_notes(steward->options.log, LEDGER_RUNNING);
    goals_clear(&steward->goals);
    steward->goals = goals_read(map, running);
    steward->traffic = ids_mix(steward->goals.repairs, steward->goals.planned);
    steward->setting = ids_mix(map->paused, steward->goals.all);
    for (uint16_t slot = 0; slot < map->agents->count; slot++)
        steward->setting =
            mix(steward->setting, (uintptr_t)map_agent(map, slot) + map->agents->at[slot].cordoned);
}

static bool has_goals(const struct steward *steward)
{
    return json_array_size(steward->goals.all);
}

static void plan_drop(struct steward *steward)
{
    g_clear_pointer(&steward->forecast.plan, plan_free);
    steward->agenda = (struct agenda){0};
}

static gboolean hurry(void *context)
{
    struct steward *steward = context;
    look(steward);
    return steward->hurrying =
               steward->agenda.plan || (has_goals(steward) && maplog_is_planner(steward->options.log));
}

static void steered(void *context)
{
    struct steward *steward = context;
    const struct outcome *outcome = &steward->proposal.outcome;
    steward->busy = false;
    if (!steward->proposal.accepted)
        return;
    pace_spend(&steward->pace, steward->agenda.automatic ? outcome->bytes_spent : 0);
    steward->agenda.next += outcome->moves_taken;
    steward->agenda.settled = 0;
    steward->agenda.known = MAX(steward->agenda.known, outcome->operation);
    if (outcome->moves_taken)
        steward->steer_ms = 0;
    /* A plan of which nothing could start would only be made again. */
    if (outcome->operation && !steward->agenda.automatic)
        steward->look_ms = 0;
    if (!steward->agenda.plan || steward->agenda.next < steward->agenda.plan->moves->len)
        return;
    if (steward->has_cut) {
        steward->forecast.since_ms = clock_ms();
        steward->look_ms = clock_ms() + MEASURE_MS;
    }
    plan_drop(steward);
}

static void steer_done(struct proposal *proposal, const struct map *map, const struct error *error)
{
    (void)error;
    proposal->accepted = map;
    loop_post(steered, proposal);
}

static void steer(struct steward *steward, int64_t now_ms)
{
    steward->busy = true;
    steward->steer_ms = now_ms + STEER_MS;
    steward->steered_traffic = steward->traffic;
    steward->agenda.allowance = pace_allowance(&steward->pace, steward->map, now_ms);
    steward->proposal = (struct proposal){
        {decide_steer, .actor = ACTOR_AUTOMATIC, .rate = steward->options.rate, .prepared = &steward->agenda},
        steer_done};
    maplog_propose(steward->options.log, &steward->proposal);
    if (!steward->hurrying)
        g_timeout_add(BUSY_TICK_MS, hurry, steward);
    steward->hurrying = true;
}

static bool automatic_approves(struct steward *steward, const struct plan *plan, int64_t now_ms)
{
    if (plan->timed < steward->timed && now_ms - steward->forecast.since_ms < MEASURE_MAX_MS)
        return false;
    if (!pace_approves(&steward->pace, plan, now_ms))
        return false;
    steward->timed = plan->timed;
    log_info("balancing with %u moves; the busiest agent has %.2f times the mean traffic", plan->moves->len,
             plan->before.heft[LEADS]);
    return true;
}

static void planned(void *context)
{
    struct steward *steward = context;
    const struct plan *plan = steward->forecast.plan;
    int64_t now_ms = clock_ms();
    bool automatic = steward->forecast.scope == SCOPE_AUTOMATIC;
    steward->busy = steward->has_cut = false;
    steward->look_ms =
        now_ms +
        (automatic ? MAX(MIN(LOOK_MS, steward->options.patience_ms), LOOK_COST * steward->cost_ms) : LOOK_MS);
    if (automatic && !automatic_approves(steward, plan, now_ms)) {
        plan_drop(steward);
        return;
    }
    for (size_t i = 0; i < plan->moves->len; i++)
        steward->has_cut |= plan_move(plan, i)->kind >= MOVE_SPLIT;
    steward->agenda = (struct agenda){plan, .automatic = automatic, .known = steward->known};
    if (!automatic && !plan->moves->len && !steward->forecast.hampered &&
        !json_array_size(steward->goals.planned))
        steward->agenda.settled = (uint64_t)number_of(
            json_array_get(steward->goals.all, json_array_size(steward->goals.all) - 1), "id");
    if (!automatic && plan->stranded)
        mender_wake(steward->options.mender);
    steward->steer_ms = 0;
    look(steward);
}

static void plan_work(void *context)
{
    struct steward *steward = context;
    int64_t started_ms = clock_ms();
    forecast_make(&steward->forecast);
    steward->cost_ms = clock_ms() - started_ms;
    loop_post(planned, steward);
}

static void plan_begin(struct steward *steward)
{
    const struct goals *goals = &steward->goals;
    steward->forecast.map = steward->map;
    steward->forecast.scope = goals->rebalance     ? SCOPE_REQUESTED
                              : has_goals(steward) ? SCOPE_VACATE
                                                   : SCOPE_AUTOMATIC;
    steward->forecast.leaving = goals->leaving;
    steward->forecast.eager = steward->pace.eager;
    steward->forecast.frugal =
        !has_goals(steward) && pace_allowance(&steward->pace, steward->map, clock_ms()) <= 0;
    g_autoptr(GPtrArray) notes = maplog_notes(steward->options.log, LEDGER_OPERATIONS);
    steward->known = notes->len ? ((const struct note *)notes->pdata[notes->len - 1])->id : 0;
    /* The plan must have seen those operations. */
    AUTO_MAP newest = cell_acquire(maplog_cell(steward->options.log));
    if (newest == steward->map)
        steward->busy = workers_submit(steward->workers, plan_work, steward);
}

/* While an agent may yet come back, or copies are missing, the load is not where it will be. */
static bool may_balance(const struct steward *steward)
{
    return !steward->map->paused && !steward->goals.repairs && !mender_awaits_agent(steward->options.mender);
}

static void look(void *context)
{
    struct steward *steward = context;
    struct maplog *log = steward->options.log;
    AUTO_MAP map = steward->busy ? NULL : cell_acquire(maplog_cell(log));
    if (!map)
        return;
    bool in_charge = maplog_is_planner(log) && !maplog_is_stale(log);
    if (in_charge && map != steward->map)
        map_take(steward, map);
    bool upset = steward->setting != steward->planned_setting;
    if (!in_charge || upset || (!has_goals(steward) && !may_balance(steward))) {
        plan_drop(steward);
        pace_reset(&steward->pace);
        steward->look_ms = 0;
        if (!in_charge || (!has_goals(steward) && !may_balance(steward)))
            return;
    }
    steward->planned_setting = steward->setting;
    int64_t now_ms = clock_ms();
    bool steer_due = now_ms >= steward->steer_ms || steward->traffic != steward->steered_traffic;
    if (!steward->agenda.plan && now_ms >= steward->look_ms &&
        (upset || !json_array_size(steward->goals.planned)))
        plan_begin(steward);
    else if (steer_due && (steward->agenda.plan || has_goals(steward)))
        steer(steward, now_ms);
}

void steward_start(const struct steward_options *options)
{
    struct steward *steward = g_new0(struct steward, 1);
    steward->options = *options;
    steward->workers = workers_new(1, 1);
    steward->forecast = (struct forecast){options->log, options->tally};
    pace_init(&steward->pace, options->patience_ms, options->budget);
    loop_every(TICK_MS, look, steward);
}
