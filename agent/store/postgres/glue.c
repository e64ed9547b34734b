#include "agent/store/postgres/glue.h"

#include "agent/store/postgres/database.h"
#include "router/base/clock.h"

struct postgres_driver {
    struct driver driver;
    const char *conninfo;
    struct database *notes;
};

struct postgres_session {
    struct session session;
    struct database *database;
    struct dataset dataset;
    struct tenants *tenants;
    struct move_order order;
    bool malformed;
    struct source *source;
    struct target *target;
};

static struct database *database_of(const struct driver *driver)
{
    return database_new(((const struct postgres_driver *)driver)->conninfo, &(struct error){0});
}

static struct dataset dataset_of(uint64_t cluster, json_t *layout)
{
    const char *name = json_string_value(json_object_get(layout, "name"));
    return (struct dataset){cluster, (uint32_t)passage_number(layout, "id"), name ? name : "",
                            layout_key_type(layout), json_object_get(layout, "postgres")};
}

static void obstacles_word(json_t *found, json_t *obstacles)
{
    size_t index;
    json_t *obstacle;
    json_array_foreach (found, index, obstacle)
        obstacles_add(obstacles, "%s; %s", json_string_value(json_object_get(obstacle, "problem")),
                      json_string_value(json_object_get(obstacle, "cure")));
}

static bool note_write(struct driver *driver, const char *name, const char *text, struct error *error)
{
    return database_note(((struct postgres_driver *)driver)->notes, name, text, error);
}

static bool notes_read(struct driver *driver, json_t *notes, struct error *error)
{
    struct database *database = ((struct postgres_driver *)driver)->notes;
    return database_ping(database, error) && database_notes(database, notes, error);
}

static bool table_check(struct driver *driver, uint64_t cluster, json_t *layout, bool moving,
                        json_t *obstacles, struct error *error)
{
    g_autoptr(Database) database = database_of(driver);
    g_autoptr(json_t) found = json_array();
    struct dataset dataset = dataset_of(cluster, layout);
    bool ok = database_check(database, &dataset, found, error);
    for (size_t i = json_array_size(found); !moving && i--;)
        if (!name_is_listed("missing_table, missing_column, column_type, version, standby",
                            json_string_value(json_object_get(json_array_get(found, i), "code"))))
            json_array_remove(found, i);
    obstacles_word(found, obstacles);
    return ok;
}

static bool fence_install(struct driver *driver, uint64_t cluster, json_t *layout, struct error *error)
{
    g_autoptr(Database) database = database_of(driver);
    struct dataset dataset = dataset_of(cluster, layout);
    return database_install(database, &dataset, error);
}

static bool tables_uninstall(struct driver *driver, const struct map *map, struct error *error)
{
    g_autoptr(Database) database = database_of(driver);
    g_autoptr(GArray) ids = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    bool ok = database_installed(database, map->mark.cluster, ids, error);
    for (size_t i = 0; i < ids->len; i++) {
        uint32_t id = g_array_index(ids, uint32_t, i);
        if (id < map->next_table && !map_table_by_id(map, id))
            ok = database_uninstall(database, map->mark.cluster, id, error) && ok;
    }
    return ok;
}

static bool tenants_list(struct driver *driver, uint64_t cluster, json_t *layout, size_visit *visit,
                         void *context, struct error *error)
{
    g_autoptr(Database) database = database_of(driver);
    struct dataset dataset = dataset_of(cluster, layout);
    return database_tenants(database, &dataset, visit, context, error);
}

static bool sequences_read(struct driver *driver, uint64_t cluster, json_t *layout, json_t *highest,
                           struct error *error)
{
    g_autoptr(Database) database = database_of(driver);
    struct dataset dataset = dataset_of(cluster, layout);
    return database_sequences(database, &dataset, highest, error);
}

static bool sequences_interleave(struct driver *driver, uint64_t cluster, json_t *layout, json_t *highest,
                                 uint32_t index, uint32_t stride, struct error *error)
{
    g_autoptr(Database) database = database_of(driver);
    struct dataset dataset = dataset_of(cluster, layout);
    return database_interleave(database, &dataset, highest, index, stride, error);
}

