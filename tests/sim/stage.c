#include "tests/sim/stage.h"

void stage_open(struct world *world, unsigned nodes, const char *definition)
{
    world_open(world, 1, nodes, g_getenv("TRACE_SCENES"));
    assert_true(desk_create(&world->desk, "t", definition));
    world_committed(world);
    world_run(world, 1000);
}

const struct partition *partition_of(const struct world *world, const char *table, const char *key)
{
    return table_partition(desk_table(&world->desk, table), desk_place(&world->desk, table, key));
}

struct node *copy_of(struct world *world, const char *key, unsigned index)
{
    return &world->nodes[partition_copy(partition_of(world, "t", key), index)];
}

unsigned records_count(const struct node *node, struct slice from, struct slice to)
{
    struct record record;
    struct error error;
    unsigned count = 0;
    struct cursor *cursor = cursor_open(node->disk, to);
    for (bool more = cursor_seek(cursor, from, &record); more; more = cursor_next(cursor, &record))
        count++;
    cursor_close(cursor, &error);
    return count;
}

static void write_done(struct row_job *job)
{
    ((struct write *)job)->busy = false;
}

void write_begin(struct world *world, struct write *write, struct rows rows)
{
    static uint8_t zeros[PARTDIR_VALUE_MAX];
    *write = (struct write){
        {&write->request, write_done},
        {slice_text(rows.table), ANY_TABLE, world->desk.map->mark.version, .writing = true, &write->group, 1},
        .busy = true};
    g_strlcpy(write->key, rows.key, sizeof write->key);
    write->group = (struct row_group){slice_text(write->key), write->ops, MAX(rows.count, 1)};
    for (unsigned i = 0; i < write->group.count; i++) {
        g_snprintf(write->rows[i], sizeof write->rows[i], "%u", rows.first + i);
        write->ops[i] = (struct row_op){rows.bytes ? ROW_PUT : ROW_DELETE, slice_text(write->rows[i]),
                                        slice_of(zeros, rows.bytes)};
    }
    replica_take_job(node_enter(&world->nodes[partition_of(world, rows.table, rows.key)->leader]),
                     &write->job);
}

void write_await(struct world *world, struct write *write)
{
    RUN_UNTIL(world, !write->busy, 2 * HOLD_MS + 100);
    if (write->group.verdict != ROW_DONE)
        fail_msg("a write to %s failed: %s", write->key, buf_text(&write->group.data));
    row_request_clear(&write->request);
}

void write_rows(struct world *world, struct rows rows)
{
    struct write write;
    write_begin(world, &write, rows);
    write_await(world, &write);
}
