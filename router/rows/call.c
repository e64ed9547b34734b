#include "router/rows/call.h"

#include <stdio.h>
#include <stdlib.h>

#include "router/base/wire.h"
#include "router/http/client.h"

#define FREE_REDIRECTS 3
#define PAUSE_MIN_MS 5
#define PAUSE_DOUBLINGS 3 /* few, since a pause may be all that stands between a request and a new leader */
/* Longer than an agent holds a request, and short enough to try again elsewhere. */
#define TRY_MS 4000
#define STALE_TRY_DOUBLINGS 4 /* up to TRY_MS */
#define NOT_SENT UINT32_MAX

/* What has happened to one group so far. */
struct row_trail {
    uint32_t send;
    unsigned misses; /* tries that an agent did not settle */
    bool settled;
    bool in_doubt;     /* an earlier try may have been applied */
    uint64_t at_least; /* a map this new has had a say, so an older one is not asked */
};

bool row_is_retried(const struct row_request *request, const struct row_group *group)
{
    enum error_code code = group->code;
    if (group->verdict != ROW_FAILED)
        return group->verdict != ROW_DONE;
    return code == ERR_UNAVAILABLE || code == ERR_OVERLOADED || code == ERR_BEHIND ||
           (code == ERR_OUTCOME_UNKNOWN && request->id.len);
}

/* The owner's record of the request id makes a success or a failed condition the last word. Any other
 * failure says nothing about an earlier try. */
static void settle(struct row_group *group, struct row_trail *trail)
{
    struct error error;
    trail->settled = true;
    if (group->verdict != ROW_DONE && group->verdict != ROW_FAILED)
        row_group_fail(group, &(struct error){ERR_UNAVAILABLE, "no owner accepted the key in time"});
    if (group->verdict == ROW_FAILED && trail->in_doubt && group->code != ERR_PRECONDITION) {
        row_group_error(group, &error);
        error_format(&error, ERR_OUTCOME_UNKNOWN, "the outcome of the write is unknown: %s", error.message);
        row_group_fail(group, &error);
    }
}

static void sends_clear(struct row_call *call)
{
    for (uint32_t i = 0; i < call->send_count; i++) {
        buf_free(&call->sends[i].body);
        buf_free(&call->sends[i].reply);
    }
    free(call->sends);
    call->sends = NULL;
    call->send_count = 0;
}

static enum row_step call_end(struct row_call *call, const struct error *error)
{
    for (uint32_t i = 0; i < call->request->count; i++) {
        struct row_trail none = {0}, *trail = call->trails ? &call->trails[i] : &none;
        if (!trail->settled && error)
            row_group_fail(&call->request->groups[i], error);
        if (!trail->settled)
            settle(&call->request->groups[i], trail);
    }
    sends_clear(call);
    free(call->trails);
    call->trails = NULL;
    if (call->request->id.data == call->spare_id)
        call->request->id = (struct slice){0};
    return ROW_STEP_END;
}

static unsigned at_most(unsigned value, unsigned limit)
{
    return value < limit ? value : limit;
}

/* A stale read takes the live copies in turn, from the leader on. It is impatient at first, and less so with
 * each lap, in case the read itself is slow. */
static const struct agent *stale_copy_choose(const struct map *map, const struct partition *partition,
                                             unsigned misses, int64_t *timeout_ms)
{
    const struct agent *live[1 + FOLLOWERS_MAX];
    unsigned count = 0;
    for (unsigned i = 0; i < partition_synced(partition); i++) {
        const struct agent *agent = map_agent(map, partition_copy(partition, i));
        if (agent->owner.live)
            live[count++] = agent;
    }
    if (count > 1)
        *timeout_ms = TRY_MS >> (STALE_TRY_DOUBLINGS - at_most(misses / count, STALE_TRY_DOUBLINGS));
    return count ? live[misses % count] : map_leader(map, partition);
}

/* Fills in where a group goes next: by our map, by a newer hint, or else to a directory. */
static void destination_choose(const struct row_call *call, const struct map *map,
                               const struct row_group *group, const struct row_trail *trail,
                               struct row_send *out)
{
    const struct row_request *request = call->request;
    const struct table *table = map_table(map, request->table);
    *out->address = 0;
    out->table_id = request->table_id;
    out->min_version = 0;
    out->timeout_ms = TRY_MS;
    if (trail->at_least > map->mark.version) {
        if (group->verdict == ROW_MOVED && group->data.len)
            snprintf(out->address, sizeof out->address, "%.*s", (int)group->data.len, group->data.data);
        out->min_version = trail->at_least;
        /* Once the hint has failed, the copies that our older map names may still do for a stale read. */
        if (!request->allow_stale || group->verdict != ROW_FAILED)
            return;
    }
    if (!table || table->def.store != STORE_BUILTIN ||
        (out->table_id != ANY_TABLE && out->table_id != table->id))
        return;
    const struct partition *partition = table_partition(table, table_place(table, group->key).partition);
    if (partition) {
        const struct agent *agent = request->allow_stale
                                        ? stale_copy_choose(map, partition, trail->misses, &out->timeout_ms)
                                        : map_leader(map, partition);
        snprintf(out->address, sizeof out->address, "%s", agent->owner.address);
        out->table_id = table->id;
        out->min_version = map->mark.version;
    }
}

