/* partdir top: the load on the cluster, once or live. */
#include <stdio.h>
#include <unistd.h>

#include "directory/cli/commands/commands.h"
#include "directory/cli/view/board.h"
#include "directory/cli/view/render.h"
#include "directory/cli/view/screen.h"

#define REDRAW_US 1000000
#define LIVE_PATIENCE_MS 3000
/* The directory makes a plan to find hot spots, so it is not asked at every redraw. */
#define REDRAWS_PER_SPOTS 5

/* Those of the table, if one was named. NULL if the directory does not say. */
static json_t *spots_fetch(struct cli *cli)
{
    struct error ignored;
    g_autoptr(Call) call = call_new("GET", "/v1/balance", NULL);
    call->patience_ms = LIVE_PATIENCE_MS;
    if (!failover_send(&cli->directories, call, &ignored))
        return NULL;
    const char *table = arguments_option(&cli->args, OPT_TABLE);
    json_t *spots = json_object_get(call->reply, "hot_spots");
    for (size_t i = table ? json_array_size(spots) : 0; i--;)
        if (g_strcmp0(json_string_value(json_object_get(json_array_get(spots, i), "table")), table) != 0)
            json_array_remove(spots, i);
    return json_incref(spots);
}

static bool top_once(struct cli *cli, struct error *error)
{
    g_autoptr(Call) call = cli_command_call(cli, error);
    if (!call)
        return false;
    call->raw = cli->json;
    if (!cli_send(cli, call, error))
        return false;
    if (cli->json) {
        print_json_text(buf_slice(&call->content));
        return true;
    }
    g_autoptr(json_t) spots = spots_fetch(cli);
    g_autoptr(GString) text = g_string_new(NULL);
    board_render(text, call->reply, spots, SIZE_MAX);
    fputs(text->str, stdout);
    return true;
}

static bool top_live(struct cli *cli, struct error *error)
{
    g_autoptr(json_t) load = NULL;
    g_autoptr(json_t) spots = NULL;
    for (unsigned redraws = 0;; redraws++) {
        g_autoptr(GString) text = g_string_new(NULL);
        g_autoptr(Call) call = cli_command_call(cli, error);
        if (!call)
            return false;
        call->patience_ms = LIVE_PATIENCE_MS;
        if (failover_send(&cli->directories, call, error)) {
            json_decref(load);
            load = json_incref(call->reply);
            if (redraws % REDRAWS_PER_SPOTS == 0) {
                json_decref(spots);
                spots = spots_fetch(cli);
            }
        } else if (load && error_status(error->code) >= 500) {
            render_bytes(g_string_append(text, "Out of date, trying again: "), slice_text(error->message));
            g_string_append_c(text, '\n');
        } else {
            screen_leave();
            return false;
        }
        board_render(text, load, spots, screen_height());
        screen_draw(text->str);
        g_usleep(REDRAW_US);
    }
}

bool command_top(struct cli *cli, struct error *error)
{
    bool live = !cli->json && !cli->args.given[OPT_ONCE] && isatty(STDOUT_FILENO) &&
                g_strcmp0(g_getenv("TERM"), "dumb") != 0;
    return live ? top_live(cli, error) : top_once(cli, error);
}
