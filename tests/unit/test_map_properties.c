/* Random commands on every kind of table. After each commit, the map must be whole, and the same whether it
 * was reached by changes, by a snapshot, or by events. */
#include "router/feed/follower.h"
#include "router/map/diff.h"
#include "router/map/marks.h"
#include "tests/support/desk.h"

enum { SEEDS = 18, STEPS = 120, KEYS = 1500, AGENTS = 4 };

static const char *const definitions[] = {
    "{'scheme':'hash','partitions':5}",
    "{'scheme':'hash','partitions':4,'hash':'md5','key_type':'int'}",
    "{'scheme':'modulo','partitions':6,'hash':'kafka'}",
    "{'scheme':'range','splits':['2','55']}",
    "{'scheme':'range','key_type':'int','splits':[300,900]}",
    "{'scheme':'list','lists':[['1','2'],['3'],[]],'default':2}",
    "{'scheme':'list','lists':[['1'],['2']]}",
    "{'scheme':'directory','partitions':3}",
    "{'scheme':'directory','assign':'random','key_type':'int'}",
};

struct run {
    struct desk desk;
    GRand *random;
    struct map *follower;
    char keys[KEYS][8];
    uint32_t pins_by_events[KEYS];
    enum partdir_mark marks[KEYS], marks_by_events[KEYS];
    int touched; /* the one key that the last command may have moved; -1 for none, KEYS for any */
};

static uint32_t pick(struct run *run, uint32_t count)
{
    return (uint32_t)g_rand_int_range(run->random, 0, (int32_t)count);
}

static uint32_t pick_partition(struct run *run)
{
    const struct table *table = desk_table(&run->desk, "t");
    uint32_t id = pick(run, table->next_partition);
    return paged_next(table->partitions, &id) ? id : 0;
}

static void import_some(struct run *run)
{
    g_autoptr(GString) file = g_string_new(pick(run, 2) ? "key,agent\n" : "key,partition\n");
    bool by_agent = file->str[4] == 'a';
    for (uint32_t key = pick(run, KEYS), end = key + pick(run, KEYS); key < MIN(end, KEYS); key++)
        g_string_append_printf(file, by_agent ? "%u,a%u\n" : "%u,%u\n", key,
                               by_agent ? 1 + key % 2 : pick_partition(run));
    desk_import(&run->desk, "t", file->str);
}

static void mark_set(struct run *run, uint32_t key, enum partdir_mark mark)
{
    g_autoptr(json_t) body = mark ? json_pack("{s:s}", "mark", key_mark_name(mark)) : NULL;
    struct command command = {decide_mark, .name = slice_text("t"), .key = slice_text(run->keys[key]),
                              .body = body};
    assert_true(desk_commit(&run->desk, command, NULL));
    run->marks[key] = mark;
    run->touched = -1;
}

/* Many of these are refused, which must then change nothing. */
static void command_random(struct run *run)
{
    struct desk *desk = &run->desk;
    uint32_t key = pick(run, pick(run, 2) ? 8 : KEYS), agent = 1 + pick(run, AGENTS),
             partition = pick_partition(run);
    g_autofree char *id = g_strdup_printf("a%u", agent);
    g_autofree char *target =
        pick(run, 2) ? g_strdup_printf("{'agent':'%s'}", id) : g_strdup_printf("{'partition':%u}", partition);
    g_autoptr(GPtrArray) running = ledger_list(desk->ledger, LEDGER_RUNNING);
    uint32_t kind = pick(run, 15);
    run->touched = kind < 3 ? (int)key : kind < 6 ? -1 : KEYS;
    if (kind < 3)
        desk_key(desk, (command_decide *[]){decide_pin, decide_unpin, decide_assign}[kind], "t",
                 run->keys[key], target);
    else if (kind == 3)
        desk_partition(desk, decide_split, "t", partition, "{}");
    else if (kind == 4)
        desk_partition(desk, decide_split, "t", desk_place(desk, "t", run->keys[key]), "{'at':'%u'}", key);
    else if (kind == 5)
        desk_agent(desk, id, pick(run, 3) * WEIGHT_UNIT);
    else if (kind == 6)
        desk_partition(desk, decide_move, "t", partition, "{'agent':'%s'}", id);
    else if (kind == 7)
        desk_commit(desk, (struct command){decide_failover, .prepared = (const char *[]){id, NULL}}, NULL);
    else if (kind == 8)
        import_some(run);
    else if (kind >= 12)
        mark_set(run, key, pick(run, PARTDIR_MARK_OFFLINE + 1));
    else if (running->len)
        desk_commit(desk, (struct command){decide_advance, .id = ((struct note *)running->pdata[0])->id},
                    NULL);
    else
        desk_partition(desk, decide_merge, "t", partition, "{'with':%u}", pick_partition(run));
}