static void key_add(struct slice stored, void *tenants)
{
    tenants_add(tenants, stored);
}

static void key_except(struct slice stored, void *tenants)
{
    tenants_except(tenants, stored);
}

static bool range_add(json_t *range, struct tenants *tenants)
{
    struct buf scratch[2] = {0};
    struct key_room rooms[2];
    struct slice text, bounds[2] = {0};
    bool ok = true;
    for (size_t i = 0; i < 2; i++) {
        json_t *bound = json_object_get(range, i ? "to" : "from");
        ok = ok && (json_is_null(bound) || json_read_stored_key(bound, tenants->type, &scratch[i], &rooms[i],
                                                                &text, &bounds[i], &(struct error){0}));
    }
    if (ok)
        tenants_add_range(tenants, bounds[0], bounds[1]);
    buf_free(&scratch[0]);
    buf_free(&scratch[1]);
    return ok;
}

static struct session *session_new(struct driver *driver, json_t *passage, enum side side)
{
    struct postgres_session *it = g_new(struct postgres_session, 1);
    struct dataset dataset = dataset_of(word_at(passage, "cluster"), passage_layout(passage));
    *it = (struct postgres_session){
        {driver, passage, side}, database_of(driver), dataset, tenants_new(dataset.key_type)};
    it->order =
        (struct move_order){{dataset.cluster, dataset.table, (uint32_t)passage_number(passage, "transfer"),
                             passage_number(passage, "attempt"), (uint32_t)passage_number(passage, "leg")},
                            &it->dataset,
                            it->tenants};
    it->malformed = !passage_keys(passage, "keys", key_add, it->tenants) ||
                    !passage_keys(passage, "except", key_except, it->tenants);
    size_t index;
    json_t *range;
    json_array_foreach (json_object_get(passage, "ranges"), index, range)
        it->malformed |= !range_add(range, it->tenants);
    return &it->session;
}

static struct postgres_session *own(struct session *session)
{
    return (struct postgres_session *)session;
}

static bool form_check(struct session *session, struct error *error)
{
    return !own(session)->malformed || error_set(error, ERR_BAD_KEY, "a key of the move is malformed");
}

static void session_close(struct session *session)
{
    g_clear_pointer(&own(session)->source, source_close);
    g_clear_pointer(&own(session)->target, target_close);
}

static void session_free(struct session *session)
{
    session_close(session);
    database_free(own(session)->database);
    tenants_free(own(session)->tenants);
    g_free(session);
}

static void session_cancel(struct session *session)
{
    database_cancel(own(session)->database);
}

static bool orphans_check(struct postgres_session *it, json_t *obstacles, struct error *error)
{
    bool holds;
    if (!database_holds(it->database, &it->dataset, it->tenants, &holds, error))
        return false;
    if (holds)
        obstacles_add(obstacles, "the key has rows, which would be left unmapped; delete them first");
    return true;
}

static bool source_check(struct session *session, chunk_judge *judge, void *context, json_t *obstacles,
                         struct error *error)
{
    struct postgres_session *it = own(session);
    if (!form_check(session, error))
        return false;
    if (!passage_agent(session->passage, "target"))
        return orphans_check(it, obstacles, error);
    g_autoptr(json_t) found = json_array();
    struct survey *survey = survey_open(it->database, &it->dataset, it->tenants, found, error);
    obstacles_word(found, obstacles);
    AUTO_BUF chunk = {0};
    bool ok = survey || json_array_size(found);
    for (bool last = false, clear = !json_array_size(found); ok && clear && !last;)
        ok = survey_read(survey, &chunk, &last, error) && judge(context, buf_slice(&chunk), &clear, error);
    g_clear_pointer(&survey, survey_close);
    return ok;
}

static bool target_check(struct session *session, struct slice chunk, json_t *obstacles, struct error *error)
{
    struct postgres_session *it = own(session);
    g_autoptr(json_t) found = json_array();
    bool ok = form_check(session, error) &&
              survey_judge(it->database, &it->dataset, it->tenants, chunk, found, error);
    obstacles_word(found, obstacles);
    return ok;
}

