/* partdir dev: a cluster on this machine, from its start to Ctrl-C. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

#include "directory/cli/commands/commands.h"
#include "directory/cli/dev/children.h"
#include "directory/cli/dev/zookeeper.h"
#include "router/base/clock.h"

#define DEFAULT_PORT 7600
#define DEFAULT_AGENTS 3
#define DEFAULT_COPIES 3 /* of a builtin table */
#define START_MS 60000
#define POLL_MS 50
#define PROBE_PATIENCE_MS 1000

enum phase { AWAIT_ZOOKEEPER, AWAIT_AGENTS, SERVING };

/* Returns a descriptor that holds the lock, or -1. */
static int data_lock(const char *data, struct error *error)
{
    int folder = g_mkdir_with_parents(data, 0700) == 0 ? open(data, O_RDONLY | O_CLOEXEC) : -1;
    if (folder < 0) {
        error_format(error, ERR_INTERNAL, "cannot use %s: %s", data, strerror(errno));
    } else if (flock(folder, LOCK_EX | LOCK_NB) != 0) {
        error_format(error, ERR_CONFLICT, "another `partdir dev` is using %s; stop it, or pass --data", data);
        close(folder);
        return -1;
    }
    return folder;
}

static bool agent_listed_live(const json_t *agents, const struct dev_child *child)
{
    for (size_t i = 0; i < json_array_size(agents); i++) {
        const json_t *agent = json_array_get(agents, i);
        /* The map of the last run lists the same ids as live, at other addresses. */
        if (g_strcmp0(json_string_value(json_object_get(agent, "address")), child->address) == 0)
            return json_is_true(json_object_get(agent, "live"));
    }
    return false;
}

static bool agents_live(struct failover *directory, const struct dev_children *children)
{
    g_autoptr(Call) call = call_new("GET", "/v1/agents", NULL);
    call->patience_ms = PROBE_PATIENCE_MS;
    struct error not_yet;
    bool live = failover_send(directory, call, &not_yet);
    for (size_t i = DEV_FIRST_AGENT; live && i < children->count; i++)
        live = agent_listed_live(json_object_get(call->reply, "agents"), &children->all[i]);
    return live;
}

/* A build that is not installed is not on the other terminal's PATH. */
static void path_suggest(void)
{
    g_autofree char *self = g_file_read_link("/proc/self/exe", NULL),
                    *found = g_find_program_in_path("partdir");
    g_autofree char *resolved = found ? realpath(found, NULL) : NULL;
    if (!self || g_strcmp0(self, resolved) == 0)
        return;
    g_autofree char *folder = g_path_get_dirname(self), *quoted = g_shell_quote(folder);
    printf("  export PATH=%s:\"$PATH\"\n", quoted);
}

static void suggestions_print(const struct dev_children *children, const json_t *ready)
{
    puts("\nIn another terminal, try:");
    path_suggest();
    print_sentence("  export PARTDIR_DIRECTORY={directory}", ready);
    size_t agents = children->count - DEV_FIRST_AGENT;
    if (agents && children->builtin && agents < DEFAULT_COPIES)
        printf("  partdir create users --partitions 12 --replicas %zu    # the default, %d, needs as many "
               "agents\n",
               agents, DEFAULT_COPIES);
    else if (agents)
        puts("  partdir create users --partitions 12");
    if (!agents)
        puts("  partdir status");
    else if (children->builtin)
        print_sentence("  partdir put users ada 'Ada Lovelace'\n"
                       "  partdir lookup users ada grace\n"
                       "  partdir move users ada --to a1\n"
                       "  partdir get users ada\n"
                       "  curl {directory}/v1/tables/users/rows/ada",
                       ready);
    else
        print_sentence("  partdir lookup users ada grace\n"
                       "  partdir move users ada --to a1\n"
                       "  curl {directory}/v1/tables/users/keys/ada",
                       ready);
    puts("\nCtrl-C stops the cluster.");
}

