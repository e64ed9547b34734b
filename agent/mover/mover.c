#include "agent/mover/state.h"
#include "common/telemetry/log.h"
#include "router/feed/router.h"

#define SENDERS 16
#define SETTLERS 4
#define MAP_WAIT_MS 3000
#define TELL_MS 2000

bool mover_wait(struct mover *mover, int64_t deadline_ms)
{
    return clock_ms() < deadline_ms && g_cond_wait_until(&mover->changed, &mover->lock, deadline_ms * 1000);
}

static void senders_start(struct mover *mover)
{
    json_t *running = json_object();
    const struct table *table;
    PAGED_EACH (table, mover->map->tables) {
        for (uint32_t i = 0; table->def.store == mover->options.store && i < table_transfer_count(table);
             i++) {
            const struct transfer *transfer = table->transfers->at[i];
            if (!transfer->attempt)
                continue;
            g_autofree char *name =
                g_strdup_printf("%u-%u-%" G_GUINT64_FORMAT, table->id, transfer->id, transfer->attempt);
            json_object_set(running, name, json_true());
            if (!json_object_get(mover->attempts, name))
                sender_start(mover, mover->map, table, transfer);
        }
    }
    json_decref(mover->attempts);
    mover->attempts = running;
}

void mover_review(struct mover *mover)
{
    const struct mover_options *options = &mover->options;
    AUTO_MAP map = mover->confirmed ? cell_acquire(&mover->router->cell) : NULL;
    struct error refusal = {ERR_BEHIND, "the agent has yet to hear from its store or from a directory"};
    bool known = map && mover->badge.disk;
    bool fit = !known || badge_admits(&mover->badge, map, &refusal);
    bool sound = known && fit && badge_is_sound(&mover->badge, map, options->agent, &refusal);
    fit = fit && !(known && badge_is_outdated(&mover->badge, map, options->agent));
    if (!sound && (!fit || refusal.code != ERR_BEHIND) &&
        strcmp(refusal.message, mover->refusal.message) != 0)
        log_error("nothing will be moved: %s", refusal.message);
    mover->refusal = refusal;
    if (fit != mover->fit)
        options->fitness(mover->fit = fit, options->context);
    shared_unref(mover->map);
    mover->map = sound ? g_steal_pointer(&map) : NULL;
    if (sound) {
        parts_tend(mover);
        senders_start(mover);
    }
    g_cond_broadcast(&mover->changed);
}

static void on_map(const struct partdir_event *event, void *context)
{
    (void)event;
    struct mover *mover = context;
    LOCKED(&mover->lock);
    mover->confirmed |= !mover->router->stale;
    mover_review(mover);
}

const struct map *mover_map(struct mover *mover, uint64_t version, struct error *error)
{
    LOCKED(&mover->lock);
    for (int64_t deadline_ms = clock_ms() + MAP_WAIT_MS; !mover->map || mover->map->mark.version < version;) {
        if (!mover_wait(mover, deadline_ms)) {
            error_format(error, ERR_UNAVAILABLE, "%s",
                         mover->map ? "its map is behind" : mover->refusal.message);
            return NULL;
        }
    }
    return shared_ref(mover->map);
}

bool mover_tell(struct mover *mover, CURL *curl, unsigned *failures, const char *path, json_t *body,
                struct error *error)
{
    AUTO_BUF url = {0};
    AUTO_BUF text = {0};
    router_directory(mover->router, *failures, &url);
    if (!url.len)
        return error_set(error, ERR_UNAVAILABLE, "no directory is known");
    buf_add_text(&url, path);
    json_add(&text, body);
    g_autoptr(json_t) reply = call_post(curl, buf_text(&url), buf_slice(&text), TELL_MS, error);
    *failures += !reply;
    return reply;
}

struct mover *mover_start(const struct mover_options *options, struct error *error)
{
    struct partdir_options following = {sizeof following, options->token, .stale_after_ms = STALE_AFTER_MS};
    struct partdir_router *router = router_start(NULL, &following, false, error);
    if (!router)
        return NULL;
    struct mover *mover = g_new(struct mover, 1);
    *mover = (struct mover){*options,
                            router,
                            outbound_start(options->token),
                            workers_new(SENDERS, UINT_MAX),
                            workers_new(SETTLERS, UINT_MAX),
                            workers_new(SETTLERS, UINT_MAX),
                            .fit = true,
                            .parts = g_hash_table_new(g_str_hash, g_str_equal)};
    router_watch(router, PARTDIR_EVENT_VERSION | PARTDIR_EVENT_FRESH, NULL, on_map, mover);
    if (options->driver->install)
        g_thread_unref(g_thread_new("fitter", fitter_run, mover));
    if (options->driver->tenants)
        g_thread_unref(g_thread_new("sizer", sizer_run, mover));
    return mover;
}

uint64_t mover_disk(struct mover *mover)
{
    LOCKED(&mover->lock);
    return mover->badge.disk;
}

uint64_t mover_cluster(struct mover *mover)
{
    LOCKED(&mover->lock);
    return mover->badge.floor.cluster;
}

struct partdir_router *mover_router(const struct mover *mover)
{
    return mover->router;
}
