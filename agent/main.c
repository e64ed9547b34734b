/* partdir-agent: stands for one server in the cluster. */
#include <math.h>

#include "agent/api/api.h"
#include "agent/member/member.h"
#include "agent/member/probe.h"
#include "common/loop/loop.h"
#include "common/options/daemon.h"
#include "common/registration/registration.h"
#include "common/telemetry/log.h"

static struct daemon_options options;
static struct member member;
static struct server *server;
static const char *store = "builtin", *weight = "1", *data;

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
    struct address address;
    const struct partdir_owner *owner = &self->owner;
    if (!owner->id)
        usage_fail("--id is required");
    if (!name_check("--id", slice_text(owner->id), &error) ||
        (owner->zone && !name_check("--zone", slice_text(owner->zone), &error)))
        usage_fail("%s", error.message);
    if (!store_parse(store, &self->store, &error))
        usage_fail("%s: pass --store none", error.message);
    if (member.health_url && !probe_url_check(member.health_url, &error))
        usage_fail("--health: %s", error.message);
    if (owner->endpoint)
        endpoint_check(owner->endpoint);

    if (owner->address && (!address_parse(owner->address, &address) || address.port <= 0))
        usage_fail("--advertise: %s is not HOST:PORT", quote(slice_text(owner->address)).text);
    if (!owner->address &&
        name_is_listed("0.0.0.0, ::", address_of_socket((struct sockaddr *)&options.listen).host))
        usage_fail("listening on every address needs --advertise HOST:PORT, the one that clients should use");

    char *end;
    double scaled = round(g_ascii_strtod(weight, &end) * WEIGHT_UNIT);
    if (*end || !(scaled >= 1 && scaled <= WEIGHT_MAX))
        usage_fail("--weight must be a number from 0.001 to 1000");
    self->weight = (uint32_t)scaled;
}

int main(int argc, char **argv)
{
    (void)argc;
    struct partdir_owner *owner = &member.self.owner;
    const struct flag flags[] = {
        {"id", "ID", "This agent's name, unique in the cluster", &owner->id},
        {"store", "KIND", "What holds the data; this release has only none", &store},
        {"advertise", "HOST:PORT", "The address in routes, if not the listening one", &owner->address},
        {"endpoint", "URL", "Your own server, handed out in routes", &owner->endpoint},
        {"health", "URL", "An http://, https:// or tcp:// check of that server", &member.health_url},
        {"zone", "ZONE", "The failure domain", &owner->zone},
        {"weight", "W", "This agent's share of partitions", &weight},
        {"data", "DIR", "Where a store keeps its data; none keeps nothing", &data},
        {0},
    };
    daemon_configure(argv, "Registers one server with a partdir cluster.", "127.0.0.1:7700", flags, &options);
    identity_check(&member.self);
    member.zk_options = &options.zk;
    member.instance = random_id();

    struct error error;
    server = server_start(
        &(struct server_options){options.listen, options.tokens, 1, agent_endpoints, NULL, &member}, &error);
    if (!server) {
        log_error("%s", error.message);
        return EXIT_FAILURE;
    }
    struct address bound = server_address(server);
    if (!owner->address)
        owner->address = address_text(&bound);
    member_start(&member);
    int status = loop_run();
    member_stop(&member);
    server_stop(server);
    return status;
}
