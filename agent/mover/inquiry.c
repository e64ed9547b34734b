/* What directories and operators ask of a store, apart from moving keys. */
#include "agent/mover/service.h"
#include "agent/mover/state.h"

#define STRIDE_MAX 1000000

static json_t *table_check(struct mover *mover, const struct map *map, json_t *layout, bool moving,
                           struct error *error)
{
    struct driver *driver = mover->options.driver;
    g_autoptr(json_t) found = json_array();
    if (driver->table_check && !driver->table_check(driver, map->mark.cluster, layout, moving, found, error))
        return NULL;
    json_t *obstacles = json_array();
    obstacles_sign(mover, found, obstacles);
    return json_pack("{s:o}", "obstacles", obstacles);
}

json_t *serve_check(struct mover *mover, const char *subject, struct slice body, struct error *error)
{
    (void)subject;
    g_autoptr(json_t) asked = json_read_object(body, error);
    AUTO_MAP map = asked ? mover_map(mover, passage_number(asked, "version"), error) : NULL;
    if (!map)
        return NULL;
    if (!passage_agent(asked, "source"))
        return table_check(mover, map, passage_layout(asked), false, error);
    json_object_set_new(asked, "cluster", word_json(map->mark.cluster));
    g_autoptr(json_t) obstacles = json_array();
    return passage_vet(mover, map, asked, obstacles, error) ? json_pack("{s:O}", "obstacles", obstacles)
                                                            : NULL;
}

/* A table of this agent's store on its newest map. */
struct subject {
    struct driver *driver;
    const struct map *map;
    const struct table *table;
    json_t *layout;
    json_t *body;
};

static void subject_clear(struct subject *subject)
{
    shared_unref(subject->map);
    json_decref(subject->layout);
    json_decref(subject->body);
}

#define AUTO_SUBJECT __attribute__((cleanup(subject_clear))) struct subject

static bool subject_find(struct mover *mover, const char *name, struct slice body, bool supported,
                         struct subject *out, struct error *error)
{
    out->driver = mover->options.driver;
    if (!supported)
        return error_set(error, ERR_UNSUPPORTED, "store %s cannot tell that",
                         store_names[mover->options.store]);
    if (!(out->body = body.len ? json_read_object(body, error) : json_object()) ||
        !(out->map = mover_map(mover, passage_number(out->body, "version"), error)))
        return false;
    out->table = map_table(out->map, slice_text(name));
    if (!out->table || out->table->def.store != mover->options.store)
        return error_set(error, ERR_NOT_FOUND, "there is no table %s of store %s",
                         quote(slice_text(name)).text, store_names[mover->options.store]);
    out->layout = layout_json(out->table);
    return true;
}

json_t *serve_install(struct mover *mover, const char *subject, struct slice body, struct error *error)
{
    AUTO_SUBJECT it = {0};
    return subject_find(mover, subject, body, true, &it, error) && table_install(mover, it.table->id, error)
               ? json_object()
               : NULL;
}

json_t *serve_table_check(struct mover *mover, const char *subject, struct slice body, struct error *error)
{
    AUTO_SUBJECT it = {0};
    return subject_find(mover, subject, body, true, &it, error)
               ? table_check(mover, it.map, it.layout, true, error)
               : NULL;
}

struct roll {
    enum key_type type;
    json_t *tenants;
};

static void tenant_list(struct slice stored, uint64_t rows, uint64_t bytes, void *context)
{
    const struct roll *roll = context;
    struct key_room room;
    json_array_append_new(roll->tenants,
                          json_pack("{s:o,s:I,s:I}", "key", json_key(key_text(roll->type, stored, &room)),
                                    "rows", (json_int_t)rows, "bytes", (json_int_t)bytes));
}

json_t *serve_tenants(struct mover *mover, const char *subject, struct slice body, struct error *error)
{
    AUTO_SUBJECT it = {0};
    g_autoptr(json_t) tenants = json_array();
    return subject_find(mover, subject, body, mover->options.driver->tenants, &it, error) &&
                   it.driver->tenants(it.driver, it.map->mark.cluster, it.layout, tenant_list,
                                      &(struct roll){it.table->def.key_type, tenants}, error)
               ? json_pack("{s:O}", "tenants", tenants)
               : NULL;
}

json_t *serve_sequences(struct mover *mover, const char *subject, struct slice body, struct error *error)
{
    AUTO_SUBJECT it = {0};
    g_autoptr(json_t) highest = json_object();
    return subject_find(mover, subject, body, mover->options.driver->sequences, &it, error) &&
                   it.driver->sequences(it.driver, it.map->mark.cluster, it.layout, highest, error)
               ? json_pack("{s:O}", "highest", highest)
               : NULL;
}

json_t *serve_interleave(struct mover *mover, const char *subject, struct slice body, struct error *error)
{
    AUTO_SUBJECT it = {0};
    int64_t stride = 0, index = -1;
    if (!subject_find(mover, subject, body, mover->options.driver->interleave, &it, error) ||
        !json_only_fields(it.body, "highest, index, stride, version", error) ||
        !json_field_int(it.body, "stride", 1, STRIDE_MAX, &stride, error) ||
        !json_field_int(it.body, "index", 0, STRIDE_MAX, &index, error))
        return NULL;
    json_t *highest = json_object_get(it.body, "highest");
    if (!json_is_object(highest) || index < 0 || index >= stride) {
        error_format(error, ERR_BAD_REQUEST, "give \"highest\", \"stride\", and an \"index\" below that");
        return NULL;
    }
    return it.driver->interleave(it.driver, it.map->mark.cluster, it.layout, highest, (uint32_t)index,
                                 (uint32_t)stride, error)
               ? json_object()
               : NULL;
}
