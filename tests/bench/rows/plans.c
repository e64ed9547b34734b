/* Row 12: planning for a large cluster, and how soon real agents are evened out under a skewed load. */
#include <math.h>

#include "directory/plan/balance.h"
#include "router/codec/change.h"
#include "tests/bench/harness/machine.h"
#include "tests/bench/harness/report.h"
#include "tests/bench/harness/site.h"
#include "tests/bench/rows/rows.h"
#include "tests/support/zipf.h"

#define REPLICAS 3
#define ZIPF_AGENTS 4
#define ZIPF_CLIENTS 8
#define ZIPF_REQUESTS 20000
/* Of scale->seconds. */
#define STEADY_SHARE 15

static void map_change(struct map *map, struct buf *change)
{
    struct error error;
    map->mark.version++;
    if (!change_apply(map, buf_slice(change), false, &error))
        check_fail("%s", error.message);
    buf_free(change);
}

static void agents_add(struct map *map, unsigned count, unsigned zones)
{
    struct buf change = {0};
    for (uint16_t slot = map->agents->count; count--; slot++)
        change_agent(&change, slot,
                     &(struct agent){{textf("a%u", slot), "127.0.0.1:1",
                                      .zone = zones ? textf("z%u", slot % zones) : NULL, .live = true},
                                     STORE_BUILTIN,
                                     WEIGHT_UNIT});
    map_change(map, &change);
}

static void table_add(struct map *map, uint32_t count)
{
    struct definition def = {SCHEME_DIRECTORY, .store = STORE_BUILTIN, .copies = {REPLICAS, 2, 2}};
    g_snprintf(def.name, sizeof def.name, "t%u", map->next_table);
    g_autofree struct partition *partitions = g_new(struct partition, count);
    plan_table(map, &def, count, partitions);
    struct buf change = {0};
    change_table(&change, map->next_table, &def, 0);
    for (uint32_t i = 0; i < count; i++)
        change_partition(&change, map->next_table, &partitions[i]);
    map_change(map, &change);
}

/* Sizes and rates that vary about twentyfold, and independently. */
static struct loads *loads_draw(const struct map *map)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(12);
    struct loads *loads = loads_new();
    const struct table *table;
    const struct partition *partition;
    PAGED_EACH (table, map->tables)
        PAGED_EACH (partition, table->partitions)
            *loads_add(loads, table->id, partition->id) =
                (struct gauge){10 * exp(g_rand_double_range(random, 0, 3)),
                               .bytes = (uint64_t)(4e7 * exp(g_rand_double_range(random, 0, 3))),
                               .timed = true, .sized = true};
    return loads;
}

struct shape {
    const char *name;
    unsigned added; /* in a thousand agents, and at least one */
    unsigned zones;
    unsigned tables;
    bool loaded;
};

static void shape_measure(const struct scale *scale, const struct shape *shape)
{
    struct roster *roster = roster_new();
    struct map *map = map_new(roster, (struct mark){1});
    unsigned agents = scale->partitions / 100, added = MAX(shape->added * agents / 1000, 1);
    agents_add(map, agents - added, shape->zones);
    for (unsigned i = 0; i < shape->tables; i++)
        table_add(map, scale->partitions / shape->tables);
    agents_add(map, added, shape->zones);
    g_autoptr(Loads) loads = shape->loaded ? loads_draw(map) : NULL;
    struct series time = {*shape->name ? shape->name
                                       : textf("Plan %s partitions, %s agents, 1 new",
                                               count_text(scale->partitions), count_text(agents))};
    struct series moved = {"... copies moved, of the fewest"};
    for (unsigned i = 0; i < scale->repeats; i++) {
        double start = seconds_now(), copies = 0;
        g_autoptr(Plan) plan = plan_balance(&(struct brief){map, loads, SCOPE_REQUESTED});
        series_add(&time, seconds_now() - start);
        for (size_t j = 0; j < plan->moves->len; j++)
            copies += plan_move(plan, j)->kind != MOVE_LEAD;
        series_add(&moved, copies / (floor((double)scale->partitions * REPLICAS / agents) * added));
        REQUIRE(copies && (loads || shape->zones || plan->after.count[COPIES] < 1.001));
        if (loads && !i)
            report_note("Row 12, with uneven load: the skew of traffic went from %.2f to %.2f, and of bytes "
                        "from %.2f to %.2f, by %u moves, of which %.0f copy.",
                        plan->before.heft[LEADS], plan->after.heft[LEADS], plan->before.heft[COPIES],
                        plan->after.heft[COPIES], plan->moves->len, copies);
    }
    report_ours(12, UNIT_SECONDS, &time);
    report_against(&(struct series){"the target", 1, {1}}, 1);
    if (!loads && !shape->zones) {
        report_ours(12, UNIT_SHARE, &moved);
        report_against(&(struct series){"the target", 1, {1.05}}, 1);
    }
    shared_unref(map);
    roster_free(roster);
}

static bool is_quiet(struct rest *api, int64_t *version, double *since)
{
    int64_t now = int_at(rest_ok(api, "GET /v1/health"), "version");
    *since = now == *version ? *since : seconds_now();
    *version = now;
    return seconds_now() - *since > 6;
}

/* With the directory's own settings. */
static void zipf_measure(const struct scale *scale, const char *name, const char *definition)
{
    struct site site = site_launch(ZIPF_AGENTS, NULL, true);
    struct rest *api = site.directory->api;
    rest_ok(api, "PUT /v1/tables/t %s", definition);
    struct partdir_router *router = site_router(&site);
    double start = seconds_now(), since = start;
    struct zipf *zipf = zipf_start(router_table(router, "t"), ZIPF_CLIENTS);
    double first = zipf_skew(zipf, ZIPF_AGENTS, ZIPF_REQUESTS);
    WAIT_WITHIN(10 * PATIENCE_MS, zipf_skew(zipf, ZIPF_AGENTS, ZIPF_REQUESTS) <= 1.1);
    report_ours(12, UNIT_SECONDS, &(struct series){name, 1, {seconds_now() - start}});
    report_against(&(struct series){"the target", 1, {60}}, 1);
    int64_t version = 0;
    WAIT_WITHIN(10 * PATIENCE_MS, is_quiet(api, &version, &since));
    double last = 0, steady = STEADY_SHARE * scale->seconds;
    for (double end = seconds_now() + steady; seconds_now() < end;)
        last = zipf_skew(zipf, ZIPF_AGENTS, 5 * ZIPF_REQUESTS);
    site_require_version(&site, version);
    report_note("Row 12, Zipf on %s: the skew went from %.2f to %.2f, with no error, and nothing moved in "
                "the next %.0f s.",
                definition, first, last, steady);
    zipf_stop(zipf);
    partdir_close(router);
    site_stop(&site);
}

void measure_plans(const struct scale *scale)
{
    static const struct shape shapes[] = {{"", 1, 0, 1},
                                          {"... a tenth of the agents new", 100, 0, 1},
                                          {"... in 3 zones and 100 tables", 100, 3, 100},
                                          {"... with uneven traffic and bytes", 1, 3, 1, true}};
    for (size_t i = 0; i < G_N_ELEMENTS(shapes); i++)
        shape_measure(scale, &shapes[i]);
    zipf_measure(scale, "Zipf load to within 1.1x, 4 agents", "{'scheme':'hash'}");
    zipf_measure(scale, "... from one partition, one copy", "{'scheme':'range','replicas':1}");
    measure_fleet(scale);
}
