/* An agent's HTTP endpoints. The server's app is a struct agent_api. */
#pragma once

#include "agent/host/builtin.h"
#include "agent/load/meter.h"
#include "agent/member/member.h"
#include "common/rows/gateway.h"

struct agent_api {
    struct gateway gateway;
    const struct member *member;
    struct builtin *store; /* NULL with any other store */
    struct workers *workers;
    struct meter *meter;
    struct workers *answerers; /* these two are for a mover */
    struct workers *appliers;
};

void agent_api_init(struct agent_api *api, const struct member *member, struct builtin *store,
                    struct outbound *outbound);

extern const struct endpoint agent_endpoints[];
request_handler agent_dispatch, agent_health_get;
