#include "tests/bench/harness/herd.h"

#include "tests/bench/harness/load.h"
#include "tests/bench/harness/machine.h"

void herd_add(struct herd *herd, uint16_t port, struct process *process)
{
    REQUIRE(herd->count < HERD_MAX);
    herd->ports[herd->count] = port;
    herd->processes[herd->count++] = process;
}

struct process *herd_remove(struct herd *herd, size_t index)
{
    struct process *process = herd->processes[index];
    herd->ports[index] = herd->ports[--herd->count];
    herd->processes[index] = herd->processes[herd->count];
    return process;
}

size_t herd_write(const struct herd *herd, size_t row)
{
    g_autoptr(GArray) write = rows_script(herd->dialect->write, row, row + 1);
    return load_await_any(herd->ports, herd->processes, herd->count, write);
}

double herd_cpu_seconds(const struct herd *herd)
{
    double seconds = 0;
    for (size_t i = 0; i < herd->count; i++)
        seconds += cpu_seconds(herd->processes[i]->pid);
    return seconds;
}

void herd_settle(const struct herd *herd, const char *folder)
{
    for (size_t i = 0; i < herd->count; i++)
        disk_settle(herd->processes[i]->pid, folder);
}
