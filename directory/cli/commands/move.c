/* partdir move, pin, unpin, split and merge: changes of ownership. */
#include "directory/cli/commands/commands.h"
#include "directory/cli/commands/destination.h"

#define ROUTE_SENTENCE "Key \"{key}\" is in partition {partition} on {owner.id} (version {version})."

/* Consumes the reference to body. Either is NULL after an error. */
static bool body_send(struct cli *cli, struct call *call, json_t *body, const char *sentence,
                      struct error *error)
{
    g_autoptr(json_t) owned = body;
    if (!call || !body)
        return false;
    call_set_json(call, g_steal_pointer(&owned));
    return cli_send(cli, call, error) && command_conclude(cli, call, sentence, error);
}

static json_t *partition_body(const char *field, const char *text, struct error *error)
{
    uint32_t partition;
    if (!arguments_number(text, "a partition", PARTDIR_NO_PARTITION - 1, &partition, error))
        return NULL;
    return json_pack("{s:I}", field, (json_int_t)partition);
}

static bool names_no_agent(struct cli *cli, const char *number, struct error *error)
{
    g_autoptr(json_t) reply = cli_get(cli, "/v1/agents", error);
    json_t *agents = json_object_get(reply, "agents");
    for (size_t i = 0; i < json_array_size(agents); i++)
        if (g_strcmp0(json_string_value(json_object_get(json_array_get(agents, i), "id")), number) == 0)
            return error_set(error, ERR_BAD_REQUEST,
                             "%s could be an agent or a partition; say --agent or --partition", number);
    return reply != NULL;
}

static json_t *destination_body(struct cli *cli, const struct destination *to, struct error *error)
{
    if (to->kind == DESTINATION_AGENT)
        return json_pack("{s:o}", "agent", json_key(slice_text(to->name)));
    if (to->kind == DESTINATION_NUMBER && !names_no_agent(cli, to->name, error))
        return NULL;
    return partition_body("partition", to->name, error);
}

bool command_move(struct cli *cli, struct error *error)
{
    struct destination to;
    if (!destination_read(&cli->args, &to, error))
        return false;
    bool whole = to.whole_partition != NULL;
    struct slice parts[] = {cli->args.words[0], whole ? slice_text(to.whole_partition) : cli->args.words[1]};
    g_autoptr(Call) call = whole ? cli_call(cli, "POST", "/v1/tables/*/partitions/*/move", parts, error)
                                 : cli_call(cli, "PUT", "/v1/tables/*/keys/*", parts, error);
    const char *sentence =
        whole ? "Moved partition {partition} of {table} (version {version})." : ROUTE_SENTENCE;
    return call && body_send(cli, call, destination_body(cli, &to, error), sentence, error);
}

bool command_unpin(struct cli *cli, struct error *error)
{
    g_autoptr(Call) call = cli_command_call(cli, error);
    if (!cli_send(cli, call, error))
        return false;
    bool mapped = json_is_object(json_object_get(call->reply, "owner"));
    return command_conclude(
        cli, call, mapped ? ROUTE_SENTENCE : "Key \"{key}\" is unmapped (version {version}).", error);
}

bool command_split(struct cli *cli, struct error *error)
{
    const char *at = arguments_option(&cli->args, OPT_AT);
    AUTO_BUF key = {0};
    if (at && !arguments_key(&cli->args, slice_text(at), &key, error))
        return false;
    g_autoptr(Call) call = cli_command_call(cli, error);
    json_t *body = at ? json_pack("{s:o}", "at", json_key(slice_of(buf_text(&key), key.len))) : json_object();
    return body_send(cli, call, body, cli->command->sentence, error);
}

bool command_merge(struct cli *cli, struct error *error)
{
    const char *word = arguments_word(&cli->args, 2), *option = arguments_option(&cli->args, OPT_WITH);
    if (!word == !option)
        return error_set(error, ERR_BAD_REQUEST, "give two partitions: partdir merge TABLE P Q");
    g_autoptr(Call) call = cli_command_call(cli, error);
    return body_send(cli, call, partition_body("with", word ? word : option, error), cli->command->sentence,
                     error);
}
