/* Taking in and showing load figures. */
#pragma once

#include "common/load/figures.h"
#include "directory/api/handlers.h"
#include "directory/load/relay.h"

request_handler load_get, load_post, load_relayed;

#define LOAD_ENDPOINTS                                                                                       \
    {"POST", "/v1/agents/*/load", ROLE_WRITE, load_post, NULL, LOAD_BODY_MAX, LANE_WORKER},                  \
        {"POST", RELAY_PATH "*", ROLE_ADMIN, load_relayed, NULL, LOAD_BODY_MAX, LANE_WORKER},                \
    {                                                                                                        \
        "GET", "/v1/load", ROLE_READ, load_get, "table, sort, limit, min_version", 0, LANE_WORKER            \
    }
