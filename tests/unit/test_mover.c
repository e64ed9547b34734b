/* The pure parts of moves between users' own stores: passages, verdicts, badges, reopening and batches. */
#include "agent/mover/badge.h"
#include "agent/mover/verdict.h"
#include "directory/ops/operation.h"
#include "tests/support/desk.h"
#include "tests/support/shape.h"

static void agents_open(struct desk *desk, const char *definition)
{
    desk_open(desk, 0);
    for (uint64_t i = 1; i <= 3; i++)
        desk_register(desk, &(struct agent){{.id = textf("a%d", (int)i), .address = "here", .live = true},
                                            STORE_EXEC,
                                            WEIGHT_UNIT,
                                            i});
    assert_true(desk_create(desk, "t", definition));
}

/* Keys x and y on a1 and a2, both on their way to a3. */
static void two_sources_open(struct desk *desk)
{
    agents_open(desk, "{'scheme':'directory'}");
    assert_true(desk_import(desk, "t", "key,agent\nx,a1\ny,a2\n"));
    assert_true(desk_import(desk, "t", "key,agent\nx,a3\ny,a3\n"));
    assert_true(desk_commit(desk, (struct command){decide_advance}, NULL));
}

static const struct transfer *transfer_of(const struct desk *desk)
{
    const struct table *table = desk_table(desk, "t");
    return table_transfer_count(table) ? table->transfers->at[0] : NULL;
}

/* As the agent that is its source would note it. */
static json_t *passage_from(const struct desk *desk, const char *source)
{
    const struct transfer *transfer = transfer_of(desk);
    g_autoptr(json_t) passages = passages_json(desk->map, desk_table(desk, "t"), transfer);
    json_t *passage = json_incref(shape_find(passages, "{'source':{'id':'%s'}}", source));
    assert_non_null(passage);
    json_object_update_new(passage,
                           json_pack("{s:o,s:i,s:I}", "cluster", word_json(desk->map->mark.cluster),
                                     "transfer", transfer->id, "attempt", (json_int_t)transfer->attempt));
    return passage;
}

static void report(struct desk *desk, const char *agent, const char *state, uint64_t version)
{
    const struct transfer *transfer = transfer_of(desk);
    g_autoptr(json_t) body = json_pack("{s:s,s:s,s:i,s:i,s:I,s:I}", "agent", agent, "state", state, "table",
                                       desk_table(desk, "t")->id, "transfer", transfer->id, "attempt",
                                       (json_int_t)transfer->attempt, "version", (json_int_t)version);
    assert_true(desk_commit(desk, (struct command){decide_report, .body = body}, NULL));
}

static void all_report(struct desk *desk, const char *state)
{
    report(desk, "a1", state, desk->map->mark.version);
    report(desk, "a2", state, desk->map->mark.version);
}

static void test_passages_leave_out_keys_that_are_pinned_elsewhere(void **state)
{
    (void)state;
    AUTO_DESK desk;
    agents_open(&desk, "{'scheme':'range','splits':['g','p']}");
    assert_true(desk_import(&desk, "t", "key,partition\nh,1\nq,2\n"));
    const struct table *table = desk_table(&desk, "t");
    g_autoptr(json_t) range = passages_json(
        desk.map, table,
        &(struct transfer){
            .kind = TRANSFER_RANGE, .partition = 2, .from = slice_text("c"), .to = slice_text("r")});
    REQUIRE_SHAPE(range,
                  "[{'source':{'id':'%s'},'keys':[],'ranges':[{'from':'c','to':'g'}],'except':[]},"
                  "{'source':{'id':'%s'},'keys':[],'ranges':[{'from':'g','to':'p'}],'except':['h']}]",
                  desk_leader(&desk, "t", 0), desk_leader(&desk, "t", 1));
    g_autoptr(json_t) whole =
        passages_json(desk.map, table, &(struct transfer){.kind = TRANSFER_MERGE, .partition = 2, .into = 0});
    REQUIRE_SHAPE(whole, "[{'target':{'id':'%s'},'keys':[],'ranges':[{'from':'p','to':null}],'except':[]}]",
                  desk_leader(&desk, "t", 0));
}

static void test_rows_are_dropped_only_on_proof(void **state)
{
    (void)state;
    AUTO_DESK desk;
    two_sources_open(&desk);
    g_autoptr(json_t) passage = passage_from(&desk, "a1");
    g_autoptr(json_t) other = passage_from(&desk, "a2");
    assert_true(passages_overlap(passage, passage));
    assert_false(passages_overlap(passage, other));
    all_report(&desk, "ready");
    assert_int_equal(verdict_reach(desk.map, passage, SIDE_TARGET), VERDICT_WAIT);

    report(&desk, "a2", "broken", 0);
    assert_int_equal(verdict_reach(desk.map, passage, SIDE_SOURCE), VERDICT_ABORT);
    assert_int_equal(verdict_reach(desk.map, passage, SIDE_TARGET), VERDICT_ABORT);
    AUTO_MAP older = shared_ref(desk.map);
    report(&desk, "a2", "broken", 0);
    g_autoptr(json_t) last = passage_from(&desk, "a1");
    all_report(&desk, "ready");
    all_report(&desk, "drained");
    assert_int_equal(verdict_reach(desk.map, last, SIDE_SOURCE), VERDICT_DROP);
    assert_int_equal(verdict_reach(desk.map, last, SIDE_TARGET), VERDICT_ACTIVATE);
    assert_int_equal(verdict_reach(older, last, SIDE_TARGET), VERDICT_WAIT);

    json_object_set_new(other, "cluster", word_json(desk.map->mark.cluster + 1));
    assert_int_equal(verdict_reach(desk.map, other, SIDE_SOURCE), VERDICT_WAIT);
    assert_true(desk_commit(&desk, (struct command){decide_drop_table, .name = slice_text("t")}, NULL));
    assert_int_equal(verdict_reach(desk.map, last, SIDE_SOURCE), VERDICT_KEEP);
    assert_int_equal(verdict_reach(desk.map, last, SIDE_TARGET), VERDICT_KEEP);
}

