/* Carrying out verdicts, until it succeeds. */
#include "agent/mover/state.h"
#include "common/telemetry/log.h"

#define CLEAR_WAIT_MS 2000
#define QUIET_MS 3000

/* A source may write to the target's server directly, and so must have stopped before that is cleared. One
 * that does not answer is taken to be gone. */
static void source_await_quiet(const struct part *part)
{
    g_autofree char *verb = g_strconcat("quiet/", part->name, NULL);
    g_autofree char *url = end_url(part->proof, part->passage, SIDE_SOURCE, verb);
    g_autoptr(CURL) curl = outbound_handle(part->mover->outbound);
    json_decref(call_post(curl, url, (struct slice){0}, QUIET_MS, &(struct error){0}));
}

static bool verdict_execute(const struct part *part, struct error *error)
{
    struct session *session = part->session;
    const struct driver *driver = session->driver;
    if (part->verdict == VERDICT_ACTIVATE)
        return driver->activate(session, error);
    if (part->verdict == VERDICT_FORGET)
        return driver->forget(session, error);
    if (part->verdict == VERDICT_DROP)
        return driver->drop(session, error);
    if (part->verdict == VERDICT_KEEP && !passage_agent(part->passage, "target"))
        return true;
    if (part->verdict == VERDICT_KEEP) {
        log_warn("the table of %s was dropped before that was settled here; both servers may have its rows",
                 part->name);
        return driver->keep(session, error);
    }
    if (part->side == SIDE_TARGET)
        source_await_quiet(part);
    return driver->abort(session, error);
}

static void part_settle(void *context)
{
    struct part *part = context;
    struct mover *mover = part->mover;
    struct driver *driver = mover->options.driver;
    driver->close(part->session);
    if (part->cancelled) {
        driver->session_free(part->session);
        part->session = driver->session_new(driver, part->passage, part->side);
    }
    part->opened = part->cancelled = false;

    /* Rows go only once the store knows of the map that proves it; writes need not wait for that. */
    struct error error;
    if ((!verdict_is_urgent(part->verdict, part->side) && !journal_advance(mover, part->proof, 0, &error)) ||
        !verdict_execute(part, &error) || !journal_advance(mover, part->proof, 0, &error) ||
        !journal_remove(part, &error)) {
        if (strcmp(error.message, part->problem.message) != 0)
            log_warn("cannot finish %s yet: %s", part->name, error.message);
        part->problem = error;
        part->failed = true;
        part_yield(part);
    }
}

void parts_tend(struct mover *mover)
{
    GHashTableIter each;
    void *member;
    for (g_hash_table_iter_init(&each, mover->parts);
         mover->map && g_hash_table_iter_next(&each, NULL, &member);) {
        struct part *part = member;
        if (part->busy || part->failed)
            continue;
        part->verdict = verdict_reach(mover->map, part->passage, part->side);
        if (part->verdict == VERDICT_WAIT)
            continue;
        part->busy = true;
        shared_unref(part->proof);
        part->proof = shared_ref(mover->map);
        workers_submit(verdict_is_urgent(part->verdict, part->side) ? mover->urgent : mover->cleaners,
                       part_settle, part);
    }
}

void part_yield(struct part *part)
{
    struct mover *mover = part->mover;
    LOCKED(&mover->lock);
    part->busy = false;
    parts_tend(mover);
    g_cond_broadcast(&mover->changed);
}

/* Attempts that run together share no key. Hold the lock. */
static bool is_clear(struct mover *mover, json_t *passage)
{
    GHashTableIter each;
    void *member;
    for (g_hash_table_iter_init(&each, mover->parts);
         mover->map && g_hash_table_iter_next(&each, NULL, &member);) {
        json_t *other = ((struct part *)member)->passage;
        if (!attempt_running(mover->map, other) && passages_overlap(passage, other))
            return false;
    }
    return mover->map;
}

bool parts_await_clear(struct mover *mover, json_t *passage, struct error *error)
{
    LOCKED(&mover->lock);
    for (int64_t deadline_ms = clock_ms() + CLEAR_WAIT_MS; !is_clear(mover, passage);)
        if (!mover_wait(mover, deadline_ms))
            return error_set(error, ERR_OVERLOADED,
                             "agent %s is still clearing up after an earlier move of these keys; see its log",
                             mover->options.agent);
    return true;
}
