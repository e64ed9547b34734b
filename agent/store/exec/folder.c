#include "agent/store/exec/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

static bool failed(const char *path, struct error *error)
{
    return error_set(error, ERR_UNAVAILABLE, "%s: %m", path);
}

bool folder_claim(const char *folder, struct error *error)
{
    int file =
        g_mkdir_with_parents(folder, 0700) == 0 ? open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    return (file >= 0 || failed(folder, error)) &&
           (flock(file, LOCK_EX | LOCK_NB) == 0 ||
            error_set(error, ERR_CONFLICT, "another agent is using %s", folder));
}

static bool folder_sync(const char *folder, struct error *error)
{
    int file = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool ok = (file >= 0 && fsync(file) == 0) || failed(folder, error);
    if (file >= 0)
        close(file);
    return ok;
}

bool folder_write(const char *folder, const char *name, const char *text, struct error *error)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    g_autoptr(GError) failure = NULL;
    if (!text)
        return (unlink(path) == 0 || errno == ENOENT || failed(path, error)) && folder_sync(folder, error);
    return g_file_set_contents_full(
               path, text, -1, G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE, 0600, &failure)
               ? folder_sync(folder, error)
               : error_set(error, ERR_UNAVAILABLE, "%s", failure->message);
}

bool folder_read(const char *folder, json_t *notes, struct error *error)
{
    g_autoptr(GError) failure = NULL;
    g_autoptr(GDir) listing = g_dir_open(folder, 0, &failure);
    for (const char *name; listing && !failure && (name = g_dir_read_name(listing));) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        g_autofree char *text = NULL;
        /* A name with a dot is a write that a crash cut short. */
        if (!strchr(name, '.') && g_file_get_contents(path, &text, NULL, &failure))
            json_object_set_new(notes, name, json_string_nocheck(text));
    }
    return !failure || error_set(error, ERR_UNAVAILABLE, "%s", failure->message);
}