static void test_reports_from_before_a_reopening_do_not_count(void **state)
{
    (void)state;
    AUTO_DESK desk;
    two_sources_open(&desk);
    all_report(&desk, "ready");
    uint64_t attempt = transfer_of(&desk)->attempt, first_round = desk.map->mark.version;
    report(&desk, "a1", "drained", first_round);
    report(&desk, "a1", "blocked", first_round);
    report(&desk, "a1", "ready", first_round);
    report(&desk, "a2", "ready", desk.map->mark.version);
    assert_false(transfer_of(&desk)->closing);

    report(&desk, "a1", "ready", desk.map->mark.version);
    report(&desk, "a1", "drained", first_round);
    report(&desk, "a2", "drained", desk.map->mark.version);
    assert_true(transfer_of(&desk) && transfer_of(&desk)->closing && transfer_of(&desk)->attempt == attempt);
    report(&desk, "a1", "drained", desk.map->mark.version);
    assert_null(transfer_of(&desk));
    assert_string_equal(desk_leader(&desk, "t", desk_place(&desk, "t", "x")), "a3");
}

static void test_a_move_that_is_always_blocked_ends(void **state)
{
    (void)state;
    AUTO_DESK desk;
    two_sources_open(&desk);
    for (int round = 0; round < 100 && transfer_of(&desk); round++) {
        all_report(&desk, "ready");
        report(&desk, "a1", "blocked", desk.map->mark.version);
    }
    assert_true(desk.outcome.failed);
    assert_string_equal(desk_leader(&desk, "t", desk_place(&desk, "t", "x")), "a1");
}

static void test_a_badge_refuses_other_maps_and_stores(void **state)
{
    (void)state;
    AUTO_DESK desk;
    two_sources_open(&desk);
    struct error error;
    AUTO_MAP older = shared_ref(desk.map);
    struct badge badge = {1, .proven = transfer_of(&desk)->attempt}, restored = {1}, read;
    all_report(&desk, "ready");
    all_report(&desk, "drained");
    assert_true(lineage_sign(&desk.map->lineage, (struct signature){desk.map->mark.version - 1, 7}, &error));
    badge_advance(&badge, desk.map);
    g_autoptr(json_t) note = badge_json(&badge, "a1");
    assert_false(badge_read(note, "a2", &read, &error));
    assert_true(badge_read(note, "a1", &read, &error));
    assert_true(badge_admits(&read, desk.map, &error) && badge_is_sound(&read, desk.map, "a1", &error));
    assert_false(badge_admits(&read, older, &error));
    assert_false(badge_is_sound(&read, desk.map, "a2", &error));
    assert_true(badge_is_outdated(&restored, desk.map, "a1"));

    struct map *fork = map_draft(older);
    fork->mark.version = desk.map->mark.version + 10;
    assert_true(lineage_sign(&fork->lineage, (struct signature){older->mark.version + 1, 8}, &error));
    assert_false(badge_admits(&read, fork, &error));
    shared_unref(fork);
    assert_null(note_read("{\"format\":2}", &error));
}

static void test_a_rebalance_cuts_batches_once(void **state)
{
    (void)state;
    AUTO_DESK desk;
    agents_open(&desk, "{'scheme':'directory'}");
    g_autoptr(GString) file = g_string_new("key,partition\n");
    for (int i = 0; i < 20000; i++)
        g_string_append_printf(file, "k%d,0\n", i);
    assert_true(desk_import(&desk, "t", file->str));
    for (int round = 0; round < 2; round++) {
        assert_true(desk_commit(&desk, (struct command){decide_rebalance, .actor = "test"}, NULL));
        assert_true(desk_commit(&desk, (struct command){decide_cancel, .id = desk.outcome.operation}, NULL));
        const struct table *table = desk_table(&desk, "t");
        assert_int_equal(table->partition_count, 22);
        const struct partition *partition;
        PAGED_EACH (partition, table->partitions)
            assert_int_equal(partition->pin_count,
                             partition->leader == table_partition(table, 0)->leader ? 1000 : 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_passages_leave_out_keys_that_are_pinned_elsewhere),
        cmocka_unit_test(test_rows_are_dropped_only_on_proof),
        cmocka_unit_test(test_reports_from_before_a_reopening_do_not_count),
        cmocka_unit_test(test_a_move_that_is_always_blocked_ends),
        cmocka_unit_test(test_a_badge_refuses_other_maps_and_stores),
        cmocka_unit_test(test_a_rebalance_cuts_batches_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
