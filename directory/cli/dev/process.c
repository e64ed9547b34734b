#include "directory/cli/dev/process.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <netinet/in.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "router/base/clock.h"

#define WAIT_POLL_US 2000
#define KILLED_MS 1000

static void child_prepare(void *parent)
{
    /* In its own group it misses the terminal's Ctrl-C, so the parent chooses the order of stopping. */
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != *(pid_t *)parent)
        _exit(1);
    /* Blocked and ignored signals would survive the exec. */
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
}

bool process_start(struct process *process, char *const *argv, char *const *environment, const char *log,
                   struct error *error)
{
    *process = (struct process){0};
    int output = open(log, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    if (output < 0)
        return error_set(error, ERR_INTERNAL, "cannot write %s: %s", log, strerror(errno));
    pid_t parent = getpid();
    g_autoptr(GError) problem = NULL;
    bool started = g_spawn_async_with_fds(NULL, (char **)argv, (char **)environment,
                                          G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD, child_prepare,
                                          &parent, &process->pid, -1, output, output, &problem);
    close(output);
    return started || error_set(error, ERR_INTERNAL, "%s", problem->message);
}

bool process_wait(struct process *process, int timeout_ms)
{
    int64_t deadline_ms = clock_ms() + timeout_ms;
    while (process->pid && waitpid(process->pid, &process->status, WNOHANG) == 0) {
        if (clock_ms() >= deadline_ms)
            return false;
        g_usleep(WAIT_POLL_US);
    }
    process->pid = 0;
    return true;
}

void process_signal(const struct process *process, int number)
{
    if (process->pid)
        kill(-process->pid, number);
}

void process_ask_to_stop(const struct process *process)
{
    process_signal(process, SIGTERM);
    /* A paused process would not see the request. */
    process_signal(process, SIGCONT);
}

void process_reap(struct process *process, int timeout_ms)
{
    for (; !process_wait(process, timeout_ms); timeout_ms = KILLED_MS)
        process_signal(process, SIGKILL);
}

void process_stop(struct process *process, int timeout_ms)
{
    process_ask_to_stop(process);
    process_reap(process, timeout_ms);
}

bool ports_pick(uint16_t *ports, size_t count, struct error *error)
{
    if (!count)
        return true;
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t len = sizeof address;
    int held = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (held < 0)
        return error_set(error, ERR_INTERNAL, "cannot open a socket: %s", strerror(errno));
    bool ok = (bind(held, (struct sockaddr *)&address, len) == 0 &&
               getsockname(held, (struct sockaddr *)&address, &len) == 0) ||
              error_set(error, ERR_INTERNAL, "no loopback port is free: %s", strerror(errno));
    *ports = ntohs(address.sin_port);
    /* Each is held until the last is chosen, so that none is given twice. */
    ok = ok && ports_pick(ports + 1, count - 1, error);
    close(held);
    return ok;
}
