#include "tests/bench/peers/valkeys.h"

#include "tests/bench/harness/machine.h"
#include "tests/support/files.h"

#define SERVER "valkey-server"
#define EVERY_SLOT "0 16383"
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

bool durable_valkey_start(struct peer *peer)
{
    if (!peer_prepare(peer, SERVER))
        return false;
    server_run(peer, "--appendonly yes --appendfsync always");
    return true;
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

bool shards_start(struct shards *shards)
{
    *shards = (struct shards){0};
    if (!migrates_atomically())
        return false;
    struct peer *nodes = shards->nodes;
    for (unsigned i = 0; i < SHARDS; i++) {
        REQUIRE(peer_prepare(&nodes[i], SERVER));
        /* By default a node that gives up its last slot becomes a replica, and copies the keys back. */
        server_run(&nodes[i],
                   textf("--cluster-enabled yes --cluster-port %u --cluster-allow-replica-migration no",
                         nodes[i].ports[1]));
        command_run(&nodes[i], textf("CLUSTER SET-CONFIG-EPOCH %u", i + 1));
        g_autofree char *known = file_contents(textf("%s/nodes.conf", nodes[i].folder));
        shards->ids[i] = textf("%.*s", NODE_ID_LEN, known);
    }
    command_run(&nodes[0], "CLUSTER ADDSLOTSRANGE " EVERY_SLOT);
    command_run(&nodes[0], textf("CLUSTER MEET 127.0.0.1 %u %u", nodes[1].ports[0], nodes[1].ports[1]));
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
