/* Time, cores and memory. */
#pragma once

#include <sys/types.h>

enum core { CORE_SERVER, CORE_CLIENT, CORE_ANY };

double seconds_now(void);

/* Pins the calling thread, and so the threads and processes that it starts from now on.
 * On a machine with one core, the server's and the client's are the same. */
void core_pin(enum core core);

/* The processor time that a process has used, in seconds. */
double cpu_seconds(pid_t pid);
/* Waits for a process to finish its background work, so that the next measurement does not pay for it. */
void cpu_settle(pid_t pid);
/* The same for one that writes to this folder: it may only be waiting for the disk. */
void disk_settle(pid_t pid, const char *folder);

double resident_bytes(pid_t pid);
/* The processor and the number of cores. */
const char *machine_name(void);
