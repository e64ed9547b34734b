#include "tests/support/files.h"

#include <ftw.h>
#include <stdio.h>
#include <sys/resource.h>

const char *scratch_make(void)
{
    g_autofree char *folder = g_dir_make_tmp("partdir-test-XXXXXX", NULL);
    REQUIRE(folder);
    return g_intern_string(folder);
}

static int entry_remove(const char *path, const struct stat *stat G_GNUC_UNUSED, int kind G_GNUC_UNUSED,
                        struct FTW *walk G_GNUC_UNUSED)
{
    return remove(path);
}

void scratch_remove(const char *folder)
{
    check_forget_logs(folder);
    if (!g_getenv("KEEP_TEST_FILES"))
        nftw(folder, entry_remove, 16, FTW_DEPTH | FTW_PHYS);
}

const char *scratch_write(const char *folder, const char *name, const char *text)
{
    const char *path = textf("%s/%s", folder, name);
    REQUIRE(g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_NONE, 0600, NULL));
    return path;
}

char *file_contents(const char *path)
{
    char *text;
    if (!g_file_get_contents(path, &text, NULL, NULL))
        check_fail("cannot read %s", path);
    return text;
}

static uint64_t bytes_found;

static int entry_count(const char *path G_GNUC_UNUSED, const struct stat *stat, int kind,
                       struct FTW *walk G_GNUC_UNUSED)
{
    if (kind == FTW_F)
        bytes_found += stat->st_size;
    return 0;
}

uint64_t folder_bytes(const char *folder)
{
    /* The walk fails if a file goes while it runs. */
    WAIT_UNTIL((bytes_found = 0, nftw(folder, entry_count, 16, FTW_PHYS) == 0));
    return bytes_found;
}

const char *build_path(const char *relative)
{
    g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
    REQUIRE(self);
    g_autofree char *path = g_canonicalize_filename(textf("../../../%s", relative), self);
    return g_intern_string(path);
}

void descriptors_raise(void)
{
    struct rlimit files;
    REQUIRE(getrlimit(RLIMIT_NOFILE, &files) == 0);
    files.rlim_cur = files.rlim_max;
    REQUIRE(setrlimit(RLIMIT_NOFILE, &files) == 0);
}
