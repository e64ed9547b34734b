#include "agent/store/postgres/census.h"

#include "agent/store/postgres/check.h"
#include "agent/store/postgres/phrases.h"

bool census_holder(struct database *database, const struct catalog *catalog, const struct tenants *tenants,
                   const struct relation **holder, struct error *error)
{
    *holder = NULL;
    EACH_RELATION (relation, catalog) {
        g_autofree char *member = phrase_member(tenants, relation->tenant);
        /* With a LIMIT the planner expects an early match, and compares each row with each key. */
        g_autoptr(PGresult) rows =
            sql_rowsf(database, error, "SELECT FROM %s WHERE %s HAVING count(*) > 0", relation->name, member);
        if (!rows)
            return false;
        if (PQntuples(rows)) {
            *holder = relation;
            break;
        }
    }
    return true;
}

bool database_holds(struct database *database, const struct dataset *dataset, const struct tenants *tenants,
                    bool *holds, struct error *error)
{
    g_autoptr(Catalog) catalog = check_tables(database, dataset, error);
    const struct relation *holder = NULL;
    bool ok = catalog && census_holder(database, catalog, tenants, &holder, error);
    *holds = holder;
    return ok;
}

/* A tenant's bytes are its share by rows of each table's files, with indexes and large values. */
static char *census_sql(const struct catalog *catalog)
{
    GString *sql =
        g_string_new("BEGIN; DECLARE census CURSOR FOR SELECT tenant, sum(n), sum(bytes)::int8 FROM (");
    EACH_RELATION (relation, catalog)
        g_string_append_printf(sql,
                               "%sSELECT %s::text COLLATE \"C\", count(*), count(*) / sum(count(*)) OVER () *"
                               " (SELECT sum(pg_total_relation_size(id)) FROM (SELECT %u::oid UNION"
                               " SELECT relid FROM pg_partition_tree(%u::oid)) tree(id)) FROM %s GROUP BY %s",
                               relation == catalog->relations ? "" : " UNION ALL ", relation->tenant,
                               relation->oid, relation->oid, relation->name, relation->tenant);
    return g_string_free(g_string_append(sql, ") counts(tenant, n, bytes) GROUP BY 1"), false);
}

bool database_tenants(struct database *database, const struct dataset *dataset, tenant_visit *visit,
                      void *context, struct error *error)
{
    g_autoptr(Catalog) catalog = check_tables(database, dataset, error);
    if (!catalog)
        return false;
    g_autofree char *sql = census_sql(catalog);
    if (!SQL_RUN(database, error, sql))
        return false;
    for (;;) {
        g_autoptr(PGresult) rows = SQL_ROWS(database, error, "FETCH 5000 FROM census");
        if (!PQntuples(rows))
            return sql_end(database, rows, error);
        for (int i = 0; i < PQntuples(rows); i++) {
            struct key_room room;
            struct slice stored;
            if (key_parse(dataset->key_type, slice_text(PQgetvalue(rows, i, 0)), &room, &stored))
                visit(stored, sql_int(rows, i, 1), sql_int(rows, i, 2), context);
        }
    }
}