static void assert_whole(const struct map *map, const struct table *table)
{
    g_autofree uint32_t *spans = g_new0(uint32_t, table->next_partition),
                        *pins = g_new0(uint32_t, table->next_partition);
    for (uint32_t i = 0; table->spans && i < table->spans->count; i++) {
        const struct span *span = &table->spans->at[i];
        assert_true(i ? slice_compare(span[-1].from, span->from) < 0 : !span->from.len);
        assert_non_null(table_partition(table, span->partition));
        spans[span->partition]++;
    }
    uint64_t total = 0, partitions = 0;
    struct pin_cursor cursor = {&table->pins};
    for (struct pin pin; pins_next(&cursor, &pin); total++) {
        assert_non_null(table_partition(table, pin.partition));
        pins[pin.partition]++;
    }
    const struct partition *partition;
    PAGED_EACH (partition, table->partitions) {
        assert_int_equal(partition->span_count, spans[partition->id]);
        assert_int_equal(partition->pin_count, pins[partition->id]);
        assert_non_null(map_leader(map, partition));
        partitions++;
    }
    assert_int_equal(total, table->pins.count);
    assert_int_equal(partitions, table->partition_count);
}

struct answer {
    struct placement placement;
    const char *owner;
    uint64_t epoch;
    char etag[ETAG_MAX];
    enum partdir_mark mark;
};

static struct answer answer_of(const struct map *map, const char *key)
{
    const struct table *table = map_table(map, slice_text("t"));
    struct answer answer = {table_place(table, slice_text(key)), "",
                            .mark = key_mark_of(table, slice_text(key))};
    if (answer.placement.status != PARTDIR_OK) {
        assert_null(table->spans);
        return answer;
    }
    const struct partition *partition = table_partition(table, answer.placement.partition);
    answer.owner = map_leader(map, partition)->owner.id;
    answer.epoch = partition->epoch;
    etag_write(answer.etag, table, answer.placement);
    return answer;
}

static bool on_frame(const struct frame *frame, void *context, struct error *error)
{
    struct run *run = context;
    struct follower_step step;
    assert_true(
        follower_take(&(struct snapshot_reader){run->desk.roster}, run->follower, frame, &step, error));
    shared_unref(run->follower);
    run->follower = step.next;
    return true;
}

static bool on_key(const struct difference *difference, void *context)
{
    const struct partdir_event *event = &difference->event;
    uint64_t key;
    assert_true(number_parse(slice_of(event->key, event->key_len), KEYS - 1, &key));
    struct run *run = context;
    if (event->kind == PARTDIR_EVENT_MARK) {
        assert_int_not_equal(run->marks_by_events[key], event->mark);
        run->marks_by_events[key] = event->mark;
        return true;
    }
    uint32_t *pin = &run->pins_by_events[key];
    /* An event always tells of a real change. */
    assert_int_equal(*pin == event->partition, event->kind == PARTDIR_EVENT_UNPIN);
    *pin = event->kind == PARTDIR_EVENT_PIN ? event->partition : PARTDIR_NO_PARTITION;
    return true;
}

static void assert_step(struct run *run, const struct map *before)
{
    struct error error;
    const struct map *map = run->desk.map;
    AUTO_BUF pending = {0};
    AUTO_BUF bytes = {0};
    assert_true(frames_feed(&pending, buf_slice(&run->desk.frame), on_frame, run, &error));
    snapshot_encode(map, &bytes);
    AUTO_MAP loaded = snapshot_decode(run->desk.roster, buf_slice(&bytes), 1 + pick(run, 5000), &error);
    assert_non_null(loaded);
    assert_memory_equal(&loaded->mark, &run->follower->mark, sizeof map->mark);
    const struct table *table = map_table(loaded, slice_text("t"));
    assert_whole(loaded, table);
    assert_whole(run->follower, map_table(run->follower, slice_text("t")));
    assert_int_equal(table->assign_cursor, desk_table(&run->desk, "t")->assign_cursor);
    map_diff(before, pick(run, 2) ? map : loaded,
             PARTDIR_EVENT_PIN | PARTDIR_EVENT_UNPIN | PARTDIR_EVENT_MARK, on_key, run);

    for (int i = 0; i < KEYS; i++) {
        struct answer was = answer_of(before, run->keys[i]), now = answer_of(run->follower, run->keys[i]);
        struct answer stored = answer_of(loaded, run->keys[i]);
        struct placement batched;
        table_place_batch(table, &(struct partdir_key){run->keys[i], strlen(run->keys[i])}, 1, &batched);
        assert_int_equal(batched.partition, now.placement.partition);
        assert_int_equal(now.mark, run->marks[i]);
        assert_int_equal(stored.mark, run->marks[i]);
        assert_int_equal(run->marks_by_events[i], run->marks[i]);
        assert_string_equal(stored.etag, now.etag);
        assert_string_equal(stored.owner, now.owner);
        assert_int_equal(stored.epoch, now.epoch);
        assert_int_equal(run->pins_by_events[i],
                         now.placement.pinned ? now.placement.partition : PARTDIR_NO_PARTITION);
        if (strcmp(was.owner, now.owner) != 0) {
            assert_true(run->touched == i || run->touched == KEYS);
            assert_true(!*now.owner || now.epoch == map->mark.version);
            assert_string_not_equal(was.etag, now.etag);
        }
    }
}

