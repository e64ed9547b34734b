/* partdir-agent: stands for one server in the cluster. */
#include <math.h>
#include <unistd.h>

#include "agent/api/api.h"
#include "agent/api/moves.h"
#include "agent/member/member.h"
#include "agent/member/probe.h"
#include "agent/store/exec/exec.h"
#include "agent/store/postgres/glue.h"
#include "common/labels/labels.h"
#include "common/loop/loop.h"
#include "common/options/daemon.h"
#include "common/registration/registration.h"
#include "common/telemetry/log.h"

#define THREADS_MAX 8
#define LEAVE_MS 15000
#define HOOK_TIMEOUT_MAX (7 * 24 * 3600)
#define BODIES_MAX (256 * 1024 * 1024)

static struct daemon_options options;
static struct member member;
static struct agent_api api;
static struct server *server;
static const char *store = "builtin", *weight = "1", *data, *labels, *conninfo, *hook, *hook_timeout = "3600";

static void endpoint_check(const char *endpoint)
{
    if (!*endpoint || strlen(endpoint) > AGENT_TEXT_MAX || !g_utf8_validate(endpoint, -1, NULL) ||
        g_regex_match_simple("[[:cntrl:]]", endpoint, 0, 0))
        usage_fail("--endpoint must be one line of UTF-8, up to %d bytes", AGENT_TEXT_MAX);
    if (g_regex_match_simple("^([^/]*//)?[^/@:]*:[^/@]+@|\\b(password|passwd|pwd)\\s*=", endpoint,
                             G_REGEX_CASELESS, 0))
        usage_fail("--endpoint holds a password, which every route would show; leave it out");
}

static void identity_check(struct agent *self)
{
    struct error error;

    const struct partdir_owner *owner = &self->owner;
    if (!owner->id)
        usage_fail("--id is required");
    if (!name_check("--id", slice_text(owner->id), &error) ||
        (owner->zone && !name_check("--zone", slice_text(owner->zone), &error)))
        usage_fail("%s", error.message);
    if (!store_parse(store, &self->store, &error))
        usage_fail("%s", error.message);
    if (!conninfo != (self->store != STORE_POSTGRES))
        usage_fail("--store postgres and --postgres CONNINFO go together");
    if (!hook != (self->store != STORE_EXEC))
        usage_fail("--store exec and --hook PROGRAM go together");
    if (!labels_from_text(labels, (char **)&self->labels, &error))
        usage_fail("--labels: %s", error.message);
    if (self->labels && g_regex_match_simple("(^|,)zone=", self->labels, 0, 0))
        usage_fail("--labels: give the zone with --zone");
    if (member.health_url && !probe_url_check(member.health_url, &error))
        usage_fail("--health: %s", error.message);
    if (owner->endpoint)
        endpoint_check(owner->endpoint);

    advertise_check(owner->address);
    if (!owner->address && host_is_wildcard(address_of_socket((struct sockaddr *)&options.listen).host))
        usage_fail("listening on every address needs --advertise HOST:PORT, the one that clients should use");

    char *end;
    double scaled = round(g_ascii_strtod(weight, &end) * WEIGHT_UNIT);
    if (*end || !(scaled >= 1 && scaled <= WEIGHT_MAX))
        usage_fail("--weight must be a number from 0.001 to 1000");
    self->weight = (uint32_t)scaled;
}

static bool mover_open(const char *token, struct error *error)
{
    struct driver *driver =
        hook ? exec_driver(hook, 1000LL * flag_number("hook-timeout", hook_timeout, 1, HOOK_TIMEOUT_MAX),
                           data, error)
             : postgres_driver(conninfo, error);
    if (!driver && (conninfo || error->code == ERR_BAD_REQUEST))
        usage_fail("%s%s", conninfo ? "--postgres: " : "", error->message);
    struct mover_options moving = {driver, member.self.store,  member.self.owner.id,
                                   token,  member_set_fitness, &member};
    return driver && (member.mover = mover_start(&moving, error));
}

static bool store_open(struct error *error)
{
    struct outbound *outbound = NULL;
    const char *id = member.self.owner.id, *token = tokens_own(options.tokens);
    if (member.self.store != STORE_NONE && options.tokens && !token)
        usage_fail("--token-file needs an admin token, which the agent shows to other daemons");
    if (!data)
        data = g_build_filename(g_get_user_data_dir(), "partdir", "agents", id, NULL);
    if (store_is_external(member.self.store) && !mover_open(token, error))
        return false;
    if (member.self.store == STORE_BUILTIN) {
        outbound = outbound_start(token);
        if (!(member.store =
                  builtin_open(&(struct store_options){data, id, token, member_set_fitness, &member}, error)))
            return false;

        log_info("rows are in %s", data);
    }
    agent_api_init(&api, &member, member.store, outbound);
    return true;
}

int main(int argc, char **argv)
{
    (void)argc;
    struct partdir_owner *owner = &member.self.owner;
    const struct flag flags[] = {
        {"id", "ID", "This agent's name, unique in the cluster", &owner->id},
        {"store", "KIND", "builtin, which stores rows; postgres or exec, which move yours; or none", &store},
        {"postgres", "CONNINFO", "How the agent connects to its PostgreSQL database", &conninfo},
        {"hook", "PROGRAM", "What store exec runs at each step of a move", &hook},
        {"hook-timeout", "SECONDS", "How long one run of it may take", &hook_timeout},
        {"advertise", "HOST:PORT", "The address in routes, if not the listening one", &owner->address},
        {"endpoint", "URL", "Your own server, handed out in routes", &owner->endpoint},
        {"health", "URL", "An http://, https:// or tcp:// check of that server", &member.health_url},
        {"zone", "ZONE", "The failure domain", &owner->zone},
        {"labels", "NAME=VALUE,...", "What tables may ask of their agents, such as region=eu", &labels},
        {"weight", "W", "This agent's share of partitions", &weight},
        {"data", "DIR",
         "Where builtin keeps rows and exec its journal (partdir/agents/ID in your data folder)", &data},
        {0},
    };
    daemon_configure(argv, "Registers one server with a partdir cluster.", "127.0.0.1:7700", flags, &options);
    identity_check(&member.self);
    member.zk_options = &options.zk;
    member.instance = random_id();

    struct error error;
    unsigned threads =
        member.self.store == STORE_BUILTIN ? CLAMP(g_get_num_processors() / 2, 1, THREADS_MAX) : 1;
    if (store_open(&error))
        server = server_start(&(struct server_options){options.listen, options.tokens, threads,
                                                       member.mover ? mover_endpoints : agent_endpoints,
                                                       agent_dispatch, &api, BODIES_MAX},
                              &error);
    if (!server) {
        log_error("%s", error.message);
        _exit(EXIT_FAILURE);
    }
    struct address bound = server_address(server);
    if (!owner->address)
        owner->address = address_text(&bound);
    member_start(&member);
    int status = loop_run();
    if (member.store && status == EXIT_SUCCESS) {
        builtin_leave(member.store);
        loop_run_until(builtin_has_left, member.store, LEAVE_MS);
    }
    member_stop(&member);
    server_stop(server);
    if (member.store)
        builtin_stop(member.store);
    /* Other threads are still in libraries whose destructors exit() would run. */
    _exit(status);
}
