#include "agent/store/postgres/check.h"

#include "common/json/json.h"

#define VERSION_MIN 150000

void obstacle_add(json_t *obstacles, const char *code, json_t *problem, const char *cure, ...)
{
    va_list arguments;
    va_start(arguments, cure);
    json_array_append_new(obstacles, json_pack("{ss so so}", "code", code, "problem", problem, "cure",
                                               json_vsprintf(cure, arguments)));
    va_end(arguments);
}

/* Each row is an obstacle: code, problem and cure. Our own slots do not count, as they soon go. */
static const char server_sql[] =
    "SELECT code, problem, format(cure, current_user, current_database())"
    " FROM pg_roles, current_setting('wal_level') wal_level, (SELECT count(*) FILTER (WHERE active), count(*)"
    "  FROM pg_replication_slots WHERE NOT starts_with(slot_name, 'partdir_')) used(senders, slots),"
    " LATERAL (VALUES"
    " ($1 AND wal_level <> 'logical', 'wal_level', 'wal_level is ' || wal_level,"
    "  'ALTER SYSTEM SET wal_level = logical, and restart the server'),"
    " ($1 AND current_setting('max_replication_slots')::int < slots + 2, 'slots',"
    "  'a move needs two free replication slots', 'raise max_replication_slots, and restart the server'),"
    " ($1 AND current_setting('max_wal_senders')::int < senders + 2, 'senders',"
    "  'a move needs two free WAL senders', 'raise max_wal_senders, and restart the server'),"
    " ($1 AND NOT (rolsuper OR rolreplication), 'rights', 'the role may not replicate',"
    "  'ALTER ROLE %I REPLICATION'),"
    " (NOT has_parameter_privilege('session_replication_role', 'SET'), 'rights',"
    "  'the role may not set session_replication_role',"
    "  'GRANT SET ON PARAMETER session_replication_role TO %I'),"
    " (NOT has_database_privilege(current_database(), 'CREATE'), 'rights',"
    "  'the role may not create schemas and publications', 'GRANT CREATE ON DATABASE %2$I TO %1$I'),"
    " (pg_is_in_recovery(), 'standby', 'the server is a standby', 'point the agent at the primary'),"
    " ($2 AND getdatabaseencoding() <> 'UTF8', 'encoding', 'string keys need a database in UTF8',"
    "  'use a database in UTF8, or int or uuid keys')"
    " ) tests(failed, code, problem, cure) WHERE failed AND rolname = current_user";

static bool type_fits(enum key_type key_type, const char *type)
{
    static const char *const fitting[KEY_TYPE_COUNT][4] = {
        [KEY_STRING] = {"text", "varchar"}, [KEY_INT] = {"int2", "int4", "int8"}, [KEY_UUID] = {"uuid"}};
    return type && g_strv_contains(fitting[key_type], type);
}

static void tables_judge(const struct catalog *catalog, enum key_type key_type, json_t *obstacles)
{
    for (unsigned i = 0; i < catalog->missing->len; i++)
        obstacle_add(obstacles, "missing_table",
                     json_sprintf("table %s does not exist", (char *)catalog->missing->pdata[i]),
                     "create it, or correct its name in the table's settings");
    EACH_RELATION (relation, catalog) {
        const char *type = fact_text(relation->facts, "tenant_type");
        if (!relation->tenant)
            obstacle_add(obstacles, "missing_column",
                         json_sprintf("%s has no column %s, or it is generated", relation->name,
                                      fact_text(relation->facts, "wanted_column")),
                         "add the column, or name this table's own in the settings");
        else if (!type_fits(key_type, type))
            obstacle_add(obstacles, "column_type",
                         json_sprintf("column %s of %s is %s, but key_type is %s", relation->tenant,
                                      relation->name, type ? type : "not compared byte for byte",
                                      key_type_names[key_type]),
                         "use key_type string for text or varchar, int for integers, and uuid for uuid");
    }
}

