/* Requests that change the map: each becomes a proposal, and is answered when that has ended. */
#include <netinet/in.h>

#include "directory/api/handlers.h"
#include "directory/api/vetting.h"
#include "directory/ops/commands.h"
#include "directory/ops/spec.h"
#include "directory/warden/warden.h"

#define OPERATION_WAIT_MS 30000

#define RATE_MAX (UINT64_C(1) << 40)

struct job;
typedef bool job_reply(struct job *job, const struct map *map, struct error *error);

struct job {
    struct proposal proposal;
    struct request *request;
    job_reply *reply;
    bool wait;
    char client[INET6_ADDRSTRLEN];
    struct table_spec *spec;

    json_t *result;
};

static void job_free(struct job *job)
{
    json_decref(job->proposal.command.body);
    json_decref(job->proposal.outcome.preview);
    if (job->spec)
        spec_clear(job->spec);

    json_decref(job->result);
    g_free(job->spec);
    g_free(job);
}

static void job_finish(struct job *job, const struct map *map, const struct error *failure)
{
    struct error error;
    if (!map || failure || !job->reply(job, map, &error))
        request_fail(job->request, failure ? failure : &error);
    job_free(job);
}

static bool reply_accepted(struct job *job, const struct map *map, struct error *error)
{
    (void)map, (void)error;
    json_t *reply = job->result ? json_incref(job->result) : json_object();
    json_object_del(reply, "state");
    json_object_set_new(reply, "operation", json_integer((json_int_t)job->proposal.outcome.operation));
    return request_reply_json(job->request, 202, reply);
}

static bool reply_preview(struct job *job, const struct map *map, struct error *error)
{
    (void)error;
    json_t *steps = job->proposal.outcome.preview;
    return request_reply_json(job->request, 200,
                              json_pack("{s:b,s:I,s:o}", "dry_run", true, "version",
                                        (json_int_t)map->mark.version, "steps",
                                        steps ? json_incref(steps) : json_array()));
}

static bool operation_poll(void *context, bool expired)
{
    struct job *job = context;
    bool running;
    g_autoptr(json_t) operation =
        maplog_operation(api_of(job->request)->log, job->proposal.outcome.operation, &running);
    if (running && !expired)
        return false;
    AUTO_MAP map = request_map(job->request);
    const char *state = json_string_value(json_object_get(operation, "state"));
    const char *why = json_string_value(json_object_get(operation, "error"));
    struct error error;
    bool ok = running || !state || strcmp(state, "done") == 0 ||
              error_set(&error, ERR_CONFLICT, "operation %" PRIu64 " %s: %s", job->proposal.outcome.operation,
                        state, why ? why : "by request");
    if (!ok && json_object_get(operation, "obstacles")) {
        g_autofree char *lead =
            g_strdup_printf("operation %" PRIu64 " failed", job->proposal.outcome.operation);
        obstacles_reply(job->request, lead, json_object_get(operation, "obstacles"));
        job_free(job);
        return true;
    }
    if (running || !state)
        job->reply = reply_accepted;
    job_finish(job, map, ok ? NULL : &error);
    return true;
}

static void preview_vet(void *context)
{
    struct job *job = context;
    AUTO_MAP map = request_map(job->request);
    g_autoptr(json_t) obstacles = json_array();
    steps_vet(api_of(job->request), map, map_table(map, job->request->args[0]), job->proposal.outcome.preview,
              (struct slice){0}, obstacles);
    if (!json_array_size(obstacles)) {
        job_finish(job, map, NULL);
        return;
    }
    obstacles_reply(job->request, MOVE_WOULD_FAIL, obstacles);
    job_free(job);
}

