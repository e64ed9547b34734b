/* The check between two servers. A chunk is its format and a subject. The first has an empty one, and then
 * describes the source in JSON; the others have a probe's, and then an array for each of its columns. */
#include "agent/store/postgres/census.h"
#include "agent/store/postgres/check.h"
#include "agent/store/postgres/phrases.h"
#include "agent/store/postgres/probes.h"
#include "agent/store/postgres/sequences.h"
#include "common/json/json.h"
#include "router/base/wire.h"

#define SURVEY_FORMAT 1

struct survey {
    struct database *database;
    json_t *description; /* until it is sent */
    GPtrArray *probes;
    unsigned probe;
    bool listing; /* its cursor is open */
};

static bool strandings_find(struct survey *survey, json_t *obstacles, struct error *error)
{
    for (unsigned i = 0; i < survey->probes->len; i++) {
        const struct probe *probe = survey->probes->pdata[i];
        if (!probe->stranding)
            continue;
        g_autoptr(PGresult) rows = SQL_ROWS(survey->database, error, probe->stranding);
        if (!rows)
            return false;
        if (PQntuples(rows))
            obstacle_add(obstacles, "stranded_references",
                         json_sprintf("rows that stay reference rows that move, from %s", probe->subject),
                         "move those tenants together, or remove the references");
    }
    return true;
}

struct survey *survey_open(struct database *database, const struct dataset *dataset,
                           const struct tenants *tenants, json_t *obstacles, struct error *error)
{
    size_t known = json_array_size(obstacles);
    g_autoptr(Catalog) catalog = check_server(database, dataset, true, obstacles, error);
    if (!catalog)
        return NULL;
    struct survey *survey = g_new0(struct survey, 1);
    survey->database = database;
    if (json_array_size(obstacles) > known) {
        survey->probes = g_ptr_array_new();
        return survey;
    }
    survey->probes = probes_list(catalog, tenants);
    json_t *sequences = sequences_describe(database, catalog, tenants, error);
    if (sequences)
        survey->description =
            json_pack("{so so}", "outline", catalog_outline(catalog), "sequences", sequences);
    if (sequences && strandings_find(survey, obstacles, error))
        return survey;
    survey_close(survey);
    return NULL;
}

void survey_close(struct survey *survey)
{
    if (!survey)
        return;
    if (survey->listing)
        session_drop(survey->database);
    json_decref(survey->description);
    g_ptr_array_unref(survey->probes);
    g_free(survey);
}

static void array_free(void *array)
{
    g_string_free(array, true);
}

static bool values_read(struct survey *survey, struct buf *chunk, struct error *error)
{
    enum { FETCH_ROWS = 2000 };
    const struct probe *probe = survey->probes->pdata[survey->probe];
    if (!survey->listing &&
        !SQL_RUNF(survey->database, error, "BEGIN; DECLARE listing CURSOR FOR %s", probe->listing))
        return false;
    survey->listing = true;
    g_autoptr(GPtrArray) arrays = g_ptr_array_new_with_free_func(array_free);
    while (arrays->len < probe->width)
        g_ptr_array_add(arrays, g_string_new("{"));
    for (size_t bytes = 0; survey->listing && bytes < CHUNK_BYTES;) {
        g_autoptr(PGresult) rows = sql_rowsf(survey->database, error, "FETCH %d FROM listing", FETCH_ROWS);
        if (!rows)
            return false;
        bytes = 0;
        for (int column = 0; column < (int)probe->width; column++) {
            GString *array = arrays->pdata[column];
            for (int row = 0; row < PQntuples(rows); row++) {
                if (array->len > 1)
                    g_string_append_c(array, ',');
                if (PQgetisnull(rows, row, column))
                    g_string_append(array, "NULL");
                else
                    phrase_element(array, slice_text(PQgetvalue(rows, row, column)));
            }
            bytes += array->len;
        }
        survey->listing = PQntuples(rows) == FETCH_ROWS;
    }
    wire_put_text(chunk, probe->subject);
    for (size_t column = 0; column < probe->width; column++)
        wire_put_text(chunk, g_string_append_c(arrays->pdata[column], '}')->str);
    survey->probe += !survey->listing;
    return survey->listing || SQL_RUN(survey->database, error, "COMMIT");
}

