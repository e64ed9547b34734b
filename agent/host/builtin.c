#include "agent/host/builtin.h"

#include "agent/replica/pulse.h"
#include "agent/store/builtin/rows.h"
#include "common/loop/outbound.h"
#include "common/telemetry/log.h"
#include "router/base/clock.h"
#include "router/feed/router.h"

#define JOBS_MAX 8192
#define JOB_BYTES_MAX (64 * 1024 * 1024)

/* The saved map is used only if no directory answers by then, as a newer one may show the folder to be old.
 */
#define CACHE_AFTER_MS 2000

struct event {
    enum { EVENT_JOB, EVENT_PARCEL, EVENT_TASK, EVENT_LETTER, EVENT_LEAVE, EVENT_WAKE } kind;
    void *subject;
};

struct builtin {
    struct replica_host host;
    struct store_options options;
    struct storage *storage;
    struct replica *replica;
    struct partdir_router *router;
    struct workers *lanes[LANE_COUNT];
    struct workers *readers;
    GThread *thread;
    struct outbound *beats;   /* a thread and connections of their own */
    struct outbound *letters; /* apart from forwarded requests, which may be thousands */
    _Atomic uint64_t disk;
    _Atomic uint64_t cluster;
    atomic_bool confirmed; /* a directory has brought the map up to its own */
    atomic_uint directory_turn;
    atomic_uint jobs;
    atomic_size_t job_bytes;
    bool fit;
    atomic_bool faulted;

    GMutex lock; /* guards the rest */
    GCond wake;
    GArray *events;
    bool stopping;
};

/* Unlike clock_ms() it runs while the machine is suspended, as a lease must. */
static int64_t lease_clock_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static void post(struct builtin *store, struct event event)
{
    g_mutex_lock(&store->lock);
    bool first = !store->events->len;
    g_array_append_val(store->events, event);
    g_mutex_unlock(&store->lock);
    if (first)
        g_cond_signal(&store->wake);
}

struct errand {
    struct builtin *store;
    void *subject;
};

static struct errand *errand_new(struct builtin *store, void *subject)
{
    return g_memdup2(&(struct errand){store, subject}, sizeof(struct errand));
}

static void task_work(void *context)
{
    g_autofree struct errand *errand = context;
    struct task *task = errand->subject;
    task->run(task);
    post(errand->store, (struct event){EVENT_TASK, task});
}

static void host_work(struct replica_host *host, struct task *task)
{
    struct builtin *store = (struct builtin *)host;
    workers_submit(store->lanes[task->lane], task_work, errand_new(store, task));
}

static void letter_finish(struct letter *letter, CURL *curl, CURLcode result)
{
    letter->status = http_result(curl, result);
    letter->problem = curl_easy_strerror(result);
}

static void letter_answered(CURL *curl, CURLcode result, void *context)
{
    g_autofree struct errand *errand = context;
    struct letter *letter = errand->subject;
    letter_finish(letter, curl, result);
    if (!letter->address && letter->status != 200)
        errand->store->directory_turn++;
    post(errand->store, (struct event){EVENT_LETTER, letter});
}

static void beat_answered(CURL *curl, CURLcode result, void *context)
{
    g_autofree struct errand *errand = context;
    letter_finish(errand->subject, curl, result);
    pulse_answered(replica_pulse(errand->store->replica), errand->subject, lease_clock_ms());
}

static void letter_post(struct builtin *store, struct outbound *outbound, struct letter *letter,
                        outbound_done *done)
{
    AUTO_BUF url = {0};
    if (letter->address)
        buf_printf(&url, "http://%s", letter->address);
    else
        router_directory(store->router, store->directory_turn, &url);
    bool known = url.len;
    buf_add_text(&url, letter->path);
    CURL *curl = outbound_handle(outbound);
    curl_easy_setopt(curl, CURLOPT_URL, known ? buf_text(&url) : NULL);
    http_post(curl, buf_slice(&letter->body), &letter->reply, letter->timeout_ms);
    outbound_send(outbound, curl, done, errand_new(store, letter));
}

static void host_send(struct replica_host *host, struct letter *letter)
{
    struct builtin *store = (struct builtin *)host;
    letter_post(store, store->letters, letter, letter_answered);
}

static void host_beat(struct replica_host *host, struct letter *letter)
{
    struct builtin *store = (struct builtin *)host;
    letter_post(store, store->beats, letter, beat_answered);
}

static void beats_tick(void *context)
{
    struct builtin *store = context;
    pulse_tick(replica_pulse(store->replica), lease_clock_ms());
    outbound_at(store->beats, clock_ms() + PULSE_TICK_MS, beats_tick, store);
}

