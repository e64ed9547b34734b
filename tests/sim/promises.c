/* What must hold of the agents' disks. */
#include "agent/store/builtin/layout.h"
#include "tests/sim/world.h"

enum { REST_MS = 60000, STUCK_GOAL_MS = 600000, LOOK_MS = 100 };

static const struct node *node_of(const struct world *world, uint16_t slot)
{
    return &world->nodes[map_agent(world->desk.map, slot)->owner.id[1] - '1'];
}

void check_durable(const struct world *world, unsigned key)
{
    const struct table *table = world_table(world);
    if (key >= FIRST_DELETED_KEY || !world->acknowledged[key])
        return;
    char name[8];
    AUTO_BUF record = {0};
    g_snprintf(name, sizeof name, "k%u", key);
    layout_key(&record, table, slice_text(name));
    buf_add_text(&record, "ra");
    const struct partition *partition =
        table_partition(table, table_place(table, slice_text(name)).partition);
    assert_non_null(partition);
    for (unsigned i = 0; i < partition_synced(partition); i++) {
        const struct node *node = node_of(world, partition_copy(partition, i));
        struct record row = {0};
        /* A disk that has been wiped is known as another. */
        if (node->disk_id != map_agent(world->desk.map, partition_copy(partition, i))->disk)
            continue;
        disk_synced_get(node->survivor ? node->survivor : node->disk, buf_slice(&record), &row.value);
        if (record_version(&row) < world->acknowledged[key])
            fail_msg("%s is in sync, but has not synced version %" G_GUINT64_FORMAT " of %s", node->id,
                     world->acknowledged[key], name);
    }
}

bool is_healthy(const struct world *world)
{
    const struct table *table;
    const struct partition *partition;
    PAGED_EACH (table, world->desk.map->tables)
        PAGED_EACH (partition, table->partitions)
            if (partition_synced(partition) != table->def.copies.replicas || partition->behind_count)
                return false;
    for (const struct node *node = world->nodes; node < world->nodes + world->node_count; node++) {
        const struct agent *agent = map_agent(world->desk.map, (uint16_t)node->index);
        if (!node->replica || node->leaving || !agent->owner.live || agent->disk != node->disk_id)
            return false;
    }
    return true;
}

static const char *record_unrest(const struct world *world, const struct node *node,
                                 const struct record *record)
{
    const struct table *table = map_table_by_id(world->desk.map, layout_table_of(record->key));
    uint8_t room[PARTDIR_KEY_MAX];
    struct slice prefix, stored, value;
    if (layout_table_of(record->key) == UINT32_MAX) {
        enum meta kind = layout_meta_kind(record->key);
        return kind == META_IDENTITY || kind == META_WITNESS
                   ? NULL
                   : textf("%s keeps a record of kind %c", node->id, kind);
    }
    if (!table)
        return textf("%s keeps rows of a table that was dropped", node->id);
    assert_true(layout_split(table, record->key, &prefix, room, &stored));
    const struct partition *partition = table_partition(table, table_place_stored(table, stored).partition);
    if (!partition || !partition_in_sync(partition, (uint16_t)node->index))
        return textf("%s keeps %s", node->id, quote(stored).text);
    /* Receipts outlast the unmapping of a key wherever it comes back before they are purged. */
    for (unsigned i = 0; i < partition_synced(partition) && (table->spans || record_is_row(record)); i++) {
        const struct node *other = node_of(world, partition_copy(partition, i));
        if (!disk_synced_get(other->disk, record->key, &value) || !slice_equal(value, record->value))
            return textf("%s and %s differ on %s", node->id, other->id, quote(record->key).text);
    }
    return NULL;
}

static const char *unrest(const struct world *world)
{
    g_autoptr(GPtrArray) running = ledger_list(world->desk.ledger, LEDGER_RUNNING);
    const struct note *oldest = running->len ? running->pdata[0] : NULL;
    if (oldest)
        return textf("an operation has not ended: %.*s", (int)oldest->len, oldest->json);
    if (table_transfer_count(world_table(world)))
        return "a transfer has outlived its operation";
    const char *problem = is_healthy(world) ? NULL : "a partition is not healthy";
    for (const struct node *node = world->nodes; !problem && node < world->nodes + world->node_count;
         node++) {
        struct record record;
        struct error error;
        struct cursor *cursor = cursor_open(node->disk, META_KEY(0xff));
        for (bool more = cursor_seek(cursor, slice_text(""), &record); more && !problem;
             more = cursor_next(cursor, &record))
            problem = record_unrest(world, node, &record);
        cursor_close(cursor, &error);
    }
    return problem;
}

static bool is_draining(const struct world *world)
{
    g_autoptr(GPtrArray) running = ledger_list(world->desk.ledger, LEDGER_RUNNING);
    AUTO_GOALS goals = goals_read(world->desk.map, running);
    return json_array_size(goals.all) > (goals.rebalance != NULL);
}

void come_to_rest(struct world *world)
{
    int64_t end_ms = world->now_ms + REST_MS;
    bool extended = false;
    for (const char *problem; (problem = unrest(world)); world_run(world, LOOK_MS)) {
        /* A drain with nowhere to put its copies waits that long for an agent, and then gives up. */
        if (world->now_ms > end_ms && !extended && (extended = is_draining(world)))
            end_ms += STUCK_GOAL_MS;
        if (world->now_ms > end_ms)
            fail_msg("the cluster does not come to rest: %s", problem);
        for (unsigned i = 0; i < world->node_count; i++)
            if (world->desk.map->agents->at[i].cordoned)
                command_uncordon(world, &world->nodes[i]);
    }
}
