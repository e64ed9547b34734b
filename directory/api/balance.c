/* Showing plans, and starting rebalances and drains. */
#include <math.h>

#include "common/bytes/bytes.h"
#include "directory/api/handlers.h"
#include "directory/api/vetting.h"
#include "directory/ops/batches.h"
#include "directory/ops/commands.h"
#include "directory/warden/forecast.h"

/* A plan's totals cover all of its moves. */
#define MOVES_SHOWN_MAX 100000

static const char *const kind_names[] = {"lead", "follower", "leader", "split", "isolate"};

static const struct {
    const char *name, *remedy;
} causes[CAUSE_COUNT] = {
    [CAUSE_KEY] = {"one_key", "One key cannot be split. Cache its reads or let followers serve them "
                              "(stale=true), or spread it over several keys with a suffix."},
    [CAUSE_APPENDING] = {"appending",
                         "Its keys only grow, as timestamps do, so every write lands in the last range. Use "
                         "the hash scheme, or put a source or bucket before the time in the key."},
    [CAUSE_FIXED] = {"fixed_layout", "The planner does not split modulo or list tables. Pin some of its keys "
                                     "elsewhere, or give its agent more to work with."},
    [CAUSE_CHOSEN] = {"operator_choice", "An operator placed it or its keys. Split it yourself, or leave it "
                                         "to the planner with `partdir release`."},
    [CAUSE_MANUAL] =
        {"manual_table",
         "Its table is not balanced automatically. Split it with `partdir split`, or turn auto_balance on."},
    [CAUSE_CONFINED] = {"labels",
                        "Every agent that has its labels is as busy. Add one, or ask for fewer labels."},
    [CAUSE_LARGE_KEY] = {"large_key", "It is over split_bytes, but the rows of one key stay together. Spread "
                                      "that key's rows over several keys."},
};

static json_t *key_json(const struct table *table, GBytes *stored)
{
    struct key_room room;
    return stored ? json_key(key_text(table->def.key_type, bytes_slice(stored), &room)) : json_null();
}

static json_t *move_json(const struct map *map, const struct move *move)
{
    const struct table *table = map_table_by_id(map, move->table);
    json_t *at = move->kind == MOVE_SPLIT ? bound_json(table, bytes_slice(move->at))
                 : move->at               ? key_json(table, move->at)
                                          : NULL;
    return json_pack("{s:s,s:i,s:s,s:s,s:s,s:s,s:I,s:o*}", "table", table->def.name, "partition",
                     move->partition, "from", map_agent(map, move->from)->owner.id, "to",
                     map_agent(map, move->to)->owner.id, "kind", kind_names[move->kind], "reason",
                     reason_names[move->reason], "bytes", (json_int_t)move->bytes, "at", at);
}

static json_t *figure_json(double figure)
{
    return figure > 0 ? json_real(round(figure * 1000) / 1000) : json_null();
}

static json_t *skew_json(const struct skew *skew)
{
    return json_pack("{s:o,s:o,s:o,s:o}", "copies", figure_json(skew->count[COPIES]), "leaders",
                     figure_json(skew->count[LEADS]), "bytes", figure_json(skew->heft[COPIES]), "traffic",
                     figure_json(skew->heft[LEADS]));
}

static json_t *plan_json(const struct plan *plan)
{
    json_t *moves = json_array(), *spots = json_array();
    json_int_t bytes = 0, copies = 0;
    for (size_t i = 0; i < plan->moves->len; i++) {
        const struct move *move = plan_move(plan, i);
        if (i < MOVES_SHOWN_MAX)
            json_array_append_new(moves, move_json(plan->map, move));
        bytes += (json_int_t)move->bytes;
        copies += move->kind == MOVE_FOLLOWER || move->kind == MOVE_LEADER;
    }
    for (size_t i = 0; i < plan->hot_spots->len; i++) {
        const struct hot_spot *spot = &g_array_index(plan->hot_spots, struct hot_spot, i);
        const struct table *table = map_table_by_id(plan->map, spot->table);
        json_array_append_new(spots,
                              json_pack("{s:s,s:i,s:o,s:I,s:s,s:s}", "table", table->def.name, "partition",
                                        spot->partition, "key", key_json(table, spot->key), "traffic",
                                        (json_int_t)spot->traffic, "cause", causes[spot->cause].name,
                                        "remedy", causes[spot->cause].remedy));
    }
    return json_pack("{s:I,s:I,s:I,s:I,s:I,s:I,s:{s:o,s:o},s:o,s:o}", "version",
                     (json_int_t)plan->map->mark.version, "move_count", (json_int_t)plan->moves->len,
                     "copies", copies, "bytes", bytes, "stranded", (json_int_t)plan->stranded, "left_out",
                     (json_int_t)plan->left_out, "skew", "before", skew_json(&plan->before), "after",
                     skew_json(&plan->after), "hot_spots", spots, "moves", moves);
}

