/* The log's thread: waits for news or proposals, brings itself up to date, then commits. */
#include "common/loop/loop.h"
#include "common/registration/registration.h"
#include "common/telemetry/log.h"
#include "directory/maplog/log.h"
#include "directory/ops/commands.h"
#include "router/base/clock.h"

#define CONFIRM_MS 1000 /* watches say nothing when all is quiet, so the head is also read this often */
#define FRESH_MS 4000
#define RETRY_MS 250

static void on_zookeeper(const char *path, void *context)
{
    struct maplog *log = context;
    g_autoptr(GMutexLocker) held = g_mutex_locker_new(&log->lock);
    if (!path)
        log->fresh_until_ms = 0;
    else if (g_str_has_prefix(path, AGENTS_PATH "/"))
        g_hash_table_add(log->changed_agents, g_strdup(path + strlen(AGENTS_PATH "/")));
    log->news |= !path                                 ? NEWS_ALL
                 : strcmp(path, HEAD_PATH) == 0        ? NEWS_HEAD
                 : strcmp(path, TURNS_PATH) == 0       ? NEWS_TURNS
                 : strcmp(path, DIRECTORIES_PATH) == 0 ? NEWS_DIRECTORIES
                                                       : NEWS_AGENTS;
    g_cond_signal(&log->wake);
}

static bool news_take(struct maplog *log, unsigned kind)
{
    g_mutex_lock(&log->lock);
    log->unread |= log->news;
    log->news = 0;
    g_mutex_unlock(&log->lock);
    bool has = log->unread & kind;
    log->unread &= ~kind;
    return has;
}

void log_confirm(struct maplog *log, int64_t asked_ms)
{
    log->fresh_until_ms = asked_ms + FRESH_MS;
}

/* A server that is cut off from its leader goes on answering reads, so only a write shows that we are
 * current. */
static bool freshness_prove(struct maplog *log, struct error *error)
{
    int64_t asked_ms = clock_ms();
    if (log->fresh_until_ms - asked_ms > FRESH_MS - CONFIRM_MS)
        return true;
    struct zk_op check = zk_op(ZK_CHECK, HEAD_PATH);
    if (!zk_ok(zk_commit(log->zk, &check, 1), check.path, error))
        return false;
    /* Any commit before that has fired our watch by now. */
    if (news_take(log, NEWS_HEAD) && !log_catch_up(log, error))
        return false;
    log_confirm(log, asked_ms);
    return true;
}

static bool attach(struct maplog *log, uint64_t connection, struct error *error)
{
    static const char *const folders[] = {AGENTS_PATH,      LOG_PATH,   BLOBS_PATH,
                                          DIRECTORIES_PATH, TURNS_PATH, NULL};
    if (!zk_prepare(log->zk, log->options, folders, error))
        return false;
    log->connection = connection;
    log->unread = NEWS_ALL;
    g_hash_table_remove_all(log->registered);
    return true;
}

static bool refresh_all(struct maplog *log, bool with_head, struct error *error)
{
    struct zk_status status = zk_status(log->zk);
    bool attaching = status.connection != log->connection;
    if (!status.connected)
        return zk_ok(ZK_NOT_SENT, "", error);
    if (attaching && !attach(log, status.connection, error))
        return false;
    if (news_take(log, NEWS_TURNS) && !turns_refresh(log, error))
        return false;
    if ((with_head || attaching) &&
        (news_take(log, NEWS_HEAD) || clock_ms() - log->head_read_ms >= CONFIRM_MS) &&
        !(log_catch_up(log, error) && freshness_prove(log, error)))
        return false;
    if (news_take(log, NEWS_DIRECTORIES) && !presence_refresh(log, error))
        return false;
    /* After the head: ZooKeeper reports changes in order, so these registrations are at least as new as
     * those behind any version read. That lets every directory record them without undoing another's work. */
    if (news_take(log, NEWS_AGENTS)) {
        shared_unref(g_steal_pointer(&log->agents_compared));
        if (!agents_refresh(log, error))
            return false;
    }
    /* Also now and then: an agent on a new disk is accepted once it holds nothing. */
    if (log->agents_compared != log_map(log)->agents || clock_ms() >= log->compare_ms) {
        log->compare_ms = clock_ms() + CONFIRM_MS;
        shared_unref(log->agents_compared);
        log->agents_compared = shared_ref(log_map(log)->agents);
        log->membership_due = membership_differs(log_map(log), log->registered);
    }
    /* Had the connection changed meanwhile, some of that might be from another ZooKeeper. */
    return zk_status(log->zk).connection == log->connection || zk_ok(ZCONNECTIONLOSS, "", error);
}

bool log_refresh(struct maplog *log, bool with_head, struct error *error)
{
    if (refresh_all(log, with_head, error))
        return true;
    log->connection = 0;
    return false;
}

