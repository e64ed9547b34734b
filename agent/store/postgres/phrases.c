#include "agent/store/postgres/phrases.h"

#include "common/bytes/bytes.h"

/* Longer lists are joined, since ANY may search them once for each row. */
#define SHORT_LIST 16

static const char *const sql_types[KEY_TYPE_COUNT] = {"text", "int8", "uuid"};

char *phrase_key(enum key_type type, const char *column)
{
    if (type == KEY_INT)
        return g_strdup_printf("int8send(%s::int8 # (1::int8 << 63))", column);
    if (type == KEY_UUID)
        return g_strdup_printf("uuid_send(%s::uuid)", column);
    return g_strdup_printf("convert_to(%s::text, 'UTF8')", column);
}

void phrase_hex(GString *out, struct slice bytes)
{
    for (size_t i = 0; i < bytes.len; i++) {
        g_string_append_c(out, "0123456789abcdef"[bytes.data[i] >> 4]);
        g_string_append_c(out, "0123456789abcdef"[bytes.data[i] & 15]);
    }
}

void phrase_element(GString *out, struct slice text)
{
    g_string_append_c(out, '"');
    for (size_t i = 0; i < text.len; i++) {
        if (text.data[i] == '"' || text.data[i] == '\\')
            g_string_append_c(out, '\\');
        g_string_append_c(out, (char)text.data[i]);
    }
    g_string_append_c(out, '"');
}

/* For valid UTF-8, which is our sessions' encoding. The E form reads alike under every setting. */
static void literal_add(GString *out, struct slice text)
{
    g_string_append(out, "E'");
    for (size_t i = 0; i < text.len; i++) {
        if (text.data[i] == '\'' || text.data[i] == '\\')
            g_string_append_c(out, (char)text.data[i]);
        g_string_append_c(out, (char)text.data[i]);
    }
    g_string_append_c(out, '\'');
}

/* Whether a column could hold it: keys may have NUL and bad UTF-8, and a bound need not be a key. */
static bool key_fits(enum key_type type, struct slice stored)
{
    return key_stored_valid(type, stored) &&
           (type != KEY_STRING || g_utf8_validate_len((const char *)stored.data, stored.len, NULL));
}

static void list_add(GString *out, enum key_type type, GTree *keys, const char *column)
{
    g_autoptr(GString) array = g_string_new("{");
    for (GTreeNode *node = g_tree_node_first(keys); node; node = g_tree_node_next(node)) {
        struct slice stored = bytes_slice(g_tree_node_key(node));
        struct key_room room;
        if (!key_fits(type, stored))
            continue;
        if (array->len > 1)
            g_string_append_c(array, ',');
        phrase_element(array, key_text(type, stored, &room));
    }
    g_string_append_c(array, '}');
    bool joined = g_tree_nnodes(keys) > SHORT_LIST;
    g_string_append_printf(out, "%s = ANY (%s", column, joined ? "SELECT unnest(" : "");
    literal_add(out, slice_of(array->str, array->len));
    g_string_append_printf(out, "::%s[])%s", sql_types[type], joined ? ")" : "");
}

static void bound_add(GString *out, enum key_type type, const char *column, const char *test, GBytes *bound)
{
    struct slice stored = bytes_slice(bound);
    struct key_room room;
    if (key_fits(type, stored)) {
        g_string_append_printf(out, " AND %s %s ", column, test);
        literal_add(out, key_text(type, stored, &room));
        g_string_append_printf(out, "::%s%s", sql_types[type], type == KEY_STRING ? " COLLATE \"C\"" : "");
    } else if (stored.len) {
        g_autofree char *key = phrase_key(type, column);
        g_string_append_printf(out, " AND %s %s '\\x", key, test);
        phrase_hex(out, stored);
        g_string_append(out, "'::bytea");
    }
}

char *phrase_member(const struct tenants *tenants, const char *column)
{
    GString *out = g_string_new("(");
    GPtrArray *bounds = tenants->bounds;
    if (g_tree_nnodes(tenants->values) || !bounds->len) {
        list_add(out, tenants->type, tenants->values, column);
        g_string_append(out, bounds->len ? " OR " : "");
    }
    for (unsigned i = 0; i < bounds->len; i += 2) {
        g_string_append_printf(out, "%s%s IS NOT NULL", i ? " OR " : "(", column);
        bound_add(out, tenants->type, column, ">=", bounds->pdata[i]);
        bound_add(out, tenants->type, column, "<", bounds->pdata[i + 1]);
    }
    g_string_append(out, bounds->len ? ")" : "");
    if (bounds->len && g_tree_nnodes(tenants->exceptions)) {
        g_string_append(out, " AND NOT ");
        list_add(out, tenants->type, tenants->exceptions, column);
    }
    return g_string_free(g_string_append_c(out, ')'), false);
}

static void span_add(GString *out, struct slice from, struct slice to, const char *suffix)
{
    g_string_append(out, out->str[out->len - 1] == '{' ? "[\\\\x" : ",[\\\\x");
    phrase_hex(out, from);
    g_string_append(out, to.len ? ",\\\\x" : ",");
    phrase_hex(out, to);
    g_string_append_printf(out, "%s)", suffix);
}

/* The next possible key is one zero byte longer. */
static void points_add(GString *out, GTree *keys)
{
    for (GTreeNode *node = g_tree_node_first(keys); node; node = g_tree_node_next(node))
        span_add(out, bytes_slice(g_tree_node_key(node)), bytes_slice(g_tree_node_key(node)), "00");
}

char *phrase_spans(const struct tenants *tenants)
{
    GString *out = g_string_new("('{");
    for (unsigned i = 0; i < tenants->bounds->len; i += 2) {
        struct slice from = bytes_slice(tenants->bounds->pdata[i]);
        struct slice to = bytes_slice(tenants->bounds->pdata[i + 1]);
        if (!to.len || slice_compare(from, to) < 0)
            span_add(out, from, to, "");
    }
    g_string_append(out, "}'::partdir.spans - '{");
    points_add(out, tenants->exceptions);
    g_string_append(out, "}'::partdir.spans + '{");
    points_add(out, tenants->values);
    return g_string_free(g_string_append(out, "}'::partdir.spans)"), false);
}

char *phrase_checksum(const struct catalog *catalog, const struct tenants *tenants)
{
    GString *out = g_string_new("SELECT concat_ws(' '");
    EACH_RELATION (relation, catalog) {
        g_autofree char *member = phrase_member(tenants, relation->tenant);
        g_string_append_printf(out,
                               "%s(SELECT count(*) || ':' || coalesce(sum(hashtextextended(ROW(%s)::text"
                               " COLLATE \"C\", 0)), 0) FROM %s WHERE %s)",
                               relation == catalog->relations ? ", VARIADIC ARRAY[" : ", ",
                               relation->column_list, relation->name, member);
    }
    return g_string_free(g_string_append(out, "])"), false);
}
