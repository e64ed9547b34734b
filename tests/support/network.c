#include "tests/support/network.h"

/* The way in to a daemon, or to one ZooKeeper server. */
struct gate {
    const struct instance *instance;
    struct proxy *proxy;
};

struct network {
    struct cluster *cluster;
    const char *zookeeper_hosts;
    GArray *gates;
};

static const struct gate *gates_end(const struct network *network)
{
    return &g_array_index(network->gates, struct gate, network->gates->len);
}

#define EACH_GATE(gate, network)                                                                             \
    for (const struct gate *(gate) = (void *)(network)->gates->data; (gate) < gates_end(network); (gate)++)

struct network *network_new(struct cluster *cluster)
{
    struct network network = {cluster, "", g_array_new(false, false, sizeof(struct gate))};
    for (size_t i = 0; i < cluster->ensemble->count; i++) {
        struct gate gate = {NETWORK_ZOOKEEPER, proxy_start(cluster->ensemble->ports[i].client)};
        g_array_append_val(network.gates, gate);
        network.zookeeper_hosts =
            textf("%s%s%s", network.zookeeper_hosts, i ? "," : "", proxy_address(gate.proxy));
    }
    return g_memdup2(&network, sizeof network);
}

void network_free(struct network *network)
{
    EACH_GATE (gate, network)
        proxy_stop(gate->proxy);
    g_array_unref(network->gates);
    g_free(network);
}

struct instance *network_add(struct network *network, const char *id, const char *flags)
{
    struct gate gate;
    struct instance *instance =
        proxied_launch(network->cluster, id, textf("--zookeeper %s %s", network->zookeeper_hosts, flags),
                       gate.proxy = proxy_start(0));
    gate.instance = instance;
    g_array_append_val(network->gates, gate);
    instance_await(instance);
    return instance;
}

struct instance *proxied_launch(struct cluster *cluster, const char *id, const char *flags,
                                struct proxy *proxy)
{
    struct instance *instance =
        cluster_launch(cluster, id, textf("--advertise %s %s", proxy_address(proxy), flags));
    instance->advertised = proxy_address(proxy);
    proxy_cut(proxy, instance->port);
    return instance;
}

void network_cut(struct network *network, const struct instance *from, const struct instance *to,
                 enum proxy_bar bar)
{
    bool found = false;
    EACH_GATE (gate, network) {
        if (gate->instance == to)
            proxy_bar(gate->proxy, &from->process, bar);
        found |= gate->instance == to;
    }
    REQUIRE(found);
}

void network_part(struct network *network, const struct instance *a, const struct instance *b,
                  enum proxy_bar bar)
{
    network_cut(network, a, b, bar);
    if (b != NETWORK_ZOOKEEPER)
        network_cut(network, b, a, bar);
}

void network_isolate(struct network *network, const struct instance *instance, enum proxy_bar bar)
{
    network_cut(network, instance, NETWORK_ZOOKEEPER, bar);
    EACH_GATE (gate, network)
        if (gate->instance != NETWORK_ZOOKEEPER && gate->instance != instance)
            network_part(network, instance, gate->instance, bar);
}

void network_mend(struct network *network, const struct instance *from, const struct instance *to,
                  enum proxy_bar bar)
{
    EACH_GATE (gate, network)
        if (gate->instance == to)
            proxy_unbar(gate->proxy, &from->process, bar);
}

void network_heal(struct network *network)
{
    EACH_GATE (gate, network)
        proxy_heal(gate->proxy);
}
