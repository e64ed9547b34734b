/* Clients read and write while keys move, messages are lost and agents crash. Each answer is checked as it
 * comes, and at the end each agent must hold exactly its own keys' acknowledged rows.
 *
 *     test_moves [SEEDS [FIRST]] */
#include "agent/store/builtin/layout.h"
#include "directory/ops/operation.h"
#include "router/rows/call.h"
#include "tests/sim/world.h"

enum { CLIENTS = 4, KEYS = 12, ROWS = 3, STEPS = 12000, DRAIN_STEPS = 1000000 };

static const char *const definitions[] = {
    "{'scheme':'hash','partitions':3,'replicas':1}",
    "{'scheme':'range','splits':['k3','k7'],'replicas':1}",
    "{'scheme':'directory','replicas':1}",
    "{'scheme':'list','lists':[['k1','k10'],['k2'],[]],'default':2,'replicas':1}",
    "{'scheme':'modulo','partitions':4,'replicas':1}",
};

static uint32_t seeds = 200, first_seed;

struct row {
    uint64_t version; /* 0 if it is not there */
    uint64_t highest;
    char value[16];
};

/* Only one client uses a key, so every answer has one right value. */
struct client {
    struct letter letter;
    struct run *run;
    unsigned number;
    bool busy;
    bool waiting;
    struct row *row;
    char key[8], name[2], value[16];
    struct row_op op;
    struct row_group group;
    struct row_request request;
    struct row_call call;
};

struct run {
    struct world world;
    struct client clients[CLIENTS];
    struct row rows[KEYS][ROWS];
    unsigned serial;
    unsigned answers;
};

static void client_begin(struct client *client)
{
    struct run *run = client->run;
    struct world *world = &run->world;
    /* Keys come into use one by one, so that some are assigned in the middle of a move. */
    uint32_t key = client->number + CLIENTS * world_pick(world, MIN(1 + run->serial / 100, KEYS / CLIENTS)),
             name = world_pick(world, ROWS);
    enum row_kind kind =
        (enum row_kind[]){ROW_GET, ROW_GET, ROW_PUT, ROW_PUT, ROW_DELETE}[world_pick(world, 5)];
    client->row = &run->rows[key][name];
    g_snprintf(client->key, sizeof client->key, "k%u", key);
    g_snprintf(client->value, sizeof client->value, "v%u", run->serial++);
    client->name[0] = (char)name;
    /* With a condition, a write that is applied twice fails the second time. */
    uint64_t condition = world_pick(world, 2)   ? 0
                         : client->row->version ? client->row->version
                                                : PARTDIR_IF_ABSENT;
    client->op = (struct row_op){kind, slice_of(client->name, 1),
                                 slice_text(kind == ROW_PUT ? client->value : ""), condition};
    client->group = (struct row_group){slice_text(client->key), &client->op, 1};
    client->request = (struct row_request){slice_text("t"), ANY_TABLE,      0, slice_text(client->value),
                                           kind != ROW_GET, &client->group, 1};
    client->call = (struct row_call){&client->request, INT64_MAX};
    client->busy = true;
}

static void client_check(struct client *client)
{
    const struct row_group *group = &client->group;
    struct row *row = client->row;
    struct error error;
    /* A key is unmapped only when it has no rows, and the record of a delete goes with it. */
    bool forgotten =
        group->verdict != ROW_DONE && group->code == ERR_OUTCOME_UNKNOWN && client->op.kind == ROW_DELETE;
    if (group->verdict != ROW_DONE && !forgotten &&
        (group->code != ERR_UNMAPPED || client->op.kind == ROW_PUT)) {
        row_group_error(group, &error);
        fail_msg("%s: %s", client->key, error.message);
    }
    if (client->op.kind != ROW_PUT && !forgotten)
        assert_int_equal(group->found, row->version != 0);
    if (client->op.kind == ROW_GET && row->version) {
        assert_int_equal(group->version, row->version);
        assert_true(slice_equal(buf_slice(&group->data), slice_text(row->value)));
    } else if (client->op.kind == ROW_PUT) {
        assert_true(group->version > row->highest);
        row->version = row->highest = group->version;
        g_strlcpy(row->value, client->value, sizeof row->value);
    } else {
        row->version = 0;
    }
    row_request_clear(&client->request);
    client->busy = false;
    client->run->answers++;
}

static void client_answered(struct letter *letter)
{
    struct client *client = (struct client *)letter;
    struct row_send *send = client->call.sends;
    send->transmissions = 1;
    send->reply = letter->reply;
    client->waiting = false;
    row_call_answered(send, letter->status, letter->problem);
}

static void client_step(struct client *client)
{
    struct world *world = &client->run->world;
    if (client->waiting || world->now_ms < client->call.resume_ms)
        return;
    /* Often an old map, which sends the request to a former owner. */
    const struct map *map =
        world->maps->pdata[world->maps->len - 1 - world_pick(world, MIN(world->maps->len - NODES - 1, 12))];
    enum row_step step = row_call_step(&client->call, map, world->now_ms);
    if (step == ROW_STEP_END)
        client_check(client);
    if (step != ROW_STEP_SEND)
        return;
    const struct row_send *send = client->call.sends;
    client->letter = (struct letter){*send->address ? send->address : NULL,
                                     client->request.writing ? ROWS_WRITE_PATH : ROWS_READ_PATH, send->body,
                                     .done = client_answered};
    client->waiting = true;
    /* Unmapping a key forgets its request ids, so a late copy could then be applied. */
    world_post(world, &client->letter, desk_table(&world->desk, "t")->spans);
}

