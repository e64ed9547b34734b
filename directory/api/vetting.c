#include "directory/api/vetting.h"

#include "common/mover/call.h"
#include "common/mover/passage.h"
#include "directory/api/handlers.h"
#include "directory/ops/operation.h"
#include "directory/plan/balance.h"

#define ASK_MS 25000

bool obstacles_reply(struct request *request, const char *lead, json_t *obstacles)
{
    g_autofree char *text = obstacles_text(obstacles);
    return request_reply_json(request, error_status(ERR_CONFLICT),
                              json_pack("{s:{s:s,s:s++,s:O}}", "error", "code", error_name(ERR_CONFLICT),
                                        "message", lead, json_array_size(obstacles) > 1 ? ":\n" : ": ", text,
                                        "obstacles", obstacles));
}

bool vetting_applies(const struct request *request)
{
    AUTO_MAP map = request_map(request);
    const struct table *table = map_table(map, request->args[0]);
    return table ? store_is_external(table->def.store)
                 : plan_count_candidates(map, STORE_POSTGRES) || plan_count_candidates(map, STORE_EXEC);
}

/* That it gave no answer goes into `silences`, which may be NULL. */
static void agent_ask(const struct api *api, const struct agent *agent, const char *verb, json_t *body,
                      json_t *obstacles, json_t *silences)
{
    struct error error = {ERR_NO_MEMORY, "out of memory"};
    g_autoptr(CURL) curl = http_handle(api->token);
    g_autoptr(json_t) reply =
        curl ? call_mover(curl, agent->owner.address, verb, body, ASK_MS, &error) : NULL;
    if (!reply && silences)
        obstacles_add(silences, "agent %s: %s", agent->owner.id, error.message);
    size_t index;
    json_t *obstacle;
    json_array_foreach (json_object_get(reply, "obstacles"), index, obstacle)
        obstacles_add(obstacles, "%s", json_is_string(obstacle) ? json_string_value(obstacle) : "");
}

/* Asks the live agents that the table may use. */
static void agents_ask(const struct api *api, const struct map *map, const struct table *table,
                       uint64_t version, const char *verb, json_t *obstacles)
{
    if (!table || !store_is_external(table->def.store))
        return;
    g_autoptr(json_t) body =
        json_pack("{s:o,s:I}", "table", layout_json(table), "version", (json_int_t)version);
    for (uint16_t slot = 0; slot < map->agents->count; slot++) {
        const struct agent *agent = map_agent(map, slot);
        if (agent && agent->owner.live && demand_is_met(demand_of(&table->def, NULL), agent))
            agent_ask(api, agent, verb, body, obstacles, obstacles);
    }
}

bool table_vet_commit(struct request *request, struct command command, struct error *error)
{
    const struct api *api = api_of(request);
    struct address client = request_client(request);
    command.actor = request->actor;
    command.client = client.host;
    command.name = request->args[0];
    AUTO_MAP before = maplog_newest(api->log, error);
    if (!before)
        return false;
    g_autoptr(json_t) obstacles = json_array();
    AUTO_DRAFT draft;
    draft_rehearse(&draft, before);
    if (!command.decide(&draft, &command, &(struct outcome){0}, error))
        return false;
    draft_settle(&draft);
    const struct table *old = map_table(before, command.name), *next = map_table(draft.map, command.name);
    if (next && (!old || old->def.policy.settings != next->def.policy.settings))
        agents_ask(api, draft.map, next, before->mark.version, "check", obstacles);
    if (json_array_size(obstacles))
        return obstacles_reply(request, "nothing was changed", obstacles);

    AUTO_MAP after = maplog_commit_prepared(api->log, &command, NULL, &(struct outcome){0}, error);
    if (!after)
        return false;
    g_autofree char *install = g_strdup_printf("tables/%s/install", command.name.data);
    agents_ask(api, after, map_table(after, command.name), after->mark.version, install, obstacles);
    return json_array_size(obstacles)
               ? obstacles_reply(request,
                                 "the table is defined, but its fence is not installed everywhere; the "
                                 "agents keep trying, and the same request tells how far they are",
                                 obstacles)
               : table_reply(request, after, error);
}

/* `version` is committed, while `map` may be a rehearsal that builds on it. */
static void transfer_vet(const struct api *api, uint64_t version, const struct map *map,
                         const struct table *table, const struct transfer *transfer, json_t *obstacles,
                         json_t *silences)
{
    g_autoptr(json_t) passages = passages_json(map, table, transfer);
    size_t index;
    json_t *passage;
    json_array_foreach (passages, index, passage) {
        json_object_set_new(passage, "version", json_integer((json_int_t)version));
        agent_ask(api, map_agent(map, map_agent_slot(map, slice_text(passage_agent(passage, "source")))),
                  "check", passage, obstacles, silences);
    }
}

void steps_vet(const struct api *api, const struct map *map, const struct table *table, json_t *steps,
               struct slice prepared, json_t *obstacles)
{
    if (!table || !store_is_external(table->def.store))
        return;
    AUTO_DRAFT draft;
    draft_rehearse(&draft, map);
    draft.prepared = prepared;
    g_autoptr(json_t) operation = operation_new(&draft, &(struct command){.actor = ""}, "", table, steps);
    size_t index;
    json_t *step;
    json_array_foreach (steps, index, step) {
        struct error error;
        if (!step_run(&draft, operation, step, &error) || draft.broken) {
            obstacles_add(obstacles, "%s", draft.broken ? draft.breakage.message : error.message);
            return;
        }
        if (move_is_awaited(operation)) {
            transfer_vet(api, map->mark.version, draft.map, operation_table(&draft, operation),
                         operation_transfer(&draft, operation), obstacles, obstacles);
            move_switch(&draft, operation);
        }
    }
}

void plan_vet(const struct api *api, uint64_t version, const struct plan *plan, json_t *obstacles)
{
    g_autoptr(GHashTable) asked = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < plan->moves->len; i++) {
        const struct move *move = plan_move(plan, i);
        const struct table *table = map_table_by_id(plan->map, move->table);
        void *way = GSIZE_TO_POINTER((size_t)move->table << 32 | (size_t)move->from << 16 | move->to);
        if (store_is_external(table->def.store) && move->kind == MOVE_LEADER && g_hash_table_add(asked, way))
            transfer_vet(api, version, plan->map, table,
                         &(struct transfer){
                             .kind = TRANSFER_PARTITION, .partition = move->partition, .agent = move->to},
                         obstacles, NULL);
    }
}
