#include "agent/load/reporter.h"

#include "agent/load/accounts.h"
#include "common/json/json.h"
#include "common/load/figures.h"
#include "common/telemetry/log.h"
#include "router/base/clock.h"
#include "router/feed/router.h"

#define TICK_MS 250
#define IDLE_PAUSE_MS 3000
#define TIMEOUT_MS 3000
/* In case a directory lost a size in some way that no reply showed. */
#define RETELL_MS 300000

/* The census may save up this much time, and does not start with less than that. */
#define CREDIT_MAX_US 300000
#define CREDIT_MIN_US 10000
static const int64_t credit_us_per_ms[CENSUS_KIND_COUNT] = {[CENSUS_FIRST] = 100, [CENSUS_AGAIN] = 20};

struct reporter {
    const char *agent;
    struct partdir_router *router;
    struct storage *storage;
    struct outbound *outbound;
    struct accounts *accounts;
    struct workers *worker;
    atomic_bool map_posted;
    int64_t ticked_ms;

    struct census *census; /* the one under way */
    enum census_kind kind;
    int64_t credit_us[CENSUS_KIND_COUNT];

    bool sending;
    struct buf body;
    struct buf reply;
    long status;
    size_t failures; /* each moves on to another directory */
    int64_t sent_ms;
    int64_t pause_ms;
    char *audience; /* of the last reply; NULL if there was none */
    int64_t retold_ms;
};

static void census_start(struct reporter *reporter);

static void census_end(void *context)
{
    struct reporter *reporter = context;
    bool progressed = reporter->census->orders->done;
    reporter->credit_us[reporter->kind] += reporter->census->allowance_us;
    accounts_settle(reporter->accounts, reporter->census, clock_ms());
    g_clear_pointer(&reporter->census, census_release);
    if (progressed)
        census_start(reporter);
}

static void census_work(void *context)
{
    struct reporter *reporter = context;
    census_run(reporter->census, reporter->storage);
    loop_post(census_end, reporter);
}

static void census_start(struct reporter *reporter)
{
    for (enum census_kind kind = 0; kind < CENSUS_KIND_COUNT && !reporter->census; kind++) {
        if (reporter->credit_us[kind] < CREDIT_MIN_US ||
            !(reporter->census = accounts_order(reporter->accounts, kind, clock_ms())))
            continue;
        reporter->kind = kind;
        reporter->census->allowance_us = reporter->credit_us[kind];
        reporter->credit_us[kind] = 0;
        workers_submit(reporter->worker, census_work, reporter);
    }
}

static void reply_take(void *context)
{
    struct reporter *reporter = context;
    struct error error;
    g_autoptr(json_t) reply =
        reporter->status == 200 ? json_read_object(buf_slice(&reporter->reply), &error) : NULL;
    const char *audience = json_string_value(json_object_get(reply, "audience"));
    if (audience &&
        (g_strcmp0(audience, reporter->audience) != 0 || clock_ms() - reporter->retold_ms > RETELL_MS)) {
        accounts_retell(reporter->accounts);
        reporter->retold_ms = clock_ms();
    }
    if (reporter->status >= 400 && reporter->status < 500 && (reporter->audience || !reporter->failures)) {
        http_refusal(reporter->status, buf_slice(&reporter->reply), &error);
        log_warn("the directory refuses load reports: %s", error.message);
    }
    g_free(reporter->audience);
    reporter->audience = g_strdup(audience);
    reporter->failures += !audience;
    reporter->pause_ms =
        CLAMP(json_integer_value(json_object_get(reply, "next_ms")), LOAD_PAUSE_MIN_MS, LOAD_PAUSE_MAX_MS);
    buf_free(&reporter->body);
    buf_free(&reporter->reply);
    reporter->sending = false;
}

static void report_answered(CURL *curl, CURLcode result, void *context)
{
    ((struct reporter *)context)->status = http_result(curl, result);
    loop_post(reply_take, context);
}

static void report_send(struct reporter *reporter, int64_t now_ms)
{
    AUTO_BUF url = {0};
    router_directory(reporter->router, reporter->failures, &url);
    if (!url.len)
        return;
    buf_printf(&url, "/v1/agents/%s/load", reporter->agent);
    accounts_report(reporter->accounts, &reporter->body, now_ms);
    reporter->sending = true;
    reporter->sent_ms = now_ms;
    CURL *curl = outbound_handle(reporter->outbound);
    curl_easy_setopt(curl, CURLOPT_URL, buf_text(&url));
    http_post(curl, buf_slice(&reporter->body), &reporter->reply, TIMEOUT_MS);
    outbound_send(reporter->outbound, curl, report_answered, reporter);
}

static void map_take(void *context)
{
    struct reporter *reporter = context;
    reporter->map_posted = false;
    AUTO_MAP map = cell_acquire(&reporter->router->cell);
    if (map)
        accounts_follow(reporter->accounts, map, clock_ms());
}

static void on_map(const struct partdir_event *event, void *context)
{
    (void)event;
    if (!atomic_exchange(&((struct reporter *)context)->map_posted, true))
        loop_post(map_take, context);
}

static void tick(void *context)
{
    struct reporter *reporter = context;
    AUTO_MAP map = cell_acquire(&reporter->router->cell);
    if (!map)
        return;
    int64_t now_ms = clock_ms();
    accounts_follow(reporter->accounts, map, now_ms);
    accounts_collect(reporter->accounts, now_ms);
    for (enum census_kind kind = 0; kind < CENSUS_KIND_COUNT; kind++)
        reporter->credit_us[kind] =
            MIN(reporter->credit_us[kind] + (now_ms - reporter->ticked_ms) * credit_us_per_ms[kind],
                CREDIT_MAX_US);
    reporter->ticked_ms = now_ms;
    census_start(reporter);

    int64_t pause_ms = MAX(reporter->pause_ms, accounts_have_news(reporter->accounts) ? 0 : IDLE_PAUSE_MS);
    if (!reporter->sending && now_ms - reporter->sent_ms >= pause_ms - TICK_MS / 2 &&
        map_agent_slot(map, slice_text(reporter->agent)) != NO_AGENT)
        report_send(reporter, now_ms);
}

void reporter_start(const char *agent, struct meter *meter, struct partdir_router *router,
                    struct storage *storage, struct outbound *outbound)
{
    struct reporter *reporter = g_new(struct reporter, 1);
    *reporter = (struct reporter){
        agent, router, storage, outbound, accounts_new(agent, meter, clock_ms()), workers_new(1, 1)};
    router_watch(router, PARTDIR_EVENT_VERSION, NULL, on_map, reporter);
    loop_every(TICK_MS, tick, reporter);
}
