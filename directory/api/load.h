/* Taking in and showing load figures. */
#pragma once

#include "directory/api/handlers.h"

request_handler load_get;

#define LOAD_ENDPOINTS                                                                                       \
    {                                                                                                        \
        "GET", "/v1/load", ROLE_READ, load_get, "table, sort, limit", 0, LANE_WORKER                         \
    }
