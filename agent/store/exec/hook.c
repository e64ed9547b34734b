#include "agent/store/exec/hook.h"

#include <errno.h>
#include <glib-unix.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <sysexits.h>

#include "router/base/clock.h"

#define OUTPUT_MAX (1024 * 1024)
#define COMPLAINT_MAX 300
#define GLANCE_MS 20

/* In its own group, so that all of it can be stopped; and it does not outlive the agent. */
static void child_prepare(void *unused)
{
    (void)unused;
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    signal(SIGPIPE, SIG_DFL);
}

/* Files in memory never fill up, so neither side waits for the other, whatever the program reads or leaves
 * running. */
enum { INPUT, OUTPUT, COMPLAINT, FILE_COUNT };

static void tail_read(int file, size_t max, struct buf *out)
{
    off_t size = lseek(file, 0, SEEK_END), len = MIN(size, (off_t)max);
    if (len > 0 && buf_reserve(out, len) && pread(file, out->data + out->len, len, size - len) == len)
        out->len += len;
}

/* Returns the wait status. */
static int child_await(struct hook_run *run, GPid pid)
{
    /* Without a descriptor, poll() only sleeps. */
    struct pollfd ended = {pidfd_open(pid, 0), POLLIN};
    int status = 0;
    while (waitpid(pid, &status, WNOHANG) == 0) {
        int64_t left_ms = run->deadline_ms - clock_ms();
        run->late = left_ms <= 0;
        if (run->late || *run->cancelled)
            kill(-pid, SIGKILL);
        poll(&ended, 1, (int)CLAMP(left_ms, 1, GLANCE_MS));
    }
    if (ended.fd >= 0)
        close(ended.fd);
    return status;
}

static bool child_run(struct hook_run *run, const int *files, struct buf *output, struct error *error)
{
    g_autoptr(GError) failure = NULL;
    GPid pid;
    const char *argv[] = {run->program, run->step, NULL};
    if (!g_spawn_async_with_fds(NULL, (char **)argv, NULL, G_SPAWN_DO_NOT_REAP_CHILD, child_prepare, NULL,
                                &pid, files[INPUT], files[OUTPUT], files[COMPLAINT], &failure))
        return error_set(error, ERR_CONFLICT, "the hook cannot be run: %s", failure->message);
    int status = child_await(run, pid);
    tail_read(files[OUTPUT], OUTPUT_MAX, output);
    if (WIFEXITED(status) && WEXITSTATUS(status) == 0)
        return true;
    AUTO_BUF complaint = {0};
    tail_read(files[COMPLAINT], COMPLAINT_MAX, &complaint);
    g_autofree char *said = g_strstrip(g_utf8_make_valid(buf_text(&complaint), -1));
    g_autofree char *how = run->late           ? g_strdup("ran out of time")
                           : WIFEXITED(status) ? g_strdup_printf("exited with %d", WEXITSTATUS(status))
                                               : g_strdup_printf("was ended by signal %d", WTERMSIG(status));
    return error_set(
        error, !WIFEXITED(status) || WEXITSTATUS(status) == EX_TEMPFAIL ? ERR_UNAVAILABLE : ERR_CONFLICT,
        "the hook's step %s %s%s%s", run->step, how, *said ? ": " : "", said);
}

bool hook_run(struct hook_run *run, struct buf *output, struct error *error)
{
    if (*run->cancelled)
        return error_set(error, ERR_UNAVAILABLE, "the move was cancelled");
    int files[FILE_COUNT];
    bool ok = true;
    for (size_t i = 0; i < FILE_COUNT; i++)
        ok = (files[i] = memfd_create("hook", MFD_CLOEXEC)) >= 0 && ok;
    ok = ((ok && pwrite(files[INPUT], run->input.data, run->input.len, 0) == (ssize_t)run->input.len) ||
          error_set(error, ERR_UNAVAILABLE, "the hook cannot be run: %m")) &&
         child_run(run, files, output, error);
    for (size_t i = 0; i < FILE_COUNT; i++)
        if (files[i] >= 0)
            close(files[i]);
    return ok;
}
