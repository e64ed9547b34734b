#include "agent/store/postgres/references.h"

#include "agent/store/postgres/phrases.h"
#include "agent/store/postgres/probes.h"

struct references {
    const struct move *move;
    GPtrArray *probes;
    GString **doubts; /* for each table, the elements of an array of places */
};

struct references *references_new(const struct move *move)
{
    struct references references = {move, probes_list(move->catalog, move->tenants),
                                    g_new(GString *, move->catalog->count)};
    for (unsigned i = 0; i < move->catalog->count; i++)
        references.doubts[i] = g_string_new("");
    return g_memdup2(&references, sizeof references);
}

void references_free(struct references *references)
{
    if (!references)
        return;
    for (unsigned i = 0; i < references->move->catalog->count; i++)
        g_string_free(references->doubts[i], true);
    g_free(references->doubts);
    g_ptr_array_unref(references->probes);
    g_free(references);
}

static GString *doubts_of(const struct references *references, const struct relation *relation)
{
    return references->doubts[relation - references->move->catalog->relations];
}

void references_watch(const struct references *references, const struct relation *relation, GString *sql)
{
    size_t bare = sql->len;
    for (unsigned i = 0; i < references->probes->len; i++) {
        const struct probe *probe = references->probes->pdata[i];
        if (probe->dangling && probe->child == relation)
            g_string_append_printf(sql, "%s WHEN %s THEN ctid", sql->len == bare ? " RETURNING CASE" : "",
                                   probe->dangling);
    }
    g_string_append(sql, sql->len == bare ? "" : " END");
}

void references_doubt(struct references *references, const struct relation *relation, const char *place)
{
    GString *doubts = doubts_of(references, relation);
    g_string_append_printf(doubts, "%s\"%s\"", doubts->len ? "," : "", place);
}

static bool probe_test(const struct references *references, const struct probe *probe, bool all,
                       struct error *error)
{
    const GString *doubts = doubts_of(references, probe->child);
    if (!all && !doubts->len)
        return true;
    g_autofree char *member = phrase_member(references->move->tenants, probe->child->tenant);
    g_autofree char *doubted = all ? g_strdup("true") : g_strdup_printf("ctid = ANY ('{%s}')", doubts->str);
    /* Not LIMIT, which makes the planner bet on finding one early. */
    g_autoptr(PGresult) rows = sql_rowsf(references->move->database, error,
                                         "SELECT FROM %s WHERE %s AND %s AND %s HAVING count(*) > 0",
                                         probe->child->name, doubted, member, probe->dangling);
    return rows &&
           (!PQntuples(rows) ||
            error_set(error, ERR_CONFLICT,
                      "references from %s find no row on the target; put the referenced rows there first",
                      probe->subject));
}

bool references_test(struct references *references, bool all, struct error *error)
{
    for (unsigned i = 0; i < references->probes->len; i++) {
        const struct probe *probe = references->probes->pdata[i];
        if (probe->dangling && !probe_test(references, probe, all, error))
            return false;
    }
    EACH_RELATION (relation, references->move->catalog)
        g_string_truncate(doubts_of(references, relation), 0);
    return true;
}

bool references_spared(struct database *database, const struct catalog *catalog,
                       const struct tenants *tenants, struct error *error)
{
    g_autoptr(GPtrArray) probes = probes_list(catalog, tenants);
    for (unsigned i = 0; i < probes->len; i++) {
        const struct probe *probe = probes->pdata[i];
        if (!probe->stranding)
            continue;
        g_autoptr(PGresult) rows = SQL_ROWS(database, error, probe->stranding);
        if (!rows)
            return false;
        if (PQntuples(rows))
            return error_set(error, ERR_CONFLICT,
                             "rows that stay reference rows that have left, from %s; remove the references",
                             probe->subject);
    }
    return true;
}
