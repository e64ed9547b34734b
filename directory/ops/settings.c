#include "directory/ops/settings.h"

#include "common/mover/passage.h"

#define MAX_PAUSE_MIN_MS 10
#define MAX_PAUSE_MAX_MS 10000
#define SQL_TABLES_MAX 200

static json_t *settings_json(const char *text)
{
    return text ? json_loads(text, 0, NULL) : json_pack("{s:i}", "max_pause", MAX_PAUSE_DEFAULT_MS);
}

static bool is_name(json_t *value)
{
    return json_string_length(value) && json_string_length(value) == strlen(json_string_value(value));
}

static bool is_table(json_t *value)
{
    return is_name(value) || (json_object_size(value) == 2 && is_name(json_object_get(value, "name")) &&
                              is_name(json_object_get(value, "column")));
}

static bool tables_check(json_t *tables, struct error *error)
{
    if (!json_array_size(tables) || json_array_size(tables) > SQL_TABLES_MAX)
        return error_set(error, ERR_BAD_REQUEST, "\"tables\" must list 1 to %d SQL tables", SQL_TABLES_MAX);
    size_t index;
    json_t *name;
    json_array_foreach (tables, index, name) {
        if (!is_table(name))
            return error_set(error, ERR_BAD_REQUEST,
                             "tables[%zu] must be an SQL table's name, or have \"name\" and \"column\"",
                             index);
        for (size_t earlier = 0; earlier < index; earlier++)
            if (json_equal(name, json_array_get(tables, earlier)))
                return error_set(error, ERR_BAD_REQUEST, "tables[%zu] is listed twice", index);
    }
    return true;
}

static bool postgres_merge(json_t *settings, json_t *given, struct error *error)
{
    if (!json_object_get(settings, "postgres"))
        json_object_set_new(settings, "postgres", json_object());
    json_t *postgres = json_object_get(settings, "postgres");
    json_t *column = json_object_get(postgres, "column"), *asked = json_object_get(given, "column");
    if (given && !json_only_fields(given, "tables, column", error))
        return false;
    if (column && asked && !json_equal(column, asked))
        return error_set(error, ERR_CONFLICT, "the table exists with another \"column\", which is fixed");
    json_object_update(postgres, given);
    return tables_check(json_object_get(postgres, "tables"), error) &&
           (is_name(json_object_get(postgres, "column")) ||
            error_set(error, ERR_BAD_REQUEST, "\"column\" must name the column that holds the key"));
}

static bool fields_check(json_t *body, const struct definition *def, struct error *error)
{
    for (enum store store = STORE_POSTGRES; store <= STORE_EXEC; store++) {
        json_t *given = json_object_get(body, store_names[store]);
        if (given && (def->store != store || !json_is_object(given)))
            return error_set(error, ERR_BAD_REQUEST, "\"%s\" is an object, and only for store %s",
                             store_names[store], store_names[store]);
    }
    if (def->store == STORE_POSTGRES && (def->scheme == SCHEME_HASH || def->scheme == SCHEME_MODULO))
        return error_set(error, ERR_UNSUPPORTED,
                         "store postgres needs the scheme directory, list or range, not %s",
                         scheme_names[def->scheme]);
    return store_is_external(def->store) || !json_object_get(body, "max_pause") ||
           error_set(error, ERR_BAD_REQUEST, "\"max_pause\" is only for the stores postgres and exec");
}

bool settings_parse(json_t *body, struct definition *def, char **text, struct error *error)
{
    if (!fields_check(body, def, error))
        return false;
    if (!store_is_external(def->store))
        return true;
    g_autoptr(json_t) settings = settings_json(def->policy.settings);
    int64_t pause_ms = MAX_PAUSE_DEFAULT_MS;
    if (!json_field_int(body, "max_pause", MAX_PAUSE_MIN_MS, MAX_PAUSE_MAX_MS, &pause_ms, error))
        return error_prefix(error, "in milliseconds");
    if (json_object_get(body, "max_pause"))
        json_object_set_new(settings, "max_pause", json_integer(pause_ms));
    if (json_object_get(body, "exec"))
        json_object_set(settings, "exec", json_object_get(body, "exec"));
    if (def->store == STORE_POSTGRES && !postgres_merge(settings, json_object_get(body, "postgres"), error))
        return error_prefix(error, "in \"postgres\"");
    def->policy.settings = *text = json_dumps(settings, JSON_COMPACT | JSON_SORT_KEYS);
    if (!*text)
        return error_no_memory(error);
    /* They are read back without the flag that allows it. */
    if (strstr(*text, "\\u0000"))
        return error_set(error, ERR_BAD_REQUEST, "the settings may not hold a NUL character");
    return strlen(*text) <= SETTINGS_MAX_LEN ||
           error_set(error, ERR_TOO_LARGE, "a table's settings take at most %d bytes", SETTINGS_MAX_LEN);
}

bool settings_copy_alike(const char *a, const char *b)
{
    g_autoptr(json_t) first = settings_json(a);
    g_autoptr(json_t) second = settings_json(b);
    json_object_del(first, "max_pause");
    json_object_del(second, "max_pause");
    return json_equal(first, second);
}
