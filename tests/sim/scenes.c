/* Set sequences that random runs do not reach, as they need much data or exact timing. */
#include "agent/store/builtin/layout.h"
#include "tests/sim/stage.h"

#define ONE_PARTITION "{'scheme':'hash','partitions':1}"
#define KB ((size_t)1024)
#define MB (1024 * KB)
#define NEVER INT64_MAX

static struct world world;

static unsigned in_sync(const char *key)
{
    return partition_synced(partition_of(&world, "t", key));
}

static unsigned rows_on(const struct node *node)
{
    AUTO_BUF from = {0};
    AUTO_BUF to = {0};
    layout_table(&from, world_table(&world)->id);
    layout_table(&to, world_table(&world)->id + 1);
    return records_count(node, buf_slice(&from), buf_slice(&to));
}

static void part(const struct node *a, const struct node *b, int64_t until_ms)
{
    world.cut_ms[a->index][b->index] = world.cut_ms[b->index][a->index] = until_ms;
}

static void isolate(const struct node *node, int64_t until_ms)
{
    for (unsigned i = 0; i < world.node_count; i++)
        part(node, &world.nodes[i], until_ms);
}

static struct node *follower_lose(const char *key)
{
    struct node *follower = copy_of(&world, key, 2);
    isolate(follower, NEVER);
    RUN_UNTIL(&world, in_sync(key) == 2, 2000);
    return follower;
}

static bool decide_many_moves(struct draft *draft, const struct command *command, struct outcome *outcome,
                              struct error *error)
{
    draft->moves_max = 32;
    return decide_move(draft, command, outcome, error);
}

static void many_copies_to_one_agent_hold_no_writer_up(void **state)
{
    (void)state;
    enum { LARGE = 24 };
    stage_open(&world, 2, "{'scheme':'modulo','partitions':50,'replicas':1}");
    char keys[LARGE + 1][16];
    uint64_t seen = 0;
    for (unsigned i = 0, count = 0; count <= LARGE; i++) {
        g_snprintf(keys[count], sizeof keys[count], "k%u", i);
        const struct partition *partition = partition_of(&world, "t", keys[count]);
        count += partition->leader == 0 && !(seen >> partition->id & 1);
        seen |= UINT64_C(1) << partition->id;
    }
    for (unsigned i = 0; i <= LARGE; i++)
        write_rows(&world, (struct rows){"t", keys[i], i < LARGE ? 128 * KB : 8, .count = 16});
    world.bytes_per_ms = 10 * KB;
    for (unsigned i = 0; i <= LARGE; i++) {
        assert_true(desk_partition(&world.desk, decide_many_moves, "t", desk_place(&world.desk, "t", keys[i]),
                                   "{'agent':'a2'}"));
        world_committed(&world);
    }
    for (int64_t end_ms = world.now_ms + 2500; world.now_ms < end_ms; world_run(&world, 20)) {
        int64_t began_ms = world.now_ms;
        write_rows(&world, (struct rows){"t", keys[LARGE - 1], 8});
        assert_in_range(world.now_ms - began_ms, 0, 600);
    }
    /* The small one began last, and has not waited for the rest. */
    assert_int_equal(partition_of(&world, "t", keys[LARGE])->leader, 1);
    assert_int_equal(table_transfer_count(world_table(&world)), LARGE);
    come_to_rest(&world);
    assert_int_equal(rows_on(&world.nodes[1]), 16 * (LARGE + 1));
}

static void a_copy_catches_up_while_writers_fill_the_stream(void **state)
{
    (void)state;
    static struct write writes[8];
    stage_open(&world, 3, ONE_PARTITION);
    struct node *follower = follower_lose("k");
    write_rows(&world, (struct rows){"t", "missed", 32 * KB, .count = 40});
    world.bytes_per_ms = 4 * KB;
    isolate(follower, 0);
    for (int64_t end_ms = world.now_ms + 8000; in_sync("k") < 3; world_step(&world)) {
        assert_true(world.now_ms < end_ms);
        for (unsigned i = 0; i < G_N_ELEMENTS(writes); i++)
            if (!writes[i].busy)
                write_begin(&world, &writes[i], (struct rows){"t", "k", 128 * KB, i});
    }
    for (unsigned i = 0; i < G_N_ELEMENTS(writes); i++)
        write_await(&world, &writes[i]);
    come_to_rest(&world);
}

