/* Stored formats, damaged input, and what a router will and will not follow. */
#include "directory/maplog/nodes.h"
#include "router/feed/follower.h"
#include "tests/support/crew.h"

#define LIST_TABLE "{'store':'none','scheme':'list','lists':[['NO'],['DE']],'default':0}"

static void sample_open(struct desk *desk)
{
    crew_open(desk, "012-");
    desk_agent(desk, "a1", WEIGHT_UNIT);
    desk_agent(desk, "a2", WEIGHT_UNIT);
    assert_true(desk_create(desk, "h", "{'store':'none','partitions':3}"));
    assert_true(desk_create(desk, "r", "{'store':'none','scheme':'range','key_type':'int','splits':[10]}"));
    assert_true(desk_create(desk, "l", LIST_TABLE));
    assert_true(desk_key(desk, decide_pin, "h", "acme", "{'agent':'a2'}"));
    assert_true(desk_create(desk, "t", "{'store':'builtin','partitions':2}"));
    crew_set(desk, 0, "ab/c");
    crew_set(desk, 1, "bcd");
    assert_true(desk_partition(desk, decide_change_table, "t", 0, "{'replicas':4,'min_in_sync':3}"));
    assert_true(desk_partition(desk, decide_move, "t", 0, "{'agent':'d'}"));
    crew_report(desk, desk->outcome.operation, 'a', "ready");
}

static GBytes *base64_bytes(const char *text)
{
    gsize len;
    guchar *bytes = g_base64_decode(text, &len);
    return g_bytes_new_take(bytes, len);
}

/* These bytes are format 1, and every later release must read them: a snapshot of sample_open()'s map,
 * and the log entry that then splits partition 1 of "r" at 20. Never regenerate them. */
static void format_1_still_opens(void **state)
{
    (void)state;
    g_autoptr(GBytes) snapshot = base64_bytes(
        "ARIAAAABNBIAAAAAAAAQliH7GN2uhpkC6QEAAAEAHQFhCzEyNy4wLjAuMToxAAEwAegHAQEAAAAAAAAADQAAAQEdAWILMTI3"
        "LjAuMC4xOjEAATEB6AcBAQAAAAAAAAANAQABAh0BYwsxMjcuMC4wLjE6MQABMgHoBwEBAAAAAAAAAA0CAAEDHAFkCzEyNy4w"
        "LjAuMToxAAAB6AcBAQAAAAAAAAANAwABBBUCYTELMTI3LjAuMC4xOjEAAADoBwENBAABBRUCYTILMTI3LjAuMC4xOjEAAADo"
        "BwENBQADAAFoAAAAAAABAQF7nDews26WBwMGAAAKBwcAAAQGAAEKBwcAAAUGAAIHBwcAAAQIAAMAAAhVVVVVVVVVVgEIqqqq"
        "qqqqqqsCDAAAEgABCwABCARhY21lAgoAAwEBcgIAAQAAAQEB04DQIHCEtxwCBgEACAgIAAAFBgEBCAgIAAAECAECAAAIgAAA"
        "AAAAAAoBDAEAEgEAAwIBbAMAAAAAAQEBBqMKglSSeTcCBgIACQkJAAAFBgIBCQkJAAAECAIBAAAMAgASAgALAgIMAkRFAgkA"
        "Ak5PAQkAAwMBdAAAAAABBAID13qEJc+repgCBgMACwsMAQEAAQIGAwELCw0CAAECAwgDAgAACIAAAAAAAAAAAQwDAA4DAAMP"
        "AAAAAwEAAAASAwEFBAMIAAAAsYZ3ZPcYvuM=");
    g_autoptr(GBytes) node = base64_bytes(
        "ATQSAAAAAAAAEJYh+xjdroaZsvjICuFCJ7cHAAAAAAAAAAAAABoEAxd7ImlkIjozLCJzdGF0ZSI6ImRvbmUifQYBAgAAAAAA"
        "BAkBAQIIgAAAAAAAABQ=");
    AUTO_DESK desk;
    desk_open(&desk, 0);
    AUTO_MAP loaded = snapshot_decode(desk.roster, bytes_slice(snapshot), 64, &desk.error);
    struct entry entry;
    assert_non_null(loaded);
    assert_true(entry_read(bytes_slice(node), &entry, &desk.error));
    assert_true(ledger_apply(desk.ledger, entry.notes, &desk.error));
    shared_unref(desk.map);
    assert_non_null(desk.map = change_frame_follow(loaded, &entry.frame, &desk.error));

    assert_int_equal(desk.map->mark.version, 17);
    assert_int_equal(ledger_last_operation(desk.ledger), 3);
    assert_string_equal(desk_leader(&desk, "h", desk_place(&desk, "h", "acme")), "a2");
    assert_int_equal(desk_place(&desk, "r", "19"), 1);
    assert_int_equal(desk_place(&desk, "r", "20"), 2);
    assert_int_equal(desk_place(&desk, "l", "DE"), 1);
    assert_int_equal(desk_place(&desk, "l", "FR"), 0);
    assert_true(desk_create(&desk, "l", LIST_TABLE));

    const struct table *table = desk_table(&desk, "t");
    const struct transfer *transfer = table_transfer(table, 0);
    assert_memory_equal(&table->def.copies, (&(struct redundancy){4, 2, 3}), sizeof table->def.copies);
    assert_copies(&desk, 0, "ab/c");
    assert_copies(&desk, 1, "bcd");
    assert_int_equal(table_partition(table, 0)->term, 12);
    assert_true(transfer && transfer->kind == TRANSFER_PARTITION && transfer->agent == 3 &&
                transfer->closing);
    assert_int_equal(transfer->attempt, 15);
}

