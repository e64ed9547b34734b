#include "agent/store/postgres/sequences.h"

#include <inttypes.h>

#include "agent/store/postgres/check.h"
#include "agent/store/postgres/phrases.h"
#include "common/json/json.h"

/* Sequences that start this far apart were put there on purpose. */
#define FAR_APART 100000000
/* For the ids that other servers issue until they are interleaved too. */
#define HEADROOM 10000
#define STRIDE_MAX 1024

/* The ids first, first + step and so on, up to last. */
struct series {
    int64_t first, last, step;
};

static bool series_meet(struct series a, struct series b)
{
    int64_t divisor = a.step, rest = b.step;
    while (rest) {
        int64_t next = divisor % rest;
        divisor = rest;
        rest = next;
    }
    return divisor && ((__int128)a.first - b.first) % divisor == 0 &&
           MAX(MIN(a.first, a.last), MIN(b.first, b.last)) <= MIN(MAX(a.first, a.last), MAX(b.first, b.last));
}

static json_t *series_json(struct series series)
{
    return json_pack("{sI sI sI}", "first", (json_int_t)series.first, "last", (json_int_t)series.last, "step",
                     (json_int_t)series.step);
}

/* The ids that it will issue in the foreseeable future. */
static bool series_read(struct database *database, const char *name, struct series *series,
                        struct error *error)
{
    g_autofree char *sql = g_strdup_printf(
        "SELECT greatest(least(next, seqmax), seqmin), greatest(least(next + sign(seqincrement)::int * %d,"
        " seqmax), seqmin), abs(seqincrement) FROM %s, pg_sequence, LATERAL (SELECT last_value::numeric +"
        " is_called::int * seqincrement) n(next) WHERE seqrelid = $1::regclass",
        FAR_APART, name);
    g_autoptr(PGresult) rows = SQL_ROWS(database, error, sql, name);
    if (rows)
        *series = (struct series){sql_int(rows, 0, 0), sql_int(rows, 0, 1), sql_int(rows, 0, 2)};
    return rows;
}

static char *column_label(const struct relation *relation, json_t *sequence)
{
    return g_strdup_printf("%s.%s", relation->name, fact_text(sequence, "column"));
}

static bool column_describe(struct database *database, const struct relation *relation, json_t *sequence,
                            const struct tenants *tenants, json_t *list, struct error *error)
{
    struct series future;
    if (!series_read(database, fact_text(sequence, "name"), &future, error))
        return false;
    json_array_append_new(list, series_json(future));
    if (!fact_true(sequence, "whole"))
        return true;
    /* A tenant that has moved before has ids from several servers. */
    int64_t step = future.step <= STRIDE_MAX ? future.step : 1;
    const char *column = fact_text(sequence, "column");
    g_autofree char *member = phrase_member(tenants, relation->tenant);
    g_autoptr(PGresult) rows =
        sql_rowsf(database, error,
                  "SELECT min(%s), max(%s) FROM %s WHERE %s AND %s IS NOT NULL GROUP BY %s %% %" PRId64,
                  column, column, relation->name, member, column, column, step);
    for (int i = 0; i < PQntuples(rows); i++)
        json_array_append_new(list,
                              series_json((struct series){sql_int(rows, i, 0), sql_int(rows, i, 1), step}));
    return rows;
}

json_t *sequences_describe(struct database *database, const struct catalog *catalog,
                           const struct tenants *tenants, struct error *error)
{
    g_autoptr(json_t) described = json_object();
    EACH_RELATION (relation, catalog)
        EACH_FACT (sequence, relation->facts, "sequences") {
            g_autofree char *label = column_label(relation, sequence);
            json_t *list = json_array();
            json_object_set_new(described, label, list);
            if (!column_describe(database, relation, sequence, tenants, list, error))
                return NULL;
        }
    return g_steal_pointer(&described);
}

bool sequences_judge(struct database *database, const struct catalog *catalog, json_t *described,
                     json_t *obstacles, struct error *error)
{
    EACH_RELATION (relation, catalog)
        EACH_FACT (sequence, relation->facts, "sequences") {
            g_autofree char *label = column_label(relation, sequence);
            struct series future;
            if (!series_read(database, fact_text(sequence, "name"), &future, error))
                return false;
            bool meet = false;
            EACH_FACT (theirs, described, label)
                meet |=
                    series_meet(future, (struct series){fact_int(theirs, "first"), fact_int(theirs, "last"),
                                                        MAX(fact_int(theirs, "step"), 1)});
            if (meet)
                obstacle_add(obstacles, "sequences",
                             json_sprintf("sequence %s could issue ids for %s that the source issues too",
                                          fact_text(sequence, "name"), label),
                             "interleave the sequences with `partdir sequences TABLE --interleave`");
        }
    return true;
}

