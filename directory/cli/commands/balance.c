/* partdir rebalance, drain, balance, configure and release. */
#include <stdio.h>

#include "directory/cli/commands/commands.h"
#include "directory/cli/commands/definition.h"
#include "directory/cli/interrupt.h"

/* A plan that is being carried out is only sketched. */
#define MOVES_SKETCHED 20

static void size_set(json_t *object)
{
    json_int_t bytes = json_integer_value(json_object_get(object, "bytes"));
    g_autofree char *size = g_format_size_full((guint64)bytes, G_FORMAT_SIZE_IEC_UNITS);
    json_object_set_new(object, "size", bytes ? json_string(size) : json_null());
}

static void moves_print(json_t *plan, size_t most)
{
    json_t *moves = json_object_get(plan, "moves");
    g_autoptr(Grid) grid = grid_new("table partition move=kind from to at? reason copies=size?");
    for (size_t i = 0; i < MIN(json_array_size(moves), most); i++) {
        size_set(json_array_get(moves, i));
        grid_add(grid, json_array_get(moves, i));
    }
    print_grid(grid);
    size_t count = (size_t)json_integer_value(json_object_get(plan, "move_count")),
           shown = MIN(json_array_size(moves), most);
    if (count > shown)
        printf("... and %zu more\n", count - shown);
    size_set(plan);
    print_sentence(!count ? "Nothing to move."
                   : !json_integer_value(json_object_get(plan, "copies"))
                       ? "\nMoves: {move_count}, with nothing to copy."
                   : json_is_null(json_object_get(plan, "size"))
                       ? "\nMoves: {move_count}, of which {copies} make a copy (empty, or not yet measured)."
                       : "\nMoves: {move_count}, of which {copies} make a copy ({size}).",
                   plan);
}

static void plan_print(json_t *plan, size_t most)
{
    moves_print(plan, most);
    if (json_integer_value(json_object_get(plan, "stranded")))
        print_sentence("Copies that must leave their agent, and cannot for now: {stranded}.", plan);
    if (json_integer_value(json_object_get(plan, "left_out")))
        print_sentence("Partitions left out, as they are being moved or need repair, which a pause holds up: "
                       "{left_out}.",
                       plan);
    g_autoptr(Grid) grid = grid_new("skew copies leaders bytes traffic");
    const char *when;
    json_t *skew, *spots = json_object_get(plan, "hot_spots");
    json_object_foreach (json_object_get(plan, "skew"), when, skew) {
        json_object_set_new(skew, "skew", json_string(when));
        grid_add(grid, skew);
    }
    putchar('\n');
    print_grid(grid);
    for (size_t i = 0; i < json_array_size(spots); i++)
        print_sentence(json_is_null(json_object_get(json_array_get(spots, i), "key"))
                           ? "\nHot spot in partition {partition} of {table}. {remedy}"
                           : "\nHot spot at key {key}, in partition {partition} of {table}. {remedy}",
                       json_array_get(spots, i));
}

bool command_rebalance(struct cli *cli, struct error *error)
{
    g_autoptr(Call) call = cli_command_call(cli, error);
    bool dry_run = cli->args.given[OPT_DRY_RUN];
    if (!call)
        return false;
    /* People see the plan first, and then its progress. */
    if (!dry_run && !cli->json && !cli->args.given[OPT_NO_WAIT])
        call_add_query(call, "wait", slice_text("false"));
    if (!dry_run)
        interrupt_say("an operation that has begun goes on; find it with `partdir operations`");
    if (!cli_send(cli, call, error))
        return cli_reword(error);
    if (!cli->json) {
        plan_print(call->reply, dry_run ? SIZE_MAX : MOVES_SKETCHED);
        puts(dry_run ? "\nThis was a dry run." : "");
    }
    return (dry_run && !cli->json) || operation_conclude(cli, call, "", error);
}

bool command_balance(struct cli *cli, struct error *error)
{
    g_autoptr(json_t) plan = cli_get(cli, "/v1/balance", error);
    if (plan && cli->json) {
        print_json(plan);
    } else if (plan) {
        plan_print(plan, MOVES_SKETCHED);
        if (json_is_true(json_object_get(plan, "paused")))
            puts("\nAutomatic work is paused.");
    }
    return plan;
}

/* Consumes the reference to body. */
static bool change_send(struct cli *cli, const char *path, const struct slice *parts, json_t *body,
                        const char *sentence, struct error *error)
{
    g_autoptr(Call) call = call_new(cli->command->method, path, parts);
    call_set_json(call, body);
    if (!cli_send(cli, call, error))
        return cli_reword(error);
    cli_say(cli, sentence, call->reply);
    return true;
}

bool command_configure(struct cli *cli, struct error *error)
{
    const char *partition = arguments_option(&cli->args, OPT_ONE_PARTITION);
    g_autoptr(json_t) body = json_object();
    if (!definition_apply_options(body, &cli->args, error))
        return false;
    json_object_del(body, "scheme");
    if (partition && (json_object_size(body) != 1 || !cli->args.given[OPT_LABELS]))
        return error_set(error, ERR_BAD_REQUEST, "a partition takes --labels, and nothing else");
    if (!json_object_size(body))
        return error_set(error, ERR_BAD_REQUEST,
                         "pass --labels, --auto-balance, --split-bytes, --sql-tables or --max-pause");
    if (partition)
        return change_send(
            cli, "/v1/tables/*/partitions/*", (struct slice[]){cli->args.words[0], slice_text(partition)},
            g_steal_pointer(&body), "Changed partition {partition} of {table} (version {version}).", error);
    bool settings = cli->args.given[OPT_SQL_TABLES] || cli->args.given[OPT_MAX_PAUSE];
    return change_send(
        cli, cli->command->path, cli->args.words, g_steal_pointer(&body),
        settings ? "Table {name} has its new settings, with max_pause {max_pause} ms (version {version})."
                 : "Table {name} now has labels {labels}, auto_balance {auto_balance}, split_bytes "
                   "{split_bytes} (version {version}).",
        error);
}

bool command_release(struct cli *cli, struct error *error)
{
    const char *partition = arguments_option(&cli->args, OPT_ONE_PARTITION);
    uint32_t id;
    return (!partition || arguments_number(partition, "--partition", INT32_MAX, &id, error)) &&
           change_send(cli, cli->command->path, cli->args.words,
                       json_pack("{s:o*}", "partition", partition ? json_integer(id) : NULL),
                       cli->command->sentence, error);
}
