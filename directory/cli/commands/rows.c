/* partdir put, get, delete and rows: the rows of one key. */
#include <stdio.h>
#include <unistd.h>

#include "directory/cli/commands/commands.h"
#include "directory/cli/input.h"
#include "directory/cli/view/render.h"
#include "directory/records/jsontext.h"

#define PAGE_ROWS 1000

static bool row_name_read(const struct cli *cli, struct buf *row, struct error *error)
{
    const char *text = arguments_option(&cli->args, OPT_ROW);
    return !text || arguments_key(&cli->args, slice_text(text), row, error);
}

static struct call *row_call(struct cli *cli, struct error *error)
{
    AUTO_BUF row = {0};
    if (!row_name_read(cli, &row, error))
        return NULL;
    struct slice parts[] = {cli->args.words[0], cli->args.words[1], buf_slice(&row)};
    struct call *call = cli_call(cli, cli->command->method,
                                 row.len ? "/v1/tables/*/rows/*/*" : "/v1/tables/*/rows/*", parts, error);
    if (call)
        call->patience_ms = CALL_ROWS_PATIENCE_MS;
    return call;
}

static bool write_prepare(const struct arguments *args, struct call *call, struct error *error)
{
    const char *version = arguments_option(args, OPT_IF_VERSION),
               *id = arguments_option(args, OPT_REQUEST_ID);
    if (version && args->given[OPT_IF_ABSENT])
        return error_set(error, ERR_BAD_REQUEST, "give either --if-version or --if-absent");
    if (version && !g_ascii_string_to_unsigned(version, 10, 1, INT64_MAX, NULL, NULL))
        return error_set(error, ERR_BAD_REQUEST,
                         "--if-version takes the version that `put` or `get --json` gave");
    if (id && (!*id || strlen(id) > PARTDIR_REQUEST_ID_MAX || !http_token_check(id, error)))
        return error_set(error, ERR_BAD_REQUEST, "--request-id takes 1 to %d ASCII characters, with no space",
                         PARTDIR_REQUEST_ID_MAX);
    if (version) {
        g_autofree char *etag = g_strdup_printf("\"%s\"", version);
        call_add_header(call, "If-Match", etag);
    }
    if (args->given[OPT_IF_ABSENT])
        call_add_header(call, "If-None-Match", "*");
    call_set_request_id(call, id);
    return true;
}

static bool write_send(struct cli *cli, struct call *call, struct error *error)
{
    if (cli_send(cli, call, error))
        return true;
    return error->code == ERR_OUTCOME_UNKNOWN &&
           error_prefix(error, "to be sure, repeat the command with --request-id %s", call->request_id);
}

static bool value_read(const struct arguments *args, struct buf *value, struct error *error)
{
    const char *file = arguments_option(args, OPT_FILE);
    bool typed = args->word_count > 2;
    if (typed ? file != NULL : !file && isatty(STDIN_FILENO))
        return error_set(error, ERR_BAD_REQUEST,
                         "give one value: after the key, with --file, or on standard input");
    if (typed && !arguments_is_dash(args, 2))
        buf_add(value, args->words[2].data, args->words[2].len);
    else if (!input_read(file ? file : "-", value, error))
        return false;
    return value->len <= PARTDIR_VALUE_MAX ||
           error_set(error, ERR_BAD_REQUEST, "the value is %zu bytes long; the limit is 1 MiB", value->len);
}

bool command_put(struct cli *cli, struct error *error)
{
    g_autoptr(Call) call = row_call(cli, error);
    if (!call || !write_prepare(&cli->args, call, error) || !value_read(&cli->args, &call->body, error) ||
        !write_send(cli, call, error))
        return false;
    cli_say(cli, "Stored the row (version {version}).", call->reply);
    return true;
}

bool command_delete(struct cli *cli, struct error *error)
{
    g_autoptr(Call) call = row_call(cli, error);
    if (!call || !write_prepare(&cli->args, call, error) || !write_send(cli, call, error))
        return false;
    bool deleted = json_integer_value(json_object_get(call->reply, "deleted"));
    cli_say(cli, deleted ? "Deleted the row." : "There was no such row.", call->reply);
    return true;
}

