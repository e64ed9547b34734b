/* partdir move, pin, unpin, split and merge: changes of ownership. */
#include "directory/cli/commands/commands.h"
#include "directory/cli/commands/destination.h"
#include "directory/cli/commands/keys.h"

#define ROUTE_SENTENCE "Key \"{key}\" is in partition {partition} on {owner.id} (version {version})."

/* Consumes the reference to body. Either is NULL after an error. */
static bool body_send(struct cli *cli, struct call *call, json_t *body, const char *sentence,
                      struct error *error)
{
    g_autoptr(json_t) owned = body;
    if (!call || !body)
        return false;
    call_set_json(call, g_steal_pointer(&owned));
    return operation_send(cli, call, error) && operation_conclude(cli, call, sentence, error);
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

/* Sets a field to the key that an option gives, if it does. */
static bool key_field_set(const struct cli *cli, enum cli_option option, json_t *body, const char *field,
                          struct error *error)
{
    const char *text = arguments_option(&cli->args, option);
    AUTO_BUF key = {0};
    if (text && !arguments_key(&cli->args, slice_text(text), &key, error))
        return false;
    json_object_set_new(body, field, text ? json_key(slice_of(buf_text(&key), key.len)) : json_null());
    return true;
}

/* An operation that was followed says nothing of the key's route, so that is asked for. */
static bool key_change(struct cli *cli, struct call *call, struct error *error)
{
    if (!operation_send(cli, call, error))
        return false;
    bool mapped = json_is_object(json_object_get(call->reply, "owner"));
    if (!operation_conclude(
            cli, call, mapped ? ROUTE_SENTENCE : "Key \"{key}\" is unmapped (version {version}).", error))
        return false;
    if (call->status == 202 && !cli->json && !cli->args.given[OPT_NO_WAIT]) {
        struct error unmapped;
        g_autoptr(json_t) route = cli_get(cli, "/v1/tables/*/keys/*", &unmapped);
        if (route)
            print_sentence(ROUTE_SENTENCE, route);
    }
    return true;
}

static bool keys_keep(json_t *keys, void *all, struct error *error)
{
    return json_array_extend(all, keys) == 0 || error_no_memory(error);
}

static bool keys_move(struct cli *cli, const struct destination *to, json_t *body, struct error *error)
{
    json_t *keys = json_array();
    json_object_set_new(body, "keys", keys);
    for (size_t i = 1; to->subject == SUBJECT_KEYS && i <= to->key_count; i++)
        json_array_append_new(keys, json_key(cli->args.words[i]));
    if (to->subject == SUBJECT_INPUT && !keys_read(cli, SIZE_MAX, keys_keep, keys, error))
        return false;
    if (!json_array_size(keys))
        return error_set(error, ERR_BAD_FILE, "there are no keys on standard input");
    g_autoptr(Call) call = cli_call(cli, "POST", "/v1/tables/*/move", cli->args.words, error);
    const char *sentence =
        cli->args.given[OPT_DRY_RUN]
            ? "Keys: {keys} ({added} to pin, {moved} to move, {unchanged} unchanged)."
            : "Keys: {keys} ({added} pinned, {moved} moved, {unchanged} unchanged; version {version}).";
    return body_send(cli, call, json_incref(body), sentence, error);
}

static bool range_move(struct cli *cli, json_t *body, struct error *error)
{
    if (!key_field_set(cli, OPT_FROM, body, "from", error) ||
        !key_field_set(cli, OPT_UNTIL, body, "to", error))
        return false;
    g_autoptr(Call) call = cli_call(cli, "POST", "/v1/tables/*/move", cli->args.words, error);
    return body_send(cli, call, json_incref(body),
                     "The range is in partition {partition} of {table} (version {version}).", error);
}

static bool partition_move(struct cli *cli, json_t *body, struct error *error)
{
    struct slice parts[] = {cli->args.words[0], slice_text(arguments_option(&cli->args, OPT_PARTITION))};
    g_autoptr(Call) call = cli_call(cli, "POST", "/v1/tables/*/partitions/*/move", parts, error);
    return body_send(cli, call, json_incref(body),
                     "Moved partition {partition} of {table} (version {version}).", error);
}

bool command_move(struct cli *cli, struct error *error)
{
    struct destination to;
    g_autoptr(json_t) body =
        destination_parse(&cli->args, &to, error) ? destination_body(cli, &to, error) : NULL;
    if (!body)
        return false;
    if (to.subject == SUBJECT_PARTITION)
        return partition_move(cli, body, error);
    if (to.subject == SUBJECT_RANGE)
        return range_move(cli, body, error);
    if (to.subject != SUBJECT_KEY)
        return keys_move(cli, &to, body, error);
    g_autoptr(Call) call = cli_call(cli, "PUT", "/v1/tables/*/keys/*", cli->args.words, error);
    if (call)
        call_set_json(call, g_steal_pointer(&body));
    return call && key_change(cli, call, error);
}

bool command_unpin(struct cli *cli, struct error *error)
{
    g_autoptr(Call) call = cli_command_call(cli, error);
    return call && key_change(cli, call, error);
}

/* A split copies no rows, so its answer is worth waiting for: it names the new partition. */
bool command_split(struct cli *cli, struct error *error)
{
    g_autoptr(json_t) body = json_object();
    g_autoptr(Call) call = cli_command_call(cli, error);
    if (!call || (cli->args.given[OPT_AT] && !key_field_set(cli, OPT_AT, body, "at", error)))
        return false;
    call_set_json(call, g_steal_pointer(&body));
    return cli_send(cli, call, error) && operation_conclude(cli, call, cli->command->sentence, error);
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
