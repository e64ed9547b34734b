#include "agent/store/postgres/probes.h"

#include "agent/store/postgres/phrases.h"

static void probe_free(void *pointer)
{
    struct probe *probe = pointer;
    g_free(probe->subject);
    g_free(probe->listing);
    g_free(probe->lookup);
    g_free(probe->stranding);
    g_free(probe->dangling);
    g_free(probe);
}

/* `side` is the member of each part that names its column in `table`. */
static char *lookup_sql(json_t *parts, const char *side, const char *table, const char *where,
                        bool nulls_equal, bool wanted)
{
    g_autoptr(GString) arrays = g_string_new(""), names = g_string_new(""), match = g_string_new("");
    size_t i;
    json_t *part;
    json_array_foreach (parts, i, part) {
        const char *column = fact_text(part, side);
        g_string_append_printf(arrays, "%s$%zu::text[]", i ? ", " : "", i + 1);
        g_string_append_printf(names, "%sk%zu", i ? ", " : "", i);
        g_string_append_printf(match, " AND ((%s) = partdir_given.k%zu::%s", column, i,
                               fact_text(part, "type"));
        if (nulls_equal)
            g_string_append_printf(match, " OR (%s) IS NULL AND partdir_given.k%zu IS NULL", column, i);
        g_string_append_c(match, ')');
    }
    return g_strdup_printf("SELECT count(*), min(partdir_given::text) FROM unnest(%s) partdir_given(%s)"
                           " WHERE %s EXISTS (SELECT FROM %s WHERE (%s)%s)",
                           arrays->str, names->str, wanted ? "NOT" : "", table, where, match->str);
}

static struct probe *unique_probe(const struct relation *relation, json_t *unique,
                                  const struct tenants *tenants)
{
    json_t *parts = json_object_get(unique, "parts");
    const char *where = fact_text(unique, "where");
    bool whole = g_str_equal(where, "true");
    g_autofree char *names = parts_join(parts, "value", "", "", ", ");
    g_autofree char *values = parts_join(parts, "value", "(", ")", ", ");
    g_autofree char *member = phrase_member(tenants, relation->tenant);
    struct probe probe = {
        .subject =
            g_strdup_printf("%s (%s)%s%s", relation->name, names, whole ? "" : " WHERE ", whole ? "" : where),
        .unique = true,
        .width = json_array_size(parts),
        .listing =
            g_strdup_printf("SELECT %s FROM %s WHERE %s AND (%s)", values, relation->name, member, where),
        .lookup = lookup_sql(parts, "value", relation->name, where, fact_true(unique, "nulls_equal"), false),
    };
    return g_memdup2(&probe, sizeof probe);
}

static char *member_as(const struct tenants *tenants, const char *alias, const struct relation *relation)
{
    g_autofree char *column = g_strconcat(alias, ".", relation->tenant, NULL);
    return phrase_member(tenants, column);
}

/* `parent` is NULL if that table does not move. */
static struct probe *reference_probe(const struct relation *child, json_t *reference,
                                     const struct relation *parent, const struct tenants *tenants)
{
    json_t *parts = json_object_get(reference, "parts");
    const char *parent_name = fact_text(reference, "parent");
    g_autofree char *names = parts_join(parts, "value", "", "", ", ");
    g_autofree char *own = parts_join(parts, "value", "c.", "", ", ");
    g_autofree char *other = parts_join(parts, "parent", "p.", "", ", ");
    g_autofree char *child_moves = member_as(tenants, "c", child);
    g_autofree char *parent_moves = parent ? member_as(tenants, "p", parent) : g_strdup("false");
    struct probe probe = {
        .subject = g_strdup_printf("%s (%s) to %s", child->name, names, parent_name),
        .width = json_array_size(parts),
        .listing = g_strdup_printf("SELECT DISTINCT %s FROM %s c WHERE %s AND EXISTS"
                                   " (SELECT FROM %s p WHERE (%s) = (%s) AND %s IS NOT TRUE)",
                                   own, child->name, child_moves, parent_name, other, own, parent_moves),
        .lookup = lookup_sql(parts, "parent", parent_name, "true", false, true),
    };
    probe.child = child;
    if (fact_true(reference, "valid")) {
        g_autofree char *prefix = g_strconcat(child->name, ".", NULL);
        g_autofree char *values = parts_join(parts, "value", prefix, "", ", ");
        probe.dangling =
            g_strdup_printf("num_nulls(%s) = 0 AND NOT EXISTS (SELECT FROM %s p WHERE (%s) = (%s))", values,
                            parent_name, other, values);
    }
    if (parent)
        probe.stranding =
            g_strdup_printf("SELECT FROM %s c JOIN %s p ON (%s) = (%s) WHERE %s AND %s IS NOT TRUE"
                            " HAVING count(*) > 0",
                            child->name, parent_name, other, own, parent_moves, child_moves);
    return g_memdup2(&probe, sizeof probe);
}

static bool within_tenant(const struct relation *child, json_t *reference, const struct relation *parent)
{
    EACH_FACT (part, reference, "parts")
        if (parent && g_str_equal(fact_text(part, "value"), child->tenant) &&
            g_str_equal(fact_text(part, "parent"), parent->tenant))
            return true;
    return false;
}

GPtrArray *probes_list(const struct catalog *catalog, const struct tenants *tenants)
{
    GPtrArray *probes = g_ptr_array_new_with_free_func(probe_free);
    EACH_RELATION (relation, catalog) {
        /* A purge goes on after a tenant column was dropped. */
        if (!relation->tenant)
            continue;
        EACH_FACT (unique, relation->facts, "uniques")
            if (!fact_true(unique, "per_tenant"))
                g_ptr_array_add(probes, unique_probe(relation, unique, tenants));
        EACH_FACT (reference, relation->facts, "references") {
            const struct relation *parent = catalog_find(catalog, fact_int(reference, "parent_oid"));
            parent = parent && parent->tenant ? parent : NULL;
            if (!within_tenant(relation, reference, parent))
                g_ptr_array_add(probes, reference_probe(relation, reference, parent, tenants));
        }
    }
    return probes;
}