static void job_done(struct proposal *proposal, const struct map *map, const struct error *error)
{
    struct job *job = (struct job *)proposal;
    struct api *api = api_of(job->request);
    if (map && proposal->outcome.needs_driving)
        warden_drive(api->log, proposal->outcome.operation);
    if (map && (proposal->outcome.running || proposal->outcome.failed) && job->wait) {
        waiters_add(&api->waiters, operation_poll, job, OPERATION_WAIT_MS);
        return;
    }
    if (proposal->command.dry_run)
        job->reply = reply_preview;
    else if (proposal->outcome.operation && !job->wait)
        job->reply = reply_accepted;
    if (!map || !proposal->outcome.preview || !vetting_applies(job->request))
        job_finish(job, map, error);
    else if (!workers_submit(api->workers, preview_vet, job))
        job_finish(job, NULL, &(struct error){ERR_OVERLOADED, "too many requests are waiting"});
}

bool operating_read(const struct request *request, struct command *command, bool *wait, struct error *error)
{
    *wait = true;
    command->rate = api_of(request)->move_rate;
    return request_query_flag(request, "dry_run", &command->dry_run, error) &&
           request_query_flag(request, "wait", wait, error) &&
           request_query_number(request, "rate", RATE_MAX, &command->rate, error);
}

/* Takes the command's body, and what else the job holds. */
static bool submit_job(struct job filled, struct error *error)
{
    struct job *job = g_memdup2(&filled, sizeof filled);
    struct request *request = job->request;
    struct command *command = &job->proposal.command;
    job->proposal.done = job_done;
    g_strlcpy(job->client, request_client(request).host, sizeof job->client);
    command->actor = request->actor;
    command->client = job->client;
    command->name = request->args[0];
    if (!operating_read(request, command, &job->wait, error)) {
        job_free(job);
        return false;
    }
    request_defer(request);
    maplog_propose(api_of(request)->log, &job->proposal);
    return true;
}

static bool submit(struct request *request, struct command command, job_reply *reply, struct error *error)
{
    return submit_job((struct job){{command}, request, reply}, error);
}

static bool reply_result(struct job *job, const struct map *map, struct error *error)
{
    (void)error;
    json_object_set_new(job->result, "version", json_integer((json_int_t)map->mark.version));
    return request_reply_json(job->request, 200, json_incref(job->result));
}

void operation_await(struct request *request, const struct outcome *outcome, bool wait, const struct map *map,
                     json_t *reply)
{
    struct job job = {{.outcome = *outcome}, request, reply_result, wait, .result = reply};
    job_done(g_memdup2(&job, sizeof job), map, NULL);
}

static void report_done(struct proposal *proposal, const struct map *map, const struct error *error)
{
    struct job *job = (struct job *)proposal;
    if (map && proposal->outcome.needs_driving)
        warden_drive(api_of(job->request)->log, proposal->outcome.operation);
    job_finish(job, map, error);
}

static bool report_submit(struct request *request, command_decide *decide, struct error *error)
{
    json_t *body = json_read_object(buf_slice(&request->body), error);
    if (!body)
        return false;
    struct job job = {{{decide, .actor = ACTOR_AUTOMATIC, .body = body}, report_done},
                      request,
                      reply_result,
                      .result = json_object()};
    request_defer(request);
    maplog_propose(api_of(request)->log, g_memdup2(&job, sizeof job));
    return true;
}

bool report_post(struct request *request, struct error *error)
{
    return report_submit(request, decide_report, error);
}

bool copies_post(struct request *request, struct error *error)
{
    return report_submit(request, decide_copies, error);
}

static json_t *operation_json(const struct job *job)
{
    uint64_t id = job->proposal.outcome.operation;
    return id ? json_integer((json_int_t)id) : json_null();
}

static bool reply_assigned(struct job *job, const struct map *map, struct error *error)
{
    return route_reply(job->request, map, NULL, error);
}

static bool reply_moved_key(struct job *job, const struct map *map, struct error *error)
{
    uint64_t id = job->proposal.outcome.operation;
    g_autofree char *extra = id ? g_strdup_printf(",\"operation\":%" PRIu64 ",\"state\":\"done\"", id)
                                : g_strdup(",\"operation\":null,\"state\":\"done\"");
    return route_reply(job->request, map, extra, error);
}

