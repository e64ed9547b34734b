#include "tests/chaos/power.h"

#include <string.h>
#include <unistd.h>

#include "tests/chaos/shim/syncs.h"

void power_prepare(const char *folder)
{
    REQUIRE(g_mkdir_with_parents(folder, 0700) == 0);
    g_setenv(SYNCS_FOLDER_VARIABLE, folder, true);
    g_setenv("LD_PRELOAD", build_path("tests/chaos/syncs.so"), true);
    g_setenv("ASAN_OPTIONS", "verify_asan_link_order=0", false);
}

static uint64_t file_cut(const char *path, GRand *random)
{
    struct sync_note note;
    int file = open(path, O_WRONLY | O_CLOEXEC);
    REQUIRE(file >= 0 && sync_note_find(file, &note));
    uint64_t kept = 0;
    g_autofree char *noted = NULL;
    size_t len;
    if (g_file_get_contents(note.path, &noted, &len, NULL) && len == sizeof kept)
        memcpy(&kept, noted, len);
    kept = MIN(kept, note.length);
    /* Sometimes the disk had taken a part, which tears a record. */
    if (g_rand_int_range(random, 0, 4) == 0)
        kept += (uint64_t)(g_rand_double(random) * (double)(note.length - kept));
    REQUIRE(ftruncate(file, (off_t)kept) == 0);
    close(file);
    return note.length - kept;
}

uint64_t power_lose(const char *folder, GRand *random)
{
    uint64_t lost = 0;
    g_autoptr(GDir) entries = g_dir_open(folder, 0, NULL);
    for (const char *name; entries && (name = g_dir_read_name(entries));) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        lost += g_file_test(path, G_FILE_TEST_IS_DIR) ? power_lose(path, random) : file_cut(path, random);
    }
    return lost;
}