static bool session_open(struct session *session, struct error *error)
{
    struct postgres_session *it = own(session);
    return form_check(session, error) &&
           (session->side == SIDE_SOURCE
                ? (it->source = source_open(it->database, &it->order, error)) != NULL
                : (it->target = target_open(it->database, &it->order, error)) != NULL);
}

static bool chunk_read(struct session *session, struct buf *chunk, struct headway *headway,
                       struct error *error)
{
    static const enum pace paces[] = {[FLOW_COPYING] = PACE_COPYING,
                                      [FLOW_FOLLOWING] = PACE_FOLLOWING,
                                      [FLOW_LEVEL] = PACE_LEVEL,
                                      [FLOW_SEALED] = PACE_SEALED};
    struct source_progress progress = {0};
    if (!source_read(own(session)->source, chunk, &progress, error))
        return false;
    *headway = (struct headway){paces[progress.flow], progress.rows};
    return true;
}

static bool chunk_apply(struct session *session, struct slice chunk, struct error *error)
{
    return target_apply(own(session)->target, chunk, error);
}

static bool copy_verify(struct session *session, struct error *error)
{
    return source_verify(own(session)->source, error);
}

static bool writes_fence(struct session *session, int64_t deadline_ms, struct error *error)
{
    return source_hold(own(session)->source, (int)MAX(deadline_ms - clock_ms(), 1), error);
}

static bool writes_unfence(struct session *session, struct error *error)
{
    return source_release(own(session)->source, error);
}

static bool keys_activate(struct session *session, struct error *error)
{
    return move_activate(own(session)->database, &own(session)->order.name, error);
}

static bool keys_drop(struct session *session, struct error *error)
{
    struct postgres_session *it = own(session);
    return move_leave(it->database, &it->order.name, error) &&
           move_purge(it->database, &it->order.name, error);
}

static bool keys_abort(struct session *session, struct error *error)
{
    return move_undo(own(session)->database, &own(session)->order.name, error);
}

/* Rows that have left, and a copy that was never sealed, are known not to be the only ones. */
static bool keys_keep(struct session *session, struct error *error)
{
    struct postgres_session *it = own(session);
    const struct move_name *name = &it->order.name;
    g_autoptr(GArray) moves = g_array_new(FALSE, FALSE, sizeof(struct move_record));
    if (!database_moves(it->database, name->cluster, moves, error))
        return false;
    for (size_t i = 0; i < moves->len; i++) {
        const struct move_record *move = &g_array_index(moves, struct move_record, i);
        if (move->name.table == name->table && move->name.transfer == name->transfer &&
            move->name.attempt == name->attempt && move->name.leg == name->leg)
            return (move->state == MOVE_SEALED ? move_activate
                    : move->state == MOVE_LEFT ? move_purge
                                               : move_undo)(it->database, name, error);
    }
    return true;
}

static bool keys_forget(struct session *session, struct error *error)
{
    struct postgres_session *it = own(session);
    return form_check(session, error) && database_admit(it->database, &it->dataset, it->tenants, error);
}

struct driver *postgres_driver(const char *conninfo, struct error *error)
{
    static const struct driver calls = {
        .note = note_write,
        .notes = notes_read,
        .table_check = table_check,
        .install = fence_install,
        .uninstall = tables_uninstall,
        .tenants = tenants_list,
        .sequences = sequences_read,
        .interleave = sequences_interleave,
        .session_new = session_new,
        .session_free = session_free,
        .cancel = session_cancel,
        .check = source_check,
        .judge = target_check,
        .open = session_open,
        .read = chunk_read,
        .apply = chunk_apply,
        .verify = copy_verify,
        .fence = writes_fence,
        .unfence = writes_unfence,
        .close = session_close,
        .activate = keys_activate,
        .drop = keys_drop,
        .abort = keys_abort,
        .keep = keys_keep,
        .forget = keys_forget,
    };
    struct postgres_driver driver = {calls, conninfo, database_new(conninfo, error)};
    return driver.notes ? g_memdup2(&driver, sizeof driver) : NULL;
}
