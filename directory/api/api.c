#include "common/rows/internal.h"
#include "directory/api/load.h"

#define SMALL_BODY (64 * 1024)
#define COPIES_BODY (1024 * 1024)
#define LARGE_BODY (16 * 1024 * 1024)
#define IMPORT_BODY (1024 * 1024 * 1024)
#define VERSION_WAIT_MS 5000
#define TICK_MS 100

#define TABLE "/v1/tables/*"
#define OPERATING "dry_run, wait, rate"

/* Matched in order, so the lookup comes first. */
const struct endpoint api_endpoints[] = {
    {"GET", TABLE "/keys/*", ROLE_READ, key_get, "min_version"},
    {"POST", TABLE "/lookup", ROLE_READ, keys_lookup, "min_version", LARGE_BODY},
    GATEWAY_ENDPOINTS(rows_batch),
    {"POST", ROWS_WRITE_PATH, ROLE_WRITE, rows_locate, NULL, ROWS_BODY_MAX},
    {"POST", ROWS_READ_PATH, ROLE_READ, rows_locate, NULL, SMALL_BODY},
    {"POST", REPORT_PATH, ROLE_ADMIN, report_post, NULL, SMALL_BODY},
    {"POST", COPIES_PATH, ROLE_ADMIN, copies_post, NULL, COPIES_BODY},
    {"POST", TABLE "/move", ROLE_WRITE, keys_move, OPERATING, LARGE_BODY, LANE_WORKER},
    {"POST", TABLE "/keys/*", ROLE_WRITE, key_assign, "min_version", SMALL_BODY},
    {"PUT", TABLE "/keys/*", ROLE_WRITE, key_pin, OPERATING, SMALL_BODY},
    {"DELETE", TABLE "/keys/*", ROLE_WRITE, key_unpin, OPERATING},
    {"PUT", TABLE "/marks/*", ROLE_WRITE, key_mark, NULL, SMALL_BODY, LANE_WORKER},
    {"DELETE", TABLE "/marks/*", ROLE_WRITE, key_unmark, NULL, 0, LANE_WORKER},
    {"GET", TABLE "/marks", ROLE_READ, marks_get, "min_version", 0, LANE_WORKER},
    {"POST", TABLE "/import", ROLE_WRITE, pins_import, "format, key_column, target_column, " OPERATING,
     IMPORT_BODY, LANE_IMPORTER},
    {"GET", TABLE "/export", ROLE_READ, pins_export, "format, target, min_version"},
    {"GET", TABLE "/partitions", ROLE_READ, partitions_get, "min_version", 0, LANE_WORKER},
    {"POST", TABLE "/partitions/*/move", ROLE_ADMIN, partition_move, OPERATING, SMALL_BODY},
    {"POST", TABLE "/partitions/*/split", ROLE_ADMIN, partition_split, OPERATING, SMALL_BODY},
    {"POST", TABLE "/partitions/*/merge", ROLE_ADMIN, partition_merge, OPERATING, SMALL_BODY},
    {"POST", TABLE "/partitions/*/promote", ROLE_ADMIN, partition_promote, NULL, SMALL_BODY},
    {"PATCH", TABLE "/partitions/*", ROLE_ADMIN, partition_change, NULL, SMALL_BODY},
    {"POST", TABLE "/adopt", ROLE_ADMIN, table_adopt, "dry_run", SMALL_BODY, LANE_IMPORTER},
    {"GET", TABLE "/sequences", ROLE_ADMIN, sequences_get, "min_version", 0, LANE_IMPORTER},
    {"POST", TABLE "/sequences", ROLE_ADMIN, sequences_interleave, "dry_run", SMALL_BODY, LANE_IMPORTER},
    {"POST", TABLE "/release", ROLE_ADMIN, table_release, NULL, SMALL_BODY},
    {"GET", TABLE, ROLE_READ, table_get, "min_version", 0, LANE_WORKER},
    {"PATCH", TABLE, ROLE_ADMIN, table_change, NULL, SMALL_BODY, LANE_WORKER},
    {"PUT", TABLE, ROLE_ADMIN, table_create, NULL, LARGE_BODY, LANE_WORKER},
    {"DELETE", TABLE, ROLE_ADMIN, table_drop, "confirm", 0, LANE_WORKER},
    {"GET", "/v1/tables", ROLE_READ, tables_get, "min_version", 0, LANE_WORKER},
    {"GET", "/v1/agents", ROLE_READ, agents_get, "min_version", 0, LANE_WORKER},
    {"DELETE", "/v1/agents/*", ROLE_ADMIN, agent_forget},
    {"POST", "/v1/agents/*/reset", ROLE_ADMIN, agent_reset, NULL, SMALL_BODY},
    {"POST", "/v1/agents/*/cordon", ROLE_ADMIN, agent_cordon, NULL, SMALL_BODY},
    {"DELETE", "/v1/agents/*/cordon", ROLE_ADMIN, agent_cordon},
    {"POST", "/v1/agents/*/drain", ROLE_ADMIN, drain_post, OPERATING, SMALL_BODY, LANE_WORKER},
    {"POST", "/v1/rebalance", ROLE_ADMIN, rebalance_post, OPERATING, SMALL_BODY, LANE_WORKER},
    {"GET", "/v1/balance", ROLE_READ, balance_get, "min_version", 0, LANE_WORKER},
    {"POST", "/v1/pause", ROLE_ADMIN, pause_set, NULL, SMALL_BODY},
    {"DELETE", "/v1/pause", ROLE_ADMIN, pause_set},
    LOAD_ENDPOINTS,
    {"GET", "/v1/operations", ROLE_READ, operations_get, "table, state, limit, min_version", 0, LANE_WORKER},
    {"GET", "/v1/operations/*", ROLE_READ, operation_get, "min_version", 0, LANE_WORKER},
    {"DELETE", "/v1/operations/*", ROLE_ADMIN, operation_cancel},
    {"GET", "/v1/history", ROLE_READ, history_get, "table, key, before, limit, min_version", 0, LANE_WORKER},
    {"GET", "/v1/watch", ROLE_READ, watch_get, "since"},
    {"GET", "/v1/feed", ROLE_READ, feed_get, "format, since"},
    {"GET", "/v1/health", ROLE_NONE, health_get, "min_version"},
    {"GET", "/", ROLE_NONE, home_get, NULL, 0, LANE_ALWAYS},
    {0},
};

