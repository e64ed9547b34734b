/* The directory's HTTP API. The server's app is a struct api. */
#pragma once

#include "common/loop/loop.h"
#include "common/server/server.h"
#include "directory/api/hub.h"
#include "directory/api/waiters.h"
#include "directory/maplog/maplog.h"

struct api {
    struct maplog *log;
    struct hub hub;
    struct waiters waiters;
    struct workers *workers;
    struct workers *importers;
};

extern const struct endpoint api_endpoints[];
request_handler api_dispatch;

/* Starts the log, and the timers and workers that serve requests. */
void api_start(struct api *api, const struct zk_options *options);

/* Runs a handler on a worker, where it may block. */
void api_offload(struct request *request, struct workers *workers, request_handler *handle);

static inline struct api *api_of(const struct request *request)
{
    return request->app;
}

static inline const struct map *request_map(const struct request *request)
{
    return cell_acquire(maplog_cell(api_of(request)->log));
}
