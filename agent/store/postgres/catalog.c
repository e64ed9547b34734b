#include "agent/store/postgres/catalog.h"

#include "common/json/json.h"

SQL_FILE(catalog_sql, "catalog.sql");

static void relation_fill(struct relation *relation, json_t *facts)
{
    *relation = (struct relation){
        .facts = facts,
        .oid = (uint32_t)fact_int(facts, "oid"),
        .name = fact_text(facts, "name"),
        .tenant = fact_text(facts, "tenant"),
        .binary = fact_true(facts, "binary"),
        .columns = g_new(struct column, json_array_size(json_object_get(facts, "columns"))),
    };
    GString *list = g_string_new("");
    EACH_FACT (column, facts, "columns") {
        if (fact_true(column, "generated"))
            continue;
        const char *name = fact_text(column, "name");
        if (!g_strcmp0(name, relation->tenant))
            relation->tenant_column = relation->column_count;
        relation->columns[relation->column_count++] =
            (struct column){name, fact_text(column, "raw"), fact_text(column, "type"),
                            fact_true(column, "key"), fact_true(column, "always")};
        g_string_append_printf(list, "%s%s", list->len ? ", " : "", name);
    }
    relation->column_list = g_string_free(list, false);
}

static bool table_load(struct database *database, struct catalog *catalog, const char *name,
                       const char *column, struct error *error)
{
    if (!name || !column)
        return error_set(error, ERR_BAD_REQUEST, "each of the postgres tables needs a name and a column");
    g_autoptr(PGresult) rows = SQL_ROWS(database, error, catalog_sql, name, column);
    if (!rows)
        return false;
    if (!PQntuples(rows)) {
        g_ptr_array_add(catalog->missing, g_strdup(name));
        return true;
    }
    g_autoptr(json_t) facts = json_read_object(slice_text(PQgetvalue(rows, 0, 0)), error);
    if (!facts)
        return false;
    if (catalog_find(catalog, fact_int(facts, "oid")))
        return error_set(error, ERR_BAD_REQUEST, "table %s is listed twice", fact_text(facts, "name"));
    json_object_set_new(facts, "wanted_column", json_string(column));
    relation_fill(&catalog->relations[catalog->count++], g_steal_pointer(&facts));
    return true;
}

struct catalog *catalog_load(struct database *database, json_t *settings, struct error *error)
{
    size_t count = json_array_size(json_object_get(settings, "tables"));
    if (!count) {
        error_format(error, ERR_BAD_REQUEST, "the postgres settings list no tables");
        return NULL;
    }
    g_autoptr(Catalog) catalog = g_new0(struct catalog, 1);
    catalog->relations = g_new(struct relation, count);
    catalog->missing = g_ptr_array_new_with_free_func(g_free);
    EACH_FACT (table, settings, "tables") {
        const char *name = json_is_string(table) ? json_string_value(table) : fact_text(table, "name");
        const char *column = fact_text(json_object_get(table, "column") ? table : settings, "column");
        if (!table_load(database, catalog, name, column, error))
            return NULL;
    }
    GString *oids = g_string_new("{");
    EACH_RELATION (relation, catalog)
        g_string_append_printf(oids, "%s%u", oids->len > 1 ? "," : "", relation->oid);
    catalog->oids = g_string_free(g_string_append_c(oids, '}'), false);
    return g_steal_pointer(&catalog);
}

void catalog_free(struct catalog *catalog)
{
    if (!catalog)
        return;
    EACH_RELATION (relation, catalog) {
        json_decref(relation->facts);
        g_free(relation->columns);
        g_free(relation->column_list);
    }
    g_free(catalog->relations);
    g_ptr_array_unref(catalog->missing);
    g_free(catalog->oids);
    g_free(catalog);
}

const struct relation *catalog_find(const struct catalog *catalog, int64_t oid)
{
    EACH_RELATION (relation, catalog)
        if (relation->oid == oid)
            return relation;
    return NULL;
}

char *parts_join(json_t *parts, const char *name, const char *before, const char *after, const char *between)
{
    GString *out = g_string_new("");
    for (size_t i = 0; i < json_array_size(parts); i++)
        g_string_append_printf(out, "%s%s%s%s", i ? between : "", before,
                               fact_text(json_array_get(parts, i), name), after);
    return g_string_free(out, false);
}

/* Takes `subject`. */
static void outline_add(json_t *outline, char *subject, json_t *definition)
{
    json_object_set_new(outline, subject, definition);
    g_free(subject);
}

json_t *catalog_outline(const struct catalog *catalog)
{
    json_t *outline = json_object();
    EACH_RELATION (relation, catalog) {
        const char *table = relation->name;
        EACH_FACT (column, relation->facts, "columns")
            outline_add(outline, g_strdup_printf("column %s of %s", fact_text(column, "name"), table),
                        json_sprintf("%s%s", fact_text(column, "definition"),
                                     fact_true(column, "key") ? ", in the replica identity" : ""));
        EACH_FACT (unique, relation->facts, "uniques") {
            g_autofree char *parts = parts_join(json_object_get(unique, "parts"), "value", "", "", ", ");
            const char *where = fact_text(unique, "where");
            bool whole = g_str_equal(where, "true");
            outline_add(outline,
                        g_strdup_printf("the unique key (%s)%s%s of %s", parts, whole ? "" : " WHERE ",
                                        whole ? "" : where, table),
                        json_string(fact_true(unique, "nulls_equal") ? "NULLS NOT DISTINCT" : "present"));
        }
        EACH_FACT (reference, relation->facts, "references") {
            g_autofree char *parts = parts_join(json_object_get(reference, "parts"), "value", "", "", ", ");
            outline_add(outline,
                        g_strdup_printf("the foreign key (%s) from %s to %s", parts, table,
                                        fact_text(reference, "parent")),
                        json_string("present"));
        }
    }
    return outline;
}

char *catalog_digest(const struct catalog *catalog)
{
    g_autoptr(json_t) outline = catalog_outline(catalog);
    g_autofree char *text = json_dumps(outline, JSON_SORT_KEYS);
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1);
}
