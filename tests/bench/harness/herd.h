/* The servers of one store, ours or a peer's, as a client that knows their ports sees them. */
#pragma once

#include "directory/cli/dev/process.h"
#include "tests/bench/harness/dialect.h"

#define HERD_MAX 6

struct herd {
    const struct dialect *dialect;
    size_t count;
    uint16_t ports[HERD_MAX];
    struct process *processes[HERD_MAX];
};

void herd_add(struct herd *herd, uint16_t port, struct process *process);
/* Gives the process, which goes on running. */
struct process *herd_remove(struct herd *herd, size_t index);

/* Offers a sample row to each server in turn until one takes it, and gives that one's index. */
size_t herd_write(const struct herd *herd, size_t row);
/* The processor time that they have used together. */
double herd_cpu_seconds(const struct herd *herd);
/* Waits until they have ended their background work on the disk that holds this folder. */
void herd_settle(const struct herd *herd, const char *folder);