static bool lane_run(struct request *request, struct error *error)
{
    const struct endpoint *endpoint = request->endpoint;
    struct api *api = api_of(request);
    if (endpoint->lane == LANE_IMPORTER)
        request_offload(request, api->importers, endpoint->handle);
    else if (endpoint->lane == LANE_WORKER || (request->body.len > SMALL_BODY && endpoint->handle != row_put))
        request_offload(request, api->workers, endpoint->handle);
    else
        return endpoint->handle(request, error);
    return true;
}

static bool version_check(struct request *request, struct error *error)
{
    uint64_t wanted = 0;
    if (!request_query_number(request, "min_version", VERSION_MAX, &wanted, error))
        return false;
    if (!wanted)
        return true;
    uint64_t version = cell_enter(maplog_cell(api_of(request)->log))->mark.version;
    cell_leave();
    return version >= wanted ||
           error_set(error, ERR_BEHIND, "this directory has version %" PRIu64 ", not yet %" PRIu64, version,
                     wanted);
}

static bool version_poll(void *context, bool expired)
{
    struct request *request = context;
    struct error error;
    if (version_check(request, &error))
        request_run(request, lane_run);
    else if (expired)
        request_fail(request, &error);
    else
        return false;
    return true;
}

bool api_dispatch(struct request *request, struct error *error)
{
    struct api *api = api_of(request);
    if (!api->started)
        return error_set(error, ERR_UNAVAILABLE, "the directory is starting");
    if (request->endpoint->lane != LANE_ALWAYS && !maplog_is_ready(api->log, error))
        return false;
    if (version_check(request, error))
        return lane_run(request, error);
    if (error->code != ERR_BEHIND)
        return false;
    request_defer(request);
    waiters_add(&api->waiters, version_poll, request, VERSION_WAIT_MS);
    return true;
}

bool request_id(const struct request *request, size_t index, const char *what, uint64_t *out,
                struct error *error)
{
    return number_parse(request->args[index], INT64_MAX, out) ||
           error_set(error, ERR_BAD_REQUEST, "%s id %s is not a whole number", what,
                     quote(request->args[index]).text);
}

static void on_version(const struct map *before, const struct map *after, const struct change_frame *frame,
                       GBytes *change, void *context)
{
    struct api *api = context;
    hub_publish(&api->hub, before, after, frame, change);
    waiters_poke(&api->waiters);
}

static void tick(void *context)
{
    struct api *api = context;
    hub_tick(&api->hub, maplog_is_stale(api->log));
    waiters_poke(&api->waiters);
}

static const struct map *gateway_map(struct gateway *gateway)
{
    return cell_acquire(maplog_cell(((struct api *)gateway)->log));
}

static void gateway_directory(struct gateway *gateway, unsigned failures, struct buf *url)
{
    (void)failures;
    buf_printf(url, "http://%s", ((struct api *)gateway)->address);
}

void api_start(struct api *api, const struct zk_options *options, uint32_t moves_max)
{
    api->gateway = (struct gateway){outbound_start(api->token), gateway_map, gateway_directory};
    hub_init(&api->hub);
    api->workers = workers_new(4, 1024);
    api->importers = workers_new(2, 64);
    api->log = maplog_start(options, (struct maplog_settings){api->address, moves_max}, on_version, api);
    api->tally = tally_start(api->log, api->gateway.outbound);
    api->started = true;
    loop_every(TICK_MS, tick, api);
}
