#include "directory/cli/commands/definition.h"

#include "common/labels/labels.h"

enum field_kind {
    FIELD_TEXT,
    FIELD_NUMBER,
    FIELD_KEYS,
    FIELD_KEY_LISTS,
    FIELD_LABELS,
    FIELD_SWITCH,
    FIELD_BYTES,
    FIELD_SQL_TABLES
};

static const struct field {
    enum cli_option option;
    enum field_kind kind;
    const char *name;
    const char *implied_scheme; /* a later field's wins */
    const char *parent;         /* the object that it is in, or NULL */
} fields[] = {
    {OPT_SQL_TABLES, FIELD_SQL_TABLES, "tables", "directory", "postgres"},
    {OPT_COLUMN, FIELD_TEXT, "column", "directory", "postgres"},
    {OPT_MAX_PAUSE, FIELD_NUMBER, "max_pause"},
    {OPT_SCHEME, FIELD_TEXT, "scheme"},
    {OPT_PARTITIONS, FIELD_NUMBER, "partitions"},
    {OPT_HASH, FIELD_TEXT, "hash"},
    {OPT_KEY_TYPE, FIELD_TEXT, "key_type"},
    {OPT_SPLITS, FIELD_KEYS, "splits", "range"},
    {OPT_LIST, FIELD_KEY_LISTS, "lists", "list"},
    {OPT_DEFAULT, FIELD_NUMBER, "default"},
    {OPT_ASSIGN, FIELD_TEXT, "assign", "directory"},
    {OPT_STORE, FIELD_TEXT, "store"},
    {OPT_REPLICAS, FIELD_NUMBER, "replicas"},
    {OPT_MIN_IN_SYNC, FIELD_NUMBER, "min_in_sync"},
    {OPT_LABELS, FIELD_LABELS, "labels"},
    {OPT_AUTO_BALANCE, FIELD_SWITCH, "auto_balance"},
    {OPT_SPLIT_BYTES, FIELD_BYTES, "split_bytes"},
};

static bool keys_append(json_t *keys, const char *list, const struct arguments *args, struct error *error)
{
    g_auto(GStrv) texts = g_strsplit(list, ",", -1);
    for (char **text = texts; *text; text++) {
        AUTO_BUF key = {0};
        if (!arguments_key(args, slice_text(*text), &key, error))
            return false;
        json_array_append_new(keys, json_key(slice_of(buf_text(&key), key.len)));
    }
    return true;
}

static json_t *sql_tables_json(const GPtrArray *lists)
{
    json_t *tables = json_array();
    for (size_t i = 0; i < lists->len; i++) {
        g_auto(GStrv) entries = g_strsplit(lists->pdata[i], ",", -1);
        for (char **entry = entries; *entry; entry++) {
            char *column = strchr(g_strstrip(*entry), ':');
            json_t *name = json_key(slice_of(*entry, strcspn(*entry, ":")));
            json_array_append_new(tables, column ? json_pack("{s:o,s:o}", "name", name, "column",
                                                             json_key(slice_text(column + 1)))
                                                 : name);
        }
    }
    return tables;
}

static json_t *field_value(const struct field *field, const struct arguments *args, struct error *error)
{
    const char *text = arguments_option(args, field->option);
    if (field->kind == FIELD_TEXT)
        return json_key(slice_text(text));
    if (field->kind == FIELD_SQL_TABLES)
        return sql_tables_json(args->given[field->option]);
    g_autofree char *option = g_strconcat("--", cli_option_specs[field->option].name, NULL);
    g_autofree char *labels = NULL;
    uint32_t number;
    uint64_t bytes;
    int choice;
    if (field->kind == FIELD_NUMBER)
        return arguments_number(text, option, UINT32_MAX, &number, error) ? json_integer(number) : NULL;
    if (field->kind == FIELD_LABELS)
        return labels_from_text(text, &labels, error) ? labels_json(labels) : NULL;
    if (field->kind == FIELD_BYTES)
        return arguments_bytes(text, option, &bytes, error) ? json_integer((json_int_t)bytes) : NULL;
    if (field->kind == FIELD_SWITCH)
        return choice_parse(option, slice_text(text), (const char *[]){"off", "on"}, 2, &choice, error)
                   ? json_boolean(choice)
                   : NULL;
    g_autoptr(json_t) all = json_array();
    const GPtrArray *lists = args->given[field->option];
    for (size_t i = 0; i < lists->len; i++) {
        json_t *keys = all;
        if (field->kind == FIELD_KEY_LISTS)
            json_array_append_new(all, keys = json_array());
        if (!keys_append(keys, lists->pdata[i], args, error))
            return NULL;
    }
    return g_steal_pointer(&all);
}

bool definition_apply_options(json_t *definition, const struct arguments *args, struct error *error)
{
    const char *scheme = g_strcmp0(arguments_option(args, OPT_STORE), "postgres") ? "hash" : "directory";
    for (const struct field *field = fields; field < fields + G_N_ELEMENTS(fields); field++) {
        if (!args->given[field->option])
            continue;
        json_t *value = field_value(field, args, error);
        if (!value)
            return false;
        if (field->parent && !json_object_get(definition, field->parent))
            json_object_set_new(definition, field->parent, json_object());
        json_object_set_new(field->parent ? json_object_get(definition, field->parent) : definition,
                            field->name, value);
        if (field->implied_scheme)
            scheme = field->implied_scheme;
    }
    /* A definition in JSON means what it would mean to the API. */
    if (args->word_count == 1 && !json_object_get(definition, "scheme"))
        json_object_set_new(definition, "scheme", json_string(scheme));
    return true;
}
