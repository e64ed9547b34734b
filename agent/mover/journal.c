/* The badge and the parts, as notes in the store. */
#include "agent/mover/state.h"
#include "common/registration/registration.h"
#include "router/feed/router.h"

#define BADGE_NOTE "badge"
#define PART_PREFIX "move-"

/* Takes the note. */
static bool note_write(struct mover *mover, const char *name, json_t *note, struct error *error)
{
    AUTO_BUF text = {0};
    json_object_set_new(note, "format", json_integer(NOTE_FORMAT));
    json_add(&text, note);
    json_decref(note);
    const char *whole = buf_text(&text);
    return (!text.failed || error_no_memory(error)) &&
           mover->options.driver->note(mover->options.driver, name, whole, error);
}

static bool badge_write(struct mover *mover, const struct badge *badge, struct error *error)
{
    return note_write(mover, BADGE_NOTE, badge_json(badge, mover->options.agent), error);
}

static bool notes_load(struct mover *mover, struct error *error);

bool journal_advance(struct mover *mover, const struct map *map, uint64_t attempt, struct error *error)
{
    g_autoptr(GMutexLocker) writing = g_mutex_locker_new(&mover->notes_lock);
    /* The address may lead to another database since the last probe, which must not get this one's badge. */
    if (!notes_load(mover, error))
        return false;
    g_mutex_lock(&mover->lock);
    struct badge badge = mover->badge;
    bool sound = mover->map || error_set(error, ERR_UNAVAILABLE, "%s", mover->refusal.message);
    g_mutex_unlock(&mover->lock);
    if (!sound || (badge.floor.version >= map->mark.version && badge.proven >= attempt))
        return sound;
    badge_advance(&badge, map);
    badge.proven = MAX(badge.proven, attempt);
    if (!badge_write(mover, &badge, error))
        return false;
    LOCKED(&mover->lock);
    mover->badge = badge;
    return true;
}

char *part_name(json_t *passage)
{
    return g_strdup_printf(PART_PREFIX "%lld-%lld-%lld-%lld", passage_number(passage_layout(passage), "id"),
                           passage_number(passage, "transfer"), passage_number(passage, "attempt"),
                           passage_number(passage, "leg"));
}

/* Hold the lock. */
static struct part *part_add(struct mover *mover, json_t *passage, enum side side)
{
    struct driver *driver = mover->options.driver;
    struct part *part = g_new(struct part, 1);
    *part = (struct part){mover, part_name(passage), json_incref(passage), side,
                          driver->session_new(driver, passage, side)};
    g_hash_table_insert(mover->parts, part->name, part);
    return part;
}

struct part *journal_add(struct mover *mover, const struct map *map, json_t *passage, enum side side,
                         struct error *error)
{
    if (!journal_advance(mover, map, 0, error))
        return NULL;
    g_autofree char *name = part_name(passage);
    g_autoptr(GMutexLocker) writing = g_mutex_locker_new(&mover->notes_lock);
    g_mutex_lock(&mover->lock);
    /* Once an attempt is over, a later move of its keys does not wait for parts that it has yet to add. */
    bool fresh =
        !g_hash_table_contains(mover->parts, name) && mover->map && attempt_running(mover->map, passage);
    struct part *part = fresh ? part_add(mover, passage, side) : NULL;
    if (part)
        part->busy = true;
    g_mutex_unlock(&mover->lock);
    if (!part) {
        error_format(error, ERR_UNAVAILABLE, "this attempt is over, or was begun before");
        return NULL;
    }
    if (note_write(mover, name, json_pack("{s:s,s:O}", "side", side_names[side], "passage", passage), error))
        return part;
    /* The note may have been written all the same. */
    part_yield(part);
    return NULL;
}

bool journal_remove(struct part *part, struct error *error)
{
    struct mover *mover = part->mover;
    struct driver *driver = mover->options.driver;
    g_autoptr(GMutexLocker) writing = g_mutex_locker_new(&mover->notes_lock);
    if (!driver->note(driver, part->name, NULL, error))
        return false;
    g_mutex_lock(&mover->lock);
    g_hash_table_remove(mover->parts, part->name);
    g_cond_broadcast(&mover->changed);
    g_mutex_unlock(&mover->lock);
    driver->session_free(part->session);
    json_decref(part->passage);
    shared_unref(part->proof);
    g_free(part->name);
    g_free(part);
    return true;
}

/* Gives a new store its badge, and a new name to one that was restored, so that the directory knows. */
static bool badge_load(struct mover *mover, json_t *notes, struct badge *badge, struct error *error)
{
    const char *agent = mover->options.agent;
    json_t *text = json_object_get(notes, BADGE_NOTE);
    g_autoptr(json_t) note = text ? note_read(json_string_value(text), error) : NULL;
    if (text && !(note && badge_read(note, agent, badge, error)))
        return false;
    AUTO_MAP map = cell_acquire(&mover->router->cell);
    if (text &&
        !(map && badge_admits(badge, map, &(struct error){0}) && badge_is_outdated(badge, map, agent)))
        return true;
    badge->disk = random_id() | 1;
    return badge_write(mover, badge, error);
}

/* Hold the lock. */
static bool parts_load(struct mover *mover, json_t *notes, struct error *error)
{
    const char *name;
    json_t *text;
    json_object_foreach (notes, name, text) {
        if (!g_str_has_prefix(name, PART_PREFIX) || g_hash_table_contains(mover->parts, name))
            continue;
        g_autoptr(json_t) note = note_read(json_string_value(text), error);
        if (!note)
            return false;
        g_autofree char *expected = part_name(json_object_get(note, "passage"));
        if (!g_str_equal(name, expected))
            return error_set(error, ERR_CORRUPT, "the note %s is damaged", name);
        bool receives = g_strcmp0(json_string_value(json_object_get(note, "side")), "target") == 0;
        part_add(mover, json_object_get(note, "passage"), receives ? SIDE_TARGET : SIDE_SOURCE);
    }
    return true;
}

/* Hold the notes' lock. */
static bool notes_load(struct mover *mover, struct error *error)
{
    const struct mover_options *options = &mover->options;
    g_autoptr(json_t) notes = json_object();
    if (!options->driver->notes(options->driver, notes, error))
        return false;
    struct badge badge = {0};
    bool ok = badge_load(mover, notes, &badge, error);
    LOCKED(&mover->lock);
    ok = ok && parts_load(mover, notes, error);
    if (ok && badge.disk != mover->badge.disk)
        options->fitness(mover->fit, options->context);
    mover->badge = ok ? badge : (struct badge){0};
    mover_review(mover);
    return ok;
}

bool mover_probe(struct mover *mover, struct error *error)
{
    g_autoptr(GMutexLocker) reading = g_mutex_locker_new(&mover->notes_lock);
    if (!notes_load(mover, error))
        return false;
    LOCKED(&mover->lock);
    GHashTableIter each;
    void *part;
    for (g_hash_table_iter_init(&each, mover->parts); g_hash_table_iter_next(&each, NULL, &part);)
        if (!((struct part *)part)->busy)
            ((struct part *)part)->failed = false;
    parts_tend(mover);
    return true;
}
