#include "agent/member/member.h"

#include "agent/member/discovery.h"
#include "agent/member/probe.h"
#include "common/loop/loop.h"
#include "common/registration/registration.h"
#include "common/telemetry/log.h"
#include "router/base/clock.h"

#define TICK_MS 1000

static void view_holder(struct member *member, const struct zk_op *node, struct claim_view *view,
                        const char **address)
{
    struct error error;
    uint64_t instance = 0;
    const struct agent *holder =
        registration_read(member->roster, bytes_slice(node->value), &instance, &error);
    *address = holder ? holder->owner.address : "an unknown address";
    view->same_process = instance == member->instance;
    if (view->same_process)
        return;
    if (!member->rival_since_ms || instance != member->rival) {
        log_warn("id %s is registered from %s; waiting to see whether that agent is alive",
                 member->self.owner.id, *address);
        member->rival = instance;
        member->rival_since_ms = clock_ms();
    }
    view->held_ms = clock_ms() - member->rival_since_ms;
    view->holder_answers = holder && probe_instance(*address, instance);
}

/* All zero for store none. */
struct holdings {
    struct partdir_router *router;
    uint64_t cluster;
    uint64_t disk;
};

static struct holdings holdings_of(const struct member *member)
{
    if (member->store)
        return (struct holdings){builtin_router(member->store), builtin_cluster(member->store),
                                 builtin_disk(member->store)};
    if (member->mover)
        return (struct holdings){mover_router(member->mover), mover_cluster(member->mover),
                                 mover_disk(member->mover)};
    return (struct holdings){0};
}

/* One look at the node and one action. Its watch brings the next look. */
static bool claim_once(struct member *member, struct error *error)
{
    struct zk_status status = zk_status(member->zk);
    if (!status.connected)
        return zk_ok(ZK_NOT_SENT, AGENTS_PATH, error);
    if (status.connection != member->prepared_connection) {
        /* A restarted ZooKeeper gives every session a full timeout again. */
        member->rival_since_ms = 0;
        if (!zk_prepare(member->zk, member->zk_options,
                        (const char *const[]){AGENTS_PATH, DIRECTORIES_PATH, NULL}, error))
            return false;
        member->prepared_connection = status.connection;
    }
    struct holdings held = holdings_of(member);
    if (held.router && !(cluster_check(member->zk, held.cluster, member->joined, error) &&
                         directories_find(member->zk, held.router, error)))
        return false;
    struct agent self = member->self;
    self.disk = held.disk;
    self.owner.live = member->healthy && !member->unfit;
    AUTO_BUF data = {0};
    registration_put(&data, member->instance, &self);
    AUTO_ZK_OP node = zk_op(ZK_GET, AGENTS_PATH "/%s", self.owner.id);
    node.watch = true;
    int rc = zk_run(member->zk, &node, 1);
    if (rc != ZNONODE && !zk_ok(rc, node.path, error))
        return false;

    const char *holder = NULL;
    struct claim_view view = {.exists = rc == ZOK, .session_timeout_ms = status.timeout_ms};
    if (view.exists) {
        view.same_session = node.stat.ephemeralOwner == status.session;
        view.same_data = slice_equal(bytes_slice(node.value), buf_slice(&data));
        view_holder(member, &node, &view, &holder);
    }
    struct zk_op update = zk_op(ZK_SET, "%s", node.path);
    enum claim_action action = claim_decide(&view);
    switch (action) {
    case CLAIM_CREATE:
    case CLAIM_REPLACE:
        rc = zk_claim(member->zk, node.path, buf_slice(&data), action == CLAIM_REPLACE ? &node.stat : NULL);
        if (!zk_ok(rc, node.path, error)) {
            member->prepared_connection = 0;
            return false;
        }
        log_info("registered as %s at %s", self.owner.id, self.owner.address);
        /* A missing node took no watch. */
        return zk_ok(zk_run(member->zk, &node, 1), node.path, error);
    case CLAIM_UPDATE:
        update.data = buf_slice(&data);
        update.version = node.stat.version;
        return zk_ok(zk_run(member->zk, &update, 1), node.path, error);
    case CLAIM_KEEP:
        return true;
    case CLAIM_WAIT:
        return error_set(error, ERR_UNAVAILABLE, "waiting");
    default:
        return error_set(error, ERR_CONFLICT,
                         "id %s is already in use by the live agent at %s; choose another --id",
                         self.owner.id, holder);
    }
}

static void claim_request(void *context);

static void claim_done(void *context)
{
    struct member *member = context;
    member->claiming = false;
    if (member->claim_again)
        claim_request(member);
}

static void claim_work(void *context)
{
    struct member *member = context;
    struct error error;
    bool held = claim_once(member, &error);
    member->registered = held;
    if (held)
        member->joined = true;
    if (!held && (error.code == ERR_CONFLICT || error.code == ERR_FORBIDDEN)) {
        log_error("%s", error.message);
        loop_quit(EXIT_FAILURE);
        return;
    }
    if (!held && error.code != ERR_UNAVAILABLE)
        log_warn("cannot register yet: %s", error.message);
    loop_post(claim_done, member);
}

static void claim_request(void *context)
{
    struct member *member = context;
    /* Registering before the first check would show a healthy server as down for a moment. */
    member->claim_again = member->claiming || !member->checked;
    if (!member->claim_again)
        member->claiming = workers_submit(member->workers, claim_work, member);
}

static void check_done(void *context)
{
    struct member *member = context;
    member->health = health_after(member->health, member->check_passed);
    bool changed = member->health.healthy != member->healthy || !member->checked;
    member->healthy = member->health.healthy;
    member->checking = false;
    member->checked = true;
    if (!changed)
        return;
    if (member->healthy)
        log_info("the health check passes");
    else
        log_warn("the health check fails, so this agent is not live: %s", member->check_problem.message);
    claim_request(member);
}

static void check_work(void *context)
{
    struct member *member = context;
    member->check_passed = (!member->mover || mover_probe(member->mover, &member->check_problem)) &&
                           (!member->health_url || probe_health(member->health_url, &member->check_problem));
    loop_post(check_done, member);
}

static void tick(void *context)
{
    struct member *member = context;
    if ((member->health_url || member->mover) && !member->checking)
        member->checking = workers_submit(member->workers, check_work, member);
    if (!member->registered)
        claim_request(member);
}

static void on_zookeeper(const char *path, void *member)
{
    (void)path;
    loop_post(claim_request, member);
}

void member_set_fitness(bool fit, void *member)
{
    ((struct member *)member)->unfit = !fit;
    loop_post(claim_request, member);
}

void member_start(struct member *member)
{
    member->healthy = member->checked = !member->health_url && !member->mover;
    member->roster = roster_new();
    member->workers = workers_new(2, 2);
    member->zk = zk_start(member->zk_options, on_zookeeper, member);
    loop_post(tick, member);
    loop_every(TICK_MS, tick, member);
}

void member_stop(struct member *member)
{
    zk_stop(member->zk);
}
