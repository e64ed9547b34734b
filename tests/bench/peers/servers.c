#include "tests/bench/peers/servers.h"

#include "tests/bench/harness/site.h"
#include "tests/bench/peers/etcds.h"

#define MSET_KEYS 1000

/* The first write doubles as the test that the server is up. */
static void server_fill(struct peer *peer, const GArray *writes)
{
    load_await(peer->ports[0], writes, &peer->process);
    load_once(peer->ports[0], LOAD_CLIENTS, writes);
}

GArray *etcd_serve(struct peer *peer, const GPtrArray *routes)
{
    if (!etcds_start(peer, 1).count)
        return NULL;
    g_autoptr(GArray) writes = script_new();
    GArray *reads = script_new();
    for (unsigned i = 0; i < routes->len; i++) {
        etcd_rows.write(writes, sample_key(i).text, routes->pdata[i]);
        etcd_rows.read(reads, sample_key(i).text, routes->pdata[i]);
    }
    server_fill(peer, writes);
    return reads;
}

GArray *consul_serve(struct peer *peer, const GPtrArray *routes)
{
    if (!peer_prepare(peer, "consul"))
        return NULL;
    peer_run(peer,
             "CHECKPOINT_DISABLE=1 consul agent -dev -node bench -log-level err -bind 127.0.0.1 "
             "-client 127.0.0.1 -hcl 'disable_update_check=true' -hcl 'connect {enabled=false}' "
             "-hcl 'ports {http=%u server=%u serf_lan=%u serf_wan=-1 dns=-1 grpc=-1}'",
             peer->ports[0], peer->ports[1], peer->ports[2]);
    g_autoptr(GArray) writes = script_new();
    GArray *reads = script_new();
    for (unsigned i = 0; i < routes->len; i++) {
        const char *path = textf("/v1/kv/%s", sample_key(i).text);
        script_add_http(writes, textf("PUT %s", path), routes->pdata[i], "true");
        /* Its fastest read: no envelope and no check of leadership. */
        script_add_http(reads, textf("GET %s?raw&stale", path), NULL, routes->pdata[i]);
    }
    server_fill(peer, writes);
    return reads;
}

void valkey_run(struct peer *peer, const GArray *ready)
{
    peer_run(peer, "valkey-server --bind 127.0.0.1 --port %u --save ''", peer->ports[0]);
    load_await(peer->ports[0], ready, &peer->process);
}

GArray *valkey_serve(struct peer *peer, const GPtrArray *routes)
{
    if (!peer_prepare(peer, "valkey-server"))
        return NULL;
    g_autoptr(GArray) writes = script_new();
    GArray *reads = script_new();
    for (unsigned i = 0; i < routes->len; i++) {
        struct sample_key key = sample_key(i);
        script_add_resp(writes, (const char *[]){"SET", key.text, routes->pdata[i], NULL}, "+OK");
        script_add_resp(reads, (const char *[]){"GET", key.text, NULL}, routes->pdata[i]);
    }
    valkey_run(peer, writes);
    server_fill(peer, writes);
    return reads;
}

void valkey_save_samples(const struct peer *peer, size_t first, size_t end)
{
    /* A small integer is the value that Valkey stores most compactly. */
    const char *values[SAMPLE_PARTITIONS];
    for (unsigned i = 0; i < SAMPLE_PARTITIONS; i++)
        values[i] = textf("%u", i);
    g_autoptr(GArray) script = script_new();
    while (first < end) {
        struct sample_key keys[MSET_KEYS];
        const char *words[2 * MSET_KEYS + 2] = {"MSET"};
        for (size_t i = 0; i < MSET_KEYS && first < end; i++, first++) {
            keys[i] = sample_key(first);
            words[2 * i + 1] = keys[i].text;
            words[2 * i + 2] = values[sample_partition(first)];
        }
        script_add_resp(script, words, "+OK");
    }
    script_add_resp(script, (const char *[]){"DBSIZE", NULL}, textf(":%zu\r", end));
    script_add_resp(script, (const char *[]){"SAVE", NULL}, "+OK");
    load_once(peer->ports[0], 1, script);
}

/* The same requests as a directory gets. With `fixed`, every reply is that text. */
static GArray *directory_reads(struct peer *peer, const GPtrArray *routes, const char *fixed)
{
    GArray *reads = script_new();
    for (unsigned i = 0; i < routes->len; i++)
        script_add_http(reads, textf("GET " SITE_KEYS "%s", sample_key(i).text), NULL,
                        fixed ? fixed : routes->pdata[i]);
    load_await(peer->ports[0], reads, &peer->process);
    return reads;
}

GArray *nginx_serve(struct peer *peer, const GPtrArray *routes)
{
    if (!peer_prepare(peer, "nginx"))
        return NULL;
    /* One process: a worker would outlive a master that is killed. */
    g_autoptr(GString) settings = g_string_new(NULL);
    g_string_printf(settings,
                    "daemon off; master_process off; pid nginx.pid; events {}\n"
                    "http {\n"
                    "access_log off; keepalive_requests 1000000000; default_type application/json;\n"
                    "client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp;\n"
                    "uwsgi_temp_path temp; scgi_temp_path temp;\n"
                    "server { listen 127.0.0.1:%u; return 200 $route; }\n"
                    "map_hash_max_size 262144; map_hash_bucket_size 256;\n"
                    "map $uri $route {\n",
                    peer->ports[0]);
    for (unsigned i = 0; i < routes->len; i++)
        g_string_append_printf(settings, SITE_KEYS "%s '%s';\n", sample_key(i).text,
                               (char *)routes->pdata[i]);
    g_string_append(settings, "}}\n");
    scratch_write(peer->folder, "nginx.conf", settings->str);
    peer_run(peer, "nginx -p . -c nginx.conf -e stderr");
    return directory_reads(peer, routes, NULL);
}

GArray *bare_http_serve(struct peer *peer, const GPtrArray *routes)
{
    const char *program = build_path("tests/bench/bare-http");
    REQUIRE(peer_prepare(peer, program));
    g_autofree char *quoted = g_shell_quote(program);
    peer_run(peer, "%s %u '%s'", quoted, peer->ports[0], (char *)routes->pdata[0]);
    return directory_reads(peer, routes, routes->pdata[0]);
}
