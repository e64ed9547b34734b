/* A daemon's one loop thread, which owns its timers and the state they decide on, and its bounded workers. */
#pragma once

#include <stdbool.h>

typedef void loop_task(void *context);

/* From now on SIGTERM and SIGINT quit the loop, even if it has yet to run. */
void loop_catch_signals(void);
/* Runs on the calling thread until loop_quit(), and returns the exit status. */
int loop_run(void);
/* Runs what is due for up to timeout_ms, until `done` holds. For shutting down. */
bool loop_run_until(bool (*done)(void *context), void *context, unsigned timeout_ms);

/* Any thread may call these. */
void loop_quit(int status);
void loop_post(loop_task *task, void *context);
void loop_every(unsigned interval_ms, loop_task *task, void *context);

struct workers;
struct workers *workers_new(int threads, unsigned queue_max);
/* False if the queue is full. */
bool workers_submit(struct workers *workers, loop_task *task, void *context);
