/* The operation runner, and decisions that race with others. */
#include "directory/ops/import.h"
#include "tests/support/desk.h"

/* Leaves a merge between its two steps: partition 1 has moved to a1, and is still to be merged into 0. */
static uint64_t merge_begin(struct desk *desk)
{
    desk_open(desk, 3);
    assert_true(desk_create(desk, "t", "{'scheme':'range','splits':['b','d']}"));
    assert_true(desk_partition(desk, decide_merge, "t", 0, "{'with':1}"));
    assert_true(desk->outcome.running);
    assert_string_equal(desk_leader(desk, "t", 1), "a1");
    return desk->outcome.operation;
}

static void assert_ends(struct desk *desk, uint64_t id, const char *state, uint32_t partitions)
{
    bool running;
    assert_true(desk_commit(desk, (struct command){decide_advance, .id = id}, NULL));
    g_autoptr(json_t) operation = ledger_operation(desk->ledger, id, &running);
    assert_false(running);
    assert_string_equal(json_string_value(json_object_get(operation, "state")), state);
    assert_int_equal(desk_table(desk, "t")->partition_count, partitions);
    /* A step is repeatable: a second driver finds nothing to do. */
    assert_true(desk_commit(desk, (struct command){decide_advance, .id = id}, NULL));
    assert_int_equal(desk->frame.len, 0);
}

static void another_directory_finishes_it(void **state)
{
    (void)state;
    AUTO_DESK desk;
    uint64_t id = merge_begin(&desk);
    AUTO_BUF notes = {0};
    ledger_dump(desk.ledger, &notes);
    ledger_free(desk.ledger);
    desk.ledger = ledger_new();
    assert_true(ledger_apply(desk.ledger, buf_slice(&notes), &desk.error));
    assert_true(desk_key(&desk, decide_pin, "t", "z", "{'partition':1}"));
    assert_int_equal(desk.outcome.operation, id + 1);
    assert_ends(&desk, id, "done", 2);
    assert_int_equal(desk_place(&desk, "t", "c"), 0);
    assert_int_equal(desk_place(&desk, "t", "z"), 0);
}

static void a_conflicting_operation_is_refused(void **state)
{
    (void)state;
    AUTO_DESK desk;
    merge_begin(&desk);
    assert_refused(&desk, desk_partition(&desk, decide_move, "t", 1, "{'agent':'a3'}"), ERR_CONFLICT,
                   "still running");
    assert_refused(&desk, desk_partition(&desk, decide_split, "t", 0, "{}"), ERR_CONFLICT, "still running");
    assert_refused(&desk, desk_partition(&desk, decide_merge, "t", 2, "{'with':0}"), ERR_CONFLICT,
                   "still running");
    assert_true(desk_partition(&desk, decide_move, "t", 2, "{'agent':'a1'}"));
}

static void cancel_stops_the_remaining_steps(void **state)
{
    (void)state;
    AUTO_DESK desk;
    struct command cancel = {decide_cancel, .id = merge_begin(&desk)};
    assert_true(desk_commit(&desk, cancel, NULL));
    assert_ends(&desk, cancel.id, "cancelled", 3);
    assert_refused(&desk, desk_commit(&desk, cancel, NULL), ERR_CONFLICT, "already ended");
}

static void a_late_step_fails(void **state)
{
    (void)state;
    AUTO_DESK desk;
    uint64_t id = merge_begin(&desk);
    desk.wall_ms += 61000;
    assert_ends(&desk, id, "failed", 3);
}

static void a_new_table_of_the_same_name_is_left_alone(void **state)
{
    (void)state;
    AUTO_DESK desk;
    uint64_t id = merge_begin(&desk);
    assert_true(desk_commit(&desk, (struct command){decide_drop_table, .name = slice_text("t")}, NULL));
    assert_true(desk_create(&desk, "t", "{'partitions':6}"));
    assert_ends(&desk, id, "failed", 6);
}

