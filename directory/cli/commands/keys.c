#include "directory/cli/commands/keys.h"

#include <errno.h>
#include <stdio.h>

#include "directory/cli/input.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

bool table_facts_fetch(struct cli *cli, struct table_facts *out, struct error *error)
{
    g_autoptr(Call) call = call_new("GET", "/v1/tables/*", cli->args.words);
    const char *version = arguments_option(&cli->args, OPT_MIN_VERSION);
    if (version)
        call_add_query(call, "min_version", slice_text(version));
    if (!cli_send(cli, call, error))
        return false;
    const json_t *table = call->reply;
    *out = (struct table_facts){
        .stores_rows = g_strcmp0(json_string_value(json_object_get(table, "store")), "builtin") == 0,
        .pins = json_integer_value(json_object_get(table, "pins"))};
    for (enum key_type each = 0; each < KEY_TYPE_COUNT; each++)
        if (g_strcmp0(json_string_value(json_object_get(table, "key_type")), key_type_names[each]) == 0)
            out->key_type = each;
    return true;
}

/* Checked here, because the directory could name a bad key only by its place in a batch. */
static bool line_take(const struct arguments *args, enum key_type type, struct slice line, json_t *keys,
                      struct error *error)
{
    AUTO_BUF key = {0};
    struct key_room room;
    struct slice stored;
    if (!arguments_key(args, line, &key, error) || !key_check(type, buf_slice(&key), &room, &stored, error))
        return false;
    json_array_append_new(keys, json_key(buf_slice(&key)));
    return true;
}

bool keys_read(struct cli *cli, size_t batch, keys_handler *handle, void *context, struct error *error)
{
    struct table_facts table;
    if (!table_facts_fetch(cli, &table, error))
        return false;
    g_autoptr(json_t) keys = json_array();
    g_autofree char *text = NULL;
    size_t capacity = 0;
    ssize_t len;
    for (size_t number = 1; (len = getline(&text, &capacity, stdin)) > 0; number++) {
        size_t skipped = number == 1 && g_str_has_prefix(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
        struct slice line = input_line_trim(slice_of(text + skipped, len - skipped));
        if (line.len && !line_take(&cli->args, table.key_type, line, keys, error))
            return error_prefix(error, "line %zu", number);
        if (json_array_size(keys) < batch)
            continue;
        if (!handle(keys, context, error))
            return false;
        json_array_clear(keys);
    }
    if (!feof(stdin))
        return error_set(error, ERR_BAD_FILE, "cannot read standard input: %s", strerror(errno));
    return !json_array_size(keys) || handle(keys, context, error);
}