/* Returns early on news, and on a proposal if `for_work`. */
static void wait_until(struct maplog *log, int64_t until_ms, bool for_work)
{
    g_autoptr(GMutexLocker) held = g_mutex_locker_new(&log->lock);
    while (!log->stopping && !log->news && !(for_work && log->queue.length) &&
           g_cond_wait_until(&log->wake, &log->lock, until_ms * 1000))
        ;
}

void log_pause(struct maplog *log, int64_t until_ms)
{
    /* Moves what has come so far aside, so that only fresh news ends the pause. */
    news_take(log, 0);
    queue_expire(log);
    wait_until(log, until_ms, false);
}

static bool round_run(struct maplog *log, bool *streak, struct error *error)
{
    /* Right after our own commit the head is known, and the next commit checks it anyway. */
    if (!log_refresh(log, !*streak || queue_is_empty(log), error))
        return false;
    *streak = false;
    trouble_set(log, NULL);
    if (!log->membership_due && queue_is_empty(log)) {
        if (!log->ready)
            log_info("serving version %" PRIu64 " of cluster %016" PRIx64, log_map(log)->mark.version,
                     log_map(log)->mark.cluster);
        log->ready = true;
        if (!turn_release(log, error))
            return false;
        if (!log->unread)
            wait_until(log, log->head_read_ms + CONFIRM_MS, true);
        return true;
    }
    if (!turn_is_ours(log)) {
        if (!turn_request(log, 0, error))
            return false;
        queue_expire(log);
        if (!log->unread)
            wait_until(log, clock_ms() + RETRY_MS, false);
        return true;
    }
    uint64_t version = log_map(log)->mark.version;
    bool ok = log_commit(log, error);
    *streak = log_map(log)->mark.version > version;
    return ok;
}

static void *log_run(void *argument)
{
    struct maplog *log = argument;
    bool streak = false;
    while (!log->stopping) {
        struct error error;
        if (round_run(log, &streak, &error))
            continue;
        log->connection = 0;
        log->fresh_until_ms = 0;
        log->planner = false;
        trouble_set(log, &error);
        if (error.code != ERR_UNAVAILABLE)
            presence_withdraw(log);
        if (!log->ready && (error.code == ERR_FORBIDDEN || error.code == ERR_UNSUPPORTED))
            loop_quit(EXIT_FAILURE);
        log_pause(log, clock_ms() + (error.code == ERR_UNAVAILABLE ? RETRY_MS : CONFIRM_MS));
    }
    queue_expire(log);
    return NULL;
}

struct maplog *maplog_start(const struct zk_options *options, struct maplog_settings settings,
                            maplog_listener *listener, void *context)
{
    struct maplog *log = g_new0(struct maplog, 1);
    log->options = options;
    log->settings = settings;
    log->listener = listener;
    log->context = context;
    /* Names sort by age, so a new directory does not take the planning from a running one. */
    g_snprintf(log->name, sizeof log->name, "%012" PRIx64 "-%016" PRIx64, (uint64_t)g_get_real_time() / 1000,
               random_id());
    log->roster = roster_new();
    log->random = g_rand_new();
    log->registered = g_hash_table_new(g_str_hash, g_str_equal);
    log->changed_agents = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    log->peers = g_hash_table_new(g_str_hash, g_str_equal);
    log->ledger = ledger_new();
    log->zk = zk_start(options, on_zookeeper, log);
    log->thread = g_thread_new("maplog", log_run, log);
    log->janitor = g_thread_new("janitor", janitor_run, log);
    return log;
}

void maplog_stop(struct maplog *log)
{
    g_mutex_lock(&log->lock);
    log->stopping = true;
    g_cond_signal(&log->wake);
    g_cond_signal(&log->janitor_wake);
    g_mutex_unlock(&log->lock);
    zk_stop(log->zk);
    g_thread_join(log->thread);
    g_thread_join(log->janitor);
}

struct cell *maplog_cell(struct maplog *log)
{
    return &log->cell;
}

bool maplog_is_ready(struct maplog *log, struct error *error)
{
    if (log->ready)
        return true;
    g_autoptr(GMutexLocker) held = g_mutex_locker_new(&log->lock);
    return error_set(error, ERR_UNAVAILABLE, "the directory has no map yet: %s",
                     *log->trouble.message ? log->trouble.message : "it is loading");
}

bool maplog_is_stale(struct maplog *log)
{
    return clock_ms() >= log->fresh_until_ms;
}

bool maplog_is_planner(struct maplog *log)
{
    return log->planner && !maplog_is_stale(log);
}

GPtrArray *maplog_notes(struct maplog *log, enum ledger_part part)
{
    g_autoptr(GMutexLocker) held = g_mutex_locker_new(&log->state_lock);
    return ledger_list(log->ledger, part);
}

json_t *maplog_operation(struct maplog *log, uint64_t id, bool *running)
{
    g_autoptr(GMutexLocker) held = g_mutex_locker_new(&log->state_lock);
    return ledger_operation(log->ledger, id, running);
}
