/* partdir-directory: keeps the map in ZooKeeper and serves it over HTTP. */
#include "common/options/daemon.h"
#include "common/telemetry/log.h"
#include "directory/api/api.h"
#include "directory/warden/steward.h"
#include "directory/warden/warden.h"

#define THREADS_DEFAULT_MAX 16
#define MOVES_MAX 64
#define BODIES_MAX ((size_t)2 << 30)

static struct daemon_options options;
static struct api api;
static struct server *server;
static const char *grace = "5000", *replace_after = "300000", *threads, *advertise, *moves_max = "4",
                  *move_rate = "0", *balance_after = "10000", *balance_budget = "16384";

int main(int argc, char **argv)
{
    (void)argc;
    const struct flag flags[] = {
        {"grace-ms", "N", "How long an agent may be down before its partitions move", &grace},
        {"replace-after-ms", "N", "How long a builtin agent may be away before its copies are replaced",
         &replace_after},
        {"threads", "N", "Threads that answer lookups (one per core, up to 16)", &threads},
        {"advertise", "HOST:PORT", "Where agents reach this directory, if not the listening address",
         &advertise},
        {"max-moves", "N", "Moves that may copy rows at once", &moves_max},
        {"move-rate", "BYTES", "Bytes a second that a move copies from each agent; 0 for no limit",
         &move_rate},
        {"balance-after-ms", "N", "How long the cluster must be uneven before it is balanced unasked",
         &balance_after},
        {"balance-budget-mib", "N", "What may then be copied for the sake of load, in an hour for each agent",
         &balance_budget},
        {0},
    };
    daemon_configure(argv, "Serves a partdir cluster's map over HTTP.", "127.0.0.1:7600", flags, &options);
    uint32_t grace_ms = flag_number("grace-ms", grace, 0, INT32_MAX);
    uint32_t replace_after_ms = flag_number("replace-after-ms", replace_after, 0, INT32_MAX);
    uint32_t thread_count =
        threads ? flag_number("threads", threads, 1, 256) : MIN(g_get_num_processors(), THREADS_DEFAULT_MAX);

    uint32_t moves = flag_number("max-moves", moves_max, 1, MOVES_MAX);
    api.move_rate = flag_number("move-rate", move_rate, 0, UINT32_MAX);
    struct steward_options steward = {
        .patience_ms = flag_number("balance-after-ms", balance_after, 0, INT32_MAX),
        .budget = flag_number("balance-budget-mib", balance_budget, 0, INT32_MAX) * (double)(1 << 20),
        .rate = api.move_rate};
    api.token = tokens_own(options.tokens);
    advertise_check(advertise);

    struct error error;
    server = server_start(&(struct server_options){options.listen, options.tokens, thread_count,
                                                   api_endpoints, api_dispatch, &api, BODIES_MAX},
                          &error);
    if (!server) {
        log_error("%s", error.message);
        return EXIT_FAILURE;
    }
    struct address bound = server_address(server);
    if (host_is_wildcard(bound.host))
        g_strlcpy(bound.host, g_get_host_name(), sizeof bound.host);
    api.address = advertise ? advertise : address_text(&bound);
    api_start(&api, &options.zk, moves);
    warden_start(api.log, grace_ms);
    steward.log = api.log;
    steward.tally = api.tally;
    steward.mender = mender_start(api.log, replace_after_ms);
    steward_start(&steward);
    int status = loop_run();
    waiters_close(&api.waiters);
    server_stop(server);
    maplog_stop(api.log);
    return status;
}
