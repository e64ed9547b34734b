#include "directory/cli/outfile.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <unistd.h>

static _Atomic(const char *) unfinished;

static void on_signal(int number)
{
    const char *path = unfinished;
    if (path)
        unlink(path);
    raise(number);
}

static void remove_when_interrupted(const char *path)
{
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP, SIGXFSZ};
    unfinished = path;
    for (size_t i = 0; i < G_N_ELEMENTS(signals); i++) {
        struct sigaction old, once = {.sa_handler = on_signal, .sa_flags = SA_RESETHAND};
        /* What nohup ignores stays ignored. */
        if (sigaction(signals[i], NULL, &old) == 0 && old.sa_handler != SIG_IGN)
            sigaction(signals[i], &once, NULL);
    }
}

static void names_free(struct outfile *file)
{
    unfinished = NULL;
    g_free(file->path);
    g_free(file->temporary);
}

bool outfile_open(struct outfile *file, const char *path, struct error *error)
{
    struct stat old;
    bool exists = stat(path, &old) == 0;
    /* A link is followed, so that the rename replaces its target. */
    char *resolved = realpath(path, NULL);
    *file = (struct outfile){.path = resolved ? resolved : g_strdup(path)};
    if (exists && !S_ISREG(old.st_mode)) {
        file->stream = fopen(path, "w");
    } else {
        file->temporary = g_strconcat(file->path, ".XXXXXX", NULL);
        int descriptor = g_mkstemp_full(file->temporary, O_WRONLY, exists ? old.st_mode & 0777 : 0666);
        file->stream = descriptor < 0 ? NULL : fdopen(descriptor, "w");
    }
    if (file->stream) {
        remove_when_interrupted(file->temporary);
        return true;
    }
    error_format(error, ERR_INTERNAL, "cannot write %s: %s", path, strerror(errno));
    names_free(file);
    return false;
}

bool outfile_close(struct outfile *file, bool keep, struct error *error)
{
    bool kept =
        keep && fflush(file->stream) == 0 &&
        (!file->temporary || (fsync(fileno(file->stream)) == 0 && rename(file->temporary, file->path) == 0));
    if (keep && !kept)
        error_format(error, ERR_INTERNAL, "cannot write %s: %s", file->path, strerror(errno));
    fclose(file->stream);
    if (!kept && file->temporary)
        unlink(file->temporary);
    names_free(file);
    return kept;
}