static void ready_print(const struct cli *cli, const struct dev_children *children, const char *data)
{
    json_t *processes = json_array();
    for (const struct dev_child *child = children->all; child < children->all + children->count; child++)
        json_array_append_new(processes,
                              json_pack("{s:s,s:i,s:s,s:o}", "name", child->name, "pid", child->process.pid,
                                        "address", child->address, "log", json_key(slice_text(child->log))));
    g_autoptr(json_t) ready = json_pack("{s:s,s:o,s:o}", "directory", cli->directories.list.urls[0], "data",
                                        json_key(slice_text(data)), "processes", processes);
    cli_say(cli, "partdir is ready at {directory}, with its data in {data}\n", ready);
    if (!cli->json) {
        print_rows("name pid address log", processes, "");
        suggestions_print(children, ready);
    }
    fflush(stdout);
}

/* They are read in the loop, so that none cuts the orderly stop short. */
static sigset_t stop_signals_block(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    if (signal(SIGHUP, SIG_IGN) != SIG_IGN) /* not under nohup */
        sigaddset(&signals, SIGHUP);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    /* Ctrl-C also ends a `tee` that reads our output. */
    signal(SIGPIPE, SIG_IGN);
    return signals;
}

static bool supervise(struct cli *cli, struct dev_children *children, const char *data, struct error *error)
{
    sigset_t stop = stop_signals_block();
    int64_t deadline_ms = clock_ms() + START_MS;
    enum phase phase = AWAIT_ZOOKEEPER;
    do {
        size_t wanted = phase == AWAIT_ZOOKEEPER ? DEV_ZOOKEEPER + 1 : children->count;
        if (!dev_children_tend(children, wanted, phase == SERVING, error))
            return false;
        if (phase == AWAIT_ZOOKEEPER && zookeeper_ready(children->all[DEV_ZOOKEEPER].port)) {
            phase = AWAIT_AGENTS;
        } else if (phase == AWAIT_AGENTS && agents_live(&cli->directories, children)) {
            phase = SERVING;
            ready_print(cli, children, data);
        } else if (phase != SERVING && clock_ms() > deadline_ms) {
            return error_set(error, ERR_INTERNAL, "the cluster is not ready after %d s; see %s/logs",
                             START_MS / 1000, data);
        }
    } while (sigtimedwait(&stop, NULL, &(struct timespec){.tv_nsec = POLL_MS * 1000000}) < 0);
    print_note("stopping");
    return true;
}

static bool number_option(const struct cli *cli, enum cli_option option, const char *name, uint32_t max,
                          uint32_t *out, struct error *error)
{
    const char *text = arguments_option(&cli->args, option);
    return !text || arguments_number(text, name, max, out, error);
}

bool command_dev(struct cli *cli, struct error *error)
{
    uint32_t port = DEFAULT_PORT, agents = DEFAULT_AGENTS;
    if (!number_option(cli, OPT_PORT, "--port", UINT16_MAX, &port, error) ||
        !number_option(cli, OPT_AGENTS, "--agents", DEV_AGENTS_MAX, &agents, error))
        return false;
    const char *store = arguments_option(&cli->args, OPT_DEV_STORE);
    bool builtin = !store || g_str_equal(store, "builtin");
    if (!builtin && !g_str_equal(store, "none"))
        return error_set(error, ERR_BAD_REQUEST, "--store must be builtin or none");
    const char *chosen = arguments_option(&cli->args, OPT_DATA);
    if (chosen && !*chosen)
        return error_set(error, ERR_BAD_REQUEST, "--data is empty");
    g_autofree char *data =
        chosen ? g_strdup(chosen) : g_build_filename(g_get_user_data_dir(), "partdir", "dev", NULL);
    int lock = data_lock(data, error);
    if (lock < 0)
        return false;
    struct dev_children children;
    bool ok = dev_children_open(&children, data, port, agents, builtin, error) &&
              failover_open(&cli->directories, children.all[DEV_DIRECTORY].address, NULL, error) &&
              supervise(cli, &children, data, error);
    dev_children_close(&children);
    close(lock);
    return ok;
}
