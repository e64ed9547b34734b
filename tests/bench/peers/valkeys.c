#include "tests/bench/peers/valkeys.h"

#include "tests/bench/harness/machine.h"
#include "tests/support/files.h"

#define SERVER "valkey-server"
#define EVERY_SLOT "0 16383"
#define SLOTS 16384
#define PRIMARIES (PAIRED_NODES / 2)
#define NODE_ID_LEN 40
#define ATOMIC_MIGRATION_SINCE 9

static GArray *command_script(const char *command, const char *expected)
{
    g_auto(GStrv) words = g_strsplit(command, " ", 0);
    GArray *script = script_new();
    script_add_resp(script, (const char **)words, expected);
    return script;
}

static void command_run(const struct peer *peer, const char *command)
{
    g_autoptr(GArray) script = command_script(command, "+OK");
    load_once(peer->ports[0], 1, script);
}

static void command_await(struct peer *peer, const char *command, const char *expected)
{
    g_autoptr(GArray) script = command_script(command, expected);
    load_await(peer->ports[0], script, &peer->process);
}

static void server_run(struct peer *peer, const char *flags)
{
    peer_run(peer, SERVER " --bind 127.0.0.1 --port %u --save '' %s", peer->ports[0], flags);
    command_await(peer, "PING", "+PONG");
}

struct herd durable_valkey_start(struct peer *peer)
{
    struct herd herd = {&valkey_rows};
    if (peer_prepare(peer, SERVER)) {
        server_run(peer, "--appendonly yes --appendfsync always");
        herd_add(&herd, peer->ports[0], &peer->process);
    }
    return herd;
}

void durable_valkey_settle(struct peer *peer)
{
    /* A child process does that, and its time is not the server's. */
    command_await(peer, "INFO persistence", "aof_rewrite_in_progress:0");
    disk_settle(peer->process.pid, peer->folder);
}

static bool migrates_atomically(void)
{
    g_autofree char *said = NULL;
    if (!g_spawn_command_line_sync(SERVER " --version", &said, NULL, NULL, NULL))
        return false;
    const char *version = strstr(said, " v=");
    return version && g_ascii_strtoll(version + strlen(" v="), NULL, 10) >= ATOMIC_MIGRATION_SINCE;
}

/* Gives its id. */
static const char *node_run(struct peer *node, unsigned index, const char *flags)
{
    server_run(node, textf("--cluster-enabled yes --cluster-port %u %s", node->ports[1], flags));
    command_run(node, textf("CLUSTER SET-CONFIG-EPOCH %u", index + 1));
    g_autofree char *known = file_contents(textf("%s/nodes.conf", node->folder));
    return textf("%.*s", NODE_ID_LEN, known);
}

static void node_meet(const struct peer *node, const struct peer *other)
{
    command_run(node, textf("CLUSTER MEET 127.0.0.1 %u %u", other->ports[0], other->ports[1]));
}

bool shards_start(struct shards *shards)
{
    *shards = (struct shards){0};
    if (!migrates_atomically())
        return false;
    struct peer *nodes = shards->nodes;
    for (unsigned i = 0; i < SHARDS; i++) {
        REQUIRE(peer_prepare(&nodes[i], SERVER));
        /* By default a node that gives up its last slot becomes a replica, and copies the keys back. */
        shards->ids[i] = node_run(&nodes[i], i, "--cluster-allow-replica-migration no");
    }
    command_run(&nodes[0], "CLUSTER ADDSLOTSRANGE " EVERY_SLOT);
    node_meet(&nodes[0], &nodes[1]);
    for (unsigned i = 0; i < SHARDS; i++) {
        command_await(&nodes[i], "CLUSTER NODES", shards->ids[!i]);
        command_await(&nodes[i], "CLUSTER INFO", "cluster_state:ok");
    }
    return true;
}

void shards_migrate(const struct shards *shards, unsigned target)
{
    command_run(&shards->nodes[!target],
                textf("CLUSTER MIGRATESLOTS SLOTSRANGE " EVERY_SLOT " NODE %s", shards->ids[target]));
}

void shards_settle(struct shards *shards, unsigned owner, size_t keys)
{
    for (unsigned i = 0; i < SHARDS; i++) {
        command_await(&shards->nodes[i], "DBSIZE", textf(":%zu\r", i == owner ? keys : 0));
        cpu_settle(shards->nodes[i].process.pid);
    }
}

void shards_free(struct shards *shards)
{
    for (unsigned i = 0; i < SHARDS; i++)
        peer_free(&shards->nodes[i]);
}

struct herd paired_valkeys_start(struct peer nodes[PAIRED_NODES])
{
    struct herd herd = {&valkey_rows};
    const char *ids[PAIRED_NODES];
    for (unsigned i = 0; i < PAIRED_NODES; i++) {
        if (!peer_prepare(&nodes[i], SERVER))
            return herd;
        ids[i] = node_run(&nodes[i], i, "--cluster-node-timeout 1000 --repl-diskless-sync-delay 0");
        herd_add(&herd, nodes[i].ports[0], &nodes[i].process);
        for (unsigned other = 0; other < i; other++)
            node_meet(&nodes[i], &nodes[other]);
    }
    for (unsigned i = 0; i < PRIMARIES; i++) {
        struct peer *replica = &nodes[PRIMARIES + i];
        command_run(&nodes[i], textf("CLUSTER ADDSLOTSRANGE %u %u", i * SLOTS / PRIMARIES,
                                     (i + 1) * SLOTS / PRIMARIES - 1));
        command_await(replica, textf("CLUSTER REPLICATE %s", ids[i]), "+OK");
    }
    /* An election is slower, or fails, until every node knows of each replica and that has its copy. */
    for (unsigned i = 0; i < PAIRED_NODES; i++) {
        for (unsigned primary = 0; primary < PRIMARIES; primary++)
            command_await(&nodes[i], "CLUSTER NODES", textf("slave %s", ids[primary]));
        command_await(&nodes[i], "CLUSTER INFO", "cluster_state:ok");
        command_await(&nodes[i], "INFO replication",
                      i < PRIMARIES ? "state=online" : "master_link_status:up");
    }
    return herd;
}
