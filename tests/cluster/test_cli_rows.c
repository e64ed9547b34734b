/* The partdir command on agents that store rows. */
#include <signal.h>

#include "tests/support/program.h"
#include "tests/support/tables.h"

/* Two agents, and the empty table t. */
static struct scene *scene_with_rows(void **state)
{
    struct scene *scene = scene_fill(scene_empty(state), 2, "", BUILTIN);
    OK("partdir create t --partitions 4 --replicas 1");
    return scene;
}

static const char *other_than_owner(struct scene *scene, const char *table, const char *key)
{
    return g_str_equal(owner_of(scene->api, table, key), "a1") ? "a2" : "a1";
}

/* Gives the key "big" rows 00001, 00002, ... of about 1 KiB. */
static void given_big_key(struct scene *scene, int rows)
{
    OK("(echo k,r,v; seq -f \"big,%%05g,$(seq -s- 280)\" %d) | partdir load t - --key k --row r", rows);
}

static void test_put_get_and_delete(void **state)
{
    struct scene *scene = scene_with_rows(state);
    REFUSED(1, "pass --replicas 2", "partdir create u");
    json_int_t version = int_at(JSON("partdir put t ada '{\"n\":1.10}' --if-absent --json"), "version");
    assert_string_equal(OK("partdir get t ada"), "{\"n\":1.10}");
    assert_string_equal(
        OK("partdir get t ada --json"),
        textf(
            "{\"key\":\"ada\",\"row\":\"\",\"version\":%lld,\"encoding\":\"json\",\"value\":{\"n\":1.10}}\n",
            version));
    program_run(scene, 6, "partdir put t ada x --if-absent");
    program_run(scene, 6, "partdir delete t ada --if-version %lld", version + 1);
    OK("partdir put t ada '' --if-version %lld", version);
    assert_string_equal(OK("partdir get t ada"), "");
    assert_string_equal(OK("partdir delete t ada; partdir delete t ada"),
                        "Deleted the row.\nThere was no such row.\n");

    OK("head -c 1048576 /dev/urandom >blob; partdir put t a/b --row c/d --file blob; partdir get t a/b --row "
       "c/d | cmp - blob");
    REFUSED(1, "has no row", "partdir get t a/b");
    REFUSED(1, "has no row \"c\"", "partdir get t a/b --row c --json 2>&1 | jq -r .error.message >&2");
    REFUSED(2, "the limit is 1 MiB", "(cat blob; echo) | partdir put t k");
    REFUSED(2, "give one value", "partdir put t k v --file blob");
    REFUSED(2, "--if-version takes", "partdir put t k v --if-version new");
    assert_string_equal(
        OK("partdir put t a%%00 50%%25 --row %%FF --encoded >&2; partdir get t a%%00 --row %%FF --encoded"),
        "50%25");
    OK("printf 'a\\e[2J\\n\\xff' | partdir put t k -");
    assert_string_equal(OK(ON_TERMINAL("partdir get t k")), "a\\x1b[2J\r\n\\xff\r\n");
}

static void test_write_is_resent_and_applied_once(void **state)
{
    struct scene *scene = scene_with_rows(state);
    struct proxy *proxy = scene_proxy(scene, scene->directory->port);
    proxy_mute_after(proxy, "/rows/");
    struct program *put = program_start(scene, "partdir put t k 1 --if-absent --directory %s,%s",
                                        proxy_address(proxy), scene->directory->url);
    WAIT_UNTIL(rest_try(scene->api, "GET /v1/tables/t/rows/k") == 200);
    proxy_cut(proxy, scene->directory->port);
    assert_int_equal(program_await(put), 0);

    proxy_mute_after(proxy, "/rows/");
    put = program_start(scene, "partdir put t j 1 --directory %s", proxy_address(proxy));
    WAIT_UNTIL(rest_try(scene->api, "GET /v1/tables/t/rows/j") == 200);
    proxy_cut(proxy, 0);
    assert_int_equal(program_await(put), 5);
    OK("partdir put t j 2; partdir put t j 1 $(grep -o -e '--request-id [^:]*' %s)", put->err_path);
    assert_string_equal(OK("partdir get t j"), "2");
}

