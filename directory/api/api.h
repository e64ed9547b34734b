/* The directory's HTTP API. The server's app is a struct api. */
#pragma once

#include "common/rows/gateway.h"
#include "directory/api/hub.h"
#include "directory/api/waiters.h"
#include "directory/load/tally.h"

struct api {
    struct gateway gateway;
    const char *token;   /* for other daemons; or NULL */
    const char *address; /* where they reach this directory */
    uint64_t move_rate;
    atomic_bool started;
    struct maplog *log;
    struct tally *tally;
    struct hub hub;
    struct waiters waiters;
    struct workers *workers;
    struct workers *importers;
};

extern const struct endpoint api_endpoints[];
request_handler api_dispatch;

/* Starts the log, and the timers and workers that serve requests. Set the token, address and rate first. */
void api_start(struct api *api, const struct zk_options *options, uint32_t moves_max);

static inline struct api *api_of(const struct request *request)
{
    return request->app;
}

static inline const struct map *request_map(const struct request *request)
{
    return cell_acquire(maplog_cell(api_of(request)->log));
}
