#include "directory/api/waiters.h"

#include "common/loop/loop.h"
#include "router/base/clock.h"

struct waiter {
    struct waiters *waiters;
    waiter_poll *poll;
    void *context;
    int64_t deadline_ms;
};

static void waiter_try(void *context)
{
    struct waiter *waiter = context;
    struct waiters *waiters = waiter->waiters;
    if (!waiter->poll(waiter->context, waiters->closing || clock_ms() >= waiter->deadline_ms)) {
        g_queue_push_tail(&waiters->waiting, waiter);
        return;
    }
    waiters->count--;
    g_free(waiter);
}

void waiters_add(struct waiters *waiters, waiter_poll *poll, void *context, unsigned timeout_ms)
{
    struct waiter waiter = {waiters, poll, context, clock_ms() + timeout_ms};
    waiters->count++;
    loop_post(waiter_try, g_memdup2(&waiter, sizeof waiter));
}

static void waiters_try(void *context)
{
    struct waiters *waiters = context;
    waiters->poked = false;
    for (unsigned left = waiters->waiting.length; left; left--)
        waiter_try(g_queue_pop_head(&waiters->waiting));
}

void waiters_poke(struct waiters *waiters)
{
    if (waiters->count && !atomic_exchange(&waiters->poked, true))
        loop_post(waiters_try, waiters);
}

void waiters_close(struct waiters *waiters)
{
    waiters->closing = true;
    waiters_try(waiters);
}
