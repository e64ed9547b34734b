#include "agent/api/moves.h"

#include "agent/api/api.h"
#include "agent/mover/service.h"

#define SMALL_BODY (1024 * 1024)
/* PostgreSQL's limit on a row, and room for the rest of its chunk. */
#define CHUNK_BODY (1100 * 1024 * 1024)

/* An endpoint's lane is its place here. */
enum service {
    APPLY,
    OPEN,
    PROVE,
    JUDGE,
    QUIET,
    CHECK,
    INSTALL,
    TABLE_CHECK,
    TENANTS,
    SEQUENCES,
    INTERLEAVE
};
static mover_service *const services[] = {serve_apply,   serve_open,      serve_prove,     serve_judge,
                                          serve_quiet,   serve_check,     serve_install,   serve_table_check,
                                          serve_tenants, serve_sequences, serve_interleave};

static bool service_work(struct request *request, struct error *error)
{
    const struct agent_api *api = request->app;
    json_t *reply = services[request->endpoint->lane](api->member->mover, (const char *)request->args[0].data,
                                                      buf_slice(&request->body), error);
    return reply && request_reply_json(request, 200, reply);
}

/* A check waits for another agent's judgement, and held writes wait for a chunk; so neither shares its
 * workers with what may keep it waiting. */
static bool service_post(struct request *request, struct error *error)
{
    (void)error;
    const struct agent_api *api = request->app;
    int lane = request->endpoint->lane;
    request_offload(request,
                    lane == APPLY  ? api->appliers
                    : lane < CHECK ? api->answerers
                                   : api->workers,
                    service_work);
    return true;
}

#define TABLE MOVER_PATH "tables/*"

const struct endpoint mover_endpoints[] = {
    {"POST", MOVER_PATH "apply/*", ROLE_ADMIN, service_post, NULL, CHUNK_BODY, APPLY, .vital = true},
    {"POST", MOVER_PATH "open", ROLE_ADMIN, service_post, NULL, MOVER_BODY_MAX, OPEN},
    {"POST", MOVER_PATH "prove", ROLE_ADMIN, service_post, NULL, SMALL_BODY, PROVE},
    {"POST", MOVER_PATH "judge", ROLE_ADMIN, service_post, NULL, MOVER_BODY_MAX, JUDGE},
    {"POST", MOVER_PATH "quiet/*", ROLE_ADMIN, service_post, NULL, SMALL_BODY, QUIET},
    {"POST", MOVER_PATH "check", ROLE_ADMIN, service_post, NULL, MOVER_BODY_MAX, CHECK},
    {"POST", TABLE "/install", ROLE_ADMIN, service_post, NULL, SMALL_BODY, INSTALL},
    {"GET", TABLE "/check", ROLE_ADMIN, service_post, NULL, 0, TABLE_CHECK},
    {"GET", TABLE "/tenants", ROLE_ADMIN, service_post, NULL, 0, TENANTS},
    {"GET", TABLE "/sequences", ROLE_ADMIN, service_post, NULL, 0, SEQUENCES},
    {"POST", TABLE "/sequences", ROLE_ADMIN, service_post, NULL, SMALL_BODY, INTERLEAVE},
    {"GET", "/v1/health", ROLE_NONE, agent_health_get},
    {0},
};
