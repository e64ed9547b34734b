#include "directory/cli/commands/commands.h"

bool command_top(struct cli *cli, struct error *error)
{
    (void)cli;
    return error_set(error, ERR_UNSUPPORTED, "top is not available yet");
}
