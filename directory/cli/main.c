/* partdir: the HTTP API for people and scripts, and a cluster for one machine. */
#include <locale.h>
#include <stdio.h>

#include "directory/cli/commands/commands.h"
#include "directory/cli/view/render.h"

#define DEFAULT_DIRECTORY "http://127.0.0.1:7600"
#define EVERYWHERE (TAKES(DIRECTORY) | TAKES(JSON) | TAKES(VERSION))

static char *overview_new(void)
{
    GString *text = g_string_new("Stores rows, and finds and moves the owners of keys.\n\nCommands:");
    for (const struct cli_command *command = cli_commands; command->run; command++)
        g_string_append_printf(text, "\n  %-12s%s", command->syntax.name, command->syntax.summary);
    return g_string_free(text, false);
}

static const struct cli_command *command_find(const char *name)
{
    for (const struct cli_command *command = cli_commands; command->run; command++)
        if (g_str_equal(command->syntax.name, name))
            return command;
    return NULL;
}

/* Leaves cli->command NULL for a bare --version. */
static bool command_line_read(struct cli *cli, int argc, char **argv, struct error *error)
{
    g_autofree char *overview = overview_new();
    struct cli_syntax syntax = {
        .usage = "COMMAND [ARGUMENT...]",
        .summary = overview,
        .options = EVERYWHERE,
        .details = "`partdir COMMAND --help` describes a command. The token comes from $PARTDIR_TOKEN.\n\n"
                   "Exit codes: 0 done, 1 refused or failed, 2 bad input, 3 a key is unmapped,\n"
                   "4 the cluster cannot serve, 5 outcome unknown, 6 a condition did not hold,\n"
                   "7 a key is marked read-only or offline."};
    g_set_prgname("partdir");
    if (!arguments_parse_leading(&cli->args, &syntax, &argc, argv, error))
        return false;
    if (cli->args.given[OPT_VERSION])
        return true;
    if (argc < 2)
        return error_set(error, ERR_BAD_REQUEST, "a command is needed; `partdir --help` lists them");
    if (g_str_equal(argv[1], "help"))
        return argc > 2 ? command_line_read(cli, 3, (char *[]){argv[0], argv[2], "--help", NULL}, error)
                        : command_line_read(cli, 2, (char *[]){argv[0], "--help", NULL}, error);
    cli->command = command_find(argv[1]);
    if (!cli->command)
        return error_set(error, ERR_BAD_REQUEST, "unknown command %s; `partdir --help` lists them",
                         quote(slice_text(argv[1])).text);
    syntax = cli->command->syntax;
    syntax.options |= cli->command->local ? TAKES(JSON) : TAKES(DIRECTORY) | TAKES(JSON);
    g_autofree char *name = g_strconcat("partdir ", syntax.name, NULL);
    g_set_prgname(name);
    return arguments_parse(&cli->args, &syntax, argc - 1, argv + 1, error);
}

static const char *directories_named(const struct arguments *args)
{
    const char *given = arguments_option(args, OPT_DIRECTORY), *inherited = g_getenv("PARTDIR_DIRECTORY");
    if (given)
        return given;
    return inherited && *inherited ? inherited : DEFAULT_DIRECTORY;
}

static bool command_run(struct cli *cli, struct error *error)
{
    if (!cli->command)
        return puts("partdir " PARTDIR_VERSION) >= 0;
    return (cli->command->local || failover_open(&cli->directories, directories_named(&cli->args),
                                                 g_getenv("PARTDIR_TOKEN"), error)) &&
           cli->command->run(cli, error);
}

static void error_print(const struct cli *cli, const struct error *error)
{
    if (cli->json) {
        g_autofree char *message = g_utf8_make_valid(error->message, -1);
        g_autoptr(json_t) json = json_pack("{s:{s:s,s:s,s:O*}}", "error", "code", error_name(error->code),
                                           "message", message, "obstacles", cli->obstacles);
        g_autoptr(GString) text = g_string_new(NULL);
        render_json(text, json);
        fprintf(stderr, "%s\n", text->str);
        return;
    }
    if (json_array_size(cli->obstacles))
        print_obstacles(error->message, cli->obstacles);
    else
        print_note("%s", error->message);
    if (error->code == ERR_UNAUTHORIZED)
        print_note("the token is taken from PARTDIR_TOKEN");
    if (error->code == ERR_UNAVAILABLE && !cli->directories.reached &&
        g_str_equal(directories_named(&cli->args), DEFAULT_DIRECTORY))
        print_note("start a local cluster with `partdir dev`, or name one with --directory");
}

int main(int argc, char **argv)
{
    /* Keys are bytes and output is UTF-8, whatever the user's locale. */
    setlocale(LC_CTYPE, "C.UTF-8");
    struct cli cli = {0};
    struct error error;
    bool ok = command_line_read(&cli, argc, argv, &error);
    cli.json = cli.args.given[OPT_JSON] != NULL;
    ok = ok && command_run(&cli, &error);
    /* After a failure too: some of the output may be good. */
    ok = print_flush(&error) && ok;
    if (!ok)
        error_print(&cli, &error);
    json_decref(cli.obstacles);
    failover_close(&cli.directories);
    arguments_clear(&cli.args);
    return ok ? 0 : cli_exit_code(error.code);
}
