/* partdir replicas and promote. */
#include "directory/cli/commands/commands.h"

bool command_replicas(struct cli *cli, struct error *error)
{
    const char *least = arguments_option(&cli->args, OPT_MIN_IN_SYNC);
    uint32_t replicas, min_in_sync;
    if (!arguments_number(arguments_word(&cli->args, 1), "the count of copies", UINT32_MAX, &replicas,
                          error) ||
        (least && !arguments_number(least, "--min-in-sync", UINT32_MAX, &min_in_sync, error)))
        return false;
    json_t *body = json_pack("{s:I,s:o*}", "replicas", (json_int_t)replicas, "min_in_sync",
                             least ? json_integer(min_in_sync) : NULL);
    g_autoptr(json_t) table = cli_change(cli, body, error);
    if (!table)
        return false;
    cli_say(cli, cli->command->sentence, table);
    if (!cli->json && json_is_integer(json_object_get(table, "min_in_sync_pending")))
        print_sentence(
            "min_in_sync becomes {min_in_sync_pending} once every partition has that many copies in sync.",
            table);
    return true;
}

bool command_promote(struct cli *cli, struct error *error)
{
    json_t *body = json_pack("{s:o,s:b}", "agent", json_key(cli->args.words[2]), "lose_writes",
                             cli->args.given[OPT_LOSE_WRITES] != NULL);
    g_autoptr(json_t) reply = cli_change(cli, body, error);
    if (reply)
        cli_say(cli, cli->command->sentence, reply);
    return reply;
}