static struct goals goals_now(const struct api *api, const struct map *map)
{
    g_autoptr(GPtrArray) running = maplog_notes(api->log, LEDGER_RUNNING);
    return goals_read(map, running);
}

static struct plan *plan_make(const struct api *api, const struct map *map, enum scope scope,
                              const bool *leaving)
{
    struct forecast forecast = {api->log, api->tally, map, scope, leaving};
    forecast_make(&forecast);
    return forecast.plan;
}

bool balance_get(struct request *request, struct error *error)
{
    (void)error;
    AUTO_MAP map = request_map(request);
    AUTO_GOALS goals = goals_now(api_of(request), map);
    g_autoptr(Plan) plan = plan_make(api_of(request), map, SCOPE_AUTOMATIC, goals.leaving);
    json_t *reply = plan_json(plan);
    json_object_set_new(reply, "paused", json_boolean(map->paused));
    return request_reply_json(request, 200, reply);
}

static bool goal_read(const struct request *request, struct command *command, bool *wait, struct error *error)
{
    g_autoptr(json_t) body = body_read(request, error);
    if (!body || !json_only_fields(body, "dry_run", error) || !operating_read(request, command, wait, error))
        return false;
    json_t *dry_run = json_object_get(body, "dry_run");
    command->dry_run |= json_is_true(dry_run);
    return !dry_run || json_is_boolean(dry_run) ||
           error_set(error, ERR_BAD_REQUEST, "\"dry_run\" must be true or false");
}

/* The plan in the reply is the first; the planning directory makes its own as it goes. */
static bool goal_post(struct request *request, command_decide *decide, struct error *error)
{
    struct api *api = api_of(request);
    struct address client = request_client(request);
    struct command command = {decide, .actor = request->actor, client.host, request->args[0]};
    bool wait, drains = decide == decide_drain;
    AUTO_MAP map = goal_read(request, &command, &wait, error) ? maplog_newest(api->log, error) : NULL;
    if (!map)
        return false;
    AUTO_GOALS goals = goals_now(api, map);
    uint16_t slot = NO_AGENT;
    if (drains && (!agent_find(map, command.name, &slot, error) ||
                   (!goals.leaving[slot] && !drain_check(map, &goals, slot, error))))
        return false;
    if (drains)
        goals.leaving[slot] = true;
    bool joins = drains ? goals.drains[slot] : goals.rebalance;
    AUTO_DRAFT rehearsal;
    draft_rehearse(&rehearsal, map);
    if (!joins)
        batches_cut(&rehearsal, slot);
    g_autoptr(Plan) plan = plan_make(api, rehearsal.change.len && !rehearsal.broken ? rehearsal.map : map,
                                     drains ? SCOPE_VACATE : SCOPE_REQUESTED, goals.leaving);
    g_autoptr(json_t) obstacles = json_array();
    if (!joins)
        plan_vet(api, map->mark.version, plan, obstacles);
    if (json_array_size(obstacles))
        return obstacles_reply(request, MOVE_WOULD_FAIL, obstacles);
    g_autoptr(json_t) reply = plan_json(plan);
    json_object_set_new(reply, "version", json_integer((json_int_t)map->mark.version));
    json_object_set_new(reply, "dry_run", json_boolean(command.dry_run));
    if (drains)
        json_object_set_new(reply, "agent", json_string(map_agent(map, slot)->owner.id));
    if (command.dry_run)
        return request_reply_json(request, 200, g_steal_pointer(&reply));
    struct outcome outcome;
    AUTO_MAP after = maplog_commit_prepared(api->log, &command, NULL, &outcome, error);
    if (!after)
        return false;
    json_object_update_new(
        reply, json_pack("{s:I,s:s}", "operation", (json_int_t)outcome.operation, "state", "done"));
    operation_await(request, &outcome, wait, after, g_steal_pointer(&reply));
    return true;
}

bool rebalance_post(struct request *request, struct error *error)
{
    return goal_post(request, decide_rebalance, error);
}

bool drain_post(struct request *request, struct error *error)
{
    return goal_post(request, decide_drain, error);
}
