/* Where the preloaded syncs.so notes how long a file was when it was last synced. */
#pragma once

#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#define SYNCS_FOLDER_VARIABLE "CHAOS_SYNCS"

struct sync_note {
    char path[PATH_MAX]; /* of a file that holds the synced length as a uint64_t */
    uint64_t length;     /* the present one */
};

/* Named by inode, to follow a rename, and by time of birth, as inodes are reused. */
static inline bool sync_note_find(int file, struct sync_note *note)
{
    const char *folder = getenv(SYNCS_FOLDER_VARIABLE);
    struct statx about;
    if (!folder || statx(file, "", AT_EMPTY_PATH, STATX_BASIC_STATS | STATX_BTIME, &about) != 0 ||
        !S_ISREG(about.stx_mode))
        return false;
    snprintf(note->path, sizeof note->path, "%s/%llu-%lld.%u", folder, about.stx_ino, about.stx_btime.tv_sec,
             about.stx_btime.tv_nsec);
    note->length = about.stx_size;
    return true;
}
