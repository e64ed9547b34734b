/* Where a row request goes next, and when it may be sent again. */
#include "router/map/edit.h"
#include "router/rows/transport.h"
#include "tests/support/desk.h"

#define DEADLINE_MS 10000

enum { A1, A2, A3 };
static const char *const ids[] = {"a1", "a2", "a3"}, *const addresses[] = {"a1:1", "a2:1", "a3:1"};

/* Keys "a" and "z" are in partitions 0 and 1, which a1 leads and the others follow. */
struct trial {
    struct desk desk;
    struct row_op op;
    struct row_group groups[2];
    struct row_request request;
    struct row_call call;
    int64_t now_ms;
};

static void agent_set(struct trial *trial, uint16_t slot, bool live)
{
    desk_register(&trial->desk, &(struct agent){{ids[slot], addresses[slot], .live = true},
                                                STORE_BUILTIN,
                                                live ? WEIGHT_UNIT : 0,
                                                1 + slot});
}

static void leader_set(struct trial *trial, uint32_t id, uint16_t leader)
{
    struct edit edit = {map_draft(trial->desk.map), .error = &trial->desk.error};
    edit.map->mark.version++;
    struct partition value = {
        .id = id, .leader = leader, .follower_count = 2, .followers = {(leader + 1) % 3, (leader + 2) % 3}};
    assert_true(edit_partition(&edit, edit_table(&edit, desk_table(&trial->desk, "t")->id), &value));
    shared_unref(trial->desk.map);
    trial->desk.map = edit.map;
}

static struct trial *trial_start(void **state, enum row_kind kind, uint32_t keys)
{
    struct trial *trial = *state = g_new0(struct trial, 1);
    desk_open(&trial->desk, 0);
    for (int slot = A1; slot <= A3; slot++)
        agent_set(trial, slot, true);
    assert_true(desk_create(&trial->desk, "t", "{'scheme':'range','splits':['m'],'replicas':1}"));
    leader_set(trial, 0, A1);
    leader_set(trial, 1, A1);
    trial->op.kind = kind;
    trial->groups[0] = (struct row_group){slice_text("a"), &trial->op, 1};
    trial->groups[1] = (struct row_group){slice_text("z"), &trial->op, 1};
    trial->request = (struct row_request){slice_text("t"), ANY_TABLE, .writing = kind == ROW_PUT,
                                          .groups = trial->groups, .count = keys};
    row_call_init(&trial->call, &trial->request, DEADLINE_MS);
    return trial;
}

static int trial_end(void **state)
{
    g_autofree struct trial *trial = *state;
    row_call_step(&trial->call, trial->desk.map, DEADLINE_MS);
    row_request_clear(&trial->request);
    desk_close(&trial->desk);
    return 0;
}

static enum row_step step(struct trial *trial)
{
    return row_call_step(&trial->call, trial->desk.map, trial->now_ms);
}

/* The one send of the next round, after any pause. It has begun to go out. */
static struct row_send *sent_to(struct trial *trial, uint16_t slot)
{
    enum row_step next = step(trial);
    if (next == ROW_STEP_PAUSE) {
        assert_in_range(trial->call.resume_ms - trial->now_ms, 1, 50);
        trial->now_ms = trial->call.resume_ms;
        next = step(trial);
    }
    assert_int_equal(next, ROW_STEP_SEND);
    assert_int_equal(trial->call.send_count, 1);
    assert_string_equal(trial->call.sends->address, addresses[slot]);
    trial->call.sends->transmissions = 1;
    return trial->call.sends;
}

static void answer(struct row_send *send, struct row_group result)
{
    row_results_put(&send->reply, &(struct row_request){.groups = &result, .count = 1});
    row_call_answered(send, 200, NULL);
}

static void lose(struct row_send *send)
{
    row_call_answered(send, 0, "timed out");
}

/* The request id as its receiver reads it, in base64. */
static char *id_of(const struct row_send *send)
{
    struct row_request read;
    struct error error;
    assert_true(row_request_read(buf_slice(&send->body), true, &read, &error));
    char *id = g_base64_encode(read.id.data, read.id.len);
    row_request_clear(&read);
    return id;
}

static void assert_fails(struct trial *trial, enum error_code code)
{
    assert_int_equal(step(trial), ROW_STEP_END);
    assert_int_equal(trial->groups[0].verdict, ROW_FAILED);
    assert_int_equal(trial->groups[0].code, code);
}

static void a_write_goes_to_a_new_leader_at_once_under_one_minted_id(void **state)
{
    struct trial *trial = trial_start(state, ROW_PUT, 1);
    struct row_send *send = sent_to(trial, A1);
    g_autofree char *first = id_of(send);
    assert_string_not_equal(first, "");
    leader_set(trial, 1, A2);
    assert_false(row_send_is_overtaken(send, trial->desk.map));
    leader_set(trial, 0, A2);
    assert_true(row_send_is_overtaken(send, trial->desk.map));
    row_call_abandoned(send);

    send = sent_to(trial, A2);
    g_autofree char *second = id_of(send);
    assert_string_equal(first, second);
    assert_int_equal(trial->now_ms, 0);
    answer(send, (struct row_group){.verdict = ROW_DONE});
    assert_int_equal(step(trial), ROW_STEP_END);
    assert_int_equal(trial->groups[0].verdict, ROW_DONE);
    assert_int_equal(trial->request.id.len, 0);
}

