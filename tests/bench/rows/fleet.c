/* Row 12: what a large cluster costs its directories. The agents are simulated: each is registered in
 * ZooKeeper, follows the feed and reports its load, as often as it is told to. */
#include <inttypes.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "common/registration/registration.h"
#include "common/zk/zk.h"
#include "tests/bench/harness/connection.h"
#include "tests/bench/harness/machine.h"
#include "tests/bench/harness/report.h"
#include "tests/bench/harness/site.h"
#include "tests/bench/rows/rows.h"

#define DIRECTORIES 2
/* Of scale->seconds. */
#define STEADY_SHARE 10

struct member {
    GArray *partitions;
    int64_t due_ms;
    int feed;
};

struct fleet {
    struct site site;
    struct instance *directories[DIRECTORIES];
    struct zk *zk;
    GArray *members;
    int epoll;
    GRand *random;
    double report_bytes, feed_bytes;
};

static void member_register(struct fleet *fleet)
{
    const char *id = textf("s%u", fleet->members->len);
    AUTO_BUF node = {0};
    registration_put(&node, 1, &(struct agent){{id, "127.0.0.1:1", .live = true}, STORE_NONE, WEIGHT_UNIT});
    REQUIRE(zk_claim(fleet->zk, textf(AGENTS_PATH "/%s", id), buf_slice(&node), NULL) == ZOK);
    struct member member = {g_array_new(FALSE, FALSE, sizeof(int64_t)),
                            clock_ms() + g_rand_int_range(fleet->random, 0, 5000), -1};
    g_array_append_val(fleet->members, member);
}

static struct member *member_at(const struct fleet *fleet, size_t index)
{
    return &g_array_index(fleet->members, struct member, index);
}

static void members_subscribe(struct fleet *fleet)
{
    size_t index;
    json_t *partition;
    json_t *listing = rest_ok(fleet->directories[0]->api, "GET /v1/tables/t/partitions");
    json_array_foreach (json_object_get(listing, "partitions"), index, partition) {
        int64_t id = int_at(partition, "id");
        g_array_append_val(
            member_at(fleet, g_ascii_strtoull(text_at(partition, "leader") + 1, NULL, 10))->partitions, id);
    }
    const char *request = textf("GET /v1/feed?format=1&since=%" PRId64 " HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n",
                                int_at(listing, "version"));
    for (size_t i = 0; i < fleet->members->len; i++) {
        int feed = member_at(fleet, i)->feed = loopback_connect(fleet->directories[i % DIRECTORIES]->port);
        REQUIRE(write(feed, request, strlen(request)) > 0);
        REQUIRE(epoll_ctl(fleet->epoll, EPOLL_CTL_ADD, feed, &(struct epoll_event){EPOLLIN, {.fd = feed}}) ==
                0);
    }
}

/* Each partition's rate is off by up to a half. */
static void member_report(struct fleet *fleet, size_t index)
{
    struct member *member = member_at(fleet, index);
    AUTO_BUF body = {0};
    buf_add_text(&body, "{\"partitions\":[");
    for (size_t i = 0; i < member->partitions->len; i++)
        buf_printf(&body,
                   "%s{\"table\":\"t\",\"partition\":%" PRId64 ",\"reads\":%d,\"writes\":10,\"bytes\":%d}",
                   i ? "," : "", g_array_index(member->partitions, int64_t, i),
                   g_rand_int_range(fleet->random, 50, 150), 100000000);
    buf_add_text(&body, "]}");
    struct rest *api = fleet->directories[index % DIRECTORIES]->api;
    g_autofree char *path = g_strdup_printf("/v1/agents/s%zu/load", index);
    long status = rest_send(api, "POST", path, buf_slice(&body));
    REQUIRE(status == 200 || !member->partitions->len);
    member->due_ms = clock_ms() + (status == 200 ? int_at(api->json, "next_ms") : 100);
    fleet->report_bytes += (double)body.len;
}

static void fleet_run(struct fleet *fleet, double seconds)
{
    for (double end = seconds_now() + seconds; seconds_now() < end;) {
        for (size_t i = 0; i < fleet->members->len; i++)
            if (member_at(fleet, i)->due_ms <= clock_ms())
                member_report(fleet, i);
        struct epoll_event events[256];
        char bytes[65536];
        for (int i = epoll_wait(fleet->epoll, events, G_N_ELEMENTS(events), 5); i-- > 0;) {
            ssize_t len = read(events[i].data.fd, bytes, sizeof bytes);
            REQUIRE(len > 0);
            fleet->feed_bytes += (double)len;
        }
    }
}

