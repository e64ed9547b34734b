#include "directory/warden/mender.h"

#include "common/loop/loop.h"
#include "directory/ops/commands.h"
#include "directory/warden/absence.h"
#include "router/base/clock.h"

#define TICK_MS 100
#define BUSY_TICK_MS 5
#define RETRY_MS 1000

struct mender {
    struct proposal repair;
    struct maplog *log;
    struct absence absence;
    const char **overdue;
    bool proposing;
    bool hurrying;
    int64_t due_ms;     /* of the next look, if nothing changes before */
    int64_t started_ms; /* when a look last started a repair */
};

static void watch(void *context);

/* A small partition is copied well within a tick, so while repairs are flowing the map is watched closely. */
static gboolean hurry(void *context)
{
    struct mender *mender = context;
    watch(mender);
    return mender->hurrying = clock_ms() - mender->started_ms < RETRY_MS;
}

static void repair_ended(void *context)
{
    struct mender *mender = context;
    mender->proposing = false;
    if (!mender->repair.accepted || mender->repair.outcome.unfinished)
        mender->due_ms = MIN(mender->due_ms, clock_ms() + RETRY_MS);
    if (!mender->repair.accepted || !mender->repair.outcome.operation)
        return;
    mender->started_ms = clock_ms();
    if (!mender->hurrying)
        g_timeout_add(BUSY_TICK_MS, hurry, mender);
    mender->hurrying = true;
}

static void repair_done(struct proposal *proposal, const struct map *map, const struct error *error)
{
    (void)error;
    proposal->accepted = map;
    loop_post(repair_ended, proposal);
}

static void watch(void *context)
{
    struct mender *mender = context;
    AUTO_MAP map = cell_acquire(maplog_cell(mender->log));
    if (!map)
        return;
    bool stale = maplog_is_stale(mender->log);
    int64_t now_ms = clock_ms();
    if (absence_observe(&mender->absence, map, stale, now_ms))
        mender->due_ms = now_ms;
    if (mender->proposing || stale || now_ms < mender->due_ms || !maplog_is_planner(mender->log))
        return;
    g_free(mender->overdue);
    mender->overdue = absence_overdue(&mender->absence, now_ms);
    mender->due_ms = INT64_MAX;
    mender->proposing = true;
    mender->repair = (struct proposal){{decide_repair, .actor = ACTOR_AUTOMATIC, .prepared = mender->overdue},
                                       repair_done};
    maplog_propose(mender->log, &mender->repair);
}

struct mender *mender_start(struct maplog *log, int64_t replace_after_ms)
{
    struct mender *mender = g_new0(struct mender, 1);
    mender->log = log;
    absence_init(&mender->absence, replace_after_ms);
    loop_every(TICK_MS, watch, mender);
    return mender;
}

bool mender_awaits_agent(const struct mender *mender)
{
    return absence_awaits(&mender->absence, clock_ms());
}

void mender_wake(struct mender *mender)
{
    mender->due_ms = 0;
}
