#include "directory/cli/input.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

/* No directory takes a larger body. */
#define INPUT_MAX ((size_t)1 << 30)
#define PIECE 65536

bool input_read(const char *path, struct buf *out, struct error *error)
{
    bool standard = strcmp(path, "-") == 0;
    const char *name = standard ? "standard input" : path;
    int file = standard ? dup(STDIN_FILENO) : open(path, O_RDONLY);
    if (file < 0)
        return error_set(error, ERR_BAD_FILE, "cannot read %s: %s", name, strerror(errno));
    ssize_t got = 0;
    while (out->len <= INPUT_MAX && buf_reserve(out, PIECE) &&
           (got = read(file, out->data + out->len, PIECE)) > 0)
        out->len += (size_t)got;
    int reason = errno;
    close(file);
    if (got < 0)
        return error_set(error, ERR_BAD_FILE, "cannot read %s: %s", name, strerror(reason));
    if (out->len > INPUT_MAX)
        return error_set(error, ERR_TOO_LARGE, "%s is larger than 1 GiB; split it", name);
    return !out->failed || error_no_memory(error);
}

struct slice input_line_trim(struct slice line)
{
    line.len -= line.len && line.data[line.len - 1] == '\n';
    line.len -= line.len && line.data[line.len - 1] == '\r';
    return line;
}
