#include "directory/api/canvass.h"

#include "common/mover/call.h"

/* A server may have to read every row. */
#define ANSWER_MS (30 * 60 * 1000)
#define AT_ONCE 16

const struct table *canvass_table(const struct map *map, struct slice name, struct error *error)
{
    const struct table *table = table_find(map, name, error);
    if (!table || table->def.store == STORE_POSTGRES)
        return table;
    error_format(error, ERR_UNSUPPORTED, "this needs store postgres, and table \"%s\" has %s",
                 table->def.name, store_names[table->def.store]);
    return NULL;
}

static void respondent_clear(void *member)
{
    struct respondent *respondent = member;
    json_decref(respondent->body);
    json_decref(respondent->reply);
    g_free(respondent->url);
}

GArray *canvass_new(const struct api *api, const struct map *map, const struct table *table,
                    const char *topic, struct error *error)
{
    g_autoptr(GArray) respondents = g_array_new(FALSE, FALSE, sizeof(struct respondent));
    g_array_set_clear_func(respondents, respondent_clear);
    g_autofree uint32_t *held = g_new0(uint32_t, map->agents->count + 1);
    table_count_copies(table, held);
    for (uint16_t slot = 0; slot < map->agents->count; slot++) {
        const struct agent *agent = map_agent(map, slot);
        if (!agent || !(held[slot] || demand_is_met(demand_of(&table->def, NULL), agent)))
            continue;
        if (!agent->owner.live) {
            error_format(error, ERR_CONFLICT,
                         "agent %s or its server is down, and this needs them all; start it, or forget it",
                         agent->owner.id);
            return NULL;
        }
        char *url = g_strdup_printf("http://%s" MOVER_PATH "tables/%s/%s", agent->owner.address,
                                    table->def.name, topic);
        g_array_append_vals(respondents, &(struct respondent){slot, agent, .token = api->token, url}, 1);
    }
    return g_steal_pointer(&respondents);
}

static void respondent_ask(void *member, void *unused)
{
    (void)unused;
    struct respondent *respondent = member;
    g_autoptr(CURL) curl = http_handle(respondent->token);
    AUTO_BUF body = {0};
    g_clear_pointer(&respondent->reply, json_decref);
    if (!curl) {
        (void)error_no_memory(&respondent->error);
        return;
    }
    if (respondent->body)
        json_add(&body, respondent->body);
    else
        curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, "GET");
    respondent->reply = call_post(curl, respondent->url, buf_slice(&body), ANSWER_MS, &respondent->error);
}

bool canvass_run(GArray *respondents, struct error *error)
{
    GThreadPool *pool = g_thread_pool_new(respondent_ask, NULL, AT_ONCE, FALSE, NULL);
    EACH_RESPONDENT (respondent, respondents)
        g_thread_pool_push(pool, respondent, NULL);
    g_thread_pool_free(pool, FALSE, TRUE);
    /* Not the agent's own code: a 503 would send the caller to another directory, in vain. */
    EACH_RESPONDENT (respondent, respondents)
        if (!respondent->reply)
            return error_set(error, ERR_CONFLICT, "agent %s: %s", respondent->agent->owner.id,
                             respondent->error.message);
    return true;
}
