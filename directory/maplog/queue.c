/* Proposals that wait for a commit. */
#include <semaphore.h>

#include "common/telemetry/log.h"
#include "directory/maplog/blob.h"
#include "directory/maplog/log.h"
#include "directory/ops/commands.h"
#include "router/base/clock.h"

#define QUEUE_MAX 8192
#define WAIT_MS 10000
#define OUTAGE_PATIENCE_MS 4000 /* long enough for ZooKeeper to elect a leader */

/* Hold the lock. */
static bool log_is_open(const struct maplog *log, struct error *error)
{
    if (log->stopping)
        return error_set(error, ERR_UNAVAILABLE, "the directory is shutting down");
    return !*log->trouble.message || clock_ms() < log->refuse_from_ms ||
           error_set(error, ERR_UNAVAILABLE, "nothing was changed: %s", log->trouble.message);
}

void trouble_set(struct maplog *log, const struct error *error)
{
    g_autoptr(GMutexLocker) held = g_mutex_locker_new(&log->lock);
    if (!error) {
        *log->trouble.message = 0;
        return;
    }
    if (error->code != ERR_UNAVAILABLE && strcmp(error->message, log->trouble.message) != 0)
        log_error("%s", error->message);
    if (!*log->trouble.message || error->code != ERR_UNAVAILABLE)
        log->refuse_from_ms = clock_ms() + (error->code == ERR_UNAVAILABLE ? OUTAGE_PATIENCE_MS : 0);
    log->trouble = *error;
}

void maplog_propose(struct maplog *log, struct proposal *proposal)
{
    struct error error;
    proposal->deadline_ms = clock_ms() + WAIT_MS;
    g_mutex_lock(&log->lock);
    bool queued =
        log_is_open(log, &error) &&
        (log->queue.length < QUEUE_MAX || error_set(&error, ERR_OVERLOADED, "too many changes are waiting"));
    if (queued) {
        g_queue_push_tail(&log->queue, proposal);
        g_cond_signal(&log->wake);
    }
    g_mutex_unlock(&log->lock);
    if (!queued)
        proposal->done(proposal, NULL, &error);
}

struct proposal *queue_take(struct maplog *log, bool only_shared)
{
    g_autoptr(GMutexLocker) held = g_mutex_locker_new(&log->lock);
    const struct proposal *first = g_queue_peek_head(&log->queue);
    return first && (first->command.shares_commit || !only_shared) ? g_queue_pop_head(&log->queue) : NULL;
}

void queue_return(struct maplog *log, GQueue *proposals)
{
    g_autoptr(GMutexLocker) held = g_mutex_locker_new(&log->lock);
    for (GList *link; (link = g_queue_pop_tail_link(proposals));)
        g_queue_push_head_link(&log->queue, link);
}

bool queue_is_empty(struct maplog *log)
{
    g_autoptr(GMutexLocker) held = g_mutex_locker_new(&log->lock);
    return !log->queue.length;
}

void queue_expire(struct maplog *log)
{
    for (;;) {
        struct error error;
        g_mutex_lock(&log->lock);
        struct proposal *first = g_queue_peek_head(&log->queue);
        bool keep = !first ||
                    (log_is_open(log, &error) &&
                     (clock_ms() < first->deadline_ms ||
                      error_set(&error, ERR_OVERLOADED, "nothing was changed: the change waited too long")));
        if (!keep)
            g_queue_pop_head(&log->queue);
        g_mutex_unlock(&log->lock);
        if (keep)
            return;
        first->done(first, NULL, &error);
    }
}

struct awaited {
    struct proposal proposal;
    sem_t done;
    const struct map *map;
    struct error *error;
};

static void awaited_done(struct proposal *proposal, const struct map *map, const struct error *error)
{
    struct awaited *awaited = (struct awaited *)proposal;
    awaited->map = shared_ref(map);
    if (!map)
        *awaited->error = *error;
    sem_post(&awaited->done);
}

const struct map *maplog_commit_prepared(struct maplog *log, const struct command *command, GBytes *change,
                                         struct outcome *outcome, struct error *error)
{
    struct awaited awaited = {{*command, awaited_done, .change = change}, .error = error};
    struct proposal *proposal = &awaited.proposal;
    if (change && g_bytes_get_size(change) > INLINE_MAX &&
        !blob_write(log->zk, log->name, bytes_slice(change), &proposal->blob, error))
        return NULL;
    sem_init(&awaited.done, 0, 0);
    maplog_propose(log, proposal);
    while (sem_wait(&awaited.done) != 0)
        ;
    sem_destroy(&awaited.done);
    if (!awaited.map)
        blob_discard(log->zk, &proposal->blob);
    *outcome = proposal->outcome;
    return awaited.map;
}

const struct map *maplog_newest(struct maplog *log, struct error *error)
{
    return maplog_commit_prepared(log, &(struct command){decide_nothing, .shares_commit = true}, NULL,
                                  &(struct outcome){0}, error);
}
