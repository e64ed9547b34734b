/* partdir lookup and assign: the routes of keys. */
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "directory/cli/commands/commands.h"
#include "directory/cli/input.h"

/* Within the API's 16 MiB even if every byte of every key needs a JSON escape. */
#define BATCH_KEYS 2000
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct routes {
    struct cli *cli;
    struct grid *grid;
    size_t count, unmapped;
};

/* `found` is NULL for an unmapped key. */
static void route_show(struct routes *routes, json_t *key, json_t *found)
{
    g_autoptr(json_t) route = json_pack("{s:o,s:O,s:n,s:n}", "table", json_key(routes->cli->args.words[0]),
                                        "key", key, "partition", "owner");
    json_object_update(route, found);
    routes->count++;
    routes->unmapped += !found;
    if (routes->cli->json)
        print_json(route);
    else
        grid_add(routes->grid, route);
}

/* Keys on the command line are asked one by one, because only that gives their ETags. */
static bool words_route(struct routes *routes, struct error *error)
{
    struct cli *cli = routes->cli;
    for (size_t i = 1; i < cli->args.word_count; i++) {
        struct slice parts[] = {cli->args.words[0], cli->args.words[i]};
        g_autoptr(Call) call = cli_call(cli, cli->command->method, "/v1/tables/*/keys/*", parts, error);
        if (!cli_send(cli, call, error) && (error->code != ERR_UNMAPPED || call->changes))
            return false;
        if (call->etag)
            json_object_set_new(call->reply, "etag", json_string(call->etag));
        g_autoptr(json_t) key = json_key(parts[1]);
        route_show(routes, key, call->reply);
    }
    return true;
}

/* Routes the keys and empties the array. */
static bool batch_route(struct routes *routes, json_t *keys, struct error *error)
{
    struct cli *cli = routes->cli;
    g_autoptr(Call) call = cli_call(cli, "POST", "/v1/tables/*/lookup", cli->args.words, error);
    call->changes = false;
    call_set_json(call, json_pack("{s:O}", "keys", keys));
    if (!cli_send(cli, call, error))
        return false;
    for (size_t i = 0; i < json_array_size(keys); i++) {
        json_t *partition = json_array_get(json_object_get(call->reply, "partitions"), i), *found = NULL;
        if (json_is_integer(partition)) {
            char id[24];
            snprintf(id, sizeof id, "%lld", json_integer_value(partition));
            found = json_object_get(json_object_get(call->reply, "routes"), id);
            json_object_set(found, "version", json_object_get(call->reply, "version"));
            json_object_set(found, "stale", json_object_get(call->reply, "stale"));
        }
        route_show(routes, json_array_get(keys, i), found);
    }
    json_array_clear(keys);
    return print_flush(error);
}

static bool key_type_fetch(struct cli *cli, enum key_type *type, struct error *error)
{
    g_autoptr(Call) call = cli_call(cli, "GET", "/v1/tables/*", cli->args.words, error);
    if (!cli_send(cli, call, error))
        return false;
    for (enum key_type each = 0; each < KEY_TYPE_COUNT; each++)
        if (g_strcmp0(json_string_value(json_object_get(call->reply, "key_type")), key_type_names[each]) == 0)
            *type = each;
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

static bool input_route(struct routes *routes, struct error *error)
{
    enum key_type type = KEY_STRING;
    if (!key_type_fetch(routes->cli, &type, error))
        return false;
    g_autoptr(json_t) keys = json_array();
    g_autofree char *text = NULL;
    size_t capacity = 0;
    ssize_t len;
    for (size_t number = 1; (len = getline(&text, &capacity, stdin)) > 0; number++) {
        size_t skipped = number == 1 && g_str_has_prefix(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
        struct slice line = input_line_trim(slice_of(text + skipped, len - skipped));
        if (line.len && !line_take(&routes->cli->args, type, line, keys, error))
            return error_prefix(error, "line %zu", number);
        if (json_array_size(keys) == BATCH_KEYS && !batch_route(routes, keys, error))
            return false;
    }
    if (!feof(stdin))
        return error_set(error, ERR_BAD_FILE, "cannot read standard input: %s", strerror(errno));
    return !json_array_size(keys) || batch_route(routes, keys, error);
}

static bool routes_show(struct cli *cli, bool (*route)(struct routes *, struct error *), struct error *error)
{
    g_autoptr(Grid) grid = grid_new("key partition agent=owner.id address=owner.address "
                                    "endpoint=owner.endpoint? live=owner.live epoch pinned? etag?");
    struct routes routes = {cli, grid};
    bool ok = route(&routes, error);
    print_grid(grid);
    if (!ok || !routes.unmapped)
        return ok;
    if (routes.count == 1)
        return error_set(error, ERR_UNMAPPED, "the key is unmapped");
    return error_set(error, ERR_UNMAPPED, "unmapped: %zu of %zu keys", routes.unmapped, routes.count);
}

bool command_lookup(struct cli *cli, struct error *error)
{
    const struct arguments *args = &cli->args;
    if (args->word_count == 1 && isatty(STDIN_FILENO))
        return error_set(error, ERR_BAD_REQUEST, "give keys after the table, or on standard input");
    bool dash = args->word_count == 2 && slice_equal(args->words[1], slice_text("-")) && !args->separated &&
                !args->given[OPT_ENCODED];
    return routes_show(cli, args->word_count == 1 || dash ? input_route : words_route, error);
}

bool command_assign(struct cli *cli, struct error *error)
{
    return routes_show(cli, words_route, error);
}