static void test_rows_are_listed_across_pages(void **state)
{
    struct scene *scene = scene_with_rows(state);
    given_big_key(scene, 2500);
    OK("partdir rows t big --json | jq -r .row | cmp - <(seq -f %%05g 2500)");
    OK("partdir rows t big --json --from 00007 --to 02100 | jq -r .row | cmp - <(seq -f %%05g 7 2099)");
    assert_string_equal(OK("partdir rows t big --limit 1001 | wc -l"), "1002\n");
    assert_string_equal(OK("partdir rows t nobody"), "No rows.\n");
    OK("partdir put t k --row a $'{\\n  \"n\": 99999999999999999999\\n}'; partdir put t k --row b "
       "$'\\xff\\e'");
    const char *listed = OK("partdir rows t k");
    REQUIRE_TEXT(listed, "  {\"n\": 99999999999999999999}\n");
    REQUIRE_TEXT(listed, "  \\xff\\x1b\n");
    REQUIRE_TEXT(OK("partdir rows t k --json"), "\"value\":{\"n\": 99999999999999999999}}\n");
}

static void test_load(void **state)
{
    struct scene *scene = scene_with_rows(state);
    const char *record = "{ \"id\": 7, \"n\": 0.10, \"big\": 12345678901234567890123, \"s\": \"\\u00e9é\" }";
    scratch_write(scene->cluster->folder, "in.json", textf("[%s,\n{\"id\":8},{\"id\":8}]", record));
    REQUIRE_TEXT(OK("partdir load t in.json --key id --dry-run"),
                 "to write to t: 2 (exact repeats left out: 1)");
    program_run(scene, 1, "partdir get t 7");
    REQUIRE_SHAPE(JSON("partdir load t in.json --key id --json"), "{'rows':2,'written':2,'repeats':1}");
    assert_string_equal(OK("partdir get t 7"), record);

    OK("(echo 'id;n'; seq -f 'key%%g;x' 9000) >many.csv");
    REFUSED(2, "line 9002: this would overwrite the record on line 2",
            "(cat many.csv; echo 'key1;y') | partdir load t - --key id");
    program_run(scene, 1, "partdir get t key1");
    REQUIRE_TEXT(OK(ON_TERMINAL("partdir load t many.csv --key id")), "100%%  9000 of 9000 rows");
    assert_string_equal(OK("partdir get t key9000"), "{\"id\":\"key9000\",\"n\":\"x\"}");
    REFUSED(2, "with --key", "partdir load t many.csv");
    OK("partdir create d --scheme directory --partitions 2 --replicas 1; partdir load d many.csv --key id");
    REQUIRE_SHAPE(JSON("partdir describe d --json"), "{'pins':9000}");

    OK("partdir create l --list NO,SE --replicas 1; printf 'c\\nNO\\nXX\\nSE\\n' >l.csv");
    REFUSED(3, "line 3: key \"XX\" is not mapped", "partdir load l l.csv --key c");
    REQUIRE_SHAPE(program_json(scene, program_run(scene, 3, "partdir load l l.csv --key c --json | jq -s .")),
                  "[{'line':3,'error':{'code':'unmapped'}},{'written':2,'failed':1}]");
    assert_string_equal(OK("partdir get l SE"), "{\"c\":\"SE\"}");
}

static void test_keys_and_ranges_move_with_their_rows(void **state)
{
    struct scene *scene = scene_with_rows(state);
    OK("partdir create w --splits n --replicas 1; printf 'k\\nant\\nbee\\ncat\\n' | partdir load w - --key "
       "k");
    const char *home = owner_of(scene->api, "w", "ant"), *away = other_than_owner(scene, "w", "ant");
    OK("partdir move w --from b --until c --to %s --rate 1M", away);
    assert_string_equal(owner_of(scene->api, "w", "bee"), away);
    assert_string_equal(owner_of(scene->api, "w", "cat"), home);
    REQUIRE_TEXT(OK("partdir move w ant cat --to %s --dry-run", away), "2 to pin");
    REQUIRE_TEXT(OK("partdir move w ant cat --to %s", away), "2 pinned");
    assert_string_equal(owner_of(scene->api, "w", "cat"), away);
    REQUIRE_SHAPE(JSON("printf 'ant\\r\\nbee\\r\\n' | partdir move w - --to %s --json", home),
                  "{'copied':2}");
    assert_string_equal(OK("for k in ant bee cat; do partdir get w $k; done | jq -j .k"), "antbeecat");
    REFUSED(2, "no keys on standard input", "partdir move w - --to a1 </dev/null");
    REFUSED(2, "--rate takes", "partdir move w ant --to a1 --rate fast");
}

