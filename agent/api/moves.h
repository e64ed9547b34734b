/* The endpoints of an agent whose store is the user's own. The server's app is a struct agent_api. */
#pragma once

#include "common/server/server.h"

extern const struct endpoint mover_endpoints[];
