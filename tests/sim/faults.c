/* What is done to the cluster: faults, and operators' commands. */
#include "tests/sim/world.h"

#define FAULT_MS 2500

static void power_fails(struct storage *disk)
{
    struct node *node = disk->owner;
    node->survivor = disk_survivor(disk);
}

static void write_fails(struct storage *disk)
{
    const struct node *node = disk->owner;
    world_trace(node->world, "a write fails on %s", node->id);
}

static void cut(struct world *world, unsigned from, unsigned to, bool both_ways, int64_t until_ms)
{
    world_trace(world, "cut %u %s %u until %" G_GINT64_FORMAT, from + 1, both_ways ? "and" : "to", to + 1,
                until_ms);
    world->cut_ms[from][to] = until_ms;
    if (both_ways)
        world->cut_ms[to][from] = until_ms;
}

/* Only while it leaves every partition a copy in sync, and no second disk is lost before that is made good.
 */
static void wipe(struct world *world, struct node *node)
{
    if (!is_healthy(world) || world_table(world)->def.copies.replicas < 3 || world->outage_ms > world->now_ms)
        return;
    node_crash(node, false);
    world_trace(world, "%s is wiped", node->id);
    storage_close(node->disk);
    node->disk = disk_new(world->bytes);
    node_start(node);
    node_register(node);
}

void restart_gently(struct world *world)
{
    struct node *node = &world->nodes[world_pick(world, world->node_count)];
    if (!node->replica || node->leaving || node->frozen_ms > world->now_ms)
        return;
    world_trace(world, "%s is told to stop", node->id);
    node->leaving = true;
    replica_leave(node_enter(node));
}

void fault_random(struct world *world)
{
    struct node *node = &world->nodes[world_pick(world, world->node_count)];
    int64_t until_ms = world->now_ms + world_pick(world, FAULT_MS);
    unsigned kind = world_pick(world, 14);
    world->tally.faults++;
    if (kind < 2) {
        node_crash(node, true);
    } else if (kind < 5 && node->replica) {
        node->disk->mishap = kind == 4 ? write_fails : power_fails;
        node->disk->kept = world_pick(world, 2);
    } else if (kind == 5 && node->replica) {
        world_trace(world, "%s is frozen until %" G_GINT64_FORMAT, node->id, until_ms);
        node->frozen_ms = until_ms;
    } else if (kind == 6 || kind == 7) {
        /* From its peers, and perhaps from the directory. */
        for (unsigned other = 0; other < world->node_count; other++)
            cut(world, node->index, other, true, until_ms);
        if (world_pick(world, 3))
            cut(world, node->index, DIRECTORY, false, until_ms);
    } else if (kind == 8) {
        cut(world, node->index, world_pick(world, world->node_count), world_pick(world, 2), until_ms);
    } else if (kind == 9) {
        cut(world, node->index, DIRECTORY, false, until_ms);
    } else if (kind == 10) {
        world_trace(world, "no directory until %" G_GINT64_FORMAT, until_ms);
        world->outage_ms = until_ms;
    } else if (kind == 11) {
        wipe(world, node);
    } else if (kind == 12 || world_pick(world, 2)) {
        restart_gently(world);
    } else {
        for (unsigned i = 0; i < world->node_count; i++)
            node_crash(&world->nodes[i], true);
    }
}

void command_uncordon(struct world *world, const struct node *node)
{
    desk_commit(&world->desk, (struct command){decide_cordon, .name = slice_text(node->id)}, NULL);
    world_committed(world);
}

void command_random(struct world *world, bool may_resize)
{
    struct desk *desk = &world->desk;
    const struct table *table = desk_table(desk, "t");
    uint32_t partition = world_pick(world, table->next_partition),
             other = world_pick(world, table->next_partition);
    uint32_t key = world_pick(world, KEYS), agent = 1 + world_pick(world, world->node_count);
    uint32_t replicas = 1 + world_pick(world, MIN(world->node_count, 4));
    g_autofree char *name = g_strdup_printf("k%u", key);
    g_autofree char *target = g_strdup_printf("{'agent':'a%u'}", agent);
    g_autofree char *file = g_strdup_printf("key,agent\nk%u,a%u\nk%u,a1\nk%u,a2\nk%u,a3\n", key, agent,
                                            (key + 1) % KEYS, (key + 2) % KEYS, (key + 5) % KEYS);
    /* A low rate makes small chunks, and long copies. */
    desk->rate = world_pick(world, 8) ? 0 : 4000;
    switch (world_pick(world, 15)) {
    case 0:
    case 1:
        desk_key(desk, decide_pin, "t", name, target);
        break;
    case 2:
        desk_key(desk, decide_unpin, "t", name, NULL);
        break;
    case 3:
        desk_import(desk, "t", file);
        break;
    case 4:
        desk_partition(desk, decide_split, "t", partition, "{}");
        break;
    case 5:
        desk_partition(desk, decide_merge, "t", partition, "{'with':%u}", other);
        break;
    case 6:
        desk_partition(desk, decide_move_range, "t", 0, "{'from':'k%u','to':'k%u','agent':'a%u'}", key,
                       world_pick(world, KEYS), agent);
        break;
    case 7:
        desk_commit(desk, (struct command){decide_cancel, .id = ledger_last_operation(desk->ledger)}, NULL);
        break;
    case 8:
        if (may_resize)
            desk_partition(desk, decide_change_table, "t", 0, "{'replicas':%u,'min_in_sync':%u}", replicas,
                           1 + world_pick(world, MAX(replicas - 1, 1)));
        break;
    case 9:
        desk_commit(desk, (struct command){decide_rebalance}, NULL);
        break;
    case 10:
        desk_commit(desk, (struct command){decide_drain, .name = slice_text(world->nodes[agent - 1].id)},
                    NULL);
        break;
    case 11:
        command_uncordon(world, &world->nodes[agent - 1]);
        break;
    case 12:
        desk_partition(desk, decide_release, "t", 0, "{}");
        break;
    default:
        desk_partition(desk, decide_move, "t", partition, "%s", target);
    }
    world_trace(world, "command on %s, partitions %u and %u, agent a%u: %s", name, partition, other, agent,
                desk->frame.len ? "done" : desk->error.message);
    desk->rate = 0;
    world_committed(world);
}

void command_passing_table(struct world *world)
{
    struct desk *desk = &world->desk;
    const struct table *table = world_passing_table(world);
    uint32_t partition = world_pick(world, 3), agent = 1 + world_pick(world, world->node_count);
    if (!table)
        desk_create(desk, "u", "{'scheme':'hash','partitions':2}");
    else if (!world_pick(world, 3))
        desk_commit(desk, (struct command){decide_drop_table, .name = slice_text("u"), .confirmed = true},
                    NULL);
    else if (!world_pick(world, 4))
        desk_partition(desk, decide_split, "u", partition, "{}");
    else
        desk_partition(desk, decide_move, "u", partition, "{'agent':'a%u'}", agent);
    world_trace(world, "command on table u: %s", desk->frame.len ? "done" : desk->error.message);
    world_committed(world);
}
