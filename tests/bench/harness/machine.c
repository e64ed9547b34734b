#include "tests/bench/harness/machine.h"

#include <fcntl.h>
#include <sched.h>
#include <unistd.h>

#include "tests/support/files.h"

#define SETTLE_WINDOW_US 100000
#define SETTLE_IDLE_SHARE 0.1
#define SETTLE_WINDOWS_MAX 200

static double clock_seconds(clockid_t clock)
{
    struct timespec time;
    REQUIRE(clock_gettime(clock, &time) == 0);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

double seconds_now(void)
{
    return clock_seconds(CLOCK_MONOTONIC);
}

void core_pin(enum core core)
{
    /* The first call is the main thread's, before any pinning. */
    static cpu_set_t allowed;
    if (!CPU_COUNT(&allowed))
        REQUIRE(sched_getaffinity(0, sizeof allowed, &allowed) == 0);

    /* The server gets the first core and the client the last. */
    cpu_set_t chosen = allowed;
    for (int i = 0; core != CORE_ANY && CPU_COUNT(&chosen) > 1; i++)
        CPU_CLR(core == CORE_CLIENT ? i : CPU_SETSIZE - 1 - i, &chosen);
    REQUIRE(sched_setaffinity(0, sizeof chosen, &chosen) == 0);
}

double cpu_seconds(pid_t pid)
{
    clockid_t clock;
    REQUIRE(clock_getcpuclockid(pid, &clock) == 0);
    return clock_seconds(clock);
}

static bool stays_idle(pid_t pid, double used_before)
{
    g_usleep(SETTLE_WINDOW_US);
    return cpu_seconds(pid) - used_before < SETTLE_IDLE_SHARE * SETTLE_WINDOW_US / 1e6;
}

void cpu_settle(pid_t pid)
{
    for (int window = 0; window < SETTLE_WINDOWS_MAX; window++)
        if (stays_idle(pid, cpu_seconds(pid)))
            return;
}

void disk_settle(pid_t pid, const char *folder)
{
    int disk = open(folder, O_RDONLY | O_CLOEXEC);
    for (int window = 0; window < SETTLE_WINDOWS_MAX; window++) {
        double before = cpu_seconds(pid);
        REQUIRE(syncfs(disk) == 0);
        if (stays_idle(pid, before))
            break;
    }
    close(disk);
}

double resident_bytes(pid_t pid)
{
    g_autofree char *pages = file_contents(textf("/proc/%d/statm", pid));
    return g_ascii_strtod(strchr(pages, ' '), NULL) * (double)sysconf(_SC_PAGESIZE);
}

const char *machine_name(void)
{
    g_autofree char *info = file_contents("/proc/cpuinfo");
    g_auto(GStrv) parts = g_regex_split_simple("model name\\s*: (.*)", info, 0, 0);
    return textf("%u cores of %s", g_get_num_processors(), parts[1] ? parts[1] : "an unnamed processor");
}