static void a_hand_over_ends_though_writes_take_long_to_drain(void **state)
{
    (void)state;
    static struct write writes[20];
    stage_open(&world, 3, ONE_PARTITION);
    const struct node *heir = copy_of(&world, "k", 1);
    world.bytes_per_ms = 4 * KB;
    for (unsigned turn = 0; copy_of(&world, "k", 0) != heir; turn++, world_run(&world, 10)) {
        struct write *write = &writes[turn % G_N_ELEMENTS(writes)];
        assert_true(world.now_ms < 12000);
        assert_int_not_equal(write->group.verdict, ROW_FAILED);
        if (!write->busy)
            write_begin(&world, write, (struct rows){"t", "k", 384 * KB});
        if (turn == G_N_ELEMENTS(writes)) {
            assert_true(desk_partition(&world.desk, decide_move, "t", 0, "{'agent':'%s'}", heir->id));
            world_committed(&world);
        }
    }
    for (unsigned i = 0; i < G_N_ELEMENTS(writes); i++) {
        RUN_UNTIL(&world, !writes[i].busy, HOLD_MS);
        assert_int_not_equal(writes[i].group.verdict, ROW_FAILED);
        row_request_clear(&writes[i].request);
    }
}

static void a_key_assigned_as_a_copy_begins_is_in_the_first_attempt(void **state)
{
    (void)state;
    stage_open(&world, 2, "{'scheme':'directory','replicas':1,'partitions':1}");
    struct node *target = &world.nodes[1 - table_partition(world_table(&world), 0)->leader];
    target->frozen_ms = world.now_ms + 1000;
    assert_true(desk_partition(&world.desk, decide_move, "t", 0, "{'agent':'%s'}", target->id));
    world_committed(&world);
    world_run(&world, 300);
    assert_true(desk_key(&world.desk, decide_assign, "t", "k", NULL));
    world_committed(&world);
    write_rows(&world, (struct rows){"t", "k", 8});
    come_to_rest(&world);
    assert_int_equal(rows_on(target), 1);
}

static struct node *move_to_outsider(void)
{
    struct node *target = world.nodes;
    while (partition_standing(partition_of(&world, "t", "k"), (uint16_t)target->index))
        target++;
    assert_true(desk_partition(&world.desk, decide_move, "t", 0, "{'agent':'%s'}", target->id));
    world_committed(&world);
    return target;
}

static void stop_and_lead_nothing(struct node *node)
{
    node->leaving = true;
    replica_leave(node_enter(node));
    RUN_UNTIL(&world, !node->replica, 3000);
    world.cut_ms[copy_of(&world, "k", 0)->index][DIRECTORY] = 0;
    /* This puts its restart off. */
    node->frozen_ms = world.now_ms + 200;
    for (; world.now_ms < node->frozen_ms; world_step(&world))
        assert_ptr_not_equal(copy_of(&world, "k", 0), node);
    come_to_rest(&world);
}

static bool has_promised(const struct node *node)
{
    struct identity identity;
    struct error error;
    return identity_load(node->disk, node->id, &identity, &error) && identity.proven;
}

static void an_agent_that_stops_waits_for_a_switch_that_was_promised(void **state)
{
    (void)state;
    stage_open(&world, 4, ONE_PARTITION);
    struct node *target = move_to_outsider();
    world.bytes_per_ms = 4;
    RUN_UNTIL(&world, has_promised(copy_of(&world, "k", 0)), 1000);
    stop_and_lead_nothing(target);
}

/* A second table keeps it there for long enough to be copied to. */
static void no_switch_is_promised_to_an_agent_that_is_stopping(void **state)
{
    (void)state;
    stage_open(&world, 4, ONE_PARTITION);
    assert_true(desk_create(&world.desk, "u", "{'scheme':'hash','partitions':1,'replicas':4}"));
    world_committed(&world);
    world_run(&world, 500);
    write_rows(&world, (struct rows){"t", "k", 100 * KB});
    struct node *target = move_to_outsider();
    world.bytes_per_ms = KB / 2;
    world.cuts_refuse = true;
    world_run(&world, 3);
    world.cut_ms[copy_of(&world, "k", 0)->index][DIRECTORY] = NEVER;
    stop_and_lead_nothing(target);
}

