/* An agent on a small disk: a tmpfs in this program's own mount namespace, which ends with it. */
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <unistd.h>

#include "tests/support/copies.h"
#include "tests/support/way.h"
#include "tests/support/znodes.h"

#define DISK_MIB 160

static int namespace_errno;
static uint8_t value[PARTDIR_VALUE_MAX];

static void disk_unmount(void *folder)
{
    umount2(folder, MNT_DETACH);
}

/* An empty scene, in which a1 will have the small disk. */
static struct scene *small_disk_mount(void **state)
{
    struct scene *scene = scene_empty(state);
    const char *folder = textf("%s/data-a1", scene->cluster->folder);
    REQUIRE(g_mkdir_with_parents(folder, 0700) == 0);
    if (namespace_errno || mount("tmpfs", folder, "tmpfs", 0, "size=" G_STRINGIFY(DISK_MIB) "m") != 0) {
        print_message("cannot mount a small disk: %s\n",
                      g_strerror(namespace_errno ? namespace_errno : errno));
        skip();
    }
    scene_defer(scene, disk_unmount, (void *)folder);
    return scene;
}

/* Table t has the keys below "h" on a1, and the rest on a2. */
static struct scene *small_disk_start(void **state)
{
    struct scene *scene = scene_fill(small_disk_mount(state), 2, "", BUILTIN);
    given_table(scene->api, "t", "{'scheme':'range','splits':['h'],'replicas':1}");
    stock_fill(scene->api, "t", "b", 100);
    stock_verify_at(scene->api, "t", "b", 100, "a1");
    return scene;
}

/* It lasts until the next. */
static struct row_ask large_put(unsigned number)
{
    noise_fill(value, sizeof value, number);
    return (struct row_ask){ASK_PUT, slice_text("c"), slice_text(textf("%u", number)),
                            slice_of(value, sizeof value)};
}

/* Gives how many were written. */
static unsigned fill_with_rows(struct way *way)
{
    unsigned written = 0;
    while (way_try(way, large_put(written)) == 200)
        REQUIRE(++written < DISK_MIB);
    way_expect(way, 507, large_put(written));
    assert_true(written > DISK_MIB / 10);
    return written;
}

static const char *fill_with_a_file(struct scene *scene)
{
    const char *path = textf("%s/ballast", scene->agents[0]->data);
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    while (write(fd, value, sizeof value) > 0)
        continue;
    REQUIRE(errno == ENOSPC && close(fd) == 0);
    return path;
}

static void test_a_disk_filled_by_rows_recovers_when_they_move(void **state)
{
    struct scene *scene = small_disk_start(state);
    GPtrArray *ways = scene_ways(scene, "t");
    struct way *way = ways->pdata[WAY_LIBRARY];
    unsigned written = fill_with_rows(way);
    for (size_t w = 0; w < ways->len; w++) {
        way_expect(ways->pdata[w], 507, ask_put("d", "", "small"));
        assert_non_null(strstr(buf_text(&((struct way *)ways->pdata[w])->reply), "disk is full"));
        way_expect(ways->pdata[w], 404, ask_get("d", ""));
    }
    way_expect(way, 200, ask_delete("b", "r000099"));

    given_pin(scene->api, "t", "c", 1);
    WAIT_UNTIL(way_try(way, ask_put("d", "", "small")) == 200);
    for (unsigned i = 0; i < written; i++)
        way_require(way, large_put(i));
    stock_verify(scene->api, "t", "b", 99);
}

static void test_a_disk_filled_by_rows_recovers_when_they_are_deleted(void **state)
{
    struct scene *scene = small_disk_start(state);
    struct way *way = scene_ways(scene, "t")->pdata[WAY_LIBRARY];
    for (unsigned left = fill_with_rows(way); left--;)
        way_expect(way, 200, ask_delete("c", textf("%u", left)));
    WAIT_UNTIL(way_try(way, large_put(0)) == 200);
    stock_verify(scene->api, "t", "b", 100);
}

