#include "agent/api/api.h"

#include "agent/member/member.h"
#include "agent/member/probe.h"

static bool health_get(struct request *request, struct error *error)
{
    const struct member *member = request->app;
    if (!member->joined)
        return error_set(error, ERR_UNAVAILABLE, "the agent has not registered in ZooKeeper yet");
    g_autofree char *instance = instance_text(member->instance);
    return request_reply_json(request, 200,
                              json_pack("{s:s,s:s,s:s,s:b,s:b}", "status", "ok", "id", member->self.owner.id,
                                        "instance", instance, "registered", (int)member->registered,
                                        "healthy", (int)member->healthy));
}

const struct endpoint agent_endpoints[] = {
    {"GET", "/v1/health", ROLE_NONE, health_get},
    {0},
};
