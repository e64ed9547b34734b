#include "directory/api/load.h"

#include "directory/load/summary.h"

#define LIMIT_DEFAULT 10

bool load_get(struct request *request, struct error *error)
{
    AUTO_MAP map = request_map(request);
    struct slice name = request_query(request, "table");
    const struct table *table = NULL;
    int sort = FIGURE_TRAFFIC;
    uint64_t limit = LIMIT_DEFAULT;
    if (!request_query_choice(request, "sort", figure_names, &sort, error) ||
        !request_query_number(request, "limit", PARTITIONS_MAX, &limit, error) ||
        (name.data && !(table = table_find(map, name, error))))
        return false;
    g_autoptr(GArray) keys = key_figures_new();
    g_autoptr(Loads) loads = tally_survey(api_of(request)->tally, map, table, keys);
    AUTO_BUF out = {0};
    summary_render(&out, &(struct summary_query){map, table, sort, limit}, loads, keys);
    return request_reply(request, 200, TYPE_JSON, &out);
}

static bool report_take(struct request *request, bool relay, struct error *error)
{
    struct tally_receipt receipt;
    if (!tally_report(api_of(request)->tally, request->args[0], buf_slice(&request->body), relay, &receipt,
                      error))
        return false;
    AUTO_BUF out = {0};
    buf_printf(&out, "{\"next_ms\":%" PRId64 ",\"ignored\":%u,\"audience\":\"%016" PRIx64 "\"}",
               receipt.pause_ms, receipt.ignored, receipt.audience);
    return request_reply(request, 200, TYPE_JSON, &out);
}

bool load_post(struct request *request, struct error *error)
{
    return report_take(request, true, error);
}

bool load_relayed(struct request *request, struct error *error)
{
    return report_take(request, false, error);
}