static void any_damage_to_a_snapshot_is_noticed(void **state)
{
    (void)state;
    AUTO_DESK desk;
    AUTO_BUF bytes = {0};
    sample_open(&desk);
    snapshot_encode(desk.map, &bytes);
    for (size_t at = 0; at < bytes.len; at++) {
        assert_null(snapshot_decode(desk.roster, slice_of(bytes.data, at), bytes.len, &desk.error));
        for (unsigned bit = 0; bit < 8; bit++) {
            bytes.data[at] ^= 1U << bit;
            assert_null(snapshot_decode(desk.roster, buf_slice(&bytes), bytes.len, &desk.error));
            bytes.data[at] ^= 1U << bit;
        }
    }
    bytes.data[FRAME_HEADER] = MAP_FORMAT + 1;
    assert_refused(&desk, snapshot_decode(desk.roster, buf_slice(&bytes), 9, &desk.error), ERR_UNSUPPORTED,
                   "format 2");
}

/* Whatever bytes it is given, a change is refused or leaves a map on which every key can be routed. */
static void mutated_changes_never_break_the_map(void **state)
{
    (void)state;
    AUTO_DESK desk;
    AUTO_BUF good = {0};
    sample_open(&desk);
    change_partition(&good, 0, &(struct partition){.id = 3, .leader = 1, .follower_count = 1});
    change_move_spans(&good, 0, 1, 3, (struct slice){0});
    change_move_pins(&good, 0, 1, 3, (struct slice){0});
    change_drop_partition(&good, 0, 1);
    change_pin(&good, 2, slice_text("SE"), 1);
    change_table(&good, 4, &(struct definition){SCHEME_MODULO, .name = "m"}, 0);
    change_partition(&good, 4, &(struct partition){0});
    change_spans(&good, 4, &(struct span){0}, 1);
    g_autoptr(GRand) random = g_rand_new_with_seed(5);
    unsigned accepted = 0;
    for (unsigned round = 0; round < 20000; round++) {
        g_autofree uint8_t *bytes = g_memdup2(good.data, good.len);
        for (unsigned i = 0; i < round % 4; i++)
            bytes[g_rand_int_range(random, 0, (int32_t)good.len)] =
                (uint8_t)(g_rand_int(random) % (i ? 256 : 14));
        struct map *draft = map_draft(desk.map);
        bool ok = change_apply(draft, slice_of(bytes, good.len), false, &desk.error);
        assert_true(ok || round % 4);
        const struct table *table;
        PAGED_EACH (table, ok ? draft->tables : NULL) {
            for (const char *const *key = (const char *const[]){"acme", "SE", "DE", "5", "77", NULL}; *key;
                 key++) {
                struct placement placement = table_place(table, slice_text(*key));
                if (placement.status == PARTDIR_OK)
                    assert_non_null(map_leader(draft, table_partition(table, placement.partition)));
            }
        }
        accepted += ok && round % 4;
        shared_unref(draft);
    }
    assert_in_range(accepted, 100, 10000);
}

