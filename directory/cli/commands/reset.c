/* partdir reset: accepts the loss of an agent's data folder. */
#include "directory/cli/commands/commands.h"

bool command_reset(struct cli *cli, struct error *error)
{
    g_autofree char *warning = g_strdup_printf("agent %s will serve only what its present data folder holds, "
                                               "and every other row of its partitions is "
                                               "lost for good",
                                               quote(cli->args.words[0]).text);
    if (!cli_confirm(cli, warning, "reset", error))
        return false;
    g_autoptr(Call) call = call_new(cli->command->method, cli->command->path, cli->args.words);
    call_set_json(call, json_pack("{s:b}", "lose_rows", true));
    if (!cli_send(cli, call, error))
        return false;
    cli_say(cli, cli->command->sentence, call->reply);
    return true;
}
