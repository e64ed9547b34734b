#include "directory/cli/cli.h"

#include <stdio.h>
#include <unistd.h>

static bool query_add(const struct arguments *args, enum cli_option option, struct call *call,
                      struct error *error)
{
    const char *name = cli_option_specs[option].query, *value = arguments_option(args, option);
    if (!name || !value)
        return true;
    AUTO_BUF bytes = {0};
    if (option == OPT_KEY || option == OPT_FROM_ROW || option == OPT_TO_ROW) {
        if (!arguments_key(args, slice_text(value), &bytes, error))
            return false;
    } else if (option == OPT_RATE) {
        uint64_t rate;
        if (!arguments_bytes(value, "--rate", &rate, error))
            return false;
        buf_add_decimal(&bytes, rate);
    } else {
        buf_add_text(&bytes, option == OPT_NO_WAIT ? "false" : value);
    }
    call_add_query(call, name, slice_of(buf_text(&bytes), bytes.len));
    return true;
}

static bool conditions_add(const struct arguments *args, struct call *call, struct error *error)
{
    if (args->given[OPT_IF_UNMAPPED])
        call_add_header(call, "If-None-Match", "*");
    const char *etag = arguments_option(args, OPT_IF_MATCH);
    if (!etag)
        return true;
    if (!*etag || !http_token_check(etag, error))
        return error_set(error, ERR_BAD_REQUEST, "--if-match takes an ETAG from `partdir lookup`, or *");
    /* A shell strips the quotes from an ETag that was pasted. */
    g_autofree char *quoted = g_strdup_printf("\"%s\"", etag);
    call_add_header(call, "If-Match", strpbrk(etag, "\"*") ? etag : quoted);
    return true;
}

struct call *cli_call(struct cli *cli, const char *method, const char *path, const struct slice *parts,
                      struct error *error)
{
    g_autoptr(Call) call = call_new(method, path, parts);
    for (enum cli_option option = 0; option < OPT_COUNT; option++)
        if (!query_add(&cli->args, option, call, error))
            return NULL;
    if (cli->args.given[OPT_DRY_RUN])
        call->changes = false;
    return conditions_add(&cli->args, call, error) ? g_steal_pointer(&call) : NULL;
}

struct call *cli_command_call(struct cli *cli, struct error *error)
{
    return cli_call(cli, cli->command->method, cli->command->path, cli->args.words, error);
}

bool cli_send(struct cli *cli, struct call *call, struct error *error)
{
    if (!call)
        return false;
    bool ok = failover_send(&cli->directories, call, error);
    json_decref(cli->obstacles);
    cli->obstacles = json_incref(call->obstacles);
    if (cli->said_stale || !(call->from_follower || json_is_true(json_object_get(call->reply, "stale"))))
        return ok;
    print_note("%s, so this may be out of date",
               call->from_follower ? "a follower answered" : "the directory has lost ZooKeeper");
    cli->said_stale = true;
    return ok;
}

bool cli_reword(struct error *error)
{
    g_autoptr(GString) message = g_string_new(error->message);
    g_string_replace(message, "give \"replicas\":", "pass --replicas ", 0);
    g_string_replace(message, "\"replicas\"", "--replicas", 0);
    g_string_replace(message, "\"min_in_sync\"", "--min-in-sync", 0);
    g_string_replace(message, "\"lose_writes\":true", "--lose-writes", 0);
    g_string_replace(message, "\"split_bytes\"", "--split-bytes", 0);
    g_string_replace(message, "\"max_pause\"", "--max-pause", 0);
    g_string_replace(message, "in \"postgres\": \"tables\"", "--sql-tables", 0);
    g_string_replace(message, "in \"postgres\": \"column\"", "--column", 0);
    g_string_replace(message, "with \"store\"", "with --store", 0);
    return error_set(error, error->code, "%s", message->str);
}

json_t *cli_get(struct cli *cli, const char *path, struct error *error)
{
    g_autoptr(Call) call = call_new("GET", path, cli->args.words);
    return cli_send(cli, call, error) ? json_incref(call->reply) : NULL;
}

json_t *cli_change(struct cli *cli, json_t *body, struct error *error)
{
    g_autoptr(Call) call = call_new(cli->command->method, cli->command->path, cli->args.words);
    call_set_json(call, body);
    if (cli_send(cli, call, error))
        return json_incref(call->reply);
    cli_reword(error);
    return NULL;
}

void cli_say(const struct cli *cli, const char *sentence, const json_t *reply)
{
    if (cli->json)
        print_json(reply);
    else
        print_sentence(sentence, reply);
}

bool cli_confirm(const struct cli *cli, const char *warning, const char *verb, struct error *error)
{
    if (cli->args.given[OPT_YES])
        return true;
    if (!isatty(STDIN_FILENO))
        return error_set(error, ERR_CONFLICT, "%s; pass --yes to %s it anyway", warning, verb);
    print_note("%s", warning);
    fprintf(stderr, "%c%s it? [y/N] ", g_ascii_toupper(*verb), verb + 1);
    char answer[16] = "";
    if (fgets(answer, sizeof answer, stdin))
        g_strstrip(answer);
    return g_ascii_strcasecmp(answer, "y") == 0 || g_ascii_strcasecmp(answer, "yes") == 0 ||
           error_set(error, ERR_CONFLICT, "nothing was changed");
}

bool cli_run_plain(struct cli *cli, struct error *error)
{
    const struct cli_command *command = cli->command;
    g_autoptr(Call) call = cli_command_call(cli, error);
    if (!cli_send(cli, call, error))
        return false;
    if (command->list && !cli->json)
        print_rows(command->columns, json_object_get(call->reply, command->list), command->sentence);
    else
        cli_say(cli, command->sentence, call->reply);
    return true;
}

int cli_exit_code(enum error_code code)
{
    switch (code) {
    case ERR_UNMAPPED:
        return 3;
    case ERR_UNAVAILABLE:
    case ERR_OVERLOADED:
    case ERR_BEHIND:
    case ERR_TOO_FEW_COPIES:
        return 4;
    case ERR_OUTCOME_UNKNOWN:
        return 5;
    case ERR_PRECONDITION:
        return 6;
    case ERR_KEY_READ_ONLY:
    case ERR_KEY_OFFLINE:
        return 7;
    default:
        return error_status(code) == 400 ? 2 : 1;
    }
}
