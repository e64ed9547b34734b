#include "tests/sim/world.h"

#define SLOW_ONE_IN 25
#define SLOW_MS 120
#define DIRECTORY_TICK_MS 200
#define SESSION_MS 1500
#define REPLACE_AFTER_MS 2000

struct event {
    int64_t due_ms;
    happening *happen;
    struct node *node;
    void *subject;
};

uint32_t world_pick(struct world *world, uint32_t count)
{
    return (uint32_t)((uint64_t)g_rand_int(world->random) * count >> 32);
}

void world_trace(const struct world *world, const char *format, ...)
{
    if (!world->tracing)
        return;
    FORMATTED(text, format);
    print_message("%6" G_GINT64_FORMAT " ms #%" G_GINT64_FORMAT " %s\n", world->now_ms, world->steps, text);
}

void world_at(struct world *world, int64_t delay_ms, happening *happen, struct node *node, void *subject)
{
    struct event event = {world->now_ms + delay_ms, happen, node, subject};
    unsigned index = world->events->len;
    while (index && g_array_index(world->events, struct event, index - 1).due_ms <= event.due_ms)
        index--;
    g_array_insert_val(world->events, index, event);
}

void world_soon(struct world *world, happening *happen, struct node *node, void *subject)
{
    world_at(world, world_pick(world, world_pick(world, SLOW_ONE_IN) ? 3 : SLOW_MS), happen, node, subject);
}

static void node_round(struct world *world, struct node *node)
{
    int64_t wake_ms = replica_round(node_enter(node));
    /* A round takes time, in which more can come. */
    node->wake_ms = world->now_ms + MAX(wake_ms - node_clock(node), MAX(node->round_ms, 1));
    if (node->survivor || (node->leaving && replica_departure(node->replica) == DEPARTED))
        node_crash(node, true);
}

void world_step(struct world *world)
{
    struct event event = g_array_index(world->events, struct event, world->events->len - 1);
    struct node *next = NULL;
    int64_t due_ms = event.due_ms;
    for (struct node *node = world->nodes; node < world->nodes + world->node_count; node++) {
        if (node->replica && MAX(node->wake_ms, node->frozen_ms) < due_ms) {
            due_ms = MAX(node->wake_ms, node->frozen_ms);
            next = node;
        }
    }
    world->steps++;
    world->desk.wall_ms = world->now_ms = MAX(world->now_ms, due_ms);
    if (next) {
        node_round(world, next);
        return;
    }
    g_array_set_size(world->events, world->events->len - 1);
    if (event.node && event.node->frozen_ms > world->now_ms)
        world_at(world, event.node->frozen_ms - world->now_ms + world_pick(world, 10), event.happen,
                 event.node, event.subject);
    else
        event.happen(world, event.node, event.subject);
}

const struct table *world_table(const struct world *world)
{
    return map_table(world->desk.map, slice_text("t"));
}

const struct table *world_passing_table(const struct world *world)
{
    return map_table(world->desk.map, slice_text("u"));
}

void world_run(struct world *world, int64_t duration_ms)
{
    for (int64_t end_ms = world->now_ms + duration_ms; world->now_ms < end_ms;)
        world_step(world);
}

static void map_trace(const struct world *world, const struct table *table)
{
    g_autoptr(GString) text = g_string_new("");
    const struct partition *partition;
    PAGED_EACH (partition, table->partitions) {
        g_string_append_printf(text, " p%u@%" G_GUINT64_FORMAT "=", partition->id, partition->term);
        for (unsigned i = 0; i < partition_copies(partition); i++)
            g_string_append_printf(text, "%s%s", i == partition_synced(partition) ? "|" : "",
                                   map_agent(world->desk.map, partition_copy(partition, i))->owner.id + 1);
    }
    for (uint32_t i = 0; i < table_transfer_count(table); i++)
        g_string_append_printf(text, " t%u@%" G_GUINT64_FORMAT, table->transfers->at[i]->id,
                               table->transfers->at[i]->attempt);
    world_trace(world, "map %" G_GUINT64_FORMAT ", %s:%s", world->desk.map->mark.version, table->def.name,
                text->str);
}

