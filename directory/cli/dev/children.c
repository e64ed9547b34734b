#include "directory/cli/dev/children.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "directory/cli/dev/restart.h"
#include "directory/cli/dev/zookeeper.h"
#include "directory/cli/view/print.h"
#include "router/base/clock.h"

#define TICK_MS 500
#define STOP_MS 5000
#define AGENTS_STOP_MS 15000 /* longer than an agent waits to hand its partitions over */
#define LOG_TAIL_LINES 10

/* The daemons would read a stray PARTDIR_ROOT or PARTDIR_TOKEN_FILE as a flag. */
static char **environment_new(void)
{
    g_auto(GStrv) inherited = g_get_environ();
    g_autoptr(GStrvBuilder) kept = g_strv_builder_new();
    for (char **entry = inherited; *entry; entry++)
        if (!g_str_has_prefix(*entry, "PARTDIR_"))
            g_strv_builder_add(kept, *entry);
    return g_strv_builder_end(kept);
}

/* The one beside this program comes first, so that a build never runs an installed daemon. */
static char *daemon_path(const char *name)
{
    g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *folder = g_path_get_dirname(self ? self : "/");
    g_autofree char *beside = g_build_filename(folder, name, NULL);
    return g_strdup(access(beside, X_OK) == 0 ? beside : name);
}

static char **daemon_command(const struct dev_children *children, size_t index, const char *data)
{
    const struct dev_child *child = &children->all[index];
    g_autofree char *program = daemon_path(index == DEV_DIRECTORY ? "partdir-directory" : "partdir-agent");
    g_autofree char *folder = g_build_filename(data, "agents", child->name, NULL);
    g_autoptr(GStrvBuilder) argv = g_strv_builder_new();
    g_strv_builder_add_many(argv, program, "--zookeeper", children->all[DEV_ZOOKEEPER].address, "--listen",
                            child->address, "--session-timeout-ms", G_STRINGIFY(RESTART_SESSION_MS), NULL);
    if (index == DEV_DIRECTORY)
        g_strv_builder_add_many(argv, "--grace-ms", G_STRINGIFY(RESTART_GRACE_MS), NULL);
    else if (children->builtin)
        g_strv_builder_add_many(argv, "--id", child->name, "--store", "builtin", "--data", folder, NULL);
    else
        g_strv_builder_add_many(argv, "--id", child->name, "--store", "none", NULL);
    return g_strv_builder_end(argv);
}

static char **zookeeper_command(const char *data, uint16_t port, struct error *error)
{
    g_autofree char *folder = g_build_filename(data, "zookeeper", NULL);
    struct zookeeper_config config = {
        .folder = folder, .members = &(struct zookeeper_ports){port}, .member_count = 1, .tick_ms = TICK_MS};
    return zookeeper_prepare(&config, error);
}

/* An agent cannot change its store while it leads partitions. The folder for rows tells which kind ran here.
 */
static bool store_claim(const char *data, bool builtin, struct error *error)
{
    g_autofree char *agents = g_build_filename(data, "agents", NULL);
    g_autofree char *zookeeper = g_build_filename(data, "zookeeper", NULL);
    if (access(zookeeper, F_OK) == 0 && (access(agents, F_OK) == 0) != builtin)
        return error_set(error, ERR_CONFLICT,
                         "the cluster in %s was made with --store %s; pass that, or another --data", data,
                         builtin ? "none" : "builtin");
    return !builtin || g_mkdir_with_parents(agents, 0700) == 0 ||
           error_set(error, ERR_INTERNAL, "cannot make %s: %s", agents, strerror(errno));
}

