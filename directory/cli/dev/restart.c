#include "directory/cli/dev/restart.h"

#include <signal.h>
#include <sys/wait.h>

#define FIRST_DELAY_MS 250
#define FAILURES_MAX 5
#define STEADY_MS 10000
/* Until its session has expired and its partitions have moved, and then long enough to look. */
#define AGENT_DOWN_MS (RESTART_SESSION_MS + RESTART_GRACE_MS + 6000)

/* On SIGTERM the daemons exit with 0, and Java with 128 plus the signal. */
static bool was_stopped(int status)
{
    if (WIFSIGNALED(status))
        return WTERMSIG(status) == SIGKILL || WTERMSIG(status) == SIGTERM || WTERMSIG(status) == SIGINT;
    return WEXITSTATUS(status) == 0 || WEXITSTATUS(status) == 128 + SIGTERM;
}

enum restart_verdict restart_decide(const struct restart_case *ended, unsigned *failures, int *delay_ms)
{
    bool stopped = was_stopped(ended->status);
    if (stopped || ended->ran_ms >= STEADY_MS)
        *failures = 0;
    *failures += !stopped;
    if (!ended->cluster_ready || *failures >= FAILURES_MAX)
        return RESTART_NEVER;
    *delay_ms = stopped && ended->agent ? AGENT_DOWN_MS : FIRST_DELAY_MS << *failures;
    return stopped && ended->agent ? RESTART_AFTER_FAILOVER : RESTART_SOON;
}
