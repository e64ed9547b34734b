#include "agent/store/postgres/install.h"

#include "agent/store/postgres/check.h"
#include "agent/store/postgres/phrases.h"
#include "router/base/clock.h"

SQL_FILE(schema_sql, "schema.sql");

#define SCHEMA_FORMAT 1
#define RETRY_FOR_MS 5000
#define RETRY_PAUSE_MS 150

/* Writers queue behind a statement that waits for a table, so it may not wait long. */
#define BEGIN_BRIEFLY "BEGIN; SET LOCAL lock_timeout = 50; "
#define INSTALLERS_LOCK "SELECT pg_advisory_xact_lock(x'70646972'::int, 0)"

bool install_found(struct database *database, bool *found, struct error *error)
{
    if (!session_ready(database, error))
        return false;
    g_autoptr(PGresult) rows = SQL_ROWS(database, error, "SELECT to_regproc('partdir.format') IS NOT NULL");
    *found = rows && sql_true(rows, 0, 0);
    if (!*found)
        return rows;
    g_autoptr(PGresult) format = SQL_ROWS(database, error, "SELECT partdir.format()");
    return format &&
           (sql_int(format, 0, 0) == SCHEMA_FORMAT ||
            error_set(error, ERR_UNSUPPORTED, "the partdir schema has format %s; this release knows %d",
                      PQgetvalue(format, 0, 0), SCHEMA_FORMAT));
}

static bool schema_install(struct database *database, struct error *error)
{
    bool found;
    if (!install_found(database, &found, error))
        return false;
    if (found)
        return true;
    /* Not to_regproc(), whose cache may not know yet of an installer that we waited for. */
    g_autoptr(PGresult) rows =
        SQL_ROWS(database, error,
                 "BEGIN; " INSTALLERS_LOCK "; SELECT FROM pg_proc JOIN pg_namespace n ON n.oid = pronamespace"
                 " WHERE nspname = 'partdir' AND proname = 'format'");
    return sql_end(database, rows && (PQntuples(rows) || SQL_RUN(database, error, schema_sql)), error);
}

/* Runs statements that lock the table `name`, until they get it. */
static bool briefly(struct database *database, const char *name, const char *sql, struct error *error)
{
    for (int64_t end_ms = clock_ms() + RETRY_FOR_MS;;) {
        if (SQL_RUNF(database, error, BEGIN_BRIEFLY "%s; COMMIT", sql))
            return true;
        if (error->code != ERR_OVERLOADED)
            return false;
        if (clock_ms() >= end_ms)
            break;
        if (!session_wait(database, clock_ms() + RETRY_PAUSE_MS, error))
            return false;
    }
    g_autoptr(GString) condition = g_string_new("relation = to_regclass(convert_from('\\x");
    phrase_hex(condition, slice_text(name));
    session_blame(database, g_string_append(condition, "', 'UTF8'))")->str, error);
    return error_prefix(error, "cannot lock %s", name);
}