/* With one copy the two have nothing in common but the move. */
static void a_target_learns_of_the_switch_from_its_source(void **state)
{
    (void)state;
    stage_open(&world, 2, "{'scheme':'hash','partitions':1,'replicas':1}");
    for (unsigned i = 0; i < 10; i++) {
        write_rows(&world, (struct rows){"t", "k", 8});
        struct node *target = &world.nodes[!copy_of(&world, "k", 0)->index];
        assert_true(desk_partition(&world.desk, decide_move, "t", 0, "{'agent':'%s'}", target->id));
        world_committed(&world);
        RUN_UNTIL(&world, target->version == world.desk.map->mark.version, 1000);
        world.cut_ms[target->index][DIRECTORY] = NEVER;
        RUN_UNTIL(&world, copy_of(&world, "k", 0) == target, 2000);
        RUN_UNTIL(&world, target->version == world.desk.map->mark.version, 1000);
        world.cut_ms[target->index][DIRECTORY] = 0;
        world_run(&world, 1000);
    }
}

/* The leader is back before its followers have had an answer from it, and reaches the directory first. */
static void complaints_about_an_absence_evict_nobody_after_it(void **state)
{
    (void)state;
    stage_open(&world, 3, ONE_PARTITION);
    struct node *leader = copy_of(&world, "k", 0);
    for (unsigned i = 1; i < 3; i++) {
        unsigned follower = copy_of(&world, "k", i)->index;
        world.cut_ms[follower][DIRECTORY] = NEVER;
        world.cut_ms[follower][leader->index] = world.now_ms + 1000;
    }
    node_crash(leader, false);
    world_run(&world, 900);
    node_start(leader);
    for (int64_t end_ms = world.now_ms + 2000; world.now_ms < end_ms; world_step(&world))
        assert_int_equal(in_sync("k"), 3);
    write_rows(&world, (struct rows){"t", "k", 8});
}

static void write_fails(struct storage *disk)
{
    (void)disk;
}

/* So many pins take many rounds to clear, and the source asks a second time meanwhile. */
static void a_clearing_from_before_a_failed_write_deletes_nothing_after(void **state)
{
    (void)state;
    enum { PINS = 100000, ROWS = 50 };
    stage_open(&world, 3, "{'scheme':'directory','replicas':1}");
    assert_true(desk_create(&world.desk, "u", ONE_PARTITION));
    world_committed(&world);
    struct node *source = &world.nodes[partition_of(&world, "u", "k")->leader];
    struct node *target = &world.nodes[(source->index + 1) % 3];
    g_autoptr(GString) file = g_string_new("key,agent\n");
    for (unsigned i = 0; i < PINS; i++)
        g_string_append_printf(file, "%06u,%s\n", i, source->id);
    assert_true(desk_import(&world.desk, "t", file->str));
    world_committed(&world);
    world_run(&world, 500);
    const char *key = "000000";
    for (unsigned i = 0; i < ROWS; i++)
        write_rows(&world, (struct rows){"t", textf("%06u", i * (PINS / ROWS)), 8});
    world_run(&world, 200);

    /* The first write keeps the stream busy, so that the second shares a message with the request to clear.
     */
    struct write writes[2];
    world.bytes_per_ms = KB;
    write_begin(&world, &writes[0], (struct rows){"u", "k", 400 * KB});
    assert_true(desk_partition(&world.desk, decide_move, "t", desk_place(&world.desk, "t", key),
                               "{'agent':'%s'}", target->id));
    world_committed(&world);
    world_run(&world, 300);
    write_begin(&world, &writes[1], (struct rows){"u", "k", 8});
    write_await(&world, &writes[0]);
    target->disk->mishap = write_fails;
    target->round_ms = 20;
    write_await(&world, &writes[1]);
    assert_null(target->disk->mishap);
    come_to_rest(&world);
    assert_ptr_equal(copy_of(&world, key, 0), target);
    assert_int_equal(rows_on(target), ROWS);
}

static void deletes_that_are_too_large_to_undo_leave_one_copy_behind(void **state)
{
    (void)state;
    enum { ROWS = 42 };
    stage_open(&world, 3, "{'scheme':'hash','partitions':1,'min_in_sync':1}");
    for (unsigned first = 0; first < ROWS; first += 6)
        write_rows(&world, (struct rows){"t", "k", MB, first, 6});
    struct node *leader = copy_of(&world, "k", 0), *heir = copy_of(&world, "k", 1),
                *other = copy_of(&world, "k", 2);
    world_run(&world, 300);
    part(leader, heir, NEVER);
    struct write deletes;
    write_begin(&world, &deletes, (struct rows){"t", "k", 0, .count = ROWS});
    RUN_UNTIL(&world, !rows_on(other), 300);
    node_crash(leader, false);
    RUN_UNTIL(&world, in_sync("k") == 1, 3000);
    assert_ptr_equal(copy_of(&world, "k", 0), heir);
    RUN_UNTIL(&world, in_sync("k") == 2, 5000);
    assert_int_equal(rows_on(other), ROWS);
}

