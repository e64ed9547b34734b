/* partdir create, describe and drop. */
#include <stdio.h>

#include "directory/cli/commands/commands.h"
#include "directory/cli/commands/definition.h"
#include "directory/cli/commands/keys.h"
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
        return cli_reword(error);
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

static bool drop_send(struct cli *cli, bool confirmed, struct error *error)
{
    g_autoptr(Call) call = call_new(cli->command->method, cli->command->path, cli->args.words);
    if (confirmed)
        call_add_query(call, "confirm", cli->args.words[0]);
    if (!cli_send(cli, call, error))
        return false;
    cli_say(cli, cli->command->sentence, call->reply);
    return true;
}

/* Pins and rows are what a table's definition cannot bring back. Only the directory knows of rows, and says
 * so by refusing. */
bool command_drop(struct cli *cli, struct error *error)
{
    struct table_facts table;
    if (cli->args.given[OPT_YES])
        return drop_send(cli, true, error);
    if (!table_facts_fetch(cli, &table, error))
        return false;
    g_autofree char *warning = NULL;
    if (table.pins)
        warning =
            g_strdup_printf("table %s has %lld pin%s%s", quote(cli->args.words[0]).text, table.pins,
                            table.pins == 1 ? "" : "s", table.stores_rows ? ", and its rows go with it" : "");
    else if (drop_send(cli, false, error))
        return true;
    else if (error->code == ERR_CONFLICT && strstr(error->message, "?confirm="))
        warning = g_strndup(error->message, strcspn(error->message, ";"));
    return warning && cli_confirm(cli, warning, "drop", error) && drop_send(cli, true, error);
}
