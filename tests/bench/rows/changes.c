/* Row 6: from a request to move one key until every subscriber has the change. */
#include <netinet/in.h>
#include <unistd.h>

#include "tests/bench/harness/audience.h"
#include "tests/bench/harness/load.h"
#include "tests/bench/harness/machine.h"
#include "tests/bench/harness/report.h"
#include "tests/bench/peers/znodes.h"
#include "tests/bench/rows/rows.h"

#define SUBSCRIBERS 400
/* 400 copies of the large map would not fit in memory, so there the rest only read the change stream. */
#define FEW_ROUTERS 2
#define SMALL_MAP_PINS 10000
/* Not timed: they let Java compile ZooKeeper's code for this work, and the last watcher set its watch. */
#define WARM_UP_CHANGES 10
#define QUIET_US 10000
#define NODE "/watched"

enum { ROUTERS, WATCHERS, BARE, SMALL_MAP, LARGE_MAP, TRIALS };

struct trial {
    struct series seconds;
    const struct site *site;
    unsigned routers, streams, watchers, sockets;
};

/* One trial's subscribers, and the connection that asks for the changes. */
struct hall {
    struct audience *audience;
    struct load *client;
    zhandle_t *session;
    int sockets[SUBSCRIBERS];
};

static int stream_open(uint16_t port)
{
    static const char request[] = "GET /v1/watch HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n";
    int stream = loopback_connect(port);
    char head[512] = {0};
    REQUIRE(send(stream, request, strlen(request), 0) > 0 && recv(stream, head, sizeof head - 1, 0) > 0);
    REQUIRE(g_str_has_prefix(head, "HTTP/1.1 200 "));
    return stream;
}

static void sockets_open(struct hall *hall, unsigned count)
{
    struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    socklen_t len = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    REQUIRE(bind(listener, (struct sockaddr *)&address, len) == 0 && listen(listener, 1) == 0 &&
            getsockname(listener, (struct sockaddr *)&address, &len) == 0);
    for (unsigned i = 0; i < count; i++) {
        hall->sockets[i] = loopback_connect(ntohs(address.sin_port));
        REQUIRE(hall->sockets[i] >= 0);
        audience_add_reader(hall->audience, accept4(listener, NULL, NULL, SOCK_CLOEXEC));
    }
    close(listener);
}

static void hall_open(struct hall *hall, const struct trial *trial)
{
    const struct site *site = trial->site;
    const char *hosts = site->cluster->ensemble->hosts;
    *hall = (struct hall){audience_new()};
    for (unsigned i = 0; i < trial->routers; i++)
        audience_add_router(hall->audience, site);
    for (unsigned i = 0; i < trial->streams; i++)
        audience_add_reader(hall->audience, stream_open(site->directory->port));
    for (unsigned i = 0; i < trial->watchers; i++)
        audience_add_watcher(hall->audience, hosts, NODE);
    sockets_open(hall, trial->sockets);
    if (trial->routers)
        hall->client = load_open(site->directory->port, 1);
    else
        hall->session = session_open(hosts);
    site_settle(site);
}

static void hall_close(struct hall *hall, const struct trial *trial)
{
    audience_free(hall->audience);
    g_clear_pointer(&hall->client, load_close);
    g_clear_pointer(&hall->session, zookeeper_close);
    for (unsigned i = 0; i < trial->sockets; i++)
        close(hall->sockets[i]);
}

/* Each moves another key, so each is news. */
static struct change change_next(void)
{
    static size_t made;
    REQUIRE(++made < SMALL_MAP_PINS);
    struct change change = {sample_key(made), (sample_partition(made) + 1) % SAMPLE_PARTITIONS};
    change.text = textf("\"key\":\"%s\",\"partition\":%u}", change.key.text, change.partition);
    return change;
}

static double change_time(const struct hall *hall, const struct trial *trial, const struct change *change)
{
    g_autoptr(GArray) request = script_new();
    script_add_http(request, textf("PUT " SITE_KEYS "%s", change->key.text),
                    textf("{\"partition\":%u}", change->partition), "\"state\":\"done\"");
    g_usleep(QUIET_US);
    audience_expect(hall->audience, change);

    double start = seconds_now();
    if (hall->client)
        load_run(hall->client, request, 0);
    else
        znode_set(hall->session, NODE, change->text);
    for (unsigned i = 0; i < trial->sockets; i++)
        REQUIRE(send(hall->sockets[i], change->text, strlen(change->text), 0) > 0);
    return audience_await(hall->audience) - start;
}

/* The subscribers are there only for their own turn, so that their heartbeats do not slow the others. */
static void trial_run(struct trial *trial, unsigned timed)
{
    struct change *changes = g_new(struct change, WARM_UP_CHANGES + timed);
    struct hall hall;
    hall_open(&hall, trial);
    for (unsigned i = 0; i < WARM_UP_CHANGES + timed; i++) {
        changes[i] = change_next();
        double seconds = change_time(&hall, trial, &changes[i]);
        if (i >= WARM_UP_CHANGES)
            series_add(&trial->seconds, seconds);
    }
    hall_close(&hall, trial);
    g_free(changes);
}

void measure_changes(const struct scale *scale)
{
    struct site small = site_start(SITE_AGENTS, NULL);
    struct site large = site_start(SITE_AGENTS, &small);
    site_import(&small, SITE_TABLE, 0, SMALL_MAP_PINS);
    site_import(&large, SITE_TABLE, 0, scale->many_pins);
    site_settle(&large);
    zhandle_t *session = session_open(small.zookeeper->hosts);
    znode_create(session, NODE, slice_text(""));
    zookeeper_close(session);

    unsigned streams = SUBSCRIBERS - FEW_ROUTERS;
    const char *mixed = textf("... %u streams, %d routers", streams, FEW_ROUTERS);
    struct trial trials[TRIALS] = {
        [ROUTERS] = {{textf("One change to %d routers", SUBSCRIBERS)}, &small, SUBSCRIBERS},
        [WATCHERS] = {{textf("%d ZooKeeper watchers", SUBSCRIBERS)}, &small, .watchers = SUBSCRIBERS},
        [BARE] = {{"floor: commit and send"}, &small, .sockets = SUBSCRIBERS},
        [SMALL_MAP] = {{mixed}, &small, FEW_ROUTERS, streams},
        [LARGE_MAP] = {{textf("%s, %s pins", mixed, count_text((double)scale->many_pins))},
                       &large,
                       FEW_ROUTERS,
                       streams},
    };
    for (unsigned turn = 0; turn < scale->repeats * TRIALS; turn++)
        trial_run(&trials[turn % TRIALS], scale->changes);
    site_stop(&large);
    site_stop(&small);

    report_ours(6, UNIT_SECONDS, &trials[ROUTERS].seconds);
    report_against(&trials[WATCHERS].seconds, 4);
    report_against(&trials[BARE].seconds, NO_TARGET);
    report_ours(6, UNIT_SECONDS, &trials[SMALL_MAP].seconds);
    report_against(&trials[WATCHERS].seconds, NO_TARGET);
    report_ours(6, UNIT_SECONDS, &trials[LARGE_MAP].seconds);
    report_against(&trials[WATCHERS].seconds, 4);
    report_note(
        "Row 6: %d copies of the large map need too much memory, so plain readers of /v1/watch stand in "
        "for most routers; the line before it is the same on the small map of %s pins.",
        SUBSCRIBERS, count_text(SMALL_MAP_PINS));
}
