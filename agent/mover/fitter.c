/* Keeping the store's fences in line with the map's tables. */
#include "agent/mover/state.h"
#include "common/labels/labels.h"
#include "common/telemetry/log.h"

#define RETRY_MS 2000

bool table_install(struct mover *mover, uint32_t id, struct error *error)
{
    struct driver *driver = mover->options.driver;
    /* The map is taken under the lock, so that an older definition is never installed over a newer one. */
    LOCKED(&mover->install_lock);
    AUTO_MAP map = mover_map(mover, 0, error);
    const struct table *table = map ? map_table_by_id(map, id) : NULL;
    if (!table)
        return map;
    g_autoptr(json_t) layout = layout_json(table);
    /* A store that has a table's fence belongs to its cluster. */
    return journal_advance(mover, map, 0, error) &&
           (!driver->install || driver->install(driver, map->mark.cluster, layout, error));
}

/* Each table that the agent may hold, by id, to its settings. */
static json_t *wanted_json(const struct mover *mover, const struct map *map)
{
    const struct agent *self = map_agent(map, map_agent_slot(map, slice_text(mover->options.agent)));
    json_t *wanted = json_object();
    const struct table *table;
    PAGED_EACH (table, map->tables) {
        if (table->def.store != mover->options.store || !labels_match(table->def.policy.labels, self))
            continue;
        g_autofree char *id = g_strdup_printf("%u", table->id);
        json_object_set_new(wanted, id, json_string(table->def.policy.settings));
    }
    json_object_set_new(wanted, "disk", word_json(self->disk));
    return wanted;
}

static bool fences_fit(struct mover *mover, const struct map *map, json_t *wanted, struct error *error)
{
    struct driver *driver = mover->options.driver;
    /* First, as a table that was dropped and made again would otherwise have two fences. */
    bool ok = driver->uninstall(driver, map, error);
    const struct table *table;
    PAGED_EACH (table, map->tables) {
        g_autofree char *id = g_strdup_printf("%u", table->id);
        struct error failure;
        if (json_object_get(wanted, id) && !table_install(mover, table->id, &failure))
            ok = error_set(error, failure.code, "table %s: %s", table->def.name, failure.message);
    }
    return ok;
}

void *fitter_run(void *argument)
{
    struct mover *mover = argument;
    json_t *fitted = NULL;
    struct error logged = {0}, error;
    for (uint64_t version = 0;;) {
        AUTO_MAP map = mover_map(mover, version, &error);
        if (!map)
            continue;
        g_autoptr(json_t) wanted = wanted_json(mover, map);
        if (json_equal(wanted, fitted) || fences_fit(mover, map, wanted, &error)) {
            json_decref(fitted);
            fitted = g_steal_pointer(&wanted);
            version = map->mark.version + 1;
            continue;
        }
        g_clear_pointer(&fitted, json_decref);
        if (strcmp(error.message, logged.message) != 0)
            log_warn("the fences are not as they should be yet: %s", error.message);
        logged = error;
        g_usleep(RETRY_MS * 1000L);
    }
    return NULL;
}