static void test_copy_shows_progress_and_outlives_ctrl_c(void **state)
{
    struct scene *scene = scene_with_rows(state);
    given_big_key(scene, 1500);
    const char *home = owner_of(scene->api, "t", "big"), *away = other_than_owner(scene, "t", "big");
    const char *shown = OK(ON_TERMINAL("partdir move t big --to %s --rate 1M"), away);
    REQUIRE_TEXT(shown, "Copying [");
    REQUIRE_TEXT(shown, "is done: copied 1500 rows, 1.");
    REQUIRE_TEXT(shown, " on %s ", away);

    OK("mkfifo keys");
    struct program *move =
        program_start(scene, ON_TERMINAL("exec partdir move t big --to %s --rate 10K") " <>keys", home);
    WAIT_UNTIL(strstr(program_out(move), "Copying ["));
    OK("printf '\\3' >keys");
    assert_int_equal(program_await(move), 128 + SIGINT);
    json_t *running =
        json_array_get(value_at(JSON("partdir operations --state running --json"), "operations"), 0);
    REQUIRE_SHAPE(running, "{'rate':10240}");
    int id = (int)int_at(running, "id");
    REQUIRE_TEXT(program_out(move), "`partdir cancel %d`", id);
    REQUIRE_TEXT(OK("partdir operations"), "running  copying");
    REQUIRE_TEXT(OK("partdir cancel %d", id), "cancelled");
    assert_string_equal(owner_of(scene->api, "t", "big"), away);
}

static void test_drop_asks_when_rows_would_be_lost(void **state)
{
    struct scene *scene = scene_with_rows(state);
    const char *refill = "partdir create t --partitions 4 --replicas 1; partdir put t k v --if-absent";
    OK("partdir drop t; %s", refill);
    REFUSED(1, textf("holds rows on agent %s; pass --yes", owner_of(scene->api, "t", "k")), "partdir drop t");
    program_run(scene, 1, "echo n | " ON_TERMINAL("partdir drop t"));
    assert_string_equal(OK("partdir get t k"), "v");
    OK("echo y | " ON_TERMINAL("partdir drop t") "; %s", refill);
    REQUIRE_TEXT(OK("partdir drop t --yes"), "Dropped table t");
}

static void test_reset_accepts_a_lost_folder(void **state)
{
    struct scene *scene = scene_with_rows(state);
    struct instance *agent = scene->agents[0];
    OK("partdir move t k --to a1; partdir put t k v");
    REFUSED(1, "not running on a wrong data folder", "partdir reset a1 --yes");
    instance_stop(agent);
    OK("mv %s lost", agent->data);
    instance_restart(agent);
    instance_await_agent(scene->directory, agent, false);
    REFUSED(1, "lost for good; pass --yes", "partdir reset a1");
    WAIT_UNTIL(program_await(program_start(scene, "partdir reset a1 --yes")) == 0);
    REFUSED(1, "has no row", "partdir get t k");
}

static void test_example_counts_every_increment(void **state)
{
    struct scene *scene = scene_with_rows(state);
    OK("seq 24 | xargs -P 6 -I {} rows $PARTDIR_DIRECTORY t ada visits | sort -n | cmp - <(seq 24)");
    assert_string_equal(OK("partdir get t ada --row visits"), "24");
    REFUSED(1, "does not hold a counter",
            "partdir put t ada --row name Ada; rows $PARTDIR_DIRECTORY t ada name");
}

int main(int argc G_GNUC_UNUSED, char **argv)
{
    const struct CMUnitTest tests[] = {
        SCENE_TEST(test_put_get_and_delete),
        SCENE_TEST(test_write_is_resent_and_applied_once),
        SCENE_TEST(test_rows_are_listed_across_pages),
        SCENE_TEST(test_load),
        SCENE_TEST(test_keys_and_ranges_move_with_their_rows),
        SCENE_TEST(test_copy_shows_progress_and_outlives_ctrl_c),
        SCENE_TEST(test_drop_asks_when_rows_would_be_lost),
        SCENE_TEST(test_reset_accepts_a_lost_folder),
        SCENE_TEST(test_example_counts_every_increment),
    };
    return scenes_run(tests, G_N_ELEMENTS(tests), 1, argv);
}
