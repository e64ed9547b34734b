#include "tests/support/cluster.h"

#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>

#include "tests/support/ports.h"

struct cluster *cluster_new(struct ensemble *ensemble)
{
    static unsigned made;
    /* The user's own settings must reach neither the daemons nor a router in this process. */
    g_auto(GStrv) names = g_listenv();
    for (char **name = names; *name; name++)
        if (g_str_has_prefix(*name, "PARTDIR_") && !g_str_equal(*name, "PARTDIR_ZOOKEEPER_CLASSPATH"))
            g_unsetenv(*name);

    struct cluster *cluster = g_new(struct cluster, 1);
    *cluster = (struct cluster){.ensemble = ensemble,
                                .root = textf("/cluster-%u", ++made),
                                .folder = scratch_make(),
                                .instances = g_ptr_array_new_with_free_func(g_free)};
    return cluster;
}

bool cluster_free(struct cluster *cluster)
{
    bool clean = true;
    /* Newest first, so that a directory outlasts the agents that were added after it. */
    for (unsigned i = cluster->instances->len; i--;) {
        struct instance *instance = cluster->instances->pdata[i];
        bool expected_to_run = instance->process.pid;
        process_stop(&instance->process, PATIENCE_MS);
        if (expected_to_run && instance->process.status != 0) {
            g_autofree char *log = file_contents(instance->log);
            fprintf(stderr, "--- %s\n%sFAILED: wait status %#x\n", instance->log, log,
                    instance->process.status);
            clean = false;
        }
        rest_free(instance->api);
    }
    g_ptr_array_unref(cluster->instances);
    scratch_remove(cluster->folder);
    g_free(cluster);
    return clean;
}

static char **command_line(const struct instance *instance)
{
    g_auto(GStrv) given = NULL;
    REQUIRE(g_shell_parse_argv(textf("program %s", instance->flags), NULL, &given, NULL));
    const char *defaults[][2] = {
        {"--zookeeper", instance->cluster->ensemble->hosts},
        {"--root", instance->cluster->root},
        {"--listen", instance->address},
        {"--id", instance->id},
        {"--store", instance->id ? "none" : NULL},
        {"--data", instance->data},
        {"--balance-after-ms", instance->id ? NULL : "2000000000"},
    };
    g_autoptr(GStrvBuilder) argv = g_strv_builder_new();
    g_strv_builder_add(argv, build_path(instance->id ? "bin/partdir-agent" : "bin/partdir-directory"));
    for (size_t i = 0; i < G_N_ELEMENTS(defaults); i++)
        if (defaults[i][1] && !g_strv_contains((const char **)given, defaults[i][0]))
            g_strv_builder_add_many(argv, defaults[i][0], defaults[i][1], NULL);
    g_strv_builder_addv(argv, (const char **)given + 1);
    return g_strv_builder_end(argv);
}

void instance_spawn(struct instance *instance)
{
    REQUIRE(!instance->process.pid);
    g_auto(GStrv) argv = command_line(instance);
    struct error error;
    if (!process_start(&instance->process, argv, NULL, instance->log, &error))
        check_fail("%s", error.message);
    check_note_log(instance->log);
}

struct instance *cluster_launch(struct cluster *cluster, const char *id, const char *flags)
{
    uint16_t port = port_reserve();
    struct instance *instance = g_new(struct instance, 1);
    *instance =
        (struct instance){.cluster = cluster,
                          .id = g_intern_string(id),
                          .flags = g_intern_string(flags ? flags : ""),
                          .log = textf("%s/%s-%u.log", cluster->folder, id ? "agent" : "directory", port),
                          .data = id ? textf("%s/data-%s", cluster->folder, id) : NULL,
                          .port = port,
                          .address = textf("127.0.0.1:%u", port),
                          .url = textf("http://127.0.0.1:%u", port)};
    instance->advertised = instance->address;
    instance->api = rest_new(instance->url);
    instance->api->token = cluster->token;
    g_ptr_array_add(cluster->instances, instance);
    instance_spawn(instance);
    return instance;
}

struct instance *cluster_agent(struct cluster *cluster, const char *id, const char *flags)
{
    struct instance *instance = cluster_launch(cluster, id, flags);
    instance_await(instance);
    return instance;
}

struct instance *cluster_directory(struct cluster *cluster, const char *flags)
{
    return cluster_agent(cluster, NULL, flags);
}

void instance_await(struct instance *instance)
{
    int64_t deadline_ms = clock_ms() + 2 * PATIENCE_MS;
    while (rest_try(instance->api, "GET /v1/health") != 200) {
        if (process_wait(&instance->process, 0))
            check_fail("%s ended while starting, with wait status %#x", instance->url,
                       instance->process.status);
        check_pause(deadline_ms, instance->url);
    }
}

void instance_await_agent(struct instance *directory, const struct instance *agent, bool live)
{
    const char *shape =
        textf("{'id':'%s','address':'%s','live':%s}", agent->id, agent->advertised, live ? "true" : "false");
    int64_t deadline_ms = clock_ms() + PATIENCE_MS;
    while (!shape_find(value_at(rest_ok(directory->api, "GET /v1/agents"), "agents"), "%s", shape))
        check_pause(deadline_ms, textf("%s in %s", shape, buf_text(&directory->api->body)));
}

int instance_await_exit(struct instance *instance)
{
    if (!process_wait(&instance->process, PATIENCE_MS))
        check_fail("%s %s does not exit", instance->url, instance->flags);
    REQUIRE(WIFEXITED(instance->process.status));
    return WEXITSTATUS(instance->process.status);
}

bool instance_logged(const struct instance *instance, const char *text)
{
    g_autofree char *log = file_contents(instance->log);
    return strstr(log, text);
}

int64_t instance_version(struct instance *directory)
{
    return int_at(rest_ok(directory->api, "GET /v1/health"), "version");
}

void instance_stop(struct instance *instance)
{
    process_signal(&instance->process, SIGTERM);
    REQUIRE(instance_await_exit(instance) == 0);
}

void instance_kill(struct instance *instance)
{
    process_signal(&instance->process, SIGKILL);
    REQUIRE(process_wait(&instance->process, PATIENCE_MS));
}

void instance_freeze(struct instance *instance)
{
    process_signal(&instance->process, SIGSTOP);
    /* The signal only starts the stop; this returns once every thread has obeyed. */
    siginfo_t info;
    REQUIRE(waitid(P_PID, instance->process.pid, &info, WSTOPPED | WEXITED | WNOWAIT) == 0);
}

void instance_thaw(struct instance *instance)
{
    process_signal(&instance->process, SIGCONT);
}

void instance_restart(struct instance *instance)
{
    instance_spawn(instance);
    instance_await(instance);
}
