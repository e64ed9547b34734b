/* Saturates three replicated agents, and fails if that is taken for a failure; see docs/benchmarks.md. */
#include <signal.h>
#include <stdio.h>

#include "tests/bench/harness/depot.h"
#include "tests/bench/harness/load.h"
#include "tests/bench/harness/machine.h"
#include "tests/bench/harness/report.h"

#define PARTITIONS 12
/* The same rows are written again and again, which bounds the space that they need. */
#define ROWS 20000
#define LARGE_ONE_IN 200
#define READ_ONE_IN 3
#define CLIENTS_EACH 32
#define LAP_SECONDS 10
/* Over ten times the live rows. More means that space is not being returned. */
#define DISK_BYTES_MAX 4e9

/* Each agent gets the rows that it leads, so no retry can hide a refusal. */
static void scripts_make(const struct site *site, GArray **scripts, bool reads)
{
    for (size_t i = 0; i < DEPOT_COPIES; i++)
        scripts[i] = script_new();
    struct partdir_router *router = site_router(site);
    const struct partdir_table *table = router_table(router, SITE_TABLE);
    for (size_t row = 0; row < ROWS; row++) {
        struct sample_key key = sample_key(row);
        struct partdir_route route;
        REQUIRE(partdir_route(table, key.text, SAMPLE_KEY_LEN, &route) == PARTDIR_OK);
        GArray *script = scripts[route.owner->id[1] - '1'];
        g_autofree char *value = sample_value(row, row % LARGE_ONE_IN ? SAMPLE_VALUE_LEN : PARTDIR_VALUE_MAX);
        http_rows.write(script, key.text, value);
        if (reads && row % READ_ONE_IN == 0)
            http_rows.read(script, key.text, value);
    }
    partdir_close(router);
}

static void rows_fill(const struct site *site)
{
    GArray *scripts[DEPOT_COPIES];
    scripts_make(site, scripts, false);
    for (unsigned i = 0; i < DEPOT_COPIES; i++) {
        load_once(site_agent(site, i)->port, CLIENTS_EACH, scripts[i]);
        g_array_unref(scripts[i]);
    }
}

static void laps_run(const struct site *site, int64_t version, double seconds)
{
    GArray *scripts[DEPOT_COPIES];
    scripts_make(site, scripts, true);
    struct herd herd = depot_herd(site);
    struct load *load = load_open_all(herd.ports, herd.count, CLIENTS_EACH);
    double start = seconds_now(), left;
    while ((left = start + seconds - seconds_now()) > 0) {
        double rate = load_run_all(load, (const GArray **)scripts, MIN(left, LAP_SECONDS));
        site_require_version(site, version);
        double bytes = (double)folder_bytes(site->cluster->folder);
        printf("%5.0f s: %s requests a second, %.0f MB on disk\n", seconds_now() - start, count_text(rate),
               bytes / 1e6);
        REQUIRE(bytes < DISK_BYTES_MAX);
    }
    load_close(load);
    for (size_t i = 0; i < DEPOT_COPIES; i++)
        g_array_unref(scripts[i]);
}

int main(int argc, char **argv)
{
    char *rest = NULL;
    double minutes = argc == 2 ? g_ascii_strtod(argv[1], &rest) : 0;
    if (!rest || *rest || !(minutes > 0)) {
        fputs("usage: soak MINUTES\n", stderr);
        return 2;
    }
    setlinebuf(stdout);
    signal(SIGPIPE, SIG_IGN);

    struct site site = depot_spread(PARTITIONS, NULL);
    int64_t version = instance_version(site.directory);
    rows_fill(&site);
    laps_run(&site, version, minutes * 60);
    site_stop(&site);
    puts("No request failed, and no partition changed its leader or followers.");
    return 0;
}
