/* Disk space comes back from copies that are no longer needed, and from dropped tables. */
#include "tests/support/stock.h"
#include "tests/support/way.h"
#include "tests/support/znodes.h"

#define ROWS 6000
#define PLENTY (ROWS * STOCK_ROW_BYTES / 3)
#define LITTLE (ROWS * STOCK_ROW_BYTES / 10)

static void test_the_old_copy_is_freed(void **state)
{
    struct scene *scene = stock_start(state, "");
    stock_fill(scene->api, "t", "a", 10);
    stock_fill(scene->api, "t", "b", ROWS);
    stock_fill(scene->api, "t", "c", 10);
    const char *moves[] = {"PUT /v1/tables/t/keys/b {'agent':'a2'}",
                           "POST /v1/tables/t/partitions/1/move {'agent':'a3'}"};
    for (size_t i = 0; i < G_N_ELEMENTS(moves); i++) {
        assert_true(folder_bytes(scene->agents[i]->data) > PLENTY);
        rest_ok(scene->api, "%s", moves[i]);
        WAIT_UNTIL(folder_bytes(scene->agents[i]->data) < LITTLE);
    }
    stock_verify_at(scene->api, "t", "a", 10, "a1");
    stock_verify_at(scene->api, "t", "b", ROWS, "a3");
    stock_verify_at(scene->api, "t", "c", 10, "a1");
}

static void test_many_small_keys_are_freed(void **state)
{
    struct scene *scene = stock_start(state, "");
    given_table(scene->api, "d", "{'scheme':'directory','partitions':1,'replicas':1}");
    rest_ok(scene->api, "POST /v1/tables/d/partitions/0/move {'agent':'a1'}");
    /* Each is below the size at which space is returned at once. */
    for (unsigned i = 0; i < ROWS / 100; i++)
        stock_fill(scene->api, "d", bulk_key(i), 100);
    assert_true(folder_bytes(scene->agents[0]->data) > PLENTY);
    rest_ok(scene->api, "POST /v1/tables/d/partitions/0/move {'agent':'a2'}");
    WAIT_UNTIL(folder_bytes(scene->agents[0]->data) < LITTLE);
    for (unsigned i = 0; i < ROWS / 100; i++)
        stock_verify_at(scene->api, "d", bulk_key(i), 100, "a2");
}

static void test_a_cancelled_copy_is_freed_even_by_a_target_that_was_down(void **state)
{
    struct scene *scene = scene_fill(scene_empty(state), 1, "", BUILTIN);
    struct rest *api = scene->api;
    given_table(api, "t", "{'scheme':'hash','partitions':1,'replicas':1}");
    stock_fill(api, "t", "b", ROWS);
    struct proxy *link;
    struct instance *target = scene_advertised(scene, "a2", BUILTIN, &link);
    for (int down = 0; down < 2; down++) {
        instance_await_agent(scene->directory, target, true);
        proxy_black_hole_after(link, 2 * PLENTY);
        const char *operation = given_operation(api, "PUT /v1/tables/t/keys/b?wait=false {'agent':'a2'}");
        WAIT_UNTIL(proxy_holding(link) && folder_bytes(target->data) > PLENTY);
        if (down)
            instance_kill(target);
        rest_ok(api, "DELETE %s", operation);
        proxy_heal(link);
        if (down) {
            znodes_expire(scene, target);
            instance_restart(target);
        }
        WAIT_UNTIL(folder_bytes(target->data) < LITTLE);
        REQUIRE_SHAPE(partitions_of(api, "t"), "[{'leader':'a1'}]");
    }
    stock_verify_at(api, "t", "b", ROWS, "a1");
}

static void test_dropping_rows_needs_confirmation(void **state)
{
    struct scene *scene = stock_start(state, "");
    struct rest *api = scene->api;
    stock_fill(api, "t", "z", 1);
    rest_refused(api, 409, "conflict", "holds rows", "DELETE /v1/tables/t");
    rest_refused(api, 400, "bad_request", "confirm", "DELETE /v1/tables/t?confirm=true");
    stock_verify(api, "t", "z", 1);

    api->header = "Idempotency-Key: what-is-kept-of-this-is-no-row";
    rest_ok(api, "DELETE /v1/tables/t/rows/z/r000000");
    instance_stop(scene->agents[1]);
    rest_refused(api, 409, "conflict", "may hold rows", "DELETE /v1/tables/t");
    instance_restart(scene->agents[1]);
    assert_false(stock_is_on(scene->agents[1]));
    rest_ok(api, "DELETE /v1/tables/t");
}

static void test_a_dropped_table_is_freed_and_its_name_starts_empty(void **state)
{
    struct scene *scene = stock_start(state, "");
    struct rest *api = scene->api;
    struct way *old = scene_ways(scene, "t")->pdata[WAY_LIBRARY];
    struct row_ask put = ask_once("same", ask_put("b", "old", "1"));
    way_expect(old, 200, put);
    given_table(api, "kept", "{'scheme':'range','splits':['h','p'],'replicas':1}");
    const char *keys[] = {"b", "j"};
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        stock_fill(api, "t", keys[i], ROWS);
        stock_fill(api, "kept", keys[i], 10);
        assert_true(folder_bytes(scene->agents[i]->data) > PLENTY);
    }
    /* This one learns of the drop only when the name is in use again. */
    instance_stop(scene->agents[1]);
    rest_ok(api, "DELETE /v1/tables/t?confirm=t");
    given_table(api, "t", "{'scheme':'range','splits':['h','p'],'replicas':1}");
    instance_restart(scene->agents[1]);
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        stock_verify(api, "t", keys[i], 0);
        WAIT_UNTIL(folder_bytes(scene->agents[i]->data) < LITTLE);
        stock_verify(api, "kept", keys[i], 10);
    }
    assert_int_equal(partdir_put(old->handle, "b", 1, "old", 3, "2", 1, NULL, NULL), PARTDIR_DROPPED);
    struct way *new = scene_ways(scene, "t")->pdata[WAY_LIBRARY];
    way_expect(new, 404, ask_get("b", "old"));
    way_expect(new, 200, put);
    way_require(new, put);
}

int main(int argc G_GNUC_UNUSED, char **argv)
{
    const struct CMUnitTest tests[] = {
        SCENE_TEST(test_the_old_copy_is_freed),
        SCENE_TEST(test_many_small_keys_are_freed),
        SCENE_TEST(test_a_cancelled_copy_is_freed_even_by_a_target_that_was_down),
        SCENE_TEST(test_dropping_rows_needs_confirmation),
        SCENE_TEST(test_a_dropped_table_is_freed_and_its_name_starts_empty),
    };
    return scenes_run(tests, G_N_ELEMENTS(tests), 1, argv);
}