static void relation_judge(const struct catalog *catalog, const struct relation *relation, json_t *obstacles)
{
    const char *name = relation->name;
    if (!fact_true(relation->facts, "owned"))
        obstacle_add(obstacles, "rights",
                     json_sprintf("the role does not own %s, or row security hides rows from it", name),
                     "grant it the owner's role, and BYPASSRLS if row security is forced");
    if (!fact_true(relation->facts, "ordinary"))
        obstacle_add(obstacles, "table_kind",
                     json_sprintf("%s is a partition, or has unlogged, foreign or inheriting parts", name),
                     "list only logged tables, and a partitioned one by its root");
    if (!fact_true(relation->facts, "identified"))
        obstacle_add(obstacles, "replica_identity",
                     json_sprintf("%s has no replica identity that names one row", name),
                     "give it a primary key that is neither deferrable nor generated, and ALTER TABLE %s "
                     "REPLICA IDENTITY DEFAULT, as for any partitions",
                     name);
    EACH_FACT (action, relation->facts, "replica_actions")
        obstacle_add(obstacles, "replica_actions",
                     json_sprintf("%s of %s would fire again for rows that are copied or purged",
                                  json_string_value(action), name),
                     "enable it plainly, without ALWAYS or REPLICA, until the move is over");
    EACH_FACT (referrer, relation->facts, "referrers")
        if (!catalog_find(catalog, fact_int(referrer, "oid")))
            obstacle_add(obstacles, "table_left_out",
                         json_sprintf("%s references %s but is not among the tables that move",
                                      fact_text(referrer, "name"), name),
                         "list it too, with a tenant column, or drop the foreign key");
}

struct catalog *check_server(struct database *database, const struct dataset *dataset, bool sending,
                             json_t *obstacles, struct error *error)
{
    if (!session_ready(database, error))
        return NULL;
    if (PQserverVersion(database->connection) < VERSION_MIN) {
        obstacle_add(
            obstacles, "version",
            json_sprintf("the server is PostgreSQL %d", PQserverVersion(database->connection) / 10000),
            "upgrade it to 15 or later");
        struct catalog *empty = g_new0(struct catalog, 1);
        empty->missing = g_ptr_array_new();
        return empty;
    }
    g_autoptr(PGresult) rows = SQL_ROWS(database, error, server_sql, sending ? "t" : "f",
                                        dataset->key_type == KEY_STRING ? "t" : "f");
    struct catalog *catalog = rows ? catalog_load(database, dataset->settings, error) : NULL;
    if (!catalog)
        return NULL;
    for (int i = 0; i < PQntuples(rows); i++)
        obstacle_add(obstacles, PQgetvalue(rows, i, 0), json_string(PQgetvalue(rows, i, 1)), "%s",
                     PQgetvalue(rows, i, 2));
    tables_judge(catalog, dataset->key_type, obstacles);
    EACH_RELATION (relation, catalog)
        relation_judge(catalog, relation, obstacles);
    return catalog;
}

static struct catalog *catalog_if_clear(struct catalog *catalog, json_t *obstacles, struct error *error)
{
    json_t *first = json_array_get(obstacles, 0);
    if (!first)
        return catalog;
    error_format(error, ERR_PRECONDITION, "%s: %s", fact_text(first, "problem"), fact_text(first, "cure"));
    catalog_free(catalog);
    return NULL;
}

struct catalog *check_required(struct database *database, const struct dataset *dataset, bool sending,
                               struct error *error)
{
    g_autoptr(json_t) obstacles = json_array();
    return catalog_if_clear(check_server(database, dataset, sending, obstacles, error), obstacles, error);
}

struct catalog *check_tables(struct database *database, const struct dataset *dataset, struct error *error)
{
    g_autoptr(json_t) obstacles = json_array();
    struct catalog *catalog =
        session_ready(database, error) ? catalog_load(database, dataset->settings, error) : NULL;
    if (catalog)
        tables_judge(catalog, dataset->key_type, obstacles);
    return catalog_if_clear(catalog, obstacles, error);
}

bool database_check(struct database *database, const struct dataset *dataset, json_t *obstacles,
                    struct error *error)
{
    g_autoptr(Catalog) catalog = check_server(database, dataset, true, obstacles, error);
    return catalog;
}
