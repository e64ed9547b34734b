/* Preloaded into the daemons, in place of libc's syncs. A pause stands for the disk, so that kills often land
 * between a write and its sync, whatever the real disk is like. */
#include "tests/chaos/shim/syncs.h"

#include <unistd.h>

#define DISK_US 1500

int fsync(int fd)
{
    struct sync_note note;
    if (!sync_note_find(fd, &note))
        return 0;
    usleep(DISK_US);
    int out = open(note.path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (out < 0)
        return -1;
    bool written = write(out, &note.length, sizeof note.length) == sizeof note.length;
    close(out);
    return written ? 0 : -1;
}

int fdatasync(int fildes)
{
    return fsync(fildes);
}
