/* Marks on keys: deciding on them, storing them, and what an owner makes of them. */
#include "agent/replica/ownership.h"
#include "router/map/marks.h"
#include "tests/support/check.h"
#include "tests/support/desk.h"

static bool mark(struct desk *desk, const char *key, const char *body)
{
    return desk_key(desk, decide_mark, "t", key, body);
}

static bool unmark(struct desk *desk, const char *key)
{
    return desk_commit(desk, (struct command){decide_mark, .name = slice_text("t"), .key = slice_text(key)},
                       NULL);
}

static bool change_try(struct desk *desk, const struct buf *change)
{
    struct map *draft = map_draft(desk->map);
    bool applied = change_apply(draft, buf_slice(change), false, &desk->error);
    shared_unref(draft);
    return applied;
}

static void a_mark_changes_nothing_else(void **state)
{
    (void)state;
    AUTO_DESK desk;
    desk_open(&desk, 1);
    assert_true(desk_create(&desk, "t", "{'partitions':1,'key_type':'int'}"));
    AUTO_MAP before = shared_ref(desk.map);
    assert_true(mark(&desk, "7", "{'mark':'offline'}"));
    const struct table *table = desk_table(&desk, "t"), *old = map_table(before, slice_text("t"));
    assert_int_equal(key_mark_of(table, slice_text("7")), PARTDIR_MARK_OFFLINE);
    assert_int_equal(key_mark_of(old, slice_text("7")), PARTDIR_MARK_NONE);
    assert_int_equal(table->pins.count, 0);
    assert_ptr_equal(table->partitions, old->partitions);

    assert_true(mark(&desk, "7", "{'mark':'offline'}"));
    assert_true(unmark(&desk, "8"));
    assert_int_equal(desk.map->mark.version, before->mark.version + 1);
    assert_refused(&desk, mark(&desk, "7", "{'mark':'closed'}"), ERR_BAD_REQUEST, "read_only or offline");
    assert_refused(&desk, mark(&desk, "7", "{}"), ERR_BAD_REQUEST, "read_only or offline");
    assert_refused(&desk, mark(&desk, "x", "{'mark':'offline'}"), ERR_BAD_KEY, "x");

    AUTO_BUF change = {0};
    change_key_mark(&change, desk_table(&desk, "t")->id, slice_text("12345678"), PARTDIR_MARK_OFFLINE + 1);
    assert_refused(&desk, change_try(&desk, &change), ERR_CORRUPT, "mark is unknown");
}

static void marks_are_limited(void **state)
{
    (void)state;
    AUTO_DESK desk;
    desk_open(&desk, 1);
    assert_true(desk_create(&desk, "t", "{'scheme':'directory'}"));
    for (unsigned i = 0; i < MARKS_MAX; i++)
        assert_true(mark(&desk, textf("k%u", i), "{'mark':'read_only'}"));
    assert_refused(&desk, mark(&desk, "more", "{'mark':'offline'}"), ERR_CONFLICT, "the limit");
    assert_true(mark(&desk, "k1", "{'mark':'offline'}"));

    AUTO_BUF bytes = {0};
    snapshot_encode(desk.map, &bytes);
    AUTO_MAP loaded = snapshot_decode(desk.roster, buf_slice(&bytes), 4096, &desk.error);
    assert_int_equal(map_table(loaded, slice_text("t"))->marks.count, MARKS_MAX);
    assert_true(unmark(&desk, "k2"));
    assert_true(mark(&desk, "more", "{'mark':'offline'}"));
}

static void an_owner_refuses_unless_the_sender_knows_better(void **state)
{
    (void)state;
    AUTO_DESK desk;
    desk_open(&desk, 0);
    desk_register(&desk, &(struct agent){{"b1", "127.0.0.1:1", .live = true}, STORE_BUILTIN, WEIGHT_UNIT, 1});
    assert_true(desk_create(&desk, "t", "{'partitions':1,'replicas':1}"));
    assert_true(mark(&desk, "r", "{'mark':'read_only'}"));
    assert_true(mark(&desk, "o", "{'mark':'offline'}"));
    static const struct {
        const char *key;
        bool writing;
        unsigned ahead;
        enum ownership expected;
        enum error_code code;
    } cases[] = {
        {"r", false, 0, OWNERSHIP_OURS},
        {"r", true, 0, OWNERSHIP_ANSWERED, ERR_KEY_READ_ONLY},
        {"o", false, 0, OWNERSHIP_ANSWERED, ERR_KEY_OFFLINE},
        {"o", true, 0, OWNERSHIP_ANSWERED, ERR_KEY_OFFLINE},
        {"o", true, 1, OWNERSHIP_AWAITED},
        {"other", true, 1, OWNERSHIP_OURS},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        struct row_request request = {slice_text("t"), desk_table(&desk, "t")->id,
                                      desk.map->mark.version + cases[i].ahead, .writing = cases[i].writing};
        struct row_group group = {slice_text(cases[i].key)};
        struct key_room room;
        struct place place;
        assert_int_equal(ownership_check(desk.map, 0, &request, &group, false, &room, &place),
                         cases[i].expected);
        assert_int_equal(group.code, cases[i].code);
        buf_free(&group.data);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_mark_changes_nothing_else),
                                       cmocka_unit_test(marks_are_limited),
                                       cmocka_unit_test(an_owner_refuses_unless_the_sender_knows_better)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
