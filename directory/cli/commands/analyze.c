#include "directory/cli/commands/commands.h"

bool command_analyze(struct cli *cli, struct error *error)
{
    (void)cli;
    return error_set(error, ERR_UNSUPPORTED, "analyze is not available yet");
}
