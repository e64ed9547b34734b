#include "agent/api/api.h"

#include "agent/api/mapshare.h"
#include "agent/load/reporter.h"
#include "agent/member/probe.h"
#include "agent/replica/pulse.h"
#include "common/rows/internal.h"
#include "router/feed/router.h"

#define SMALL_BODY (64 * 1024)

bool agent_health_get(struct request *request, struct error *error)
{
    const struct member *member = ((const struct agent_api *)request->app)->member;
    if (!member->joined)
        return error_set(error, ERR_UNAVAILABLE, "the agent has not registered in ZooKeeper yet");
    g_autofree char *instance = instance_text(member->instance);
    return request_reply_json(
        request, 200,
        json_pack("{s:s,s:s,s:s,s:b,s:b}", "status", "ok", "id", member->self.owner.id, "instance", instance,
                  "registered", (int)member->registered, "healthy",
                  member->healthy && !(member->store && builtin_is_faulted(member->store))));
}

static struct builtin *store_of(const struct request *request)
{
    return ((struct agent_api *)request->app)->store;
}

/* Before the job goes on, as forwarding gives results to the groups that were not ours. */
static void job_answered(struct rows_job *job)
{
    const struct agent_api *api = job->request->app;
    const struct map *map = cell_enter(&builtin_router(api->store)->cell);
    if (map)
        meter_count(api->meter, map, &job->rows);
    cell_leave();
    rows_job_served(job);
}

struct served {
    struct row_job job;
    struct rows_job *rows;
};

static void served_done(struct row_job *job)
{
    g_autofree struct served *served = (struct served *)job;
    job_answered(served->rows);
}

static void gateway_serve(struct gateway *gateway, struct rows_job *job)
{
    struct builtin *store = ((struct agent_api *)gateway)->store;
    if (builtin_try_read(store, &job->rows)) {
        job_answered(job);
        return;
    }
    struct served served = {{&job->rows, served_done}, job};
    request_defer(job->request);
    builtin_submit(store, g_memdup2(&served, sizeof served));
}

static const struct map *gateway_map(struct gateway *gateway)
{
    return cell_acquire(&builtin_router(((struct agent_api *)gateway)->store)->cell);
}

static void gateway_directory(struct gateway *gateway, unsigned failures, struct buf *url)
{
    router_directory(builtin_router(((struct agent_api *)gateway)->store), failures, url);
}

static bool rows_serve(struct request *request, struct error *error)
{
    struct rows_job *job = rows_job_decode(request, error);
    if (job)
        gateway_serve(request->app, job);
    return job;
}

static bool batch_post(struct request *request, struct error *error)
{
    if (request->body.len <= SMALL_BODY)
        return rows_batch(request, error);
    request_offload(request, ((struct agent_api *)request->app)->workers, rows_batch);
    return true;
}

struct delivery {
    struct parcel parcel;
    struct request *request;
};

static void delivery_done(struct parcel *parcel, struct buf *reply, const struct error *error)
{
    g_autofree struct delivery *delivery = (struct delivery *)parcel;
    if (error)
        request_fail(delivery->request, error);
    else
        request_reply_bytes(delivery->request, 200, "application/octet-stream", reply);
}

static bool stream_post(struct request *request, struct error *error)
{
    (void)error;
    struct delivery delivery = {{buf_slice(&request->body), delivery_done}, request};
    request_defer(request);
    builtin_receive(store_of(request), g_memdup2(&delivery, sizeof delivery));
    return true;
}

static bool beat_post(struct request *request, struct error *error)
{
    AUTO_BUF reply = {0};
    if (!builtin_beat(store_of(request), buf_slice(&request->body), &reply, error))
        return false;
    request_reply_bytes(request, 200, "application/octet-stream", &reply);
    return true;
}

static bool map_get(struct request *request, struct error *error)
{
    AUTO_MAP map = gateway_map(request->app);
    return map_share(request, map, error);
}

static bool has_rows_work(struct request *request, struct error *error)
{
    uint64_t table, version = 0;
    bool rows;
    if (!number_parse(request->args[0], TABLE_ID_MAX, &table))
        return error_set(error, ERR_BAD_REQUEST, "give a table's id");
    return request_query_number(request, "min_version", VERSION_MAX, &version, error) &&
           builtin_has_rows(store_of(request), (uint32_t)table, version, &rows, error) &&
           request_reply_json(request, 200, json_pack("{s:b}", "rows", rows));
}

static bool has_rows_get(struct request *request, struct error *error)
{
    (void)error;
    request_offload(request, ((struct agent_api *)request->app)->workers, has_rows_work);
    return true;
}

const struct endpoint agent_endpoints[] = {
    {"POST", ROWS_WRITE_PATH, ROLE_WRITE, rows_serve, NULL, ROWS_BODY_MAX},
    {"POST", ROWS_READ_PATH, ROLE_READ, rows_serve, NULL, SMALL_BODY},
    GATEWAY_ENDPOINTS(batch_post),
    {"POST", STREAM_PATH, ROLE_ADMIN, stream_post, NULL, STREAM_BODY_MAX, .vital = true},
    {"POST", BEAT_PATH, ROLE_ADMIN, beat_post, NULL, BEAT_BODY_MAX, .vital = true},
    {"GET", MAP_SHARE_PATH, ROLE_READ, map_get, MAP_SHARE_QUERY},
    {"GET", HAS_ROWS_PATH "*", ROLE_ADMIN, has_rows_get, "min_version"},
    {"GET", "/v1/health", ROLE_NONE, agent_health_get},
    {0},
};

bool agent_dispatch(struct request *request, struct error *error)
{
    if (((struct agent_api *)request->app)->member->self.store == STORE_NONE &&
        request->endpoint->handle != agent_health_get)
        return error_set(error, ERR_UNSUPPORTED, "this agent runs store none, which has no rows");
    return request->endpoint->handle(request, error);
}

void agent_api_init(struct agent_api *api, const struct member *member, struct builtin *store,
                    struct outbound *outbound)
{
    *api = (struct agent_api){{outbound, gateway_map, gateway_directory, gateway_serve},
                              member,
                              store,
                              store ? workers_new(2, 256) : NULL,
                              store ? meter_new() : NULL};
    if (member->mover) {
        api->workers = workers_new(4, 256);
        api->answerers = workers_new(8, 256);
        api->appliers = workers_new(16, 256);
    }
    if (store)
        reporter_start(member->self.owner.id, api->meter, builtin_router(store), builtin_storage(store),
                       outbound);
}
