/* What a command is, and the steps that commands share. */
#pragma once

#include "directory/cli/arguments.h"
#include "directory/cli/http/failover.h"
#include "directory/cli/view/print.h"

struct cli;

struct cli_command {
    struct cli_syntax syntax;
    bool (*run)(struct cli *cli, struct error *error);
    bool local; /* asks no directory of the user's */

    /* For a command that is one request. Each "*" in the path takes the next word. */
    const char *method, *path;
    /* Shows the reply's array `list` in `columns`; `sentence` stands in for an empty list, or for the reply.
     */
    const char *list, *columns, *sentence;
};

struct cli {
    const struct cli_command *command;
    struct arguments args;
    struct failover directories;
    bool json;
    bool said_stale;
    json_t *obstacles; /* that go with the last failure, whose message has no room for all; or NULL */
};

/* call_new(), plus the options that are query parameters or headers. NULL if one of those is bad. */
struct call *cli_call(struct cli *cli, const char *method, const char *path, const struct slice *parts,
                      struct error *error);

/* The call in the command's row, or NULL. */
struct call *cli_command_call(struct cli *cli, struct error *error);

/* Sends a call, and warns once of a stale map or row. A NULL call fails with the error as it is. */
bool cli_send(struct cli *cli, struct call *call, struct error *error);

/* A directory's advice names fields, which here are options. Always false. */
bool cli_reword(struct error *error);

/* The reply to a GET that takes no option, or NULL. A "*" takes the first word. */
json_t *cli_get(struct cli *cli, const char *path, struct error *error);

/* Sends the call in the command's row, consuming the reference to body. The reply, or NULL. */
json_t *cli_change(struct cli *cli, json_t *body, struct error *error);

/* Prints the reply as JSON, or else the sentence. */
void cli_say(const struct cli *cli, const char *sentence, const json_t *reply);

/* True with --yes, or if the user agrees on a terminal to `verb` it in spite of the warning. */
bool cli_confirm(const struct cli *cli, const char *warning, const char *verb, struct error *error);

/* Runs a command from its row alone. */
bool cli_run_plain(struct cli *cli, struct error *error);

int cli_exit_code(enum error_code code);
