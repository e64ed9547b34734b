#include "tests/bench/rows/ways.h"

#include "tests/bench/harness/callers.h"
#include "tests/bench/harness/depot.h"
#include "tests/bench/harness/load.h"
#include "tests/bench/harness/report.h"

#define TURNS 3
#define TURN_SHARE 0.2
#define BATCH_ROWS 100
#define LARGE_VALUES 32
/* Few enough that their requests stay under an agent's limits. */
#define BULK_CLIENTS 8

struct way {
    struct series rate;
    GArray *script; /* or NULL to use libpartdir */
    uint16_t port;
    unsigned clients;
    unsigned rows; /* in a request */
    bool writes;
};

static void write_with_id(GArray *script, const char *key, const char *value)
{
    static const char place[] = "a new request id";
    http_rows.write(script, key, value);
    script_set_header(script, textf("Idempotency-Key: %s", place));
    script_set_stamp(script, place);
}

/* Under keys that hold no sample row. */
static GArray *large_script(row_exchange *add, size_t first)
{
    GArray *script = script_new();
    for (size_t i = first; i < first + LARGE_VALUES; i++) {
        g_autofree char *value = sample_value(i, PARTDIR_VALUE_MAX);
        add(script, sample_key(i).text, value);
    }
    return script;
}

static double way_rate(const struct way *way, const struct partdir_table *table, const struct scale *scale)
{
    double seconds = scale->seconds * TURN_SHARE;
    if (!way->script)
        return callers_run(table, way->writes, scale->written_rows, seconds);
    struct load *load = load_open(way->port, way->clients);
    load_run(load, way->script, seconds / 10);
    double rate = load_run(load, way->script, seconds) * way->rows;
    load_close(load);
    return rate;
}

static void ways_time(const struct site *site, const struct scale *scale, struct way *ways, size_t count)
{
    struct partdir_router *router = site_router(site);
    for (size_t turn = 0; turn < TURNS * count; turn++) {
        struct way *way = &ways[turn % count];
        series_add(&way->rate, way_rate(way, router_table(router, SITE_TABLE), scale));
        if (way->writes)
            depot_settle(site);
    }
    partdir_close(router);
    for (size_t i = 0; i < count; i++)
        report_ours(10, UNIT_PER_SECOND, &ways[i].rate);
}

void ways_report(const struct site *site, const struct scale *scale)
{
    size_t rows = scale->written_rows;
    uint16_t owner = site_agent(site, 0)->port, directory = site->directory->port;
    g_autoptr(GArray) writes = rows_script(http_rows.write, 0, rows);
    g_autoptr(GArray) writes_with_ids = rows_script(write_with_id, 0, rows);
    g_autoptr(GArray) reads = rows_script(http_rows.read, 0, rows);
    const char *library = textf("... through libpartdir, %d threads", CALLERS);
    struct way singles[] = {
        {{"... with request ids"}, writes_with_ids, owner, LOAD_CLIENTS, 1, true},
        {{"... through a directory"}, writes, directory, LOAD_CLIENTS, 1, true},
        {{library}, .writes = true},
        {{textf("Reads from %d clients", LOAD_CLIENTS)}, reads, owner, LOAD_CLIENTS, 1},
        {{"... through a directory"}, reads, directory, LOAD_CLIENTS, 1},
        {{library}},
    };
    ways_time(site, scale, singles, G_N_ELEMENTS(singles));

    /* These come last, since they leave much more on the disk. */
    g_autoptr(GArray) one_key = depot_batches(rows, BATCH_ROWS, true);
    g_autoptr(GArray) many_keys = depot_batches(rows, BATCH_ROWS, false);
    struct way batches[] = {
        {{textf("Rows in batches of %d, one key", BATCH_ROWS)},
         one_key,
         owner,
         BULK_CLIENTS,
         BATCH_ROWS,
         true},
        {{"... a key each"}, many_keys, owner, BULK_CLIENTS, BATCH_ROWS, true},
    };
    ways_time(site, scale, batches, G_N_ELEMENTS(batches));

    g_autoptr(GArray) large_writes = large_script(http_rows.write, rows);
    g_autoptr(GArray) large_reads = large_script(http_rows.read, rows);
    load_once(owner, BULK_CLIENTS, large_writes);
    struct way large[] = {
        {{"Writes of 1 MiB"}, large_writes, owner, BULK_CLIENTS, 1, true},
        {{"Reads of 1 MiB"}, large_reads, owner, BULK_CLIENTS, 1},
    };
    ways_time(site, scale, large, G_N_ELEMENTS(large));
}
