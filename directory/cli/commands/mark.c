/* partdir mark. */
#include "directory/cli/commands/commands.h"

bool command_mark(struct cli *cli, struct error *error)
{
    g_autoptr(json_t) route =
        cli_change(cli, json_pack("{s:o}", "mark", json_key(cli->args.words[2])), error);
    if (route)
        cli_say(cli, cli->command->sentence, route);
    return route;
}
