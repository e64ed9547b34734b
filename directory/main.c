/* partdir-directory: keeps the map in ZooKeeper and serves it over HTTP. */
#include "common/options/daemon.h"
#include "common/telemetry/log.h"
#include "directory/api/api.h"
#include "directory/warden/warden.h"

#define THREADS_DEFAULT_MAX 16

static struct daemon_options options;
static struct api api;
static struct server *server;
static const char *grace = "5000", *threads;

int main(int argc, char **argv)
{
    (void)argc;
    const struct flag flags[] = {
        {"grace-ms", "N", "How long an agent may be down before its partitions move", &grace},
        {"threads", "N", "Threads that answer lookups (one per core, up to 16)", &threads},
        {0},
    };
    daemon_configure(argv, "Serves a partdir cluster's map over HTTP.", "127.0.0.1:7600", flags, &options);
    uint32_t grace_ms = flag_number("grace-ms", grace, 0, INT32_MAX);
    uint32_t thread_count =
        threads ? flag_number("threads", threads, 1, 256) : MIN(g_get_num_processors(), THREADS_DEFAULT_MAX);

    struct error error;
    api_start(&api, &options.zk);
    server = server_start(&(struct server_options){options.listen, options.tokens, thread_count,
                                                   api_endpoints, api_dispatch, &api},
                          &error);
    int status = EXIT_FAILURE;
    if (server) {
        warden_start(api.log, grace_ms);
        status = loop_run();
        waiters_close(&api.waiters);
        server_stop(server);
    } else {
        log_error("%s", error.message);
    }
    maplog_stop(api.log);
    return status;
}
