/* partdir status: the whole cluster on one screen. */
#include <stdio.h>

#include "directory/cli/commands/commands.h"

static const struct {
    const char *name, *path, *columns, *if_empty;
} sections[] = {
    {"agents", "/v1/agents", AGENT_COLUMNS, "No agents."},
    {"tables", "/v1/tables", TABLE_COLUMNS, "No tables."},
    {"operations", "/v1/operations?state=running", OPERATION_COLUMNS, "No operation is running."},
};

static json_t *directories_survey(struct failover *directories)
{
    json_t *rows = json_array();
    bool found_fresh = false;
    for (size_t i = 0; i < directories->list.count; i++) {
        struct error problem;
        json_t *row = failover_health(directories, i, &problem);
        /* The rest is read from the first that is fresh, or else from one that answers. */
        if (row && !found_fresh) {
            directories->current = i;
            found_fresh = !json_is_true(json_object_get(row, "stale"));
        }
        if (!row)
            row = json_pack("{s:s,s:o}", "status", "down", "problem", json_key(slice_text(problem.message)));
        json_object_set_new(row, "url", json_key(slice_text(directories->list.urls[i])));
        json_array_append_new(rows, row);
    }
    return rows;
}

bool command_status(struct cli *cli, struct error *error)
{
    json_t *directories = directories_survey(&cli->directories);
    g_autoptr(json_t) status = json_pack("{s:o}", "directories", directories);
    if (!cli->json)
        print_rows("directory=url status version? stale? planner? paused? problem?", directories, "");
    bool ok = true;
    for (size_t i = 0; ok && i < G_N_ELEMENTS(sections); i++) {
        g_autoptr(json_t) reply = cli_get(cli, sections[i].path, error);
        json_t *rows = json_object_get(reply, sections[i].name);
        json_object_set(status, sections[i].name, rows);
        ok = reply != NULL;
        if (ok && !cli->json) {
            putchar('\n');
            print_rows(sections[i].columns, rows, sections[i].if_empty);
        }
    }
    if (cli->json)
        print_json(status);
    return ok;
}
