#include "tests/support/deposed.h"

#define READS 2

struct deposed deposed_ask(struct scene *scene, const struct instance *agent, const char *key)
{
    const char *requests[DEPOSED_ASKS] = {
        textf("GET /v1/tables/t/rows/%s/a", key), textf("GET /v1/tables/t/rows?key=%s&to=b", key),
        textf("PUT /v1/tables/t/rows/%s/a ['late']", key), textf("DELETE /v1/tables/t/rows/%s/a", key)};
    struct deposed deposed;
    for (size_t i = 0; i < DEPOSED_ASKS; i++)
        deposed.errands[i] = errand_start(scene, agent, NO_FORWARDING, requests[i]);
    return deposed;
}

void deposed_require_refusals(const struct deposed *deposed)
{
    for (size_t i = 0; i < DEPOSED_ASKS; i++) {
        struct rest *reply = errand_finish(deposed->errands[i]);
        /* Without the map it cannot say whether a write that it has stored will count. */
        bool unknown = reply->status == 504 && i >= READS;
        if (reply->status != 421 && reply->status != 503 && !unknown)
            check_fail("request %zu to a deposed agent got %ld %s", i, reply->status, buf_text(&reply->body));
    }
}
