/* Rows 4 and 5: lookups over a socket, with the server on one core and the load on another. */
#include "tests/bench/harness/machine.h"
#include "tests/bench/harness/report.h"
#include "tests/bench/harness/site.h"
#include "tests/bench/peers/servers.h"
#include "tests/bench/rows/rows.h"

#define BATCH_KEYS 100
/* A core's speed drifts, so many short turns compare better than a few long ones. */
#define TURNS_PER_REPEAT 3
#define TURN_SHARE 0.25

enum { SINGLE, BATCH, CONSUL, NGINX, ETCD, VALKEY, BARE, SERVERS };

struct server {
    struct series rate; /* keys per second */
    server_start *start;
    double target;

    struct peer peer;
    uint16_t port;
    pid_t pid;
    GArray *script;
    struct series busy; /* the share of its core that it used */
};

/* The directory's own replies, which every peer then serves. */
static GPtrArray *routes_fetch(struct rest *api, size_t count, GArray *script)
{
    GPtrArray *routes = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; i < count; i++) {
        const char *line = textf("GET " SITE_KEYS "%s", sample_key(i).text);
        REQUIRE(int_at(rest_ok(api, "%s", line), "partition") == sample_partition(i));
        g_ptr_array_add(routes, g_strdup(buf_text(&api->body)));
        script_add_http(script, line, NULL, routes->pdata[i]);
    }
    return routes;
}

static GArray *batches_script(size_t count)
{
    GArray *script = script_new();
    for (size_t first = 0; first + BATCH_KEYS <= count; first += BATCH_KEYS) {
        g_autoptr(GString) keys = g_string_new(NULL);
        g_autoptr(GString) partitions = g_string_new(NULL);
        for (size_t i = first; i < first + BATCH_KEYS; i++) {
            g_string_append_printf(keys, ",\"%s\"", sample_key(i).text);
            g_string_append_printf(partitions, ",%u", sample_partition(i));
        }
        script_add_http(script, "POST /v1/tables/" SITE_TABLE "/lookup",
                        textf("{\"keys\":[%s]}", keys->str + 1),
                        textf("\"partitions\":[%s]", partitions->str + 1));
    }
    return script;
}

static void server_time(struct server *server, unsigned keys_per_request, double seconds)
{
    struct load *load = load_open(server->port, LOAD_CLIENTS);
    /* Not timed: it accepts the connections and warms its caches. */
    load_run(load, server->script, seconds / 10);
    double start = seconds_now();
    double used = cpu_seconds(server->pid);
    series_add(&server->rate, load_run(load, server->script, seconds) * keys_per_request);
    series_add(&server->busy, (cpu_seconds(server->pid) - used) / (seconds_now() - start));
    load_close(load);
}

static void lookups_report(const struct server *servers)
{
    report_ours(4, UNIT_PER_SECOND, &servers[SINGLE].rate);
    for (size_t i = CONSUL; i < SERVERS; i++)
        report_against(&servers[i].rate, servers[i].target);

    struct series single = servers[SINGLE].rate;
    single.name = "row 4";
    report_ours(5, UNIT_PER_SECOND, &servers[BATCH].rate);
    report_against(&single, 10);

    g_autoptr(GString) shares = g_string_new(NULL);
    for (size_t i = CONSUL; i < SERVERS; i++)
        if (servers[i].script)
            g_string_append_printf(shares, ", %s %.0f%%", servers[i].rate.name,
                                   100 * series_median(&servers[i].busy));
    report_note("Rows 4 and 5, use of the server's core: partdir %.0f%% and %.0f%%%s.",
                100 * series_median(&servers[SINGLE].busy), 100 * series_median(&servers[BATCH].busy),
                shares->str);
}

void measure_lookups(const struct scale *scale)
{
    struct server servers[SERVERS] = {
        [SINGLE] = {{"HTTP lookup, one core"}, .script = script_new()},
        [BATCH] = {{"HTTP batch lookup, keys"}, .script = batches_script(scale->served_keys)},
        [CONSUL] = {{"Consul KV"}, consul_serve, 4},
        [NGINX] = {{"nginx map"}, nginx_serve, 1},
        [ETCD] = {{"etcd gateway"}, etcd_serve},
        [VALKEY] = {{"Valkey GET"}, valkey_serve},
        [BARE] = {{"floor: libmicrohttpd"}, bare_http_serve},
    };
    struct site site = site_start(SITE_AGENTS, NULL);
    site_import(&site, SITE_TABLE, 0, scale->served_keys);
    instance_stop(site.directory);

    core_pin(CORE_SERVER);
    site.directory = cluster_directory(site.cluster, "--threads 1");
    g_autoptr(GPtrArray) routes =
        routes_fetch(site.directory->api, scale->served_keys, servers[SINGLE].script);
    for (struct server *server = servers; server < servers + SERVERS; server++) {
        if (server->start)
            server->script = server->start(&server->peer, routes);
        server->port = server->start ? server->peer.ports[0] : site.directory->port;
        server->pid = server->start ? server->peer.process.pid : site.directory->process.pid;
    }

    core_pin(CORE_CLIENT);
    site_settle(&site);
    for (unsigned turn = 0; turn < scale->repeats * TURNS_PER_REPEAT; turn++)
        for (size_t i = 0; i < SERVERS; i++)
            if (servers[i].script)
                server_time(&servers[i], i == BATCH ? BATCH_KEYS : 1, scale->seconds * TURN_SHARE);
    core_pin(CORE_ANY);
    lookups_report(servers);

    for (size_t i = 0; i < SERVERS; i++) {
        peer_free(&servers[i].peer);
        g_clear_pointer(&servers[i].script, g_array_unref);
    }
    site_stop(&site);
}