static void command_random(struct world *world)
{
    struct desk *desk = &world->desk;
    const struct table *table = desk_table(desk, "t");
    uint32_t partition = world_pick(world, table->next_partition),
             other = world_pick(world, table->next_partition);
    uint32_t key = world_pick(world, KEYS), agent = 1 + world_pick(world, NODES);
    g_autofree char *name = g_strdup_printf("k%u", key);
    g_autofree char *target = g_strdup_printf("{'agent':'a%u'}", agent);
    g_autofree char *file = g_strdup_printf("key,agent\nk%u,a%u\nk%u,a1\nk%u,a2\nk%u,a3\n", key, agent,
                                            (key + 1) % KEYS, (key + 2) % KEYS, (key + 5) % KEYS);
    /* A low rate makes chunks of one record, and long copies. */
    desk->rate = world_pick(world, 8) ? 0 : 1000;
    switch (world_pick(world, 10)) {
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
    default:
        desk_partition(desk, decide_move, "t", partition, "%s", target);
    }
    world_committed(world);
}

/* True while there is work left. */
static bool run_step(struct run *run)
{
    struct world *world = &run->world;
    struct client *client = &run->clients[world_pick(world, CLIENTS)];
    if (!client->busy && world->faulty)
        client_begin(client);
    if (client->busy)
        client_step(client);
    if (world->faulty && !world_pick(world, 60))
        command_random(world);
    if (world->faulty && !world_pick(world, 1500))
        world_crash(world, &world->nodes[world_pick(world, NODES)]);
    if (!world_pick(world, 50)) {
        assert_true(desk_commit(&world->desk, (struct command){decide_advance}, NULL));
        world_committed(world);
    }
    world_step(world);

    g_autoptr(GPtrArray) running = ledger_list(world->desk.ledger, LEDGER_RUNNING);
    bool busy = running->len || !world_is_quiet(world);
    for (size_t i = 0; i < CLIENTS; i++)
        busy |= run->clients[i].busy;
    return busy;
}

static void assert_disks(struct run *run)
{
    const struct desk *desk = &run->world.desk;
    const struct table *table = desk_table(desk, "t");
    unsigned expected = 0, found = 0;
    for (size_t i = 0; i < KEYS * ROWS; i++)
        expected += run->rows[i / ROWS][i % ROWS].version != 0;
    for (struct node *node = run->world.nodes; node < run->world.nodes + NODES; node++) {
        struct record record;
        struct error error;
        /* Up to the marks, which must all be gone, and past them. */
        struct cursor *cursor = cursor_open(node->disk, slice_text("\xff\xff\xff\xff\xff"));
        for (bool more = cursor_seek(cursor, slice_text(""), &record); more;
             more = cursor_next(cursor, &record)) {
            uint8_t room[PARTDIR_KEY_MAX];
            struct slice prefix, stored, value;
            uint64_t key, version;
            if (record.key.len == sizeof(uint32_t) + 1)
                continue;
            assert_true(layout_split(table, record.key, &prefix, room, &stored));
            assert_string_equal(desk_leader(desk, "t", table_place_stored(table, stored).partition),
                                node->id);
            if (!record_is_row(&record))
                continue;
            assert_true(number_parse(slice_of(stored.data + 1, stored.len - 1), KEYS - 1, &key));
            assert_true(row_value_read(record.value, &version, &value, &error));
            assert_int_equal(version, run->rows[key][record.key.data[prefix.len + 1]].version);
            found++;
        }
        cursor_close(cursor, &error);
    }
    assert_int_equal(found, expected);
    assert_int_equal(table_transfer_count(table), 0);
}

static unsigned moves_done(const struct desk *desk)
{
    unsigned count = 0;
    g_autoptr(GPtrArray) notes = ledger_list(desk->ledger, LEDGER_OPERATIONS);
    for (size_t i = 0; i < notes->len; i++) {
        g_autoptr(json_t) operation = note_json(notes->pdata[i]);
        count += number_of(operation, "attempts") &&
                 strcmp(json_string_value(json_object_get(operation, "state")), "done") == 0;
    }
    return count;
}

static void nothing_acknowledged_is_lost(void **state)
{
    (void)state;
    unsigned moves = 0, answers = 0;
    for (uint32_t seed = first_seed; seed < first_seed + seeds; seed++) {
        print_message("seed %u\n", seed);
        g_autofree struct run *run = g_new0(struct run, 1);
        world_open(&run->world, seed);
        assert_true(desk_create(&run->world.desk, "t", definitions[seed % G_N_ELEMENTS(definitions)]));
        world_committed(&run->world);
        for (unsigned i = 0; i < CLIENTS; i++)
            run->clients[i] = (struct client){.run = run, i};
        for (unsigned step = 0; step < STEPS; step++)
            run_step(run);
        run->world.faulty = false;
        for (unsigned step = 0; run_step(run); step++)
            assert_true(step < DRAIN_STEPS);
        assert_disks(run);
        moves += moves_done(&run->world.desk);
        answers += run->answers;
        world_close(&run->world);
    }
    print_message("%u moves with rows, %u answers\n", moves, answers);
    assert_true(moves > seeds * 3 && answers > seeds * 50);
}

int main(int argc, char **argv)
{
    seeds = argc > 1 ? (uint32_t)g_ascii_strtoull(argv[1], NULL, 10) : seeds;
    first_seed = argc > 2 ? (uint32_t)g_ascii_strtoull(argv[2], NULL, 10) : 0;
    const struct CMUnitTest tests[] = {cmocka_unit_test(nothing_acknowledged_is_lost)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
