/* Building a table's map from the tenants on its servers. */
#include "directory/api/canvass.h"
#include "directory/api/handlers.h"
#include "directory/ops/adopt.h"

static bool options_read(const struct request *request, bool *dry_run, bool *repin, struct error *error)
{
    g_autoptr(json_t) body = body_read(request, error);
    if (!body || !json_only_fields(body, "dry_run, repin", error))
        return false;
    const char *name;
    json_t *value;
    json_object_foreach (body, name, value)
        if (!json_is_boolean(value))
            return error_set(error, ERR_BAD_REQUEST, "\"%s\" must be true or false", name);
    *repin = json_is_true(json_object_get(body, "repin"));
    if (!request_query_flag(request, "dry_run", dry_run, error))
        return false;
    *dry_run |= json_is_true(json_object_get(body, "dry_run"));
    return true;
}

static bool tenants_gather(const struct api *api, struct adoption *adoption, struct error *error)
{
    g_autoptr(GArray) servers = canvass_new(api, adoption->base, adoption->table, "tenants", error);
    if (!servers || !canvass_run(servers, error))
        return false;
    EACH_RESPONDENT (server, servers)
        if (!adoption_add(adoption, server->slot, json_object_get(server->reply, "tenants"), error))
            return error_prefix(error, "agent %s", server->agent->owner.id);
    adoption_sort(adoption);
    return true;
}

static const struct map *adoption_rehearse(const struct request *request, const struct command *command,
                                           struct error *error)
{
    AUTO_MAP map = request_map(request);
    AUTO_DRAFT draft;
    draft_rehearse(&draft, map);
    return decide_adopt(&draft, command, &(struct outcome){0}, error) ? shared_ref(map) : NULL;
}

bool table_adopt(struct request *request, struct error *error)
{
    const struct api *api = api_of(request);
    bool dry_run = false, repin;
    AUTO_MAP before = options_read(request, &dry_run, &repin, error) ? maplog_newest(api->log, error) : NULL;
    const struct table *table = before ? canvass_table(before, request->args[0], error) : NULL;
    __attribute__((cleanup(adoption_clear))) struct adoption adoption = {0};
    if (!table || !adoption_open(&adoption, before, table, error) || !tenants_gather(api, &adoption, error))
        return false;
    adoption.repin = repin;
    struct address client = request_client(request);
    struct command command = {decide_adopt, .actor = request->actor, .client = client.host,
                              .prepared = &adoption};
    AUTO_MAP after = dry_run ? adoption_rehearse(request, &command, error)
                             : maplog_commit_prepared(api->log, &command, NULL, &(struct outcome){0}, error);
    if (!after)
        return false;
    json_object_update_new(adoption.report, json_pack("{s:b,s:I}", "dry_run", dry_run, "version",
                                                      (json_int_t)after->mark.version));
    return request_reply_json(request, 200, json_incref(adoption.report));
}
