/* An agent's HTTP endpoints. The server's app is the struct member. */
#pragma once

#include "common/server/server.h"

extern const struct endpoint agent_endpoints[];