static bool highest_raise(struct database *database, const struct relation *relation, json_t *sequence,
                          json_t *highest, struct error *error)
{
    const char *name = fact_text(sequence, "name");
    g_autoptr(PGresult) rows =
        fact_true(sequence, "whole")
            ? sql_rowsf(database, error, "SELECT greatest(last_value, (SELECT max(%s) FROM %s)) FROM %s",
                        fact_text(sequence, "column"), relation->name, name)
            : sql_rowsf(database, error, "SELECT last_value FROM %s", name);
    return rows && !json_object_set_new(highest, name,
                                        json_integer(MAX(sql_int(rows, 0, 0), fact_int(highest, name))));
}

bool database_sequences(struct database *database, const struct dataset *dataset, json_t *highest,
                        struct error *error)
{
    g_autoptr(Catalog) catalog = check_tables(database, dataset, error);
    if (!catalog)
        return false;
    EACH_RELATION (relation, catalog)
        EACH_FACT (sequence, relation->facts, "sequences")
            if (!highest_raise(database, relation, sequence, highest, error))
                return false;
    return true;
}

/* The first ALTER keeps nextval() out until the commit, so that no id is issued after we have looked. */
static bool sequence_interleave(struct database *database, const char *name, int64_t highest, uint32_t index,
                                uint32_t stride, struct error *error)
{
    g_autoptr(PGresult) rows =
        sql_rowsf(database, error,
                  "BEGIN; SET LOCAL lock_timeout = '1s'; ALTER SEQUENCE %s INCREMENT BY %u; SELECT"
                  " ((greatest(last_value, %" PRId64 ", 0) + %d) / %u + 1) * %u + %u FROM %s",
                  name, stride, highest, HEADROOM, stride, stride, index, name);
    return (rows && SQL_RUNF(database, error, "ALTER SEQUENCE %s RESTART WITH %" PRId64 "; COMMIT", name,
                             sql_int(rows, 0, 0))) ||
           error_prefix(error, "sequence %s", name);
}

/* The note that partdir gave the sequence this increment. */
static char *stride_note(const char *name, int64_t stride)
{
    return g_strdup_printf("stride-%" PRId64 "-%s", stride, name);
}

/* An application that takes a block of ids with each value would get blocks that overlap. */
static bool increment_check(struct database *database, const char *name, json_t *notes, struct error *error)
{
    g_autoptr(PGresult) rows =
        SQL_ROWS(database, error, "SELECT seqincrement FROM pg_sequence WHERE seqrelid = $1::regclass", name);
    if (!rows)
        return false;
    int64_t increment = sql_int(rows, 0, 0);
    g_autofree char *note = stride_note(name, increment);
    return increment == 1 || json_object_get(notes, note) ||
           error_set(
               error, ERR_CONFLICT,
               "sequence %s has INCREMENT %" PRId64
               ", which partdir did not set; if ids are taken from it in blocks, set the "
               "servers' sequences 100 million apart yourself, and otherwise set its INCREMENT to 1 first",
               name, increment);
}

bool database_interleave(struct database *database, const struct dataset *dataset, json_t *highest,
                         uint32_t index, uint32_t stride, struct error *error)
{
    if (index >= stride || stride > STRIDE_MAX)
        return error_set(error, ERR_BAD_REQUEST,
                         "the stride must be above the server's index, and at most %d", STRIDE_MAX);
    g_autoptr(Catalog) catalog = check_tables(database, dataset, error);
    g_autoptr(json_t) notes = json_object();
    if (!catalog || !database_notes(database, notes, error))
        return false;
    EACH_RELATION (relation, catalog)
        EACH_FACT (sequence, relation->facts, "sequences")
            if (!increment_check(database, fact_text(sequence, "name"), notes, error))
                return false;
    EACH_RELATION (relation, catalog)
        EACH_FACT (sequence, relation->facts, "sequences") {
            const char *name = fact_text(sequence, "name");
            g_autofree char *note = stride_note(name, stride);
            if (!json_is_integer(json_object_get(highest, name)))
                return error_set(error, ERR_BAD_REQUEST, "the highest value of %s is not given", name);
            if (!database_note(database, note, "{}", error) ||
                !sequence_interleave(database, name, fact_int(highest, name), index, stride, error))
                return false;
        }
    return true;
}
