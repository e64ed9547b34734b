/* partdir load: checks a whole file of records, and then stores them as rows. */
#include <unistd.h>

#include "directory/cli/commands/commands.h"
#include "directory/cli/commands/keys.h"
#include "directory/cli/input.h"
#include "directory/cli/interrupt.h"
#include "directory/cli/load/census.h"
#include "directory/cli/load/sender.h"

#define FAILURES_ON_TERMINAL 20
#define PROGRESS_EVERY 2000

struct load {
    struct cli *cli;
    struct rowfile file;
    struct census *census;
    struct sender sender;
    size_t records, rows, written, failed;
    struct error worst;
};

static bool record_count(const struct rowfile_record *record, void *context, struct error *error)
{
    struct load *load = context;
    if (++load->records % (10 * PROGRESS_EVERY) == 0) {
        g_autofree char *line = g_strdup_printf("Checking line %zu", record->line);
        print_activity(line);
    }
    return census_add(record, load->census, error);
}

static void failure_show(const struct load *load, size_t line, const struct error *failure)
{
    print_progress_end();
    if (load->cli->json) {
        g_autofree char *message = g_utf8_make_valid(failure->message, -1);
        g_autoptr(json_t) json = json_pack("{s:I,s:{s:s,s:s}}", "line", (json_int_t)line, "error", "code",
                                           error_name(failure->code), "message", message);
        print_json(json);
    } else if (load->failed <= FAILURES_ON_TERMINAL || !isatty(STDERR_FILENO)) {
        print_note("line %zu: %s", line, failure->message);
    } else if (load->failed == FAILURES_ON_TERMINAL + 1) {
        print_note("more lines failed; redirect standard error to list them all");
    }
}

static void on_result(size_t line, const struct error *failure, void *context)
{
    struct load *load = context;
    load->written += !failure;
    if (failure &&
        (!load->failed++ || load->worst.code == ERR_UNMAPPED || failure->code == ERR_OUTCOME_UNKNOWN))
        load->worst = *failure;
    if (failure)
        failure_show(load, line, failure);
    size_t answered = load->written + load->failed;
    if (answered % PROGRESS_EVERY == 1 || answered * 100 / load->rows != (answered - 1) * 100 / load->rows) {
        g_autofree char *detail = g_strdup_printf("%zu of %zu rows", load->written, load->rows);
        print_progress("Loading", answered, load->rows, detail);
    }
}

static bool record_send(const struct rowfile_record *record, void *context, struct error *error)
{
    struct load *load = context;
    if (census_claim(load->census, record))
        sender_add(&load->sender, record);
    if (load->sender.stopped)
        *error = load->worst;
    return !load->sender.stopped;
}

static bool rows_send(struct load *load, struct error *error)
{
    load->sender = (struct sender){load->cli->args.words[0], on_result, load};
    interrupt_say("some rows may have been written; loading the file again is safe");
    bool ok = sender_open(&load->sender, &load->cli->directories, error) &&
              rowfile_read(&load->file, record_send, load, error);
    sender_finish(&load->sender);
    print_progress_end();
    if (!load->failed)
        return ok;
    return error_set(error, load->worst.code,
                     "%zu of %zu rows were written, %zu failed and %zu were not sent", load->written,
                     load->rows, load->failed, load->rows - load->written - load->failed);
}

static bool file_describe(const struct arguments *args, struct rowfile *file, struct error *error)
{

    *file = (struct rowfile){.key_field = arguments_option(args, OPT_KEY_FIELD),
                             .row_field = arguments_option(args, OPT_ROW_FIELD)};
    if (!file->key_field)
        return error_set(error, ERR_BAD_REQUEST, "name the field that holds each record's key with --key");
    return rowfile_format_parse(arguments_option(args, OPT_LOAD_FORMAT), &file->format, error);
}

static void summary_print(const struct load *load, bool dry_run)
{
    g_autoptr(json_t) summary =
        json_pack("{s:o,s:I,s:I,s:I,s:I,s:b}", "table", json_key(load->cli->args.words[0]), "rows",
                  (json_int_t)load->rows, "repeats", (json_int_t)load->census->repeats, "written",
                  (json_int_t)load->written, "failed", (json_int_t)load->failed, "dry_run", dry_run);
    g_autofree char *sentence =
        g_strconcat(dry_run ? "Rows to write to {table}: {rows}" : "Rows written to {table}: {written}",
                    load->census->repeats ? " (exact repeats left out: {repeats})." : ".",
                    dry_run ? "\nThis was a dry run." : "", NULL);
    cli_say(load->cli, sentence, summary);
}

bool command_load(struct cli *cli, struct error *error)
{
    struct load load = {cli};
    struct table_facts table;
    AUTO_BUF text = {0};
    if (!file_describe(&cli->args, &load.file, error) || !table_facts_fetch(cli, &table, error))
        return false;
    if (!table.stores_rows)
        return error_set(error, ERR_UNSUPPORTED, "table %s keeps no rows; only the builtin store does",
                         quote(cli->args.words[0]).text);
    if (!input_read(arguments_word(&cli->args, 1), &text, error))
        return false;
    load.file.text = buf_slice(&text);
    g_autoptr(Census) census = census_new(table.key_type);
    load.census = census;
    bool sound = rowfile_read(&load.file, record_count, &load, error);
    print_progress_end();
    if (!sound)
        return error_set(error, error->code, "%s. Nothing was written.", error->message);
    if (load.file.title_lines && !cli->json)
        print_note("the header is on line %zu; what is above it is left out", load.file.title_lines + 1);
    load.rows = load.records - census->repeats;
    bool dry_run = cli->args.given[OPT_DRY_RUN], ok = dry_run || rows_send(&load, error);
    if (ok || cli->json)
        summary_print(&load, dry_run);
    return ok;
}