static void host_wake(struct replica_host *host)
{
    post((struct builtin *)host, (struct event){EVENT_WAKE});
}

static void host_consult(struct replica_host *host, const char *address)
{
    g_autofree char *url = g_strconcat("http://", address, NULL);
    router_consult(((struct builtin *)host)->router, url);
}

static void host_judge(struct replica_host *host, const struct identity *identity,
                       const struct error *problem)
{
    struct builtin *store = (struct builtin *)host;
    store->cluster = identity->floor.cluster;
    /* A map that is only behind says nothing about the folder, and a directory deals with a new one. */
    bool fit = !problem || problem->code == ERR_BEHIND || problem->code == ERR_UNAVAILABLE;
    bool faulted = problem && problem->code != ERR_BEHIND;
    if (faulted && !store->faulted)
        log_error("%s", problem->message);
    store->faulted = faulted;
    if (fit == store->fit && identity->disk == store->disk)
        return;
    store->disk = identity->disk;
    store->fit = fit;
    store->options.fitness(fit, store->options.context);
}

static void event_take(struct builtin *store, struct event event)
{
    if (event.kind == EVENT_JOB)
        replica_take_job(store->replica, event.subject);
    else if (event.kind == EVENT_PARCEL)
        replica_take_parcel(store->replica, event.subject);
    else if (event.kind == EVENT_TASK)
        ((struct task *)event.subject)->done(event.subject);
    else if (event.kind == EVENT_LETTER)
        ((struct letter *)event.subject)->done(event.subject);
    else if (event.kind == EVENT_LEAVE)
        replica_leave(store->replica);
}

static void *replica_run(void *argument)
{
    struct builtin *store = argument;
    g_autoptr(GArray) events = g_array_new(FALSE, FALSE, sizeof(struct event));
    int64_t wake_ms = 0, cache_ms = clock_ms() + CACHE_AFTER_MS;
    for (;;) {
        g_mutex_lock(&store->lock);
        while (!store->events->len && !store->stopping && clock_ms() < wake_ms)
            g_cond_wait_until(&store->wake, &store->lock, wake_ms * 1000);
        GArray *empty = g_array_set_size(events, 0);
        events = store->events;
        store->events = empty;
        bool stopping = store->stopping;
        g_mutex_unlock(&store->lock);
        if (stopping)
            return NULL;

        int64_t now_ms = lease_clock_ms();
        replica_set_time(store->replica, now_ms, g_get_real_time() / 1000);
        AUTO_MAP map = store->confirmed || clock_ms() >= cache_ms ? cell_acquire(&store->router->cell) : NULL;
        if (map)
            replica_take_map(store->replica, map);
        for (size_t i = 0; i < events->len; i++)
            event_take(store, g_array_index(events, struct event, i));
        wake_ms = replica_round(store->replica) - lease_clock_ms() + clock_ms();
    }
}

static void on_map(const struct partdir_event *event, void *context)
{
    struct builtin *store = context;
    (void)event;
    if (!store->router->stale)
        store->confirmed = true;
    post(store, (struct event){EVENT_WAKE});
}

static bool folder_open(struct builtin *store, struct identity *identity, struct error *error)
{
    const char *folder = store->options.folder;
    g_autofree char *rows = g_build_filename(folder, "rows", NULL);
    if (g_mkdir_with_parents(folder, 0700) != 0)
        return error_set(error, ERR_UNAVAILABLE, "%m");
    if ((store->storage = storage_open(rows, layout_expired, error)))
        return identity_load(store->storage, store->options.agent, identity, error);
    return strstr(error->message, "/LOCK") && strstr(error->message, "temporarily unavailable")
               ? error_set(error, ERR_CONFLICT, "another agent is using it")
               : false;
}

struct builtin *builtin_open(const struct store_options *options, struct error *error)
{
    g_autofree struct builtin *store = g_new0(struct builtin, 1);
    store->host = (struct replica_host){host_work, host_send, host_judge, host_beat, host_wake, host_consult};
    store->options = *options;
    store->fit = true;
    struct identity identity;
    g_autofree char *cache = g_build_filename(options->folder, "map", NULL);
    struct partdir_options following = {sizeof following, options->token, cache,
                                        .stale_after_ms = STALE_AFTER_MS};
    if (!folder_open(store, &identity, error) ||
        !(store->router = router_start(NULL, &following, true, error))) {
        g_clear_pointer(&store->storage, storage_close);
        error_prefix(error, "cannot use the data folder %s", options->folder);
        return NULL;
    }
    store->disk = identity.disk;
    store->cluster = identity.floor.cluster;
    store->events = g_array_new(FALSE, FALSE, sizeof(struct event));
    store->lanes[LANE_BRIEF] = workers_new(3, UINT_MAX);
    store->lanes[LANE_SCAN] = workers_new(3, UINT_MAX);
    store->lanes[LANE_COMPACTION] = workers_new(1, UINT_MAX);
    store->readers = workers_new(8, UINT_MAX);
    store->letters = outbound_start(options->token);
    store->beats = outbound_start(options->token);
    store->replica = replica_new(&store->host, store->storage, &identity, lease_clock_ms());
    outbound_at(store->beats, 0, beats_tick, store);
    router_watch(store->router, PARTDIR_EVENT_VERSION | PARTDIR_EVENT_FRESH, NULL, on_map, store);
    store->thread = g_thread_new("replica", replica_run, store);
    return g_steal_pointer(&store);
}