static void a_row_is_in_arrears_once_however_often_it_is_written(void **state)
{
    (void)state;
    stage_open(&world, 3, ONE_PARTITION);
    follower_lose("k");
    for (unsigned i = 0; i < 50; i++)
        write_rows(&world, (struct rows){"t", "k", 8});
    world_run(&world, 500);
    for (unsigned i = 0; i < 2; i++)
        assert_int_equal(
            records_count(copy_of(&world, "k", i), META_KEY(META_ARREARS), META_KEY(META_ARREARS + 1)), 1);
}

static void with_no_directory_writes_do_not_come_to_need_a_copy_that_caught_up(void **state)
{
    (void)state;
    stage_open(&world, 3, ONE_PARTITION);
    struct node *follower = follower_lose("k");
    write_rows(&world, (struct rows){"t", "k", 8});
    world_run(&world, 500);
    world.outage_ms = NEVER;
    isolate(follower, 0);
    RUN_UNTIL(&world, rows_on(follower), 3000);
    world_run(&world, 500);
    node_crash(follower, false);
    write_rows(&world, (struct rows){"t", "k", 8});
}

static void a_write_that_queued_has_its_full_time_to_be_confirmed(void **state)
{
    (void)state;
    stage_open(&world, 3, ONE_PARTITION);
    struct node *leader = copy_of(&world, "k", 0), *follower = copy_of(&world, "k", 1);
    world.outage_ms = NEVER;
    part(leader, follower, NEVER);
    world_run(&world, 600);
    struct write write;
    write_begin(&world, &write, (struct rows){"t", "k", 8});
    world_run(&world, HOLD_MS - 1000);
    part(leader, follower, 0);
    RUN_UNTIL(&world, rows_on(leader), 1000);
    follower->frozen_ms = world.now_ms + 1500;
    write_await(&world, &write);
}

static void a_silence_between_followers_is_timed_afresh_when_one_comes_to_lead(void **state)
{
    (void)state;
    stage_open(&world, 3, ONE_PARTITION);
    struct node *heir = copy_of(&world, "k", 1), *other = copy_of(&world, "k", 2);
    part(heir, other, NEVER);
    world_run(&world, 3000);
    assert_true(desk_partition(&world.desk, decide_move, "t", 0, "{'agent':'%s'}", heir->id));
    world_committed(&world);
    RUN_UNTIL(&world, copy_of(&world, "k", 0) == heir, 1000);
    world_run(&world, 400);
    assert_int_equal(in_sync("k"), 3);
    RUN_UNTIL(&world, in_sync("k") == 2, 1000);
}

/* Its peers have only their disks to tell them. */
static void a_disk_put_back_is_noticed_after_all_lose_power(void **state)
{
    (void)state;
    stage_open(&world, 3, ONE_PARTITION);
    struct node *leader = copy_of(&world, "k", 0);
    uint64_t name = leader->disk_id;
    struct storage *backup = disk_survivor(leader->disk);
    for (unsigned row = 0; row < 3; row++)
        write_rows(&world, (struct rows){"t", "k", 8, row});
    for (unsigned i = 0; i < 3; i++)
        node_crash(&world.nodes[i], true);
    storage_close(leader->disk);
    leader->disk = backup;
    leader->put_back = true;
    RUN_UNTIL(&world, leader->disk_id != name, 3000);
    come_to_rest(&world);
    assert_int_equal(rows_on(leader), 3);
}

/* The newest map has `newcomer` in sync, and no agent has that map. The leader then makes a write that does
 * not reach it, and starts afresh, by a restart or as its disk fails. */
static void newcomer_miss_a_write(const struct node *newcomer, bool restarts)
{
    static struct write write;
    struct node *leader = copy_of(&world, "k", 0);
    world.outage_ms = world.now_ms + 5000;
    world_run(&world, 1500);
    assert_true(leader->version < world.desk.map->mark.version);
    part(leader, newcomer, world.outage_ms);
    leader->disk->mishap = restarts ? NULL : write_fails;
    leader->disk->kept = true;
    write_begin(&world, &write, (struct rows){"t", "k", 8});
    uint64_t saved = write.request.min_version = leader->version;
    RUN_UNTIL(&world, rows_on(leader), 2000);
    if (restarts) {
        node_crash(leader, false);
        node_start(leader);
        replica_take_map(node_enter(leader), world.maps->pdata[leader->version = saved]);
    }
    come_to_rest(&world);
    assert_int_equal(rows_on(newcomer), 1);
}