bool dev_children_open(struct dev_children *children, const char *data, uint16_t port, size_t agents,
                       bool builtin, struct error *error)
{
    *children = (struct dev_children){
        .count = DEV_FIRST_AGENT + agents, .builtin = builtin, .environment = environment_new()};
    uint16_t ports[G_N_ELEMENTS(children->all)];
    g_autofree char *logs = g_build_filename(data, "logs", NULL);
    if (g_mkdir_with_parents(logs, 0700) != 0)
        return error_set(error, ERR_INTERNAL, "cannot make %s: %s", logs, strerror(errno));
    if (!store_claim(data, builtin, error) || !ports_pick(ports, children->count, error))
        return false;
    for (size_t i = 0; i < children->count; i++) {
        struct dev_child *child = &children->all[i];
        if (i < DEV_FIRST_AGENT)
            g_strlcpy(child->name, i == DEV_ZOOKEEPER ? "zookeeper" : "directory", sizeof child->name);
        else
            g_snprintf(child->name, sizeof child->name, "a%zu", i - DEV_FIRST_AGENT + 1);
        child->port = i == DEV_DIRECTORY && port ? port : ports[i];
        g_snprintf(child->address, sizeof child->address, "127.0.0.1:%u", child->port);
        child->log = g_strdup_printf("%s/%s.log", logs, child->name);
        unlink(child->log);
        child->argv = i == DEV_ZOOKEEPER ? zookeeper_command(data, child->port, error)
                                         : daemon_command(children, i, data);
        if (!child->argv)
            return false;
    }
    return true;
}

static void log_tail_print(const struct dev_child *child)
{
    g_autofree char *text = NULL;
    if (!g_file_get_contents(child->log, &text, NULL, NULL))
        return;
    g_auto(GStrv) lines = g_strsplit(g_strdelimit(g_strchomp(text), "\t", ' '), "\n", -1);
    size_t count = g_strv_length(lines);
    for (size_t i = count - MIN(count, LOG_TAIL_LINES); i < count; i++)
        print_note("%s: %s", child->name, lines[i]);
}

static bool end_handle(struct dev_child *child, bool agent, bool cluster_ready, struct error *error)
{
    int status = child->process.status, delay_ms = 0;
    g_autofree char *how = WIFSIGNALED(status) ? g_strdup_printf("was killed by signal %d", WTERMSIG(status))
                                               : g_strdup_printf("exited with %d", WEXITSTATUS(status));
    struct restart_case ended = {status, clock_ms() - child->start_ms, agent, cluster_ready};
    enum restart_verdict verdict = restart_decide(&ended, &child->failures, &delay_ms);
    if (verdict == RESTART_NEVER) {
        log_tail_print(child);
        return error_set(error, ERR_INTERNAL, "%s cannot start: it %s; its log is %s", child->name, how,
                         child->log);
    }
    print_note("%s %s; it starts again in %g s%s", child->name, how, delay_ms / 1000.0,
               verdict == RESTART_AFTER_FAILOVER ? ", so that you can see its partitions move" : "");
    child->start_ms = clock_ms() + delay_ms;
    return true;
}

bool dev_children_tend(struct dev_children *children, size_t count, bool cluster_ready, struct error *error)
{
    for (size_t i = 0; i < count; i++) {
        struct dev_child *child = &children->all[i];
        bool fails_over = i >= DEV_FIRST_AGENT && children->count > DEV_FIRST_AGENT + 1;
        if (child->process.pid && process_wait(&child->process, 0) &&
            !end_handle(child, fails_over, cluster_ready, error))
            return false;
        if (child->process.pid || clock_ms() < child->start_ms)
            continue;
        child->start_ms = clock_ms();
        if (!process_start(&child->process, child->argv, children->environment, child->log, error))
            return error_prefix(error, "%s cannot start", child->name);
        if (cluster_ready)
            print_note("%s is running again, as process %d", child->name, child->process.pid);
    }
    return true;
}

void dev_children_close(struct dev_children *children)
{
    /* Agents go together, so that none waits to take over from another. They need the directory to hand over,
     * and ZooKeeper to leave, or the next run would wait for their sessions to expire. */
    for (size_t i = DEV_FIRST_AGENT; i < children->count; i++)
        process_ask_to_stop(&children->all[i].process);
    int64_t deadline_ms = clock_ms() + AGENTS_STOP_MS;
    for (size_t i = DEV_FIRST_AGENT; i < children->count; i++)
        process_reap(&children->all[i].process, (int)MAX(deadline_ms - clock_ms(), 0));
    for (size_t i = children->count; i-- > 0;) {
        process_stop(&children->all[i].process, STOP_MS);
        g_strfreev(children->all[i].argv);
        g_free(children->all[i].log);
    }
    g_strfreev(children->environment);
}
