/* The target's side of a passage. It does as the source asks, as long as its own map agrees. */
#include "agent/mover/service.h"
#include "agent/mover/state.h"

#define QUIET_WAIT_MS 2500

/* A map that is not older than the passage, and on which its keys may come here; or NULL. */
static const struct map *passage_admit(struct mover *mover, json_t *passage, struct error *error)
{
    const char *agent = mover->options.agent;
    AUTO_MAP map =
        passage
            ? mover_map(mover, MAX(passage_number(passage, "attempt"), passage_number(passage, "version")),
                        error)
            : NULL;
    if (!map)
        return NULL;
    if (map->mark.cluster != word_at(passage, "cluster") ||
        g_strcmp0(passage_agent(passage, "target"), agent) != 0 || !passage_is_foreign(map, passage, agent)) {
        error_format(error, ERR_UNAVAILABLE, "by its map these keys cannot come to it");
        return NULL;
    }
    return parts_await_clear(mover, passage, error) ? g_steal_pointer(&map) : NULL;
}

json_t *serve_judge(struct mover *mover, const char *subject, struct slice body, struct error *error)
{
    (void)subject;
    size_t head = body.len ? strnlen((const char *)body.data, body.len) : 0,
           skipped = MIN(head + 1, body.len);
    g_autoptr(json_t) passage = json_read_object(slice_of(body.data, head), error);
    AUTO_MAP map = passage_admit(mover, passage, error);
    if (!map)
        return NULL;
    struct driver *driver = mover->options.driver;
    g_autoptr(json_t) found = json_array();
    g_autoptr(json_t) obstacles = json_array();
    struct session *session = driver->session_new(driver, passage, SIDE_TARGET);
    bool ok = driver->judge(session, slice_of(body.data + skipped, body.len - skipped), found, error);
    driver->session_free(session);
    obstacles_sign(mover, found, obstacles);
    return ok ? json_pack("{s:O}", "obstacles", obstacles) : NULL;
}

json_t *serve_open(struct mover *mover, const char *subject, struct slice body, struct error *error)
{
    (void)subject;
    g_autoptr(json_t) passage = json_read_object(body, error);
    AUTO_MAP map = passage_admit(mover, passage, error);
    struct part *part = map ? journal_add(mover, map, passage, SIDE_TARGET, error) : NULL;
    if (!part)
        return NULL;
    bool opened = part->opened = mover->options.driver->open(part->session, error);
    part_yield(part);
    return opened ? json_object() : NULL;
}

json_t *serve_apply(struct mover *mover, const char *subject, struct slice body, struct error *error)
{
    g_mutex_lock(&mover->lock);
    struct part *part = g_hash_table_lookup(mover->parts, subject);
    bool ready = part && !part->busy && part->side == SIDE_TARGET && part->opened && mover->map &&
                 mover->options.driver->apply;
    if (ready)
        part->busy = true;
    g_mutex_unlock(&mover->lock);
    if (!ready) {
        error_format(error, ERR_UNAVAILABLE, "it is not receiving these keys, perhaps after a restart");
        return NULL;
    }
    bool applied = part->opened = mover->options.driver->apply(part->session, body, error);
    part_yield(part);
    return applied ? json_object() : NULL;
}

json_t *serve_prove(struct mover *mover, const char *subject, struct slice body, struct error *error)
{
    (void)subject;
    g_autoptr(json_t) attempt = json_read_object(body, error);
    uint64_t version = passage_number(attempt, "attempt");
    AUTO_MAP map = attempt ? mover_map(mover, version, error) : NULL;
    return map && journal_advance(mover, map, version, error) ? json_object() : NULL;
}

json_t *serve_quiet(struct mover *mover, const char *subject, struct slice body, struct error *error)
{
    (void)body, (void)error;
    LOCKED(&mover->lock);
    int64_t deadline_ms = clock_ms() + QUIET_WAIT_MS;
    while (g_hash_table_contains(mover->parts, subject) && mover_wait(mover, deadline_ms))
        ;
    return json_object();
}