/* Its reply stays text, because parsing would respell the values' numbers or refuse large ones. */
static struct call *page_call(struct cli *cli, size_t limit, struct error *error)
{
    struct call *call = cli_call(cli, "GET", "/v1/tables/*/rows", cli->args.words, error);
    if (!call)
        return NULL;
    g_autofree char *count = g_strdup_printf("%zu", limit);
    call_add_query(call, "key", cli->args.words[1]);
    call_add_query(call, "limit", slice_text(count));
    call->patience_ms = CALL_ROWS_PATIENCE_MS;
    call->raw = true;
    return call;
}

static bool page_fetch(struct cli *cli, struct call *call, struct slice *rows, struct error *error)
{
    if (!cli_send(cli, call, error))
        return false;
    g_autoptr(json_t) valid = jsontext_parse(buf_slice(&call->content), NULL);
    *rows = jsontext_inside(jsontext_field(buf_slice(&call->content), "rows"));
    return json_is_array(json_object_get(valid, "rows")) ||
           error_set(error, ERR_UNAVAILABLE, "the reply is not from a partdir directory");
}

/* A listing has the value in its JSON form, and the version beside it. */
static bool get_as_json(struct cli *cli, struct error *error)
{
    AUTO_BUF name = {0};
    g_autoptr(Call) call = page_call(cli, 1, error);
    if (!call || !row_name_read(cli, &name, error))
        return false;
    call_add_query(call, "from", slice_of(buf_text(&name), name.len));
    struct slice rows, row = {0};
    if (!page_fetch(cli, call, &rows, error))
        return false;
    jsontext_next(&rows, &row);
    g_autoptr(json_t) found = jsontext_parse(jsontext_field(row, "row"), NULL);
    g_autoptr(json_t) wanted = json_key(slice_of(buf_text(&name), name.len));
    if (!json_equal(found, wanted))
        return error_set(error, ERR_NOT_FOUND, "key %s has no row %s", quote(cli->args.words[1]).text,
                         quote(buf_slice(&name)).text);
    print_json_text(row);
    return true;
}

bool command_get(struct cli *cli, struct error *error)
{
    if (cli->json)
        return get_as_json(cli, error);
    g_autoptr(Call) call = row_call(cli, error);
    if (!call)
        return false;
    call->raw = true;
    if (!cli_send(cli, call, error))
        return false;
    print_value(buf_slice(&call->content));
    return true;
}

static void row_tabulate(struct grid *grid, struct slice text)
{
    g_autoptr(json_t) row = jsontext_parse(text, NULL);
    const char *encoding = json_string_value(json_object_get(row, "encoding"));
    json_object_set_new(row, "version", json_key(jsontext_field(text, "version")));
    if (g_strcmp0(encoding, "json") == 0) {
        g_autoptr(GString) value = g_string_new(NULL);
        render_json_text(value, jsontext_field(text, "value"));
        json_object_set_new(row, "value", json_string(value->str));
    } else if (g_strcmp0(encoding, "base64") == 0) {
        json_object_set_new(row, "value", json_pack("{s:O}", "base64", json_object_get(row, "value")));
    }
    grid_add(grid, row);
}

bool command_rows(struct cli *cli, struct error *error)
{
    uint32_t limit = UINT32_MAX, shown = 0;
    const char *most = arguments_option(&cli->args, OPT_ROW_LIMIT);
    if (most && !arguments_number(most, "--limit", UINT32_MAX, &limit, error))
        return false;
    g_autoptr(Grid) grid = grid_new("row version value");
    g_autoptr(json_t) cursor = NULL;
    while (shown < limit && (!cursor || json_is_string(cursor))) {
        g_autoptr(Call) call = page_call(cli, MIN(limit - shown, PAGE_ROWS), error);
        if (call && cursor)
            call_add_query(call, "cursor", slice_text(json_string_value(cursor)));
        struct slice rows, row;
        if (!call || !page_fetch(cli, call, &rows, error))
            return false;
        for (; jsontext_next(&rows, &row); shown++) {
            if (cli->json)
                print_json_text(row);
            else
                row_tabulate(grid, row);
        }
        json_decref(cursor);
        cursor = jsontext_parse(jsontext_field(buf_slice(&call->content), "cursor"), NULL);
        if (!print_flush(error))
            return false;
    }
    print_grid(grid);
    if (!shown && !cli->json)
        puts("No rows.");
    return true;
}
