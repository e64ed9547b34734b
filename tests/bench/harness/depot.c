#include "tests/bench/harness/depot.h"

#include "tests/bench/harness/load.h"

#define FILL_BATCH_ROWS 1000
#define FILL_CLIENTS 4

/* A directory's reply can come before the agent has the map. */
static void table_await(const struct instance *agent)
{
    rest_await(agent->api, "/v1/tables/" SITE_TABLE "/rows?key=any", "{'rows':[]}");
}

struct site depot_start(size_t rows, unsigned copies, const struct site *host)
{
    struct site site = site_launch(MAX(copies, 2), host, true);
    const struct instance *owner = site_agent(&site, 0);
    struct rest *api = site.directory->api;
    rest_ok(api, "PUT /v1/tables/" SITE_TABLE " {'scheme':'hash','partitions':1,'replicas':%u}", copies);
    rest_ok(api, "POST /v1/tables/" SITE_TABLE "/partitions/0/move {'agent':'%s'}", owner->id);
    table_await(owner);
    g_autoptr(GArray) batches = depot_batches(rows, FILL_BATCH_ROWS, false);
    load_once(owner->port, FILL_CLIENTS, batches);
    return site;
}

struct site depot_spread(unsigned partitions, const struct site *host)
{
    struct site site = site_launch(DEPOT_COPIES, host, true);
    REQUIRE_SHAPE(rest_ok(site.directory->api,
                          "PUT /v1/tables/" SITE_TABLE " {'scheme':'hash','partitions':%u}", partitions),
                  "{'replicas':%d}", DEPOT_COPIES);
    for (unsigned i = 0; i < DEPOT_COPIES; i++)
        table_await(site_agent(&site, i));
    return site;
}

struct herd depot_herd(const struct site *site)
{
    struct herd herd = {&http_rows};
    for (unsigned i = 0; i + 1 < site->cluster->instances->len; i++)
        herd_add(&herd, site_agent(site, i)->port, &site_agent(site, i)->process);
    return herd;
}

void depot_settle(const struct site *site)
{
    struct herd herd = depot_herd(site);
    herd_settle(&herd, site->cluster->folder);
}

GArray *depot_batches(size_t rows, size_t batch_rows, bool one_key)
{
    GArray *script = script_new();
    for (size_t first = 0; first < rows; first += batch_rows) {
        size_t count = MIN(batch_rows, rows - first);
        g_autoptr(GString) body = g_string_new(one_key ? "{\"writes\":[" : "{\"atomic\":false,\"writes\":[");
        for (size_t i = first; i < first + count; i++) {
            g_autofree char *value = sample_value(i, SAMPLE_VALUE_LEN);
            g_string_append_printf(body, "%s{\"key\":\"%s\",", i > first ? "," : "",
                                   sample_key(one_key ? first : i).text);
            if (one_key)
                g_string_append_printf(body, "\"row\":\"%zu\",", i);
            g_string_append_printf(body, "\"encoding\":\"text\",\"value\":\"%s\"}", value);
        }
        g_string_append(body, "]}");
        script_add_http(script, "POST /v1/tables/" SITE_TABLE "/batch", body->str,
                        one_key ? "\"version\":" : textf("\"written\":%zu,\"failed\":0", count));
    }
    return script;
}