static bool send_add(struct row_call *call, const struct row_send *wanted, int64_t now_ms, uint32_t *index)
{
    for (*index = 0; *index < call->send_count; ++*index) {
        const struct row_send *send = &call->sends[*index];
        if (send->min_version == wanted->min_version && strcmp(send->address, wanted->address) == 0)
            return true;
    }
    struct row_send *sends = realloc(call->sends, (call->send_count + 1) * sizeof *sends);
    if (!sends)
        return false;
    call->sends = sends;
    struct row_send *send = &sends[call->send_count++];
    *send = *wanted;
    send->repeatable = !*send->address || !call->request->writing || call->request->id.len;
    if (!send->repeatable || send->timeout_ms > call->deadline_ms - now_ms)
        send->timeout_ms = call->deadline_ms - now_ms;
    row_header_put(&send->body, call->request, send->table_id, send->min_version);
    return true;
}

enum row_step row_call_step(struct row_call *call, const struct map *map, int64_t now_ms)
{
    static const struct error no_memory = {ERR_NO_MEMORY, "out of memory"};
    struct row_request *request = call->request;
    if (!call->trails && !(call->trails = calloc(request->count, sizeof *call->trails)))
        return call_end(call, &no_memory);
    sends_clear(call);
    bool open = false;
    for (uint32_t i = 0; i < request->count; i++) {
        struct row_group *group = &request->groups[i];
        struct row_trail *trail = &call->trails[i];
        if (!call->rounds) {
            trail->settled = !row_is_retried(request, group);
            trail->in_doubt = group->verdict == ROW_FAILED && group->code == ERR_OUTCOME_UNKNOWN;
        }
        if (group->verdict == ROW_MOVED && group->version > trail->at_least)
            trail->at_least = group->version;
        trail->send = NOT_SENT;
        open |= !trail->settled;
    }
    if (!open || now_ms >= call->deadline_ms)
        return call_end(call, NULL);
    /* Only now, when a group whose first try may have been applied without an id has been settled. */
    if (request->writing && !request->id.len && call->has_spare_id)
        request->id = slice_of(call->spare_id, sizeof call->spare_id);
    if (call->obstructed) {
        int64_t pause_ms = PAUSE_MIN_MS << at_most(call->failures, PAUSE_DOUBLINGS);
        call->obstructed = false;
        call->failures++;
        call->resume_ms = now_ms + pause_ms < call->deadline_ms ? now_ms + pause_ms : call->deadline_ms;
        return ROW_STEP_PAUSE;
    }

    call->obstructed = ++call->rounds > FREE_REDIRECTS;
    for (uint32_t i = 0; i < request->count; i++) {
        struct row_send wanted = {.call = call};
        if (call->trails[i].settled)
            continue;
        destination_choose(call, map, &request->groups[i], &call->trails[i], &wanted);
        if (!send_add(call, &wanted, now_ms, &call->trails[i].send))
            return call_end(call, &no_memory);
        struct buf *body = &call->sends[call->trails[i].send].body;
        row_group_put(body, &request->groups[i], *wanted.address);
        if (body->failed)
            return call_end(call, &no_memory);
    }
    return ROW_STEP_SEND;
}

static bool send_carries(const struct row_send *send, uint32_t group)
{
    return send->call->trails[group].send == (uint32_t)(send - send->call->sends);
}

/* While some keys stay, the call needs this agent's answer anyway, and a healthy one redirects the rest. */
bool row_send_is_overtaken(const struct row_send *send, const struct map *map)
{
    const struct row_call *call = send->call;
    /* A directory that is assigning a key answers about when the map shows it. */
    if (!send->repeatable || !send->min_version || map->mark.version < send->min_version)
        return false;
    for (uint32_t i = 0; i < call->request->count; i++) {
        struct row_send wanted;
        if (!send_carries(send, i))
            continue;
        destination_choose(call, map, &call->request->groups[i], &call->trails[i], &wanted);
        if (!*wanted.address || strcmp(wanted.address, send->address) == 0)
            return false;
    }
    return true;
}

/* True if a group failed, and is to be tried again. */
static bool results_take(struct row_send *send, long status, const char *problem)
{
    struct row_call *call = send->call;
    struct row_request *request = call->request;
    bool writes = request->writing && *send->address;
    struct error failure;
    if (status && status != 200)
        http_refusal(status, buf_slice(&send->reply), &failure);
    else
        error_format(&failure, writes && send->transmissions ? ERR_OUTCOME_UNKNOWN : ERR_UNAVAILABLE,
                     "%s: %s", *send->address ? send->address : "the directory",
                     status ? "the reply is malformed" : problem);

    struct wire in = {buf_slice(&send->reply)};
    bool obstructed = false;
    for (uint32_t i = 0; i < request->count; i++) {
        struct row_group *group = &request->groups[i];
        struct row_trail *trail = &call->trails[i];
        if (!send_carries(send, i))
            continue;
        if (status != 200 || !row_result_read(&in, group))
            row_group_fail(group, &failure);
        bool failed = group->verdict == ROW_FAILED;
        /* A directory's doubt is about an assignment, which can simply be asked for again. */
        if (failed && group->code == ERR_OUTCOME_UNKNOWN && !writes)
            group->code = ERR_UNAVAILABLE;
        trail->in_doubt |=
            writes && (send->transmissions > 1 || (failed && group->code == ERR_OUTCOME_UNKNOWN));
        if (!row_is_retried(request, group))
            settle(group, trail);
        obstructed |= failed && !trail->settled;
    }
    return obstructed;
}

void row_call_answered(struct row_send *send, long status, const char *problem)
{
    struct row_call *call = send->call;
    /* An owner that cannot be reached may have a new address, which our map would show. */
    call->obstructed |= results_take(send, status, problem);
    for (uint32_t i = 0; *send->address && i < call->request->count; i++)
        call->trails[i].misses += send_carries(send, i);
}

void row_call_abandoned(struct row_send *send)
{
    results_take(send, 0, "it had not answered when its keys got another leader");
}
