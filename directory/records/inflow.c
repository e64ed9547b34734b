#include "directory/records/inflow.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

struct inflow *inflow_open(const char *path, struct error *error)
{
    bool standard = g_str_equal(path, "-");
    g_autoptr(Inflow) inflow = g_new0(struct inflow, 1);
    inflow->name = standard ? "standard input" : path;
    inflow->file = standard ? dup(STDIN_FILENO) : open(path, O_RDONLY);
    struct stat status;
    if (inflow->file < 0 || fstat(inflow->file, &status) != 0)
        inflow->failure = errno;
    else if (S_ISREG(status.st_mode))
        inflow->size = (uint64_t)status.st_size;
    return inflow_check(inflow, error) ? g_steal_pointer(&inflow) : NULL;
}

void inflow_close(struct inflow *inflow)
{
    if (inflow->file >= 0)
        close(inflow->file);
    g_free(inflow);
}

struct slice inflow_slide(struct inflow *inflow, struct slice unread)
{
    size_t len = unread.len;
    if (len)
        memmove(inflow->window, unread.data, len);
    while (!inflow->ended && len < sizeof inflow->window) {
        ssize_t got = read(inflow->file, inflow->window + len, sizeof inflow->window - len);
        inflow->failure = got < 0 ? errno : 0;
        inflow->ended = got <= 0;
        len += (size_t)MAX(got, 0);
    }
    inflow->taken += len - unread.len;
    return slice_of(inflow->window, len);
}

bool inflow_check(const struct inflow *inflow, struct error *error)
{
    return !inflow->failure ||
           error_set(error, ERR_BAD_FILE, "cannot read %s: %s", inflow->name, strerror(inflow->failure));
}
