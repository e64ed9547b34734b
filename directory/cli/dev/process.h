/* Child processes that cannot outlive their parent, and the loopback ports they listen on. */
#pragma once

#include <sys/types.h>

#include "router/base/error.h"

struct process {
    pid_t pid;  /* also its process group; 0 before the start and once it has been reaped */
    int status; /* from waitpid(), once it has been reaped */
};

/* Runs argv[0], found on PATH unless it has a slash, and appends its output to the file `log`.
 * A NULL `environment` passes on ours. The kernel kills the child when the calling *thread* ends. */
bool process_start(struct process *process, char *const *argv, char *const *environment, const char *log,
                   struct error *error);

/* Whether it has ended within the timeout, which may be 0. Reaps it. */
bool process_wait(struct process *process, int timeout_ms);

/* Signals its group. Does nothing once it has been reaped, when the id may be another's. */
void process_signal(const struct process *process, int number);

/* Sends SIGTERM. */
void process_ask_to_stop(const struct process *process);
/* Waits for its end, and sends SIGKILL after the timeout. */
void process_reap(struct process *process, int timeout_ms);
/* Both. */
void process_stop(struct process *process, int timeout_ms);

/* Finds distinct loopback ports that are free now. */
bool ports_pick(uint16_t *ports, size_t count, struct error *error);