static struct command key_command(const struct request *request, command_decide *decide)
{
    return (struct command){decide, .shares_commit = true, .key = request->args[1],
                            .if_match = request_header(request, "If-Match"),
                            .if_none_match = request_header(request, "If-None-Match")};
}

bool key_assign(struct request *request, struct error *error)
{
    if (request->body.len)
        return error_set(error, ERR_BAD_REQUEST,
                         "POST assigns a key and takes no body; use PUT to choose where it goes");
    struct command command = key_command(request, decide_assign);
    /* Applications call this on every request, and it must go on working without ZooKeeper. */
    AUTO_MAP map = request_map(request);
    const struct table *table = map_table(map, request->args[0]);
    if (table && !command.if_match && !command.if_none_match &&
        table_place(table, request->args[1]).status != PARTDIR_UNMAPPED)
        return route_reply(request, map, NULL, error);
    return submit(request, command, reply_assigned, error);
}

bool key_pin(struct request *request, struct error *error)
{
    struct command command = key_command(request, decide_pin);
    if (!request->body.len)
        return error_set(error, ERR_BAD_REQUEST, "PUT needs a body: {\"partition\":N} or {\"agent\":\"ID\"}");
    return (command.body = json_read_object(buf_slice(&request->body), error)) &&
           submit(request, command, reply_moved_key, error);
}

bool key_unpin(struct request *request, struct error *error)
{
    return submit(request, key_command(request, decide_unpin), reply_moved_key, error);
}

static bool reply_partition(struct job *job, const struct map *map, struct error *error)
{
    (void)error;
    const struct command *command = &job->proposal.command;
    json_t *added =
        command->decide == decide_split ? json_integer(job->proposal.outcome.new_partition) : NULL;
    return request_reply_json(job->request, 200,
                              json_pack("{s:s,s:I,s:o*,s:o,s:s,s:I}", "table", command->name.data,
                                        "partition", (json_int_t)command->id, "new_partition", added,
                                        "operation", operation_json(job), "state", "done", "version",
                                        (json_int_t)map->mark.version));
}

json_t *body_read(const struct request *request, struct error *error)
{
    return request->body.len ? json_read_object(buf_slice(&request->body), error) : json_object();
}

static bool reply_range(struct job *job, const struct map *map, struct error *error)
{
    const struct outcome *outcome = &job->proposal.outcome;
    job->result = json_pack("{s:s,s:o?,s:o,s:s}", "table", job->proposal.command.name.data, "partition",
                            outcome->operation ? json_integer(outcome->new_partition) : NULL, "operation",
                            operation_json(job), "state", "done");
    return reply_result(job, map, error);
}

bool range_move(struct request *request, json_t *body, struct error *error)
{
    return submit(request, (struct command){decide_move_range, .body = body}, reply_range, error);
}

static bool partition_submit(struct request *request, command_decide *decide, struct error *error)
{
    struct command command = {decide};
    return request_id(request, 1, "partition", &command.id, error) &&
           (command.body = body_read(request, error)) && submit(request, command, reply_partition, error);
}

bool partition_move(struct request *request, struct error *error)
{
    return partition_submit(request, decide_move, error);
}

bool partition_split(struct request *request, struct error *error)
{
    return partition_submit(request, decide_split, error);
}

bool partition_merge(struct request *request, struct error *error)
{
    return partition_submit(request, decide_merge, error);
}

bool partition_promote(struct request *request, struct error *error)
{
    return partition_submit(request, decide_promote, error);
}

bool partition_change(struct request *request, struct error *error)
{
    return partition_submit(request, decide_rules, error);
}

static bool reply_table(struct job *job, const struct map *map, struct error *error)
{
    return table_reply(job->request, map, error);
}

