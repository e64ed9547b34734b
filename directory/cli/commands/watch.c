/* partdir watch: the change stream, resumed across directories. */
#include <stdio.h>

#include "directory/cli/commands/commands.h"
#include "directory/cli/http/events.h"
#include "directory/cli/view/render.h"

#define SILENCE_MS 3000
#define RECONNECT_US 250000

static const struct {
    const char *type, *sentence;
} sentences[] = {
    {"agent", "agent {agent.id} at {agent.address}, live: {agent.live}"},
    {"agent_removed", "agent {id} forgotten"},
    {"table", "{table}: table with scheme {definition.scheme}"},
    {"table_dropped", "{table}: dropped"},
    {"partition", "{table}: partition {id} on {leader}, epoch {epoch}, pins {pins}"},
    {"partition_removed", "{table}: partition {id} removed"},
    {"pin", "{table}: \"{key}\" pinned to partition {partition}"},
    {"unpin", "{table}: \"{key}\" unpinned from partition {partition}"},
    {"mark", "{table}: \"{key}\" has mark {mark}"},
};

struct watcher {
    struct cli *cli;
    struct sse_reader reader;
    json_int_t version; /* to resume from; -1 until a directory gives one */
    bool connected;     /* ever */
    bool following;
};

static void change_print(json_int_t version, const json_t *change)
{
    printf("%lld  ", version);
    for (size_t i = 0; i < G_N_ELEMENTS(sentences); i++) {
        if (g_strcmp0(json_string_value(json_object_get(change, "type")), sentences[i].type) == 0) {
            print_sentence(sentences[i].sentence, change);
            return;
        }
    }
    print_json(change);
}

static void event_print(const struct cli *cli, const char *name, json_t *event, json_int_t version)
{
    json_t *changes = json_object_get(event, "changes");
    if (g_str_equal(name, "reset")) {
        json_object_set_new(event, "reset", json_true());
        cli_say(cli, "{version}  reset: the changes up to here are too old or too many to list", event);
    } else if (cli->json) {
        print_json(event);
    } else {
        for (size_t i = 0; i < json_array_size(changes); i++)
            change_print(version, json_array_get(changes, i));
    }
}

static bool on_line(struct slice line, void *context, struct error *error)
{
    struct watcher *watcher = context;
    const struct failover *directories = &watcher->cli->directories;
    if (!sse_reader_feed(&watcher->reader, line))
        return true;
    g_autoptr(json_t) event = json_read_object(buf_slice(&watcher->reader.data), error);
    if (!event)
        return error_set(error, ERR_UNAVAILABLE, "the stream holds %s", error->message);
    watcher->connected = true;
    if (json_is_true(json_object_get(event, "stale")))
        return error_set(error, ERR_UNAVAILABLE, "%s is stale", directories->list.urls[directories->current]);
    const char *name = buf_text(&watcher->reader.name);
    watcher->version = json_integer_value(json_object_get(event, "version"));
    if (!watcher->following)
        print_note("following %s", directories->list.urls[directories->current]);
    watcher->following = true;
    if (!g_str_equal(name, "heartbeat"))
        event_print(watcher->cli, name, event, watcher->version);
    return print_flush(error);
}

/* Returns when the stream ends, with the reason. */
static void stream_follow(struct watcher *watcher, struct error *error)
{
    g_autoptr(Call) call = cli_command_call(watcher->cli, error);
    if (watcher->version >= 0) {
        g_autofree char *id = g_strdup_printf("%lld", watcher->version);
        call_add_header(call, "Last-Event-ID", id);
    }
    call->patience_ms = SILENCE_MS;
    call->on_line = on_line;
    call->context = watcher;
    if (cli_send(watcher->cli, call, error))
        error_format(error, ERR_UNAVAILABLE, "the directory ended the stream");
    sse_reader_clear(&watcher->reader);
}

bool command_watch(struct cli *cli, struct error *error)
{
    struct watcher watcher = {.cli = cli, .version = -1};
    for (bool first = true;; first = false) {
        stream_follow(&watcher, error);
        if (!watcher.connected || error->code != ERR_UNAVAILABLE)
            return false;
        if (watcher.following || first)
            print_note("%s; trying again", error->message);
        watcher.following = false;
        failover_skip(&cli->directories);
        g_usleep(RECONNECT_US);
    }
}