static void random_commands(void **state)
{
    (void)state;
    for (unsigned seed = 0; seed < SEEDS; seed++) {
        print_message("seed %u\n", seed);
        g_autofree struct run *run = g_new0(struct run, 1);
        g_autoptr(GRand) random = run->random = g_rand_new_with_seed(seed);
        desk_open(&run->desk, AGENTS - 1);
        assert_true(desk_create(&run->desk, "t", definitions[seed % G_N_ELEMENTS(definitions)]));
        for (unsigned i = 0; i < KEYS; i++) {
            g_snprintf(run->keys[i], sizeof run->keys[i], "%u", i);
            run->pins_by_events[i] = PARTDIR_NO_PARTITION;
        }
        run->follower = shared_ref(run->desk.map);
        map_diff(NULL, run->desk.map, PARTDIR_EVENT_PIN, on_key, run);
        for (unsigned step = 0; step < STEPS; step++) {
            AUTO_MAP before = shared_ref(run->desk.map);
            command_random(run);
            if (before != run->desk.map)
                assert_step(run, before);
        }
        assert_true(run->desk.map->mark.version > STEPS / 4);
        shared_unref(run->follower);
        desk_close(&run->desk);
    }
}

/* Unsorted entries with repeats and long keys, against a hash table; old versions must not change. */
static void pins_match_a_model(void **state)
{
    (void)state;
    enum { UNIVERSE = 6000 };
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    g_autofree char *letters = g_strnfill(UNIVERSE + PARTDIR_KEY_MAX, 0);
    for (size_t i = 0; i < UNIVERSE + PARTDIR_KEY_MAX; i++)
        letters[i] = (char)g_rand_int(random);
    static uint32_t model[2][UNIVERSE];
    memset(model, 0xff, sizeof model);
    struct pins versions[2] = {{.seed = 9}};
    for (unsigned round = 0; round < 40; round++) {
        shared_unref(versions[1].shards);
        versions[1] = versions[0];
        shared_ref(versions[1].shards);
        memcpy(model[1], model[0], sizeof model[0]);
        AUTO_BUF entries = {0};
        for (int32_t left = g_rand_int_range(random, 1, 3000); left; left--) {
            uint32_t key = (uint32_t)g_rand_int_range(random, 0, round % 4 ? UNIVERSE : 20);
            model[0][key] =
                g_rand_int_range(random, 0, 4) ? g_rand_int(random) >> (6 + key % 26) : PARTDIR_NO_PARTITION;
            pin_put(&entries, &(struct pin){slice_of(letters + key, key % 7 ? 6 + key % 20 : 6 + key % 1019),
                                            model[0][key]});
        }
        struct error error;
        assert_true(pins_apply(&versions[0], buf_slice(&entries), &(struct pins_update){KEY_STRING}, &error));
        for (size_t version = 0; version < 2; version++) {
            uint64_t count = 0;
            for (uint32_t key = 0; key < UNIVERSE; key++) {
                struct pin pin = {.partition = PARTDIR_NO_PARTITION};
                count += pins_find(&versions[version],
                                   slice_of(letters + key, key % 7 ? 6 + key % 20 : 6 + key % 1019), &pin);
                assert_int_equal(pin.partition, model[version][key]);
            }
            assert_int_equal(count, versions[version].count);
        }
    }
    assert_true(versions[0].shard_bits >= 3);
    shared_unref(versions[0].shards);
    shared_unref(versions[1].shards);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(random_commands),
                                       cmocka_unit_test(pins_match_a_model)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