static void a_restarted_leader_levels_a_copy_that_joined_unseen(void **state)
{
    (void)state;
    stage_open(&world, 3, ONE_PARTITION);
    struct node *follower = follower_lose("k");
    isolate(follower, 0);
    RUN_UNTIL(&world, in_sync("k") == 3, 3000);
    newcomer_miss_a_write(follower, true);
}

static const struct node *copy_add(void)
{
    stage_open(&world, 3, "{'scheme':'hash','partitions':1,'replicas':2}");
    assert_true(desk_partition(&world.desk, decide_change_table, "t", 0, "{'replicas':3}"));
    world_committed(&world);
    assert_true(desk_commit(&world.desk, (struct command){decide_repair}, NULL));
    world_committed(&world);
    RUN_UNTIL(&world, in_sync("k") == 3, 3000);
    return copy_of(&world, "k", 2);
}

static void a_restarted_source_levels_a_copy_that_was_added_unseen(void **state)
{
    (void)state;
    newcomer_miss_a_write(copy_add(), true);
}

static void a_source_whose_disk_failed_levels_a_copy_that_was_added_unseen(void **state)
{
    (void)state;
    newcomer_miss_a_write(copy_add(), false);
}

static void a_promoted_copy_replaces_what_the_others_had(void **state)
{
    (void)state;
    stage_open(&world, 3, ONE_PARTITION);
    write_rows(&world, (struct rows){"t", "k", 8});
    struct node *laggard = follower_lose("k"), *lost[] = {copy_of(&world, "k", 0), copy_of(&world, "k", 1)};
    write_rows(&world, (struct rows){"t", "k", 8, 1, 5});
    for (unsigned i = 0; i < 2; i++) {
        node_crash(lost[i], false);
        node_register(lost[i]);
    }
    isolate(laggard, 0);
    assert_true(desk_partition(&world.desk, decide_promote, "t", 0, "{'agent':'%s','lose_writes':true}",
                               laggard->id));
    world_committed(&world);
    for (unsigned i = 0; i < 2; i++)
        node_start(lost[i]);
    come_to_rest(&world);
    write_rows(&world, (struct rows){"t", "k", 8, 9});
    for (unsigned i = 0; i < 3; i++)
        assert_int_equal(rows_on(&world.nodes[i]), 2);
}

static int scene_end(void **state)
{
    (void)state;
    world_close(&world);
    return 0;
}

#define SCENE(name) cmocka_unit_test_teardown(name, scene_end)

int scenes_play(void)
{
    const struct CMUnitTest scenes[] = {
        SCENE(many_copies_to_one_agent_hold_no_writer_up),
        SCENE(a_copy_catches_up_while_writers_fill_the_stream),
        SCENE(a_hand_over_ends_though_writes_take_long_to_drain),
        SCENE(a_key_assigned_as_a_copy_begins_is_in_the_first_attempt),
        SCENE(an_agent_that_stops_waits_for_a_switch_that_was_promised),
        SCENE(no_switch_is_promised_to_an_agent_that_is_stopping),
        SCENE(a_target_learns_of_the_switch_from_its_source),
        SCENE(complaints_about_an_absence_evict_nobody_after_it),
        SCENE(a_clearing_from_before_a_failed_write_deletes_nothing_after),
        SCENE(deletes_that_are_too_large_to_undo_leave_one_copy_behind),
        SCENE(a_row_is_in_arrears_once_however_often_it_is_written),
        SCENE(with_no_directory_writes_do_not_come_to_need_a_copy_that_caught_up),
        SCENE(a_write_that_queued_has_its_full_time_to_be_confirmed),
        SCENE(a_silence_between_followers_is_timed_afresh_when_one_comes_to_lead),
        SCENE(a_disk_put_back_is_noticed_after_all_lose_power),
        SCENE(a_restarted_leader_levels_a_copy_that_joined_unseen),
        SCENE(a_restarted_source_levels_a_copy_that_was_added_unseen),
        SCENE(a_source_whose_disk_failed_levels_a_copy_that_was_added_unseen),
        SCENE(a_promoted_copy_replaces_what_the_others_had),
    };
    return cmocka_run_group_tests(scenes, NULL, NULL);
}