static void test_a_disk_filled_by_another_file(void **state)
{
    struct scene *scene = small_disk_start(state);
    struct way *way = scene_ways(scene, "t")->pdata[WAY_DIRECTORY];
    const char *ballast = fill_with_a_file(scene);
    /* Some may still fit in the space that the log has set aside. */
    unsigned written = 0;
    while (way_try(way, large_put(written)) == 200)
        REQUIRE(++written < DISK_MIB);
    way_expect(way, 507, large_put(written + 1));
    stock_verify(scene->api, "t", "b", 100);

    /* Deletes are let through until they use that space up, and then a write to the log fails. */
    g_autoptr(GString) deletes = g_string_new(NULL);
    for (int i = 0; i < 4000; i++)
        g_string_append_printf(deletes, ",{'key':'d','row':'%01000d','delete':true}", i);
    for (int i = 0; rest_try(scene->api, "POST /v1/tables/t/batch {'writes':[%s]}", deletes->str + 1) == 200;
         i++)
        REQUIRE(i < DISK_MIB);
    assert_true(scene->api->status == 504 || scene->api->status == 507);
    way_expect(way, 507, large_put(written + 1));
    stock_verify(scene->api, "t", "b", 100);

    REQUIRE(unlink(ballast) == 0);
    WAIT_UNTIL(way_try(way, ask_put("d", "", "after")) == 200);
    znodes_crash(scene, scene->agents[0]);
    instance_restart(scene->agents[0]);
    way_require(way, ask_put("d", "", "after"));
    stock_verify(scene->api, "t", "b", 100);
    while (written--)
        way_require(way, large_put(written));
}

static void test_a_full_target_fails_the_move(void **state)
{
    struct scene *scene = small_disk_start(state);
    struct rest *api = scene->api;
    stock_fill(api, "t", "z", 1000);
    const char *ballast = fill_with_a_file(scene);
    WAIT_UNTIL(rest_try(api, "PUT /v1/tables/t/rows/d 1") == 507);
    rest_refused(api, 409, "conflict", "disk is full", "PUT /v1/tables/t/keys/z {'agent':'a1'}");
    stock_fill(api, "t", "z", 1001);
    stock_verify_at(api, "t", "z", 1001, "a2");

    REQUIRE(unlink(ballast) == 0);
    WAIT_UNTIL(rest_try(api, "PUT /v1/tables/t/rows/d 1") == 200);
    given_pin(api, "t", "z", 0);
    stock_verify_at(api, "t", "z", 1001, "a1");
}

static void test_a_followers_full_disk_stops_puts(void **state)
{
    struct scene *scene = copies_start(small_disk_mount(state), 3, "", ONE_PARTITION);
    copy_lead(scene, "b", scene->agents[1]);
    stock_fill(scene->api, "t", "b", 100);
    struct way *way = scene_ways(scene, "t")->pdata[WAY_LIBRARY];
    unsigned written = fill_with_rows(way);
    way_expect(way, 404, ask_get("c", textf("%u", written)));
    stock_verify(scene->api, "t", "b", 100);
    assert_int_equal(copy_standing(scene, "b", scene->agents[0]), COPY_FOLLOWER);

    while (written--)
        way_expect(way, 200, ask_delete("c", textf("%u", written)));
    WAIT_UNTIL(way_try(way, large_put(0)) == 200);
    copies_verify(scene, "b", 100);
}

int main(int argc G_GNUC_UNUSED, char **argv)
{
    if (unshare(CLONE_NEWNS) != 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) != 0)
        namespace_errno = errno;
    const struct CMUnitTest tests[] = {
        SCENE_TEST(test_a_disk_filled_by_rows_recovers_when_they_move),
        SCENE_TEST(test_a_disk_filled_by_rows_recovers_when_they_are_deleted),
        SCENE_TEST(test_a_disk_filled_by_another_file),
        SCENE_TEST(test_a_full_target_fails_the_move),
        SCENE_TEST(test_a_followers_full_disk_stops_puts),
    };
    return scenes_run(tests, G_N_ELEMENTS(tests), 1, argv);
}
