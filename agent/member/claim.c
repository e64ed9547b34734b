#include "agent/member/claim.h"

#define FAILURES_MAX 3

enum claim_action claim_decide(const struct claim_view *view)
{
    if (!view->exists)
        return CLAIM_CREATE;
    if (view->same_process)
        return !view->same_session ? CLAIM_REPLACE : view->same_data ? CLAIM_KEEP : CLAIM_UPDATE;
    /* A crashed holder's node goes within its timeout and one tick, so one that stays is being kept alive. */
    return view->holder_answers || view->held_ms > 2 * (int64_t)view->session_timeout_ms ? CLAIM_GIVE_UP
                                                                                         : CLAIM_WAIT;
}

struct health health_after(struct health before, bool passed)
{
    if (passed)
        return (struct health){true, 0};
    unsigned failures = before.failures + (before.failures < FAILURES_MAX);
    return (struct health){before.healthy && failures < FAILURES_MAX, failures};
}
