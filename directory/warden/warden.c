#include "directory/warden/warden.h"

#include "common/loop/loop.h"
#include "common/telemetry/log.h"
#include "directory/ops/commands.h"
#include "directory/warden/grace.h"
#include "router/base/clock.h"

#define TICK_MS 100
#define RECHECK_MS 5000
#define TEND_MS 1000

struct warden {
    struct proposal failover;
    struct maplog *log;
    struct grace grace;
    bool failing_over;
    int64_t finished_ms; /* when a failover last found nothing to move */
    const char **overdue;
};

struct drive {
    struct proposal proposal;
    struct maplog *log;
};

static void drive_done(struct proposal *proposal, const struct map *map, const struct error *error)
{
    (void)error;
    g_autofree struct drive *drive = (struct drive *)proposal;
    if (map && proposal->outcome.needs_driving)
        warden_drive(drive->log, proposal->command.id);
}

void warden_drive(struct maplog *log, uint64_t operation)
{
    struct drive *drive = g_new0(struct drive, 1);
    drive->log = log;
    drive->proposal.command = (struct command){decide_advance, .actor = ACTOR_AUTOMATIC, .id = operation};
    drive->proposal.done = drive_done;
    maplog_propose(log, &drive->proposal);
}

/* Ends operations that are past their deadline, and goes on with those whose directory has gone. */
static void tend(void *context)
{
    struct warden *warden = context;
    g_autoptr(GPtrArray) running = maplog_notes(warden->log, LEDGER_RUNNING);
    if (running->len && maplog_is_planner(warden->log))
        warden_drive(warden->log, 0);
}

static void watch_agents(void *context);

static void failover_ended(void *context)
{
    struct warden *warden = context;
    warden->failing_over = false;
    bool more = warden->failover.accepted && warden->failover.outcome.operation;
    warden->finished_ms = warden->failover.accepted && !more ? clock_ms() : 0;
    if (more)
        watch_agents(warden);
}

static void failover_done(struct proposal *proposal, const struct map *map, const struct error *error)
{
    (void)error;
    proposal->accepted = map;
    if (map && proposal->outcome.operation)
        log_info("operation %" PRIu64 " reassigned partitions of agents that are down",
                 proposal->outcome.operation);
    loop_post(failover_ended, proposal);
}

static void watch_agents(void *context)
{
    struct warden *warden = context;
    AUTO_MAP map = cell_acquire(maplog_cell(warden->log));
    if (!map)
        return;
    g_autofree const char **overdue =
        grace_observe(&warden->grace, map, maplog_is_stale(warden->log), clock_ms());
    if (warden->failing_over)
        return;
    /* An agent can come and go between two looks, so those dealt with are checked again now and then. */
    bool finished = warden->finished_ms && clock_ms() - warden->finished_ms < RECHECK_MS &&
                    g_strv_equal(overdue, warden->overdue);
    if (!*overdue || finished || map->paused || !maplog_is_planner(warden->log))
        return;
    g_free(warden->overdue);
    warden->overdue = g_steal_pointer(&overdue);
    warden->failing_over = true;
    warden->failover = (struct proposal){
        {decide_failover, .actor = ACTOR_AUTOMATIC, .prepared = warden->overdue}, failover_done};
    maplog_propose(warden->log, &warden->failover);
}

void warden_start(struct maplog *log, int64_t grace_ms)
{
    struct warden *warden = g_new0(struct warden, 1);
    warden->log = log;
    grace_init(&warden->grace, grace_ms);
    loop_every(TICK_MS, watch_agents, warden);
    loop_every(TEND_MS, tend, warden);
}