/* The test is in WHEN, which sees the row as it was written, follows a renamed column, and queues nothing. */
static char *triggers_sql(const struct relation *relation, enum key_type type, uint32_t journal)
{
    g_autofree char *old_column = g_strconcat("OLD.", relation->tenant, NULL);
    g_autofree char *new_column = g_strconcat("NEW.", relation->tenant, NULL);
    g_autofree char *old_key = phrase_key(type, old_column), *new_key = phrase_key(type, new_column);
    g_autofree char *old = g_strdup_printf("coalesce(partdir.gate('%u', %s), 0)", journal, old_key);
    g_autofree char *new = g_strdup_printf("coalesce(partdir.gate('%u', %s), 0)", journal, new_key);
    /* The stream of changes cannot show a row that enters or leaves a move, so none may. */
    g_autofree char *crossing =
        g_strdup_printf("(%s IS DISTINCT FROM %s AND %s <> %s) OR %s", old_column, new_column, old, new, new);
    const char *tests[][2] = {{"insert", new}, {"update", crossing}, {"delete", old}};
    GString *sql = g_string_new("");
    for (size_t i = 0; i < G_N_ELEMENTS(tests); i++)
        g_string_append_printf(sql,
                               "CREATE OR REPLACE TRIGGER partdir_%u_%s AFTER %s ON %s FOR EACH ROW"
                               " WHEN (%s < 0) EXECUTE FUNCTION partdir.refuse();",
                               journal, tests[i][0], tests[i][0], relation->name, tests[i][1]);
    EACH_FACT (member, relation->facts, "members")
        g_string_append_printf(sql,
                               "CREATE OR REPLACE TRIGGER partdir_%u_truncate BEFORE TRUNCATE ON %s"
                               " WHEN (partdir.moving('%u')) EXECUTE FUNCTION partdir.refuse();",
                               journal, json_string_value(member), journal);
    return g_string_free(sql, false);
}

static bool relation_fence(struct database *database, const struct relation *relation, enum key_type type,
                           uint32_t journal, struct error *error)
{
    /* Four on the table and on each partition, enabled, and reading the right column. */
    g_autoptr(PGresult) rows =
        SQL_ROWS(database, error,
                 "SELECT count(*) FROM pg_trigger t WHERE starts_with(tgname, 'partdir_' || $2 || '_')"
                 " AND tgrelid IN (SELECT $1::oid UNION SELECT relid FROM pg_partition_tree($1::oid))"
                 " AND tgenabled = 'O' AND (tgname LIKE '%truncate' OR tgparentid <> 0 OR EXISTS (SELECT"
                 " FROM pg_depend JOIN pg_attribute ON attrelid = refobjid AND attnum = refobjsubid"
                 " WHERE classid = t.tableoid AND objid = t.oid AND quote_ident(attname) = $3))",
                 decimal(relation->oid).text, decimal(journal).text, relation->tenant);
    if (!rows)
        return false;
    if ((size_t)sql_int(rows, 0, 0) == 4 * json_array_size(json_object_get(relation->facts, "members")))
        return true;
    g_autofree char *sql = triggers_sql(relation, type, journal);
    return briefly(database, relation->name, sql, error);
}

/* Drops the triggers of datasets that are gone, or that came with a dump of another server's schema. */
static bool strays_drop(struct database *database, struct error *error)
{
    g_autoptr(PGresult) rows = SQL_ROWS(
        database, error,
        "SELECT tgrelid::regclass, string_agg(format('DROP TRIGGER IF EXISTS %I ON %s', tgname,"
        " tgrelid::regclass), ';') FROM pg_trigger WHERE tgfoid = 'partdir.refuse'::regproc AND tgparentid = "
        "0"
        " AND split_part(tgname, '_', 2) NOT IN (SELECT journal::text FROM partdir.datasets) GROUP BY 1");
    for (int i = 0; i < PQntuples(rows); i++)
        if (!briefly(database, PQgetvalue(rows, i, 0), PQgetvalue(rows, i, 1), error))
            return false;
    return rows;
}

static bool dataset_record(struct database *database, const struct dataset *dataset, uint32_t *journal,
                           struct error *error)
{
    if (!SQL_RUN(database, error, "BEGIN; " INSTALLERS_LOCK))
        return false;
    g_autoptr(PGresult) rows = SQL_ROWS(
        database, error,
        "WITH known AS (SELECT journal FROM partdir.datasets WHERE cluster = $1 AND table_id = $2),"
        " added AS (INSERT INTO partdir.datasets SELECT lo_from_bytea(0, E'partdir\\n'), 8, $1, $2, $3, $4"
        "  WHERE NOT EXISTS (TABLE known) RETURNING journal) TABLE known UNION ALL TABLE added",
        decimal(dataset->cluster).text, decimal(dataset->table).text, dataset->name,
        key_type_names[dataset->key_type]);
    *journal = rows ? (uint32_t)sql_int(rows, 0, 0) : 0;
    return sql_end(database, rows, error);
}

