/* partdir operations and wait, and the end of every command that starts an operation. */
#include <stdio.h>
#include <unistd.h>

#include "directory/cli/commands/commands.h"
#include "directory/cli/commands/keys.h"
#include "directory/cli/interrupt.h"
#include "directory/cli/view/render.h"

#define STEP_COLUMNS "step key? keys? partition? from? to? replaces? with? new_partition? at? reason?"
#define POLL_MIN_US 5000
#define POLL_MAX_US 100000

static void progress_show(const json_t *operation)
{
    const json_t *progress = json_object_get(operation, "progress");
    const char *phase = json_string_value(json_object_get(operation, "phase"));
    if (json_object_get(operation, "waiting")) {
        g_autoptr(GString) line = g_string_new(NULL);
        render_sentence(line, "Waiting: {waiting}", operation);
        print_activity(line->str);
    } else if (g_strcmp0(phase, "queued") == 0) {
        print_activity("Waiting for other moves to end");
    } else if (phase && progress) {
        g_autoptr(GString) detail = g_string_new(NULL);
        render_value(detail, progress);
        json_int_t bytes = json_integer_value(json_object_get(progress, "bytes"));
        json_int_t total = json_integer_value(json_object_get(progress, "bytes_total"));
        /* Verifying follows the last byte, so only the end is 100%; and the total is 0 until it is measured.
         */
        print_progress("Copying", total ? bytes : 0, MAX(total, bytes + 1), detail->str);
    } else {
        print_progress("Working", json_integer_value(json_object_get(operation, "steps_done")),
                       json_integer_value(json_object_get(operation, "steps_total")), "");
    }
}

static json_t *operation_await(struct cli *cli, struct slice id, struct error *error)
{
    const char *text = (const char *)id.data;
    interrupt_say(
        "operation %s goes on; follow it with `partdir wait %s`, or stop it with `partdir cancel %s`", text,
        text, text);
    for (gulong pause_us = POLL_MIN_US;; pause_us = MIN(2 * pause_us, POLL_MAX_US)) {
        g_autoptr(Call) call = call_new("GET", "/v1/operations/*", &id);
        if (!cli_send(cli, call, error))
            return NULL;
        if (g_strcmp0(json_string_value(json_object_get(call->reply, "state")), "running") != 0)
            return json_incref(call->reply);
        progress_show(call->reply);
        g_usleep(pause_us);
    }
}

static bool operation_report(struct cli *cli, const json_t *operation, struct error *error)
{
    const char *state = json_string_value(json_object_get(operation, "state"));
    if (g_strcmp0(state, "done") == 0) {
        json_t *progress = json_object_get(operation, "progress");
        cli_say(cli,
                progress ? "Operation {id} ({kind}) is done: copied {progress} (version {version})."
                         : "Operation {id} ({kind}) is done (version {version}).",
                operation);
        return true;
    }
    g_autoptr(GString) text = g_string_new(NULL);
    render_sentence(text, "operation {id} ended as {state} after {steps_done} of {steps_total} steps",
                    operation);
    cli->obstacles = json_incref(json_object_get(operation, "obstacles"));
    if (!json_is_null(json_object_get(operation, "error")))
        render_sentence(text, ": {error}", operation);
    return error_set(error, ERR_CONFLICT, "%s", text->str);
}

bool command_wait(struct cli *cli, struct error *error)
{
    g_autoptr(json_t) operation = operation_await(cli, cli->args.words[0], error);
    print_progress_end();
    return operation && operation_report(cli, operation, error);
}

static bool operation_follow(struct cli *cli, json_int_t number, struct error *error)
{
    g_autofree char *id = g_strdup_printf("%lld", number);
    g_autoptr(json_t) operation = operation_await(cli, slice_text(id), error);
    print_progress_end();
    if (!operation)
        return error_set(
            error, ERR_OUTCOME_UNKNOWN,
            "operation %s began, but its end was not seen; follow it with `partdir wait %s` (%s)", id, id,
            error->message);
    return operation_report(cli, operation, error);
}

bool operation_send(struct cli *cli, struct call *call, struct error *error)
{
    struct table_facts table = {0};
    bool watched = isatty(STDERR_FILENO) && !cli->json && call->changes && !cli->args.given[OPT_NO_WAIT];
    if (watched && !table_facts_fetch(cli, &table, error))
        return false;
    if (table.stores_rows)
        call_add_query(call, "wait", slice_text("false"));
    if (call->changes)
        interrupt_say("an operation that has begun goes on; find it with `partdir operations`, and stop it "
                      "with `partdir cancel ID`");
    return cli_send(cli, call, error);
}

bool operation_conclude(struct cli *cli, const struct call *call, const char *sentence, struct error *error)
{
    const json_t *reply = call->reply, *id = json_object_get(reply, "operation");
    if (call->status == 202 && !cli->args.given[OPT_NO_WAIT])
        return operation_follow(cli, json_integer_value(id), error);
    if (cli->json) {
        print_json(reply);
    } else if (call->status == 202) {
        print_sentence("Started operation {operation}; follow it with `partdir wait {operation}`.", reply);
    } else if (cli->args.given[OPT_DRY_RUN]) {
        /* An import's plan is its counts. */
        if (json_object_get(reply, "keys"))
            print_sentence(sentence, reply);
        else
            print_rows(STEP_COLUMNS, json_object_get(reply, "steps"), "Nothing to change.");
        puts("This was a dry run.");
    } else {
        /* Routes and counts are true either way, but "Moved" would not be. */
        bool idle = json_is_null(id) && !json_object_get(reply, "key") && !json_object_get(reply, "keys");
        print_sentence(idle ? "Nothing to change (version {version})." : sentence, reply);
    }
    return true;
}

bool command_operations(struct cli *cli, struct error *error)
{
    if (!cli->args.word_count)
        return cli_run_plain(cli, error);
    g_autoptr(json_t) operation = cli_get(cli, "/v1/operations/*", error);
    if (operation && cli->json) {
        print_json(operation);
    } else if (operation) {
        json_object_del(operation, "sources");
        print_record(operation);
        putchar('\n');
        print_rows(STEP_COLUMNS, json_object_get(operation, "steps"), "No steps.");
    }
    return operation != NULL;
}