bool table_create(struct request *request, struct error *error)
{
    g_autoptr(json_t) body = json_read_object(buf_slice(&request->body), error);
    if (!body)
        return false;
    AUTO_MAP map = request_map(request);
    struct table_spec spec;
    if (!spec_parse(request->args[0], body, map->mark.cluster, &spec, error)) {
        spec_clear(&spec);
        return false;
    }
    if (vetting_applies(request)) {
        bool replied =
            table_vet_commit(request, (struct command){decide_create_table, .prepared = &spec}, error);
        spec_clear(&spec);
        return replied;
    }
    struct table_spec *kept = g_memdup2(&spec, sizeof spec);
    return submit_job(
        (struct job){{{decide_create_table, .prepared = kept}}, request, reply_table, .spec = kept}, error);
}

bool table_change(struct request *request, struct error *error)
{
    g_autoptr(json_t) body = body_read(request, error);
    struct command command = {decide_change_table, .body = body};
    if (!body || vetting_applies(request))
        return body && table_vet_commit(request, command, error);
    json_incref(body);
    return submit(request, command, reply_table, error);
}

bool table_release(struct request *request, struct error *error)
{
    struct command command = {decide_release};
    return (command.body = body_read(request, error)) && submit(request, command, reply_table, error);
}

static bool reply_agent(struct job *job, const struct map *map, struct error *error)
{
    (void)error;
    const struct command *command = &job->proposal.command;
    return request_reply_json(
        job->request, 200,
        json_pack("{s:s,s:I}", "agent", command->name.data, "version", (json_int_t)map->mark.version));
}

bool table_drop(struct request *request, struct error *error)
{
    struct slice confirm = request_query(request, "confirm");
    if (confirm.data && !slice_equal(confirm, request->args[0]))
        return error_set(error, ERR_BAD_REQUEST, "confirm must be the table's name");
    struct api *api = api_of(request);
    AUTO_MAP before = maplog_newest(api->log, error);
    const struct table *table = before ? table_find(before, request->args[0], error) : NULL;
    bool has_store = table && table->def.store == STORE_BUILTIN;
    if (!table || (has_store && !confirm.data && !table_is_empty(api, before, table, error)))
        return false;
    struct address client = request_client(request);
    struct command command = {decide_drop_table, .actor = request->actor,   client.host,
                              request->args[0],  .confirmed = confirm.data, .prepared = before};
    AUTO_MAP after = maplog_commit_prepared(api->log, &command, NULL, &(struct outcome){0}, error);
    if (!after)
        return false;
    if (has_store)
        table_drop_announce(api, before, table, after->mark.version);
    return request_reply_json(
        request, 200,
        json_pack("{s:s,s:I}", "table", table->def.name, "version", (json_int_t)after->mark.version));
}

bool agent_forget(struct request *request, struct error *error)
{
    return submit(request, (struct command){decide_forget_agent}, reply_agent, error);
}

bool agent_reset(struct request *request, struct error *error)
{
    struct command command = {decide_reset_agent};
    return (command.body = body_read(request, error)) && submit(request, command, reply_agent, error);
}

/* POST turns it on, and DELETE off. */
static bool switch_submit(struct request *request, command_decide *decide, const char *name,
                          struct error *error)
{
    g_autoptr(json_t) body = body_read(request, error);
    if (!body)
        return false;
    if (json_object_size(body))
        return error_set(error, ERR_BAD_REQUEST, "this takes no fields; DELETE undoes it");
    bool on = g_str_equal(request->endpoint->method, "POST");
    json_t *result =
        json_pack("{s:o*,s:b}", "agent", request->args[0].data ? json_key(request->args[0]) : NULL, name, on);
    return submit_job((struct job){{{decide, .confirmed = on}}, request, reply_result, .result = result},
                      error);
}

bool agent_cordon(struct request *request, struct error *error)
{
    return switch_submit(request, decide_cordon, "cordoned", error);
}

bool pause_set(struct request *request, struct error *error)
{
    return switch_submit(request, decide_pause, "paused", error);
}

static bool reply_operation(struct job *job, const struct map *map, struct error *error)
{
    (void)map;
    return operation_get(job->request, error);
}

bool operation_cancel(struct request *request, struct error *error)
{
    struct command command = {decide_cancel};
    return request_id(request, 0, "operation", &command.id, error) &&
           submit(request, command, reply_operation, error);
}
