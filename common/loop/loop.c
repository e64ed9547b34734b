#include "common/loop/loop.h"

#include <glib-unix.h>
#include <stdatomic.h>

#include "router/base/clock.h"

#define RUNNING (-1)

static atomic_int exit_status = RUNNING;

struct job {
    loop_task *task;
    void *context;
};

static struct job *job_new(loop_task *task, void *context)
{
    return g_memdup2(&(struct job){task, context}, sizeof(struct job));
}

static gboolean run_again(void *job)
{
    ((struct job *)job)->task(((struct job *)job)->context);
    return G_SOURCE_CONTINUE;
}

static gboolean run_once(void *job)
{
    return !run_again(job);
}

void loop_post(loop_task *task, void *context)
{
    g_idle_add_full(G_PRIORITY_DEFAULT, run_once, job_new(task, context), g_free);
}

void loop_every(unsigned interval_ms, loop_task *task, void *context)
{
    g_timeout_add_full(G_PRIORITY_DEFAULT, interval_ms, run_again, job_new(task, context), g_free);
}

void loop_quit(int status)
{
    atomic_compare_exchange_strong(&exit_status, &(int){RUNNING}, status);
    g_main_context_wakeup(NULL);
}

static gboolean on_signal(void *unused)
{
    (void)unused;
    loop_quit(EXIT_SUCCESS);
    return G_SOURCE_CONTINUE;
}

void loop_catch_signals(void)
{
    g_unix_signal_add(SIGTERM, on_signal, NULL);
    g_unix_signal_add(SIGINT, on_signal, NULL);
}

int loop_run(void)
{
    while (exit_status == RUNNING)
        g_main_context_iteration(NULL, TRUE);
    return exit_status;
}

bool loop_run_until(bool (*done)(void *context), void *context, unsigned timeout_ms)
{
    for (int64_t deadline = clock_ms() + timeout_ms; !done(context) && clock_ms() < deadline;)
        if (!g_main_context_iteration(NULL, FALSE))
            g_usleep(1000);
    return done(context);
}

struct workers {
    GThreadPool *pool;
    unsigned queue_max;
};

static void work(void *job, void *unused)
{
    (void)unused;
    run_once(job);
    g_free(job);
}

struct workers *workers_new(int threads, unsigned queue_max)
{
    struct workers workers = {g_thread_pool_new(work, NULL, threads, TRUE, NULL), queue_max};
    return g_memdup2(&workers, sizeof workers);
}

bool workers_submit(struct workers *workers, loop_task *task, void *context)
{
    return g_thread_pool_unprocessed(workers->pool) < workers->queue_max &&
           g_thread_pool_push(workers->pool, job_new(task, context), NULL);
}