bool install_fence(struct database *database, const struct dataset *dataset, const struct catalog *catalog,
                   uint32_t *journal, struct error *error)
{
    if (!schema_install(database, error) || !strays_drop(database, error) ||
        !dataset_record(database, dataset, journal, error))
        return false;
    EACH_RELATION (relation, catalog)
        if (!relation_fence(database, relation, dataset->key_type, *journal, error))
            return false;
    return true;
}

bool database_install(struct database *database, const struct dataset *dataset, struct error *error)
{
    g_autoptr(Catalog) catalog = check_tables(database, dataset, error);
    uint32_t journal;
    return catalog && install_fence(database, dataset, catalog, &journal, error);
}

static bool dataset_forget(struct database *database, uint64_t cluster, uint32_t table, struct error *error)
{
    g_autoptr(PGresult) rows =
        SQL_ROWS(database, error,
                 "DELETE FROM partdir.datasets WHERE cluster = $1 AND table_id = $2 RETURNING journal",
                 decimal(cluster).text, decimal(table).text);
    if (!PQntuples(rows))
        return rows;
    g_autoptr(PGresult) moving = SQL_ROWS(database, error,
                                          "WITH gone AS (DELETE FROM partdir.fence WHERE journal = $1) "
                                          "SELECT partdir.moving($1), lo_unlink($1)",
                                          PQgetvalue(rows, 0, 0));
    return moving && (!sql_true(moving, 0, 0) ||
                      error_set(error, ERR_CONFLICT, "the table has unfinished moves on this server"));
}

bool database_uninstall(struct database *database, uint64_t cluster, uint32_t table, struct error *error)
{
    bool found;
    if (!install_found(database, &found, error))
        return false;
    return !found || (SQL_RUN(database, error, "BEGIN") &&
                      sql_end(database, dataset_forget(database, cluster, table, error), error) &&
                      strays_drop(database, error) &&
                      SQL_RUN(database, error,
                              INSTALLERS_LOCK
                              "; DO $$ BEGIN"
                              " IF EXISTS (TABLE partdir.datasets) THEN RETURN; END IF;"
                              " LOCK partdir.notes;"
                              " IF NOT EXISTS (TABLE partdir.notes) THEN DROP SCHEMA partdir CASCADE; END IF;"
                              " END $$"));
}

bool database_installed(struct database *database, uint64_t cluster, GArray *tables, struct error *error)
{
    bool found;
    if (!install_found(database, &found, error))
        return false;
    if (!found)
        return true;
    g_autoptr(PGresult) rows = SQL_ROWS(
        database, error, "SELECT table_id FROM partdir.datasets WHERE cluster = $1", decimal(cluster).text);
    for (int i = 0; i < PQntuples(rows); i++)
        g_array_append_vals(tables, &(uint32_t){(uint32_t)sql_int(rows, i, 0)}, 1);
    return rows;
}

bool database_note(struct database *database, const char *name, const char *text, struct error *error)
{
    if (!schema_install(database, error))
        return false;
    if (!text)
        return SQL_RUN(database, error, "DELETE FROM partdir.notes WHERE name = $1", name);
    return SQL_RUN(database, error,
                   "INSERT INTO partdir.notes VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET note = $2",
                   name, text);
}

bool database_notes(struct database *database, json_t *notes, struct error *error)
{
    bool found;
    if (!install_found(database, &found, error))
        return false;
    if (!found)
        return true;
    g_autoptr(PGresult) rows = SQL_ROWS(database, error, "SELECT name, note FROM partdir.notes");
    for (int i = 0; i < PQntuples(rows); i++)
        json_object_set_new(notes, PQgetvalue(rows, i, 0), json_string(PQgetvalue(rows, i, 1)));
    return rows;
}