bool survey_read(struct survey *survey, struct buf *chunk, bool *last, struct error *error)
{
    chunk->len = 0;
    wire_put_number(chunk, SURVEY_FORMAT);
    if (survey->description) {
        wire_put_text(chunk, "");
        json_add(chunk, survey->description);
        g_clear_pointer(&survey->description, json_decref);
    } else if (survey->probe == survey->probes->len) {
        return error_set(error, ERR_PRECONDITION, "the survey has nothing more to send");
    } else if (!values_read(survey, chunk, error)) {
        return false;
    }
    *last = survey->probe == survey->probes->len;
    return !chunk->failed || error_no_memory(error);
}

static void outlines_compare(json_t *source, json_t *target, json_t *obstacles)
{
    g_autoptr(json_t) both = json_copy(target);
    json_object_update(both, source);
    const char *subject;
    json_t *unused;
    json_object_foreach (both, subject, unused) {
        const char *there = fact_text(source, subject), *here = fact_text(target, subject);
        if (g_strcmp0(there, here))
            obstacle_add(obstacles, "schema",
                         json_sprintf("the schemas differ: %s is %s on the source and %s on the target",
                                      subject, there ? there : "missing", here ? here : "missing"),
                         "run the same migrations on both servers");
    }
}

static bool description_judge(struct database *database, const struct dataset *dataset,
                              const struct tenants *tenants, struct slice text, json_t *obstacles,
                              struct error *error)
{
    size_t known = json_array_size(obstacles);
    g_autoptr(json_t) description = json_read_object(text, error);
    g_autoptr(Catalog) catalog =
        description ? check_server(database, dataset, false, obstacles, error) : NULL;
    if (!catalog || json_array_size(obstacles) > known)
        return catalog;
    g_autoptr(json_t) outline = catalog_outline(catalog);
    outlines_compare(json_object_get(description, "outline"), outline, obstacles);
    const struct relation *holder;
    if (!census_holder(database, catalog, tenants, &holder, error))
        return false;
    if (holder)
        obstacle_add(obstacles, "rows_on_target",
                     json_sprintf("the target already has rows of these tenants in %s", holder->name),
                     "find out which server's rows are right, and delete the others");
    return sequences_judge(database, catalog, json_object_get(description, "sequences"), obstacles, error);
}

static bool values_judge(struct database *database, const struct probe *probe, struct wire *in,
                         json_t *obstacles, struct error *error)
{
    g_autoptr(GPtrArray) words = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(words, g_strdup(probe->lookup));
    while (words->len <= probe->width) {
        struct slice array = wire_bytes(in, SIZE_MAX);
        g_ptr_array_add(words, g_strndup((const char *)array.data, array.len));
    }
    g_autoptr(PGresult) rows = sql_rows(database, (const char *const *)words->pdata, words->len, error);
    if (!rows || !sql_int(rows, 0, 0))
        return rows;
    struct quoted example = quote(slice_text(PQgetvalue(rows, 0, 1)));
    if (probe->unique)
        obstacle_add(obstacles, "colliding_keys",
                     json_sprintf("keys of %s collide with rows on the target, such as %s", probe->subject,
                                  example.text),
                     "give the rows on one server other keys");
    else
        obstacle_add(obstacles, "missing_references",
                     json_sprintf("references from %s find no row on the target, such as %s", probe->subject,
                                  example.text),
                     "put the referenced rows on the target first");
    return true;
}

bool survey_judge(struct database *database, const struct dataset *dataset, const struct tenants *tenants,
                  struct slice chunk, json_t *obstacles, struct error *error)
{
    struct wire in = {chunk};
    uint64_t format = wire_number(&in, UINT32_MAX);
    struct slice subject = wire_bytes(&in, SIZE_MAX);
    if (format != SURVEY_FORMAT || in.failed)
        return error_set(error, ERR_CORRUPT, "a chunk of the check is damaged, or from another release");
    if (!subject.len)
        return description_judge(database, dataset, tenants, in.rest, obstacles, error);
    g_autoptr(Catalog) catalog = check_tables(database, dataset, error);
    if (!catalog)
        return false;
    g_autoptr(GPtrArray) probes = probes_list(catalog, tenants);
    for (unsigned i = 0; i < probes->len; i++) {
        const struct probe *probe = probes->pdata[i];
        if (slice_equal(subject, slice_text(probe->subject)))
            return values_judge(database, probe, &in, obstacles, error);
    }
    return error_set(error, ERR_CONFLICT, "the schema changed during the check");
}
