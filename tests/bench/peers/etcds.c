#include "tests/bench/peers/etcds.h"

#include "tests/support/rest.h"

static char *base64(const char *text)
{
    return g_base64_encode((const guchar *)text, strlen(text));
}

static void etcd_write(GArray *script, const char *key, const char *value)
{
    g_autofree char *name = base64(key), *bytes = base64(value);
    g_autofree char *body = g_strdup_printf("{\"key\":\"%s\",\"value\":\"%s\"}", name, bytes);
    script_add_http(script, "POST /v3/kv/put", body, "revision");
}

static void etcd_read(GArray *script, const char *key, const char *value)
{
    g_autofree char *name = base64(key), *bytes = base64(value);
    g_autofree char *body = g_strdup_printf("{\"key\":\"%s\",\"serializable\":true}", name);
    script_add_http(script, "POST /v3/kv/range", body, bytes);
}

const struct dialect etcd_rows = {etcd_write, etcd_read, 1};

static const char *url_of(uint16_t port)
{
    return textf("http://127.0.0.1:%u", port);
}

struct herd etcds_start(struct peer *members, size_t count)
{
    struct herd herd = {&etcd_rows};
    const char *all = "";
    for (size_t i = 0; i < count; i++) {
        if (!peer_prepare(&members[i], "etcd"))
            return herd;
        all = textf("%s%sm%zu=%s", all, i ? "," : "", i, url_of(members[i].ports[1]));
    }
    for (size_t i = 0; i < count; i++) {
        const char *clients = url_of(members[i].ports[0]), *others = url_of(members[i].ports[1]);
        peer_run(&members[i],
                 "etcd --name m%zu --data-dir data --logger zap --log-level error --listen-client-urls %s "
                 "--advertise-client-urls %s --listen-peer-urls %s --initial-advertise-peer-urls %s "
                 "--initial-cluster %s",
                 i, clients, clients, others, others, all);
        herd_add(&herd, members[i].ports[0], &members[i].process);
    }
    etcds_leader(&herd);
    return herd;
}

static bool member_leads(uint16_t port)
{
    g_autoptr(Rest) api = rest_new(url_of(port));
    api->timeout_ms = PATIENCE_MS;
    return rest_try(api, "POST /v3/maintenance/status {}") == 200 &&
           json_equal(value_at(api->json, "leader"), value_at(api->json, "header.member_id"));
}

uint16_t etcds_leader(const struct herd *herd)
{
    size_t turn = 0;
    REQUIRE(herd->count);
    WAIT_UNTIL(member_leads(herd->ports[++turn % herd->count]));
    return herd->ports[turn % herd->count];
}