static bool take(struct desk *desk, const struct map *held, struct slice bytes, struct follower_step *step)
{
    struct snapshot_reader reader = {desk->roster};
    struct frame frame;
    bool ok = true;
    while (ok && frame_next(&bytes, &frame))
        ok = follower_take(&reader, held, &frame, step, &desk->error);
    shared_unref(snapshot_finish(&reader));
    return ok;
}

static void a_router_follows_only_its_own_history(void **state)
{
    (void)state;
    AUTO_DESK desk;
    AUTO_DESK fork;
    AUTO_BUF old = {0};
    AUTO_BUF beat = {0};
    struct follower_step step = {0};
    sample_open(&desk);
    sample_open(&fork);
    AUTO_MAP start = shared_ref(desk.map);
    snapshot_encode(start, &old);
    assert_true(desk_key(&desk, decide_pin, "h", "x", "{'partition':0}"));
    assert_true(desk_key(&fork, decide_pin, "h", "x", "{'partition':1}"));

    assert_refused(&desk, take(&desk, desk.map, buf_slice(&old), &step), ERR_BEHIND, "older");
    assert_refused(&desk, take(&desk, desk.map, buf_slice(&desk.frame), &step), ERR_BEHIND, "older");
    frame_put_beat(&beat, fork.map->mark, false, 1);
    assert_refused(&desk, take(&desk, desk.map, buf_slice(&beat), &step), ERR_FOREIGN_MAP, "forked");
    assert_true(take(&desk, start, buf_slice(&beat), &step));
    assert_false(step.caught_up);
    assert_true(take(&desk, fork.map, buf_slice(&beat), &step));
    assert_true(step.caught_up);

    assert_true(desk_key(&fork, decide_unpin, "h", "x", NULL));
    assert_refused(&desk, take(&desk, desk.map, buf_slice(&fork.frame), &step), ERR_FOREIGN_MAP, "forked");
    assert_refused(&desk, take(&desk, start, buf_slice(&fork.frame), &step), ERR_CORRUPT, "does not follow");
    frame_put_beat(&beat, (struct mark){99, 100}, false, 1);
    assert_refused(&desk, take(&desk, start, buf_slice(&beat), &step), ERR_FOREIGN_MAP, "cluster");
}

static bool decide_signature(struct draft *draft, const struct command *command, struct outcome *outcome,
                             struct error *error)
{
    (void)outcome, (void)error;
    change_signature(&draft->change, (struct signature){draft->map->mark.version, command->id});
    return true;
}

static void a_snapshot_of_a_longer_fork_is_refused(void **state)
{
    (void)state;
    AUTO_DESK desk;
    AUTO_DESK fork;
    AUTO_BUF ahead = {0};
    struct follower_step step = {0};
    sample_open(&desk);
    sample_open(&fork);
    AUTO_MAP common = shared_ref(desk.map);
    assert_true(desk_key(&desk, decide_pin, "h", "x", "{'partition':0}"));
    for (uint64_t writer = 1; writer <= 3; writer++)
        assert_true(desk_commit(&fork, (struct command){decide_signature, .id = writer}, NULL));
    snapshot_encode(fork.map, &ahead);
    assert_refused(&desk, take(&desk, desk.map, buf_slice(&ahead), &step), ERR_FOREIGN_MAP, "forked");
    assert_true(take(&desk, common, buf_slice(&ahead), &step));
    assert_true(step.next && step.next->lineage->count == 3);
    shared_unref(step.next);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_snapshot_of_a_longer_fork_is_refused),
        cmocka_unit_test(format_1_still_opens),
        cmocka_unit_test(any_damage_to_a_snapshot_is_noticed),
        cmocka_unit_test(mutated_changes_never_break_the_map),
        cmocka_unit_test(a_router_follows_only_its_own_history),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