static void a_send_is_kept_while_any_of_its_keys_stay(void **state)
{
    struct trial *trial = trial_start(state, ROW_PUT, 2);
    struct row_send *send = sent_to(trial, A1);
    leader_set(trial, 0, A2);
    assert_false(row_send_is_overtaken(send, trial->desk.map));
    leader_set(trial, 1, A3);
    assert_true(row_send_is_overtaken(send, trial->desk.map));
}

static void a_hint_is_not_overtaken_by_an_older_map(void **state)
{
    struct trial *trial = trial_start(state, ROW_PUT, 1);
    row_group_moved(trial->groups, trial->desk.map->mark.version + 2, addresses[A3]);
    struct row_send *send = sent_to(trial, A3);
    leader_set(trial, 0, A2);
    assert_false(row_send_is_overtaken(send, trial->desk.map));
    leader_set(trial, 0, A3);
    assert_false(row_send_is_overtaken(send, trial->desk.map));
    leader_set(trial, 0, A1);
    assert_true(row_send_is_overtaken(send, trial->desk.map));
}

static void a_write_with_no_id_at_all_is_sent_once(void **state)
{
    struct trial *trial = trial_start(state, ROW_PUT, 1);
    trial->call.has_spare_id = false;
    struct row_send *send = sent_to(trial, A1);
    assert_int_equal(send->timeout_ms, DEADLINE_MS);
    leader_set(trial, 0, A2);
    assert_false(row_send_is_overtaken(send, trial->desk.map));
    lose(send);
    assert_fails(trial, ERR_OUTCOME_UNKNOWN);
}

static void a_local_doubt_is_not_retried_under_a_minted_id(void **state)
{
    struct trial *trial = trial_start(state, ROW_PUT, 2);
    row_group_fail(&trial->groups[0], &(struct error){ERR_OUTCOME_UNKNOWN, "deposed"});
    leader_set(trial, 1, A2);
    lose(sent_to(trial, A2));
    answer(sent_to(trial, A2), (struct row_group){.verdict = ROW_DONE});
    assert_fails(trial, ERR_OUTCOME_UNKNOWN);
    assert_int_equal(trial->groups[1].verdict, ROW_DONE);
}

static void too_few_copies_is_final(void **state)
{
    struct trial *trial = trial_start(state, ROW_PUT, 1);
    answer(sent_to(trial, A1), (struct row_group){.verdict = ROW_FAILED, ERR_TOO_FEW_COPIES});
    assert_fails(trial, ERR_TOO_FEW_COPIES);
}

static void an_abandoned_write_stays_in_doubt_after_a_refusal(void **state)
{
    struct trial *trial = trial_start(state, ROW_PUT, 1);
    struct row_send *send = sent_to(trial, A1);
    leader_set(trial, 0, A2);
    row_call_abandoned(send);
    answer(sent_to(trial, A2), (struct row_group){.verdict = ROW_FAILED, ERR_TOO_FEW_COPIES});
    assert_fails(trial, ERR_OUTCOME_UNKNOWN);
}

static void a_plain_read_keeps_to_the_leader_with_short_pauses(void **state)
{
    struct trial *trial = trial_start(state, ROW_GET, 1);
    agent_set(trial, A1, false);
    leader_set(trial, 0, A1);
    for (int i = 0; i < 50; i++)
        lose(sent_to(trial, A1));
    trial->now_ms = DEADLINE_MS;
    assert_fails(trial, ERR_UNAVAILABLE);
}

static void a_stale_read_tries_each_copy_with_growing_patience(void **state)
{
    struct trial *trial = trial_start(state, ROW_GET, 1);
    trial->request.allow_stale = true;
    for (int i = 0; i < 7; i++) {
        struct row_send *send = sent_to(trial, i % 3);
        assert_int_equal(send->timeout_ms, 250 << i / 3);
        assert_false(row_send_is_overtaken(send, trial->desk.map));
        lose(send);
    }
    answer(sent_to(trial, A2), (struct row_group){.verdict = ROW_DONE, .stale = true});
    assert_int_equal(step(trial), ROW_STEP_END);
    assert_true(trial->groups[0].stale);
}

static void a_stale_read_skips_dead_copies_and_outlives_a_dead_hint(void **state)
{
    struct trial *trial = trial_start(state, ROW_GET, 1);
    trial->request.allow_stale = true;
    agent_set(trial, A1, false);
    leader_set(trial, 0, A1);
    lose(sent_to(trial, A2));
    struct row_group moved = {0};
    row_group_moved(&moved, trial->desk.map->mark.version + 1, addresses[A1]);
    answer(sent_to(trial, A3), moved);
    buf_free(&moved.data);
    lose(sent_to(trial, A1));
    lose(sent_to(trial, A3));
    sent_to(trial, A2);
}

#define TRIAL(test) cmocka_unit_test_teardown(test, trial_end)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TRIAL(a_write_goes_to_a_new_leader_at_once_under_one_minted_id),
        TRIAL(a_send_is_kept_while_any_of_its_keys_stay),
        TRIAL(a_hint_is_not_overtaken_by_an_older_map),
        TRIAL(a_write_with_no_id_at_all_is_sent_once),
        TRIAL(a_local_doubt_is_not_retried_under_a_minted_id),
        TRIAL(too_few_copies_is_final),
        TRIAL(an_abandoned_write_stays_in_doubt_after_a_refusal),
        TRIAL(a_plain_read_keeps_to_the_leader_with_short_pauses),
        TRIAL(a_stale_read_tries_each_copy_with_growing_patience),
        TRIAL(a_stale_read_skips_dead_copies_and_outlives_a_dead_hint),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
