/* Copies that come back late, never, or with the wrong disk. */
#include "tests/support/churn.h"
#include "tests/support/copies.h"
#include "tests/support/program.h"
#include "tests/support/znodes.h"

#define ROWS 100
#define MANY_ROWS 3000
#define DELETED 10

static const char *const keys[] = {"b", "j", "s", NULL};

/* Leaves key b with `rows` less DELETED rows, and gives new key j DELETED rows. */
static void stocks_change(struct rest *api, unsigned rows)
{
    for (unsigned row = rows - DELETED; row < rows; row++)
        rest_ok(api, "DELETE /v1/tables/t/rows/b/r%06u", row);
    stock_fill(api, "t", "j", DELETED);
}

static void changes_verify(struct scene *scene, unsigned rows)
{
    copies_verify(scene, "b", rows - DELETED);
    copies_verify(scene, "j", DELETED);
}

static void test_a_copy_that_was_away_is_sent_only_what_it_missed(void **state)
{
    struct scene *scene = scene_fill(scene_empty(state), 2, "", BUILTIN);
    struct rest *api = scene->api;
    struct proxy *link;
    struct instance *away = scene->agents[scene->agent_count++] =
        scene_advertised(scene, "a3", BUILTIN, &link);
    instance_await_agent(scene->directory, away, true);
    given_table(api, "t", ONE_PARTITION);
    stock_fill(api, "t", "b", MANY_ROWS);

    /* First as a follower, then as the leader. */
    for (unsigned round = 0; round < 2; round++) {
        unsigned rows = MANY_ROWS - round * DELETED;
        copy_lead(scene, "b", round ? away : scene->agents[0]);
        /* The last write before a crash is in doubt and is sent again, so it must not be a large one. */
        rest_ok(api, "PUT /v1/tables/t/rows/c small");
        znodes_crash(scene, away);
        copies_await(scene, "degraded");
        stocks_change(api, rows);
        size_t operations = length_at(rest_ok(api, "GET /v1/operations"), "operations");
        uint64_t before = proxy_bytes(link, PROXY_REQUESTS);
        instance_restart(away);
        copies_await(scene, "healthy");
        assert_in_range(proxy_bytes(link, PROXY_REQUESTS) - before, DELETED * STOCK_ROW_BYTES,
                        MANY_ROWS * STOCK_ROW_BYTES / 4);
        assert_int_equal(length_at(rest_ok(api, "GET /v1/operations"), "operations"), operations);
        changes_verify(scene, rows);
    }
}

static void test_a_copy_that_stays_away_is_replaced(void **state)
{
    struct scene *scene = copies_start(scene_empty(state), 4, "--replace-after-ms 1000", ONE_PARTITION);
    scene->indirect = true;
    struct instance *away = copy_at(scene, "b", "leader"), *spare = copy_lacking(scene, "b");
    stock_fill(scene->api, "t", "b", ROWS);
    struct churn *churn = churn_start(scene, "t", keys, CHURN_RETRYING);
    churn_await(churn, 10);
    znodes_crash(scene, away);
    WAIT_UNTIL(copy_standing(scene, "b", spare) == COPY_FOLLOWER &&
               copy_standing(scene, "b", away) == COPY_NONE);
    stocks_change(scene->api, ROWS);
    changes_verify(scene, ROWS);

    instance_restart(away);
    WAIT_UNTIL(!stock_is_on(away));
    assert_int_equal(copy_standing(scene, "b", away), COPY_NONE);
    /* Nothing that it once had may show through a new copy. */
    copy_lead(scene, "b", away);
    changes_verify(scene, ROWS);
    churn_verify(churn, scene->api);
}

static void test_with_no_spare_agent_the_one_that_returns_is_filled_again(void **state)
{
    struct scene *scene = copies_start(scene_empty(state), 3, "--replace-after-ms 500", ONE_PARTITION);
    struct instance *away = copy_at(scene, "b", "followers.0");
    stock_fill(scene->api, "t", "b", ROWS);
    znodes_crash(scene, away);
    WAIT_UNTIL(copy_standing(scene, "b", away) == COPY_NONE);
    REQUIRE_SHAPE(copies_of(scene, "b"), "{'state':'degraded'}");
    stocks_change(scene->api, ROWS);
    instance_restart(away);
    changes_verify(scene, ROWS);
}

/* Runs a command on the folder of a leader, then on that of a follower. A snapshot of it is in "older". */
static void folders_replace(void **state, const char *command, bool noticed)
{
    struct scene *scene = copies_start(scene_empty(state), 3, "", ONE_PARTITION);
    struct instance *agent = scene->agents[0];
    stock_fill(scene->api, "t", "b", ROWS);
    for (unsigned round = 0; round < 2; round++) {
        unsigned rows = ROWS - round * DELETED;
        copy_lead(scene, "b", scene->agents[round]);
        stock_verify(scene->api, "t", "b", rows);
        /* No commit comes between the snapshot and the writes, so the map cannot tell the folders apart. */
        instance_freeze(scene->directory);
        instance_freeze(agent);
        OK("cp -a data-a1 older");
        instance_thaw(agent);
        stocks_change(scene->agents[round]->api, rows);

        if (noticed)
            instance_thaw(scene->directory);
        else
            instance_kill(scene->directory);
        znodes_crash(scene, agent);
        OK("rm -r data-a1 && %s", command);
        instance_restart(agent);
        if (!noticed)
            instance_restart(scene->directory);
        stock_verify(scene->api, "t", "b", rows - DELETED);
        changes_verify(scene, rows);
    }
}

static void test_a_wiped_disk_becomes_a_new_copy(void **state)
{
    folders_replace(state, "rm -r older", true);
}

static void test_an_older_disk_becomes_a_new_copy(void **state)
{
    folders_replace(state, "mv older data-a1", true);
}

static void test_a_disk_wiped_while_it_counted_as_in_sync(void **state)
{
    folders_replace(state, "rm -r older", false);
}

static void test_an_older_disk_put_back_while_it_counted_as_in_sync(void **state)
{
    folders_replace(state, "mv older data-a1", false);
}

int main(int argc G_GNUC_UNUSED, char **argv)
{
    const struct CMUnitTest tests[] = {
        SCENE_TEST(test_a_copy_that_was_away_is_sent_only_what_it_missed),
        SCENE_TEST(test_a_copy_that_stays_away_is_replaced),
        SCENE_TEST(test_with_no_spare_agent_the_one_that_returns_is_filled_again),
        SCENE_TEST(test_a_wiped_disk_becomes_a_new_copy),
        SCENE_TEST(test_an_older_disk_becomes_a_new_copy),
        SCENE_TEST(test_a_disk_wiped_while_it_counted_as_in_sync),
        SCENE_TEST(test_an_older_disk_put_back_while_it_counted_as_in_sync),
    };
    return scenes_run(tests, G_N_ELEMENTS(tests), 1, argv);
}
