/* partdir adopt and sequences: the commands that ask every server of a postgres table. */
#include <stdio.h>

#include "directory/cli/commands/commands.h"

/* Longer than a directory waits for a server to read its rows. */
#define PATIENCE_MS (65 * 60 * 1000)
#define CONFLICTS_SHOWN 50

/* Consumes the reference to body, which may be NULL. */
static json_t *servers_ask(struct cli *cli, const char *method, json_t *body, struct error *error)
{
    g_autoptr(json_t) owned = body;
    g_autoptr(Call) call = cli_call(cli, method, cli->command->path, cli->args.words, error);
    if (!call)
        return NULL;
    if (owned)
        call_set_json(call, g_steal_pointer(&owned));
    call->patience_ms = PATIENCE_MS;
    print_activity("Asking the servers");
    bool ok = cli_send(cli, call, error);
    print_progress_end();
    return ok ? json_incref(call->reply) : NULL;
}

static json_int_t count_of(const json_t *reply, const char *name)
{
    return json_integer_value(json_object_get(reply, name));
}

static void adoption_print(const json_t *reply, bool dry_run)
{
    print_rows("agent tenants rows pinned", json_object_get(reply, "servers"), "No server has a tenant.");
    const json_t *conflicts = json_object_get(reply, "conflicts");
    size_t count = json_array_size(conflicts);
    if (count) {
        g_autoptr(Grid) grid = grid_new("key problem owner found_on rows");
        for (size_t i = 0; i < MIN(count, CONFLICTS_SHOWN); i++)
            grid_add(grid, json_array_get(conflicts, i));
        putchar('\n');
        print_grid(grid);
    }
    if (count > CONFLICTS_SHOWN)
        printf("... and %zu more, which --json lists.\n", count - CONFLICTS_SHOWN);
    putchar('\n');
    print_sentence("Tenants of {table}: {adopted} adopted, {repinned} repinned, {unchanged} unchanged, "
                   "{misplaced} misplaced, {duplicated} duplicated (version {version}).",
                   reply);
    if (dry_run)
        puts("This was a dry run.");
}

bool command_adopt(struct cli *cli, struct error *error)
{
    g_autoptr(json_t) reply =
        servers_ask(cli, "POST", json_pack("{s:b}", "repin", cli->args.given[OPT_REPIN] != NULL), error);
    if (!reply)
        return false;
    if (cli->json)
        print_json(reply);
    else
        adoption_print(reply, cli->args.given[OPT_DRY_RUN]);
    json_int_t misplaced = count_of(reply, "misplaced"), duplicated = count_of(reply, "duplicated");
    return !(misplaced + duplicated) ||
           error_set(error, ERR_CONFLICT, "tenants left as they were: %lld%s%s", misplaced + duplicated,
                     misplaced ? "; --repin routes the misplaced to the server that has their rows" : "",
                     duplicated ? "; keep the rows of the duplicated on one server, and adopt again" : "");
}

bool command_sequences(struct cli *cli, struct error *error)
{
    const char *text = arguments_option(&cli->args, OPT_STRIDE);
    bool interleave = cli->args.given[OPT_INTERLEAVE], dry_run = cli->args.given[OPT_DRY_RUN];
    uint32_t stride = 0;
    if (!interleave && (text || dry_run))
        return error_set(error, ERR_BAD_REQUEST, "--stride and --dry-run go with --interleave");
    if (text && !arguments_number(text, "--stride", UINT32_MAX, &stride, error))
        return false;
    json_t *body = text ? json_pack("{s:I}", "stride", (json_int_t)stride) : NULL;
    g_autoptr(json_t) reply = servers_ask(cli, interleave ? "POST" : "GET", body, error);
    if (!reply)
        return false;
    if (cli->json) {
        print_json(reply);
        return true;
    }
    const json_t *sequences = json_object_get(reply, "sequences");
    print_rows("sequence agent highest remainder?", sequences, "No sequence is behind a unique column.");
    if (interleave && json_array_size(sequences))
        print_sentence(dry_run ? "The stride would be {stride}. This was a dry run."
                               : "New ids are above all of these, and leave their server's remainder when "
                                 "divided by {stride}.",
                       reply);
    return true;
}
