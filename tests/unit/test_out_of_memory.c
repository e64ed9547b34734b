/* Fails each of libpartdir's allocations in turn while it loads a map, follows a change and keeps its cache.
 */
#include <glib/gstdio.h>

#include "router/feed/cache.h"
#include "tests/support/desk.h"

static long allocations_left = -1;
static bool refused;

static bool refuse(void)
{
    bool now = allocations_left >= 0 && !allocations_left--;
    refused |= now;
    return now;
}

/* The linker's --wrap gives these their names. */
// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
void *__real_malloc(size_t size), *__wrap_malloc(size_t size);
void *__real_calloc(size_t count, size_t size), *__wrap_calloc(size_t count, size_t size);
void *__real_realloc(void *block, size_t size), *__wrap_realloc(void *block, size_t size);

void *__wrap_malloc(size_t size)
{
    return refuse() ? NULL : __real_malloc(size);
}

void *__wrap_calloc(size_t count, size_t size)
{
    return refuse() ? NULL : __real_calloc(count, size);
}

void *__wrap_realloc(void *block, size_t size)
{
    return refuse() ? NULL : __real_realloc(block, size);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

static bool life_of_a_router(const char *cache, struct slice snapshot, struct slice changes,
                             struct error *error)
{
    struct roster *roster = roster_new();
    struct map *map = roster ? snapshot_decode(roster, snapshot, 1000, error) : NULL;
    if (!roster)
        error_no_memory(error);
    struct change_frame change;
    for (struct frame frame; map && frame_next(&changes, &frame);) {
        AUTO_MAP before = map;
        uint32_t was = table_place(map_table(before, slice_text("t")), slice_text("k7")).partition;
        map = change_frame_read(frame.body, &change, error) ? change_frame_follow(before, &change, error)
                                                            : NULL;
        assert_int_equal(table_place(map_table(before, slice_text("t")), slice_text("k7")).partition, was);
    }
    struct map *cached = map && cache_save(cache, map, error) ? cache_load(cache, roster, error) : NULL;
    if (cached)
        assert_int_equal(map_table(cached, slice_text("t"))->pins.count, 1200);
    shared_unref(cached);
    shared_unref(map);
    roster_free(roster);
    return cached;
}

static void pins_import(struct desk *desk, unsigned count)
{
    g_autoptr(GString) file = g_string_new("key,partition\n");
    for (unsigned i = 0; i < count; i++)
        g_string_append_printf(file, "k%u,%u\n", i, (i + count) % 3);
    assert_true(desk_import(desk, "t", file->str));
}

static void every_allocation_may_fail(void **state)
{
    (void)state;
    AUTO_DESK desk;
    AUTO_BUF snapshot = {0};
    AUTO_BUF changes = {0};
    desk_open(&desk, 1);
    assert_true(desk_create(&desk, "t", "{'partitions':3}"));
    pins_import(&desk, 400);
    assert_true(desk_key(&desk, decide_mark, "t", "k1", "{'mark':'offline'}"));
    snapshot_encode(desk.map, &snapshot);
    assert_true(desk_key(&desk, decide_mark, "t", "k2", "{'mark':'read_only'}"));
    buf_add(&changes, desk.frame.data, desk.frame.len);
    pins_import(&desk, 1200);
    buf_add(&changes, desk.frame.data, desk.frame.len);
    assert_true(desk_partition(&desk, decide_merge, "t", 0, "{'with':2}"));
    buf_add(&changes, desk.frame.data, desk.frame.len);

    g_autofree char *folder = g_dir_make_tmp("partdir-XXXXXX", NULL);
    g_autofree char *cache = g_build_filename(folder, "cache", NULL);
    long failures = 0;
    for (refused = true; refused; failures++) {
        refused = false;
        allocations_left = failures;
        bool ok = life_of_a_router(cache, buf_slice(&snapshot), buf_slice(&changes), &desk.error);
        allocations_left = -1;
        assert_int_equal(ok, !refused);
        if (!ok && !strstr(desk.error.message, "memory"))
            fail_msg("allocation %ld: %s", failures, desk.error.message);
    }
    assert_true(failures > 50);
    assert_int_equal(g_unlink(cache), 0);
    assert_int_equal(g_rmdir(folder), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_allocation_may_fail)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
