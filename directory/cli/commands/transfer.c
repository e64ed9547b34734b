/* partdir import and export. */
#include <errno.h>
#include <unistd.h>

#include "directory/cli/commands/commands.h"
#include "directory/cli/input.h"
#include "directory/cli/outfile.h"
#include "directory/cli/view/render.h"

/* A directory is silent while it reads and stages a large file. */
#define IMPORT_PATIENCE_MS 600000

bool command_import(struct cli *cli, struct error *error)
{
    g_autoptr(Call) call = cli_command_call(cli, error);
    if (!call || !input_read(arguments_word(&cli->args, 1), &call->body, error))
        return false;
    call->patience_ms = IMPORT_PATIENCE_MS;
    call->upload_label = "Uploading";
    const char *sentence =
        cli->args.given[OPT_DRY_RUN]
            ? "Keys in the file: {keys} ({added} to add, {moved} to move, {unchanged} unchanged)."
            : "Keys imported: {keys} ({added} added, {moved} moved, {unchanged} unchanged; "
              "version {version}).";
    return operation_send(cli, call, error) && operation_conclude(cli, call, sentence, error);
}

static bool line_write(struct slice line, void *stream, struct error *error)
{
    return fwrite(line.data, 1, line.len, stream) == line.len ||
           error_set(error, ERR_INTERNAL, "cannot write the export: %s", strerror(errno));
}

static bool line_show(struct slice line, void *terminal, struct error *error)
{
    g_autoptr(GString) text = g_string_new(NULL);
    render_bytes(text, input_line_trim(line));
    return line_write(slice_text(g_string_append_c(text, '\n')->str), terminal, error);
}

static bool export_to(struct cli *cli, FILE *stream, struct error *error)
{
    g_autoptr(Call) call = cli_command_call(cli, error);
    if (!call)
        return false;
    if (cli->json && !cli->args.given[OPT_FORMAT])
        call_add_query(call, "format", slice_text("jsonl"));
    call->on_line = isatty(fileno(stream)) ? line_show : line_write;
    call->context = stream;
    return cli_send(cli, call, error);
}

bool command_export(struct cli *cli, struct error *error)
{
    const char *path = arguments_option(&cli->args, OPT_OUTPUT);
    if (!path || g_str_equal(path, "-"))
        return export_to(cli, stdout, error);
    struct outfile file;
    return outfile_open(&file, path, error) &&
           outfile_close(&file, export_to(cli, file.stream, error), error);
}
