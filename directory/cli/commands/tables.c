/* partdir create, describe and drop. */
#include <stdio.h>
#include <unistd.h>

#include "directory/cli/commands/commands.h"
#include "directory/cli/commands/definition.h"
#include "directory/cli/input.h"

static json_t *definition_read(const char *source, struct error *error)
{
    if (!source)
        return json_object();
    if (source[strspn(source, " \t\r\n")] == '{')
        return json_read_object(slice_text(source), error);
    AUTO_BUF text = {0};
    return input_read(source, &text, error) ? json_read_object(buf_slice(&text), error) : NULL;
}

bool command_create(struct cli *cli, struct error *error)
{
    g_autoptr(json_t) definition = definition_read(arguments_word(&cli->args, 1), error);
    if (!definition || !definition_apply_options(definition, &cli->args, error))
        return false;
    g_autoptr(Call) call = call_new(cli->command->method, cli->command->path, cli->args.words);
    call_set_json(call, g_steal_pointer(&definition));
    if (!cli_send(cli, call, error))
        return false;
    cli_say(cli, cli->command->sentence, call->reply);
    return true;
}

bool command_describe(struct cli *cli, struct error *error)
{
    g_autoptr(Call) table = cli_command_call(cli, error);
    if (!cli_send(cli, table, error))
        return false;
    if (cli->json) {
        print_json(table->reply);
        return true;
    }
    g_autoptr(json_t) listing = cli_get(cli, "/v1/tables/*/partitions", error);
    if (!listing)
        return false;
    print_record(table->reply);
    putchar('\n');
    print_rows(PARTITION_COLUMNS, json_object_get(listing, "partitions"), "No partitions.");
    return true;
}

/* Pins are the one part of a table that its definition cannot bring back. */
static bool drop_confirm(struct cli *cli, struct error *error)
{
    g_autoptr(json_t) table = cli_get(cli, "/v1/tables/*", error);
    json_int_t pins = json_integer_value(json_object_get(table, "pins"));
    if (!pins)
        return table != NULL;
    g_autofree char *warning = g_strdup_printf("table %s has %lld pin%s", quote(cli->args.words[0]).text,
                                               pins, pins == 1 ? "" : "s");
    if (!isatty(STDIN_FILENO))
        return error_set(error, ERR_CONFLICT, "%s; pass --yes to drop it anyway", warning);
    fprintf(stderr, "The %s. Drop it? [y/N] ", warning);
    char answer[16] = "";
    if (fgets(answer, sizeof answer, stdin))
        g_strstrip(answer);
    return g_ascii_strcasecmp(answer, "y") == 0 || g_ascii_strcasecmp(answer, "yes") == 0 ||
           error_set(error, ERR_CONFLICT, "the table was not dropped");
}

bool command_drop(struct cli *cli, struct error *error)
{
    return (cli->args.given[OPT_YES] || drop_confirm(cli, error)) && cli_run_plain(cli, error);
}
