/* The directory's part in rows: it forwards requests, tells senders where keys are, and takes agents'
 * reports. */
#include "common/rows/internal.h"
#include "directory/api/handlers.h"
#include "directory/ops/commands.h"

#define ASK_MS 3000L

struct resolution {
    struct proposal proposal;
    struct rows_job *job;
    struct address client;
};

static void resolution_done(struct proposal *proposal, const struct map *map, const struct error *error)
{
    g_autofree struct resolution *resolution = (struct resolution *)proposal;
    struct row_request *rows = &resolution->job->rows;
    if (map)
        rows_resolve(map, rows);
    for (uint32_t i = 0; !map && i < rows->count; i++)
        row_group_fail(&rows->groups[i],
                       error->code == ERR_NO_AGENTS
                           ? &(struct error){ERR_UNAVAILABLE, "no agent is live to take a new key"}
                           : error);
    rows_job_reply(resolution->job);
}

/* That a key or table is missing is said only of the newest map: a write may just have made it. */
bool rows_locate(struct request *request, struct error *error)
{
    struct rows_job *job = rows_job_decode(request, error);
    if (!job)
        return false;
    AUTO_MAP map = request_map(request);
    if (rows_resolve(map, &job->rows)) {
        rows_job_reply(job);
        return true;
    }
    struct resolution *resolution = g_new(struct resolution, 1);
    *resolution = (struct resolution){{{decide_resolve, job->rows.count == 1, request->actor,
                                        resolution->client.host, .prepared = &job->rows},
                                       resolution_done},
                                      job,
                                      request_client(request)};
    request_defer(request);
    maplog_propose(api_of(request)->log, &resolution->proposal);
    return true;
}

static bool agent_is_empty(const struct agent *agent, const struct table *table, uint64_t version,
                           const char *token, struct error *error)
{
    AUTO_BUF reply = {0};
    g_autofree char *url = g_strdup_printf("http://%s" HAS_ROWS_PATH "%u?min_version=%" PRIu64,
                                           agent->owner.address, table->id, version);
    CURL *curl = http_handle(token);
    if (!curl)
        return error_no_memory(error);
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, ASK_MS);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, http_collect);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &reply);
    long status = http_result(curl, curl_easy_perform(curl));
    curl_easy_cleanup(curl);
    g_autoptr(json_t) answer = status == 200 ? json_read_object(buf_slice(&reply), error) : NULL;
    json_t *rows = json_object_get(answer, "rows");
    return json_is_false(rows) ||
           error_set(error, ERR_CONFLICT,
                     "table \"%s\" %s on agent %s; to delete them for good, add ?confirm=%s", table->def.name,
                     rows ? "holds rows" : "may hold rows", agent->owner.id, table->def.name);
}

bool table_is_empty(const struct api *api, const struct map *map, const struct table *table,
                    struct error *error)
{
    g_autofree bool *in_sync = g_new0(bool, map->agents->count + 1);
    const struct partition *partition;
    PAGED_EACH (partition, table->partitions)
        for (unsigned i = 0; i < partition_synced(partition); i++)
            in_sync[partition_copy(partition, i)] = true;
    for (uint16_t slot = 0; slot < map->agents->count; slot++)
        if (in_sync[slot] &&
            !agent_is_empty(map_agent(map, slot), table, map->mark.version, api->token, error))
            return false;
    return true;
}

void table_drop_announce(const struct api *api, const struct map *before, const struct table *table,
                         uint64_t version)
{
    g_autofree uint32_t *copies = g_new0(uint32_t, before->agents->count + 1);
    table_count_copies(table, copies);
    struct error ignored;
    for (uint16_t slot = 0; slot < before->agents->count; slot++)
        if (copies[slot] && map_agent(before, slot)->owner.live)
            agent_is_empty(map_agent(before, slot), table, version, api->token, &ignored);
}