void world_committed(struct world *world)
{
    if (world->desk.map->mark.version < world->maps->len)
        return;
    /* A command that has to make way for itself commits twice, and agents see only the second. */
    while (world->maps->len <= world->desk.map->mark.version)
        g_ptr_array_add(world->maps, shared_ref(world->desk.map));
    for (unsigned i = 0; i < world->node_count; i++)
        world_soon(world, node_fetch_map, &world->nodes[i], GSIZE_TO_POINTER(world->maps->len - 1));
    const struct table *table;
    PAGED_EACH (table, world->tracing ? world->desk.map->tables : NULL)
        map_trace(world, table);
    for (unsigned key = 0; world_table(world) && key < KEYS; key++)
        check_durable(world, key);
}

/* What a directory does by itself, and what reaches the agents once a cut has healed. */
static void directory_tick(struct world *world, struct node *unused, void *subject)
{
    (void)unused, (void)subject;
    world_at(world, DIRECTORY_TICK_MS, directory_tick, NULL, NULL);
    if (world->now_ms < world->outage_ms)
        return;
    const char *overdue[NODES_MAX + 1] = {0}, **next = overdue;
    for (struct node *node = world->nodes; node < world->nodes + world->node_count; node++) {
        if (node->replica || world->now_ms - node->down_ms > SESSION_MS)
            node_register(node);
        if (!node->replica && world->now_ms - node->down_ms > REPLACE_AFTER_MS)
            *next++ = node->id;
        if (node->version + 1 < world->maps->len)
            world_soon(world, node_fetch_map, node, GSIZE_TO_POINTER(world->maps->len - 1));
    }
    for (command_decide *const *decide =
             (command_decide *const[]){decide_membership, decide_advance, decide_repair, NULL};
         *decide; decide++) {
        assert_true(desk_commit(&world->desk, (struct command){*decide, .prepared = overdue}, NULL));
        world_committed(world);
    }
    if (world_table(world))
        planner_tick(world);
}

void world_open(struct world *world, uint32_t seed, unsigned nodes, bool tracing)
{
    *world = (struct world){.random = g_rand_new_with_seed(seed),
                            g_string_chunk_new(64 * 1024),
                            g_ptr_array_new_with_free_func((GDestroyNotify)shared_unref),
                            .node_count = nodes,
                            g_array_new(FALSE, FALSE, sizeof(struct event)),
                            g_ptr_array_new(),
                            .tracing = tracing,
                            .history = history_new()};
    desk_open(&world->desk, 0);
    world_committed(world);
    for (unsigned i = 0; i < nodes; i++) {
        struct node *node = &world->nodes[i];
        *node = (struct node){.world = world, i, {'a', (char)('1' + i)}, disk_new(world->bytes)};
        node->pace = g_rand_double_range(world->random, 0.96, 1.04);
        node_start(node);
        node_register(node);
    }
    world_at(world, DIRECTORY_TICK_MS, directory_tick, NULL, NULL);
}

void world_flush(struct world *world, const struct node *node, happening *happen)
{
    for (unsigned i = world->events->len; i--;) {
        struct event event = g_array_index(world->events, struct event, i);
        if (event.node == node && event.happen == happen) {
            g_array_remove_index(world->events, i);
            happen(world, event.node, event.subject);
            i = world->events->len;
        }
    }
}

void world_close(struct world *world)
{
    for (unsigned i = 0; i < world->node_count; i++) {
        node_crash(&world->nodes[i], false);
        storage_close(world->nodes[i].disk);
    }
    network_close(world);
    plan_free(world->plan);
    g_array_unref(world->events);
    g_ptr_array_unref(world->maps);
    g_string_chunk_free(world->bytes);
    g_rand_free(world->random);
    history_free(world->history);
    desk_close(&world->desk);
}