void builtin_leave(struct builtin *store)
{
    post(store, (struct event){EVENT_LEAVE});
}

bool builtin_has_left(void *store)
{
    return replica_departure(((struct builtin *)store)->replica) == DEPARTED;
}

void builtin_stop(struct builtin *store)
{
    g_mutex_lock(&store->lock);
    store->stopping = true;
    g_cond_signal(&store->wake);
    g_mutex_unlock(&store->lock);
    g_thread_join(store->thread);
}

uint64_t builtin_disk(const struct builtin *store)
{
    return store->disk;
}

bool builtin_is_faulted(const struct builtin *store)
{
    return store->faulted;
}

uint64_t builtin_cluster(const struct builtin *store)
{
    return store->cluster;
}

struct partdir_router *builtin_router(const struct builtin *store)
{
    return store->router;
}

bool builtin_try_read(struct builtin *store, struct row_request *request)
{
    return !request->writing && replica_read(store->replica, request, false, lease_clock_ms());
}

/* Counts a job while it is in the store. */
struct counted {
    struct row_job job;
    struct builtin *store;
    struct row_job *inner;
    size_t bytes;
};

static void counted_done(struct row_job *job)
{
    g_autofree struct counted *counted = (struct counted *)job;
    counted->store->jobs--;
    counted->store->job_bytes -= counted->bytes;
    counted->inner->done(counted->inner);
}

static void read_work(void *context)
{
    struct counted *counted = context;
    if (replica_read(counted->store->replica, counted->job.request, true, lease_clock_ms()))
        counted_done(&counted->job);
    else
        post(counted->store, (struct event){EVENT_JOB, counted});
}

void builtin_submit(struct builtin *store, struct row_job *job)
{
    struct row_request *request = job->request;
    struct counted *counted = g_new(struct counted, 1);
    *counted = (struct counted){{request, counted_done}, store, job, row_request_bytes(request)};
    bool fits = atomic_fetch_add(&store->job_bytes, counted->bytes) + counted->bytes <= JOB_BYTES_MAX;
    if (++store->jobs > JOBS_MAX || !fits) {
        for (uint32_t i = 0; i < request->count; i++)
            row_group_fail(&request->groups[i],
                           &(struct error){ERR_OVERLOADED, "the owner has too many requests waiting"});
        counted_done(&counted->job);
    } else if (request->writing) {
        post(store, (struct event){EVENT_JOB, counted});
    } else {
        workers_submit(store->readers, read_work, counted);
    }
}

void builtin_receive(struct builtin *store, struct parcel *parcel)
{
    post(store, (struct event){EVENT_PARCEL, parcel});
}

bool builtin_beat(struct builtin *store, struct slice beat, struct buf *reply, struct error *error)
{
    return pulse_receive(replica_pulse(store->replica), beat, reply, lease_clock_ms(), error);
}

static bool view_reaches(struct builtin *store, uint64_t version)
{
    AUTO_MAP map = replica_map(store->replica);
    return map && map->mark.version >= version;
}

bool builtin_has_rows(struct builtin *store, uint32_t table, uint64_t min_version, bool *out,
                      struct error *error)
{
    for (int64_t deadline_ms = clock_ms() + HOLD_MS / 2;
         !view_reaches(store, min_version) && clock_ms() < deadline_ms;)
        g_usleep(1000);
    AUTO_MAP map = replica_map(store->replica);
    if (!map)
        return error_set(error, ERR_UNAVAILABLE, "the agent cannot vouch for its data folder");
    AUTO_BUF from = {0};
    AUTO_BUF to = {0};
    layout_table(&from, table);
    layout_table(&to, table + 1);
    struct cursor *cursor = cursor_open(store->storage, buf_slice(&to));
    struct record record;
    for (*out = cursor_seek(cursor, buf_slice(&from), &record); *out && !record_is_row(&record);)
        *out = cursor_next(cursor, &record);
    return cursor_close(cursor, error);
}

struct storage *builtin_storage(const struct builtin *store)
{
    return store->storage;
}
