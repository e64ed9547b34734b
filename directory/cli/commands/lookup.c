/* partdir lookup and assign: the routes of keys. */
#include <stdio.h>
#include <unistd.h>

#include "directory/cli/commands/commands.h"
#include "directory/cli/commands/keys.h"

/* Within the API's 16 MiB even if every byte of every key needs a JSON escape. */
#define BATCH_KEYS 2000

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

static bool batch_route(json_t *keys, void *context, struct error *error)
{
    struct routes *routes = context;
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
            snprintf(id, sizeof id, "%zu", i);
            json_t *mark = json_object_get(json_object_get(call->reply, "marks"), id);
            json_object_set(found, "mark", mark ? mark : json_null());
            json_object_set(found, "version", json_object_get(call->reply, "version"));
            json_object_set(found, "stale", json_object_get(call->reply, "stale"));
        }
        route_show(routes, json_array_get(keys, i), found);
    }
    return print_flush(error);
}

static bool input_route(struct routes *routes, struct error *error)
{
    return keys_read(routes->cli, BATCH_KEYS, batch_route, routes, error);
}

static bool routes_show(struct cli *cli, bool (*route)(struct routes *, struct error *), struct error *error)
{
    g_autoptr(Grid) grid = grid_new("key partition agent=owner.id address=owner.address "
                                    "endpoint=owner.endpoint? live=owner.live epoch pinned? mark? etag?");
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
    bool dash = args->word_count == 2 && arguments_is_dash(args, 1);
    return routes_show(cli, args->word_count == 1 || dash ? input_route : words_route, error);
}

bool command_assign(struct cli *cli, struct error *error)
{
    return routes_show(cli, words_route, error);
}
