/* The host of one replica. */
#include "tests/sim/world.h"

#define WALL_START_MS 1000000

int64_t node_clock(const struct node *node)
{
    return 1000 + (int64_t)((double)node->world->now_ms * node->pace);
}

static void host_wake(struct replica_host *host)
{
    struct node *node = (struct node *)host;
    node->wake_ms = MIN(node->wake_ms, node->world->now_ms);
}

struct replica *node_enter(struct node *node)
{
    replica_set_time(node->replica, node_clock(node), WALL_START_MS + node->world->now_ms + node->skew_ms);
    host_wake(&node->host);
    return node->replica;
}

static void task_done(struct world *world, struct node *node, void *subject)
{
    (void)world;
    node_enter(node);
    ((struct task *)subject)->done(subject);
}

static void task_run(struct world *world, struct node *node, void *subject)
{
    ((struct task *)subject)->run(subject);
    world_soon(world, task_done, node, subject);
}

static void host_work(struct replica_host *host, struct task *task)
{
    world_soon(((struct node *)host)->world, task_run, (struct node *)host, task);
}

static void host_send(struct replica_host *host, struct letter *letter)
{
    network_post(((struct node *)host)->world, (struct node *)host, letter);
}

static void host_judge(struct replica_host *host, const struct identity *identity,
                       const struct error *problem)
{
    struct node *node = (struct node *)host;
    if (node->put_back)
        node->disk_id = identity->disk;
    assert_int_equal(identity->disk, node->disk_id);
    if (problem && problem->code != ERR_BEHIND && problem->code != ERR_UNAVAILABLE)
        fail_msg("%s", problem->message);
}

static void map_take(struct world *world, struct node *node, void *version)
{
    if (!node->replica || GPOINTER_TO_SIZE(version) <= node->version)
        return;
    node->version = GPOINTER_TO_SIZE(version);
    world_trace(world, "%s has map %" G_GUINT64_FORMAT, node->id, node->version);
    replica_take_map(node_enter(node), world->maps->pdata[node->version]);
}

void node_fetch_map(struct world *world, struct node *node, void *version)
{
    if (network_reaches(world, node->index, DIRECTORY))
        map_take(world, node, version);
}

static void host_consult(struct replica_host *host, const char *address)
{
    struct node *node = (struct node *)host, *peer = &node->world->nodes[address[1] - '1'];
    if (peer->replica && network_reaches(node->world, node->index, peer->index))
        world_soon(node->world, map_take, node, GSIZE_TO_POINTER(peer->version));
}

static void node_tick(struct world *world, struct node *node, void *life)
{
    if (GPOINTER_TO_UINT(life) != node->life)
        return;
    pulse_tick(replica_pulse(node->replica), node_clock(node));
    world_at(world, PULSE_TICK_MS, node_tick, node, life);
}

void node_register(struct node *node)
{
    struct desk *desk = &node->world->desk;
    const struct agent *known = g_hash_table_lookup(desk->registered, node->id);
    if ((known ? known->disk : 0) == (node->replica ? node->disk_id : 0))
        return;
    desk_register(desk, &(struct agent){{node->id, node->id, .live = true},
                                        STORE_BUILTIN,
                                        node->replica ? WEIGHT_UNIT : 0,
                                        node->disk_id});
    world_committed(node->world);
}

void node_start(struct node *node)
{
    struct world *world = node->world;
    struct error error;
    struct identity identity;
    world_trace(world, "%s starts", node->id);
    assert_true(identity_load(node->disk, node->id, &identity, &error));
    node->host = (struct replica_host){host_work, host_send, host_judge, host_send, host_wake, host_consult};
    node->disk->owner = node;
    node->disk_id = identity.disk;
    node->replica = replica_new(&node->host, node->disk, &identity, node_clock(node));
    node->wake_ms = world->now_ms;
    world_at(world, world_pick(world, PULSE_TICK_MS), node_tick, node, GUINT_TO_POINTER(node->life));
    /* Its saved map may be older than the one it had. */
    uint64_t saved =
        node->version - (world_pick(world, 2) ? 0 : world_pick(world, MIN((uint32_t)node->version, 6) + 1));
    node->version = 0;
    if (identity.floor.cluster)
        map_take(world, node, GSIZE_TO_POINTER(saved));
    world_soon(world, node_fetch_map, node, GSIZE_TO_POINTER(world->maps->len - 1));
}

static void node_restart(struct world *world, struct node *node, void *subject)
{
    (void)world, (void)subject;
    node_start(node);
}

/* A replica is freed only once its tasks and letters have ended; what they write then is discarded. */
void node_crash(struct node *node, bool restarts)
{
    struct world *world = node->world;
    if (!node->replica)
        return;
    world_trace(world, "%s stops", node->id);
    node->survivor = node->survivor ? node->survivor : disk_survivor(node->disk);
    node->disk->mishap = NULL;
    world_flush(world, node, task_run);
    world_flush(world, node, task_done);
    network_drop(world, node);
    g_clear_pointer(&node->replica, replica_free);
    storage_close(node->disk);
    node->disk = g_steal_pointer(&node->survivor);
    node->life++;
    node->down_ms = world->now_ms;
    node->frozen_ms = node->leaving = 0;
    if (restarts)
        world_at(world, world_pick(world, world->lossy && !world_pick(world, 4) ? 3500 : 800), node_restart,
                 node, NULL);
}