static void a_key_changes_once_per_version(void **state)
{
    (void)state;
    AUTO_DESK desk;
    desk_open(&desk, 2);
    assert_true(desk_create(&desk, "t", "{'scheme':'directory','key_type':'int'}"));
    struct draft draft;
    draft_open(&draft, desk.map, desk.ledger);
    draft.random = desk.random;
    g_autoptr(json_t) body = json_pack("{s:i}", "partition", 1);
    static const struct {
        command_decide *decide;
        const char *key;
        bool postponed;
    } commands[] = {{decide_assign, "7"}, {decide_assign, "7"},       {decide_pin, "007", true},
                    {decide_pin, "8"},    {decide_assign, "8", true}, {decide_unpin, "8", true}};
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
        struct outcome outcome = {0};
        struct command command = {commands[i].decide, .actor = "test", .name = slice_text("t"),
                                  .key = slice_text(commands[i].key), .body = body};
        assert_int_equal(command.decide(&draft, &command, &outcome, &desk.error), !commands[i].postponed);
        assert_int_equal(outcome.postponed, commands[i].postponed);
        draft_settle(&draft);
    }
    assert_int_equal(map_table(draft.map, slice_text("t"))->pins.count, 2);
    draft_close(&draft);
}

static void an_import_is_planned_again_only_if_its_keys_changed(void **state)
{
    (void)state;
    AUTO_DESK desk;
    desk_open(&desk, 2);
    assert_true(desk_create(&desk, "t", "{'scheme':'directory'}"));
    assert_true(desk_import(&desk, "t", "key,partition\nkept,0\n"));
    __attribute__((cleanup(import_clear))) struct import import;
    struct command commit = {decide_import, .prepared = &import};
    assert_true(import_read(&import, desk.map, slice_text("t"), slice_text("key,partition\nkept,0\nnew,1\n"),
                            &(struct pinfile_options){0}, &desk.error));
    assert_true(import_plan(&import, desk.map, &desk.error));
    assert_int_equal(import.unchanged, 1);

    /* The plan leaves this key out, as it was already in place. */
    assert_true(desk_key(&desk, decide_pin, "t", "kept", "{'partition':1}"));
    assert_false(desk_commit(&desk, commit, &import.change));
    assert_true(import.outdated);

    assert_true(import_plan(&import, desk.map, &desk.error));
    assert_true(desk_key(&desk, decide_assign, "t", "other", NULL));
    assert_true(desk_commit(&desk, commit, &import.change));
    assert_int_equal(desk_place(&desk, "t", "kept"), 0);
    assert_int_equal(desk_place(&desk, "t", "new"), 1);
}

static void a_partition_may_be_written_as_a_data_frame_does(void **state)
{
    (void)state;
    AUTO_DESK desk;
    desk_open(&desk, 2);
    assert_true(desk_create(&desk, "t", "{'scheme':'directory'}"));
    assert_true(desk_import(&desk, "t", "key,partition\na,1.0\n"));
    assert_int_equal(desk_place(&desk, "t", "a"), 1);
    assert_refused(&desk, desk_import(&desk, "t", "key,partition\na,1.000\n"), ERR_BAD_FILE,
                   "not a partition number");
}

static void assignments_do_not_push_out_other_history(void **state)
{
    (void)state;
    AUTO_DESK desk;
    desk_open(&desk, 1);
    assert_true(desk_create(&desk, "t", "{'scheme':'directory'}"));
    for (unsigned i = 0; i < 10050; i++) {
        g_autofree char *key = g_strdup_printf("%u", i);
        assert_true(desk_key(&desk, decide_assign, "t", key, NULL));
    }
    g_autoptr(GPtrArray) history = ledger_list(desk.ledger, LEDGER_HISTORY);
    assert_int_equal(history->len, 10002);
    g_autoptr(json_t) second = note_json(history->pdata[1]);
    assert_string_equal(json_string_value(json_object_get(second, "action")), "create_table");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(another_directory_finishes_it),
        cmocka_unit_test(a_conflicting_operation_is_refused),
        cmocka_unit_test(a_partition_may_be_written_as_a_data_frame_does),
        cmocka_unit_test(cancel_stops_the_remaining_steps),
        cmocka_unit_test(a_late_step_fails),
        cmocka_unit_test(a_new_table_of_the_same_name_is_left_alone),
        cmocka_unit_test(a_key_changes_once_per_version),
        cmocka_unit_test(an_import_is_planned_again_only_if_its_keys_changed),
        cmocka_unit_test(assignments_do_not_push_out_other_history),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