static void steady_measure(struct fleet *fleet, double seconds)
{
    double used[DIRECTORIES], agents = fleet->members->len;
    for (int i = 0; i < DIRECTORIES; i++)
        used[i] = cpu_seconds(fleet->directories[i]->process.pid);
    int64_t version = instance_version(fleet->directories[0]),
            packets = ensemble_figure(fleet->site.zookeeper, "zk_packets_received");
    fleet->report_bytes = fleet->feed_bytes = 0;
    fleet_run(fleet, seconds);
    site_require_version(&fleet->site, version);
    REQUIRE(fleet->feed_bytes > agents);
    for (int i = 0; i < DIRECTORIES; i++)
        report_ours(
            12, UNIT_SHARE,
            &(struct series){i ? "... the other directory's core"
                               : textf("%s agents: the planning directory's core", count_text(agents)),
                             1,
                             {(cpu_seconds(fleet->directories[i]->process.pid) - used[i]) / seconds}});
    report_ours(12, UNIT_PER_SECOND,
                &(struct series){"... bytes of reports, all agents", 1, {fleet->report_bytes / seconds}});
    report_ours(12, UNIT_PER_SECOND,
                &(struct series){"... bytes of the feed, all agents", 1, {fleet->feed_bytes / seconds}});
    report_ours(
        12, UNIT_PER_SECOND,
        &(struct series){
            "... requests to ZooKeeper",
            1,
            {(double)(ensemble_figure(fleet->site.zookeeper, "zk_packets_received") - packets) / seconds}});
    report_note("Row 12, the planning directory of %s agents held %.0f MB.", count_text(agents),
                resident_bytes(fleet->directories[0]->process.pid) / 1e6);
}

static void growth_measure(struct fleet *fleet, unsigned partitions)
{
    struct rest *api = fleet->directories[1]->api;
    double start = seconds_now(), agents = fleet->members->len;
    int64_t version = instance_version(fleet->directories[0]);
    fleet->feed_bytes = 0;
    member_register(fleet);
    for (int64_t deadline_ms = clock_ms() + 4 * PATIENCE_MS;
         !length_at(rest_ok(api, "GET /v1/operations?state=done"), "operations");) {
        check_pause(deadline_ms, "the new agent's share");
        fleet_run(fleet, 0.2);
    }
    report_ours(12, UNIT_SECONDS,
                &(struct series){"... one more joins, until it is filled", 1, {seconds_now() - start}});
    int64_t moves = int_at(api->json, "operations.0.steps_total");
    REQUIRE(moves == partitions / fleet->members->len);
    fleet_run(fleet, 1);
    report_note("Row 12, filling that agent took %" PRId64 " moves and %" PRId64
                " commits, and each agent was sent %.0f bytes meanwhile.",
                moves, instance_version(fleet->directories[0]) - version, fleet->feed_bytes / agents);
    start = seconds_now();
    rest_ok(api, "POST /v1/rebalance {'dry_run':true}");
    report_ours(12, UNIT_SECONDS, &(struct series){"... a dry run over HTTP", 1, {seconds_now() - start}});
}

void measure_fleet(const struct scale *scale)
{
    struct fleet fleet = {site_launch(0, NULL, false),
                          .members = g_array_new(FALSE, FALSE, sizeof(struct member)),
                          epoll_create1(EPOLL_CLOEXEC), g_rand_new_with_seed(1)};
    fleet.directories[0] = fleet.site.directory;
    fleet.directories[1] = cluster_directory(fleet.site.cluster, SITE_DIRECTORY);
    struct zk_options options = {fleet.site.zookeeper->hosts, fleet.site.cluster->root, .timeout_ms = 20000};
    fleet.zk = zk_start(&options, NULL, NULL);
    WAIT_UNTIL(zk_status(fleet.zk).connected);
    while (fleet.members->len < scale->partitions / 100)
        member_register(&fleet);
    struct rest *api = fleet.directories[0]->api;
    WAIT_UNTIL(length_at(rest_ok(api, "GET /v1/agents"), "agents") == fleet.members->len);
    rest_ok(api, "PUT /v1/tables/t {'scheme':'hash','partitions':%u}", scale->partitions);
    rest_ok(fleet.directories[1]->api, "GET /v1/health?min_version=%" PRId64, int_at(api->json, "version"));
    members_subscribe(&fleet);
    for (int64_t deadline_ms = clock_ms() + PATIENCE_MS; int_at(rest_ok(api, "GET /v1/load"), "untimed");) {
        check_pause(deadline_ms, "the first reports");
        fleet_run(&fleet, 1);
    }
    fleet_run(&fleet, 5);
    steady_measure(&fleet, STEADY_SHARE * scale->seconds);
    growth_measure(&fleet, scale->partitions);

    for (size_t i = 0; i < fleet.members->len; i++) {
        close(member_at(&fleet, i)->feed);
        g_array_unref(member_at(&fleet, i)->partitions);
    }
    g_array_unref(fleet.members);
    g_rand_free(fleet.random);
    close(fleet.epoll);
    zk_stop(fleet.zk);
    zk_free(fleet.zk);
    site_stop(&fleet.site);
}
